"""Which rows are held out, and which may inform them. No other file decides that.

There are three ways to split: by the user's ``X_val``, by time, or into folds of whole units.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._model.domain import Domain
from .examples import Data, Examples

# Each fold costs a network of each trained kind, and more folds leave more rows to train on.
MIN_FOLDS = 4
MAX_FOLDS = 8
FOLD_ROWS = 750  # more folds are made once each would still have this many rows ...
MAX_FOLD_ROWS = 2500  # ... and beyond MAX_FOLDS, so that checks for early stopping stay quick
FEW_HELD_OUT = 1000  # up to this many rows are held out whatever the budget: small fits are quick
MANY_HELD_OUT = 5000  # more would cost networks, and no longer improve the outer weights
MAX_ANSWERS = 400_000  # held-out rows times outputs, which bounds the memory of the answers


class Split(NamedTuple):
    """What one network learns from, and the rows that it then answers for."""

    train: Examples
    held_out: Examples
    places: Array  # of those rows in `Splits.held_out`
    # If the held-out rows are among the training rows, their places there. A network must then
    # answer for each as if it had not seen its unit.
    overlap: Array | None = None
    is_validation: bool = False  # the user has given these rows, to stop training by
    domain: Domain | None = None  # that the network gets
    trend: Array | float = 0.0  # what that domain adds to its answers
    plain: "Split | None" = None  # under ``time_feature``, the split as it was before that domain

    @classmethod
    def without_held_out_rows(cls, train: Examples) -> "Split":
        return cls(train, train.subset(slice(0)), np.arange(0))

    @classmethod
    def leaving_one_out(cls, train: Examples, rows: Array) -> "Split":
        return cls(train, train.subset(rows), np.arange(len(rows)), overlap=rows)


class Splits(NamedTuple):
    """All the splits of one fit. Every kind of network answers for the same held-out rows."""

    held_out: Examples
    trained: list[Split]  # a trained kind has a network for each
    closed_form: list[Split]  # likewise; such a kind can leave out each unit with one network
    final: (
        Split  # all the training rows, for the networks that are added once the weights are known
    )
    lack_latest_rows: bool = False  # so the networks of the other splits must not be served

    def map(self, change: Callable[[Split], Split]) -> "Splits":
        trained = [change(split) for split in self.trained]
        closed_form = trained
        if self.closed_form is not self.trained:
            closed_form = [change(split) for split in self.closed_form]
        return self._replace(trained=trained, closed_form=closed_form, final=change(self.final))


def make_splits(data: Data, n_splits: int | None, n_outputs: int, has_classes: bool) -> Splits:
    """``n_splits`` is as many folds as the budget can hold out. None asks for MAX_FOLDS."""
    train = data.train
    final = Split.without_held_out_rows(train)
    most_rows = max(MAX_ANSWERS // n_outputs, FEW_HELD_OUT)
    if data.validation is not None:
        rows = _thinned(np.arange(data.validation.n_rows), most_rows)
        held_out = data.validation.subset(rows)
        splits = [Split(train, held_out, np.arange(len(rows)), is_validation=True)]
        return Splits(held_out, splits, splits, final=splits[0])

    is_timed = data.ages is not None
    masks = [_by_time(data)] if is_timed else _folds(train, n_splits, has_classes)
    if not masks:
        return Splits(final.held_out, [final], [final], final)
    is_held_out = np.any([tested for _, tested in masks], axis=0)
    rows = _thinned(np.flatnonzero(is_held_out), most_rows)
    splits = []
    for informing, tested in masks:
        places = np.flatnonzero(tested[rows])
        splits.append(Split(train.subset(informing), train.subset(rows[places]), places))
    closed_form = splits if is_timed else [Split.leaving_one_out(train, rows)]
    return Splits(train.subset(rows), splits, closed_form, final, lack_latest_rows=is_timed)


def inner_splits(data: Data) -> Iterator[tuple[Array, Array]]:
    """Masks of informing rows and of the rows that they inform, for what all networks share.

    Each row is informed once, and never by its own unit. The latest rows inform none.
    """
    informing = np.ones(data.train.n_rows, bool)
    is_waiting = np.ones(data.train.n_rows, bool)
    if data.ages is not None:
        informing, later = _by_time(data)
        is_waiting = ~later
        yield informing, later
    folds = data.train.inner_folds
    for fold in np.unique(folds[is_waiting]):
        yield informing & (folds != fold), is_waiting & (folds == fold)


def _folds(train: Examples, n_splits: int | None, has_classes: bool) -> list[tuple[Array, Array]]:
    """Masks of the training and the held-out rows of the first folds."""
    n_folds = int(np.clip(train.n_rows // FOLD_ROWS, MIN_FOLDS, MAX_FOLDS))
    n_folds = max(n_folds, train.n_rows // MAX_FOLD_ROWS)
    fold_rows = train.n_rows / n_folds
    if n_splits is None:
        n_splits = MAX_FOLDS
    else:
        n_splits = max(n_splits, math.ceil(FEW_HELD_OUT / fold_rows))
        n_splits = min(n_splits, math.ceil(MANY_HELD_OUT / fold_rows))
    folds = train.units % n_folds
    if has_classes:
        folds[is_in_only_unit_of_class(train)] = -1  # every network must see every class
    masks = [(folds != fold, folds == fold) for fold in range(min(n_splits, n_folds))]
    return [(informing, tested) for informing, tested in masks if informing.any() and tested.any()]


def is_in_only_unit_of_class(train: Examples) -> Array:
    classes = train.targets[:, 0].astype(np.intp)
    pair_classes, pair_units = np.unique([classes, train.units], axis=1)
    is_only_unit = np.bincount(pair_classes)[pair_classes] == 1
    return np.isin(train.units, pair_units[is_only_unit])


def earlier_and_later(data: Data) -> tuple[Array, Array]:
    """Masks of the rows, either of which may be empty. No group is on both sides."""
    assert data.ages is not None
    later = data.ages < min(data.later_share, data.ages.max())
    earlier = ~later
    if data.has_groups:
        units = data.train.units
        tested_groups = np.unique(units[later])
        if np.isin(units[earlier], tested_groups).mean() > 0.5:  # most groups last throughout
            tested_groups = tested_groups[::3]
        is_tested = np.isin(units, tested_groups)
        earlier &= ~is_tested
        later &= is_tested
    return earlier, later


def _by_time(data: Data) -> tuple[Array, Array]:
    earlier, later = earlier_and_later(data)
    if not earlier.any() or not later.any():
        raise ValueError(
            "time_feature leaves no earlier rows to learn from and later ones to judge: the rows "
            "have one time, or all earlier rows share a group with the later ones. Name another "
            "column, or set time_feature=None."
        )
    return earlier, later


def _thinned(rows: Array, count: int) -> Array:
    """At most so many, evenly spaced."""
    if len(rows) <= count:
        return rows
    return rows[np.arange(count) * len(rows) // count]
