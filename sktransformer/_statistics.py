"""Statistics of each column of weighted rows, ignoring NaN."""

from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.metrics import r2_score

# These two count typical offsets from the median.
FAR = 16.0  # values are pulled in to this, so that a heavy tail does not decide the moments
WILD = 1000.0  # values beyond this are left out, as errors or as codes for "missing"
TYPICAL_QUANTILE = 0.7  # of the offsets' sizes; in normal data, about one standard deviation
ROUNDING = 1e-11  # values that differ by less than this fraction are equal but for rounding
QUANTILE_MARGIN = 1e-9  # keeps rounding from deciding where the weights split exactly
TINY_WEIGHT = 1e-300  # keeps the divisor above 0 in a column without values


def weighted_mean(columns: Array, weights: Array) -> Array:
    """0 for a column without values."""
    known = ~np.isnan(columns)
    return weights @ np.where(known, columns, 0) / np.maximum(weights @ known, TINY_WEIGHT)


def weighted_quantile(columns: Array, weights: Array, level: Array | float) -> Array:
    """``level`` may be (k, 1, 1), for k of them. NumPy offers this only from version 2."""
    column_numbers = np.arange(columns.shape[1])
    order = np.argsort(columns, axis=0)
    known = ~np.isnan(columns[order, column_numbers])
    cumulative = np.cumsum(weights[order] * known, axis=0)
    reaches_level = cumulative >= (level - QUANTILE_MARGIN) * cumulative[-1]
    rows = order[reaches_level.argmax(axis=-2), column_numbers]
    return columns[rows, column_numbers]


def measured_r2(truth: Array, predicted: Array, weights: Any = None) -> float:
    """The mean over the columns of R², each where both values are known; NaN if none are."""
    weights = np.ones(len(truth)) if weights is None else np.asarray(weights)
    both_known = ~np.isnan(truth + predicted)
    scores = []
    for true_column, predicted_column, known in zip(
        truth.T, predicted.T, both_known.T, strict=True
    ):
        if known.any():
            scores.append(
                r2_score(true_column[known], predicted_column[known], sample_weight=weights[known])
            )
    return float(np.mean(scores)) if scores else np.nan


def robust_moments(columns: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each column's weighted mean and standard deviation, and its fill value."""
    median, typical, offsets = _offsets_from_median(columns, weights)
    is_wild = np.abs(offsets) > WILD
    row_weights = weights[:, None] * ~(np.isnan(offsets) | is_wild)
    row_weights /= np.maximum(row_weights.sum(axis=0), np.finfo(float).tiny)
    offsets = np.nan_to_num(offsets).clip(-FAR, FAR)
    mean = (row_weights * offsets).sum(axis=0)
    deviation = np.sqrt((row_weights * (offsets - mean) ** 2).sum(axis=0))
    return median + typical * mean, typical * deviation, _fill_values(columns, is_wild)


def _offsets_from_median(columns: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each column's median and typical offset from it, and each value's offset in that unit."""
    with np.errstate(over="ignore"):
        median = np.nan_to_num(weighted_quantile(columns, weights, 0.5))
        offsets = columns - median
        offsets[np.abs(offsets) <= ROUNDING * np.abs(median)] = 0
        # The typical size of a non-zero offset: unlike a range, it exists for sparse columns.
        sizes = np.where(offsets == 0, np.nan, np.abs(offsets))
        typical = np.nan_to_num(weighted_quantile(sizes, weights, TYPICAL_QUANTILE), nan=1.0)
        offsets /= typical
    return median, typical, offsets


def _fill_values(columns: Array, is_wild: Array) -> Array:
    """For each column, a value such as -9999 that seems to stand for "missing"; or NaN.

    It makes up most of the column's wild values, and occurs more than twice.
    """
    fill = np.full(columns.shape[1], np.nan)
    for j in np.flatnonzero(is_wild.sum(axis=0) > 2):
        values, counts = np.unique(columns[is_wild[:, j], j], return_counts=True)
        if counts.max() > max(counts.sum() / 2, 2):
            fill[j] = values[counts.argmax()]
    return fill
