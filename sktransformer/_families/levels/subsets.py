"""Choosing the columns, and the pairs of columns, whose levels get statistics."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..._data.examples import Examples
from ..._data.lookup import keys_of, whole_row_multipliers
from ..profile import MANY_VALUES

# These three bound the time of the search, and the width of the read-out.
MAX_COLUMNS = 64  # that are tried
MAX_SINGLES = 12  # columns that get statistics ...
MAX_SUBSETS = 40  # ... and with their pairs
PRIORS = (1.0, 4.0, 16.0, 64.0)  # how many rows at the overall mean to add to a level's own

Subset = tuple[int, ...]


class Choice(NamedTuple):
    plain: list[Subset]  # columns of few values, which count only in the additive model
    detailed: list[Subset]  # columns of many values, and then their most telling pairs
    priors: list[float]  # for each of both


class Fit(NamedTuple):
    """Of predicting each row by the mean of its level's other units."""

    gain: float  # the fall in squared error
    prior: float
    predictions: Array


def choose_subsets(table: Array, targets: Array, examples: Examples) -> Choice:
    weights = examples.weights / examples.weights.mean()
    units = np.unique(examples.units, return_inverse=True)[1]
    levels: dict[Subset, Array] = {(j,): _levels(table, (j,)) for j in range(table.shape[1])}
    fits = {column: _fit(levels[column], units, targets, weights) for column in levels}

    by_gain = sorted(fits, key=lambda column: -fits[column].gain)
    recurring = [column for column in by_gain if 0 < levels[column].max() < len(table) / 2]
    columns = recurring[:MAX_COLUMNS] or by_gain[:1]
    many_valued = [column for column in columns if levels[column].max() >= MANY_VALUES]
    singles = many_valued[:MAX_SINGLES] or columns[:1]
    plain = [column for column in columns if column not in many_valued + singles]

    # Pairs are ranked by what they add to the single columns.
    residuals = targets.copy()
    for column in columns:
        fit = _fit(levels[column], units, residuals, weights)
        if fit.gain > 0:
            residuals -= fit.predictions
    couples = product(singles, columns[:MAX_SINGLES])
    pairs = sorted({tuple(sorted(first + second)) for first, second in couples if first != second})
    added = {}
    for pair in pairs:
        pair_levels = _levels(table, pair)
        fits[pair] = _fit(pair_levels, units, targets, weights)
        added[pair] = max(_fit(pair_levels, units, residuals, weights).gain, 0)
    pairs.sort(key=lambda pair: (-added[pair], -fits[pair].gain))

    detailed = [*singles, *pairs][: max(MAX_SUBSETS // targets.shape[1], len(singles))]
    return Choice(
        plain, detailed, [fits[subset].prior * len(subset) for subset in plain + detailed]
    )


def _levels(table: Array, subset: Subset) -> Array:
    """Number the distinct values of these columns."""
    keys = keys_of(table[:, subset], whole_row_multipliers(len(subset)))
    return np.unique(keys[:, 0], return_inverse=True)[1]


def _fit(levels: Array, units: Array, targets: Array, weights: Array) -> Fit:
    weighted = np.vstack([weights, weights * targets.T])  # (1 + C, n)
    sums = np.array([np.bincount(levels, values)[levels] for values in weighted])
    if units.max() + 1 == len(units):  # each row is a unit
        sums -= weighted
    else:
        cells = np.unique(levels * len(units) + units, return_inverse=True)[1]
        sums -= [np.bincount(cells, values)[cells] for values in weighted]
    fits = []
    for prior in PRIORS:
        predictions = (sums[1:] / (sums[0] + prior)).T
        gain = weights @ (predictions * (2 * targets - predictions)).sum(axis=1)
        fits.append(Fit(float(gain), prior, predictions))
    return max(fits, key=lambda fit: fit.gain)
