"""Labelled rows, as the solvers see them, with the plan of which rows may inform which.

The plan has three rules, and everything that learns from labels obeys them.

1. A *unit* is a set of rows that may depend on each other: equal rows, one of the user's groups,
   or a block of time. No row's label may inform the answer for another row of its unit.
2. Units are dealt into *folds*. What cannot leave out one unit at a time leaves out a fold.
3. With ``time_feature``, the latest rows are the judges, and only earlier rows inform them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._model.views import Views

NEVER_HELD_OUT = -1
JUDGED_FOLDS = 8  # of many folds, only these are ever held out
JUDGED_OUTPUTS = 400_000


class Examples(NamedTuple):
    """Weighted rows, in an order that depends on their content alone."""

    rows: Views
    targets: Array  # (n, any) floats, as the loss reads them
    weights: Array  # (n,) positive; only their ratios matter
    folds: Array  # (n,) the fold in which each row is held out
    units: Array  # (n,) numbers
    copies: Array  # (n,) how many observations each stands for
    sources: Array  # (n,) its place in the user's X; of equal rows, that of one

    def subset(self, which: Array | slice) -> "Examples":
        """These examples, without copying their values."""
        return Examples(self.rows.select(which), *(field[which] for field in self[1:]))

    @property
    def row_weights(self) -> Array:
        """The weights, scaled to sum to 1."""
        return self.weights / self.weights.sum()


class Timeline(NamedTuple):
    """For ``time_feature``."""

    ages: Array  # (n,) the fraction of the rows that come after each
    earlier: Array  # masks of the rows that may inform the judges ...
    later: Array  # ... and of those judges


class Data(NamedTuple):
    """All that the tasks of one fit share."""

    train: Examples
    validation: Examples | None  # all in fold 0; takes the place of the folds, and may be empty
    grouped: bool = False  # the units are groups or blocks of time
    timeline: Timeline | None = None

    @classmethod
    def judged_on_itself(cls, examples: Examples) -> "Data":
        """No row is held out."""
        return cls(examples, examples._replace(folds=0 * examples.folds))

    def with_validation(self, train: Examples, validation: Examples) -> "Data":
        return Data(train, validation._replace(folds=0 * validation.folds), self.grouped)

    @property
    def folds(self) -> list[int]:
        """Those that networks hold out, in turn."""
        if self.validation is not None:
            return [0]
        return [f for f in np.unique(self.train.folds).tolist() if 0 <= f < JUDGED_FOLDS] or [0]

    def fold_in(self, turn: int) -> int:
        folds = self.folds  # a pass over all the rows
        return folds[turn % len(folds)]

    def judged_rows(self, n_outputs: int) -> Array:
        """The held-out rows on which the outer weights are fitted; fewer if outputs are many."""
        rows = np.flatnonzero(np.isin((self.validation or self.train).folds, self.folds))
        count = min(max(JUDGED_OUTPUTS // n_outputs, 1000), len(rows))
        return rows[np.arange(count) * len(rows) // max(count, 1)]  # the first are of one fold

    def judged(self, n_outputs: int) -> Examples:
        return (self.validation or self.train).subset(self.judged_rows(n_outputs))

    def training_weights(self, fold: int) -> Array:
        """The training weights, zero where held out."""
        if self.validation is not None:
            return self.train.weights
        return self.train.weights * (self.train.folds != fold)

    def splits(self) -> Iterator[tuple[Array, Array]]:
        """Masks of informing rows and of the rows that they inform. Each row is informed once."""
        folds, rest = self.train.folds % JUDGED_FOLDS, np.ones(len(self.train.folds), bool)
        pool = self.timeline.earlier if self.timeline else rest
        if self.timeline:
            rest = ~self.timeline.later
            yield pool, self.timeline.later
        for fold in np.unique(folds[rest]):
            yield pool & (folds != fold), rest & (folds == fold)
