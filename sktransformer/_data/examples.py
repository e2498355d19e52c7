"""Labelled rows, as the solvers see them."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._model.views import Views

# Where a network learns something from the labels before it trains, as the mean target of a level,
# a training row gets that from the other inner folds. It is then no more telling than a new row's.
INNER_FOLDS = 8
LATER_SHARE = 0.25  # of the rows, that are held out under ``time_feature``


class Examples(NamedTuple):
    """Weighted rows, in the order of their hashes. So any run of them is a fair sample.

    A *unit* is a set of rows that may depend on each other: copies of a row, one of the user's
    groups, or a block of time. No row's label may inform the answer for another row of its unit.
    """

    rows: Views
    targets: Array  # (n, any) floats, as the loss reads them
    weights: Array  # (n,) positive; only their ratios matter
    units: Array  # (n,) numbered so that ``units % k`` deals k stratified folds
    copies: Array  # (n,) how many observations each stands for
    sources: Array  # (n,) its place in the user's X; of equal rows, that of one

    @property
    def n_rows(self) -> int:
        return len(self.targets)

    @property
    def row_weights(self) -> Array:
        """The weights, scaled to sum to 1."""
        return self.weights / self.weights.sum()

    @property
    def inner_folds(self) -> Array:
        return self.units % INNER_FOLDS

    def observations(self, has_classes: bool) -> Array:
        """Each row's copies. A factor that a whole class shares is only a weight."""
        classes = np.zeros(self.n_rows, np.intp)
        if has_classes:
            classes = np.unique(self.targets[:, 0], return_inverse=True)[1]
        factors = np.zeros(classes.max(initial=0) + 1, np.int64)
        np.gcd.at(factors, classes, self.copies)
        return self.copies / factors[classes]

    def subset(self, which: Array | slice) -> "Examples":
        """These examples, without copying their values."""
        return Examples(self.rows.select(which), *(field[which] for field in self[1:]))


class Data(NamedTuple):
    """The rows of one fit, and all that the user has said about how they are related."""

    train: Examples
    validation: Examples | None = None  # ``X_val``
    has_groups: bool = False  # the units are the user's groups
    ages: Array | None = None  # under ``time_feature``, the fraction of the rows after each
    is_in_sample: bool = False  # an observation is in several units, so no answer is truly held out
    later_share: float = LATER_SHARE


class HeldOut(NamedTuple):
    """The mixture's answers for rows that did not inform them."""

    examples: Examples
    scores: Array  # (n, C)
    noise: Array | float = 1.0  # as in `Trained`
