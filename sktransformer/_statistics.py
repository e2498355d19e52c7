"""Statistics of each column of weighted rows, ignoring NaN."""

from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.metrics import r2_score

# In typical offsets from the median: values are pulled in to FAR, and left out beyond WILD.
FAR, WILD = 16.0, 1000.0
ROUNDING = 1e-11  # values that differ by less than this fraction are equal but for rounding


def weighted_mean(columns: Array, weights: Array) -> Array:
    """0 for a column without values."""
    known = ~np.isnan(columns)
    return weights @ np.where(known, columns, 0) / np.maximum(weights @ known, 1e-300)


def weighted_quantile(columns: Array, weights: Array, level: Array | float) -> Array:
    """``level`` may be (k, 1, 1), for k of them. NumPy offers this only from version 2."""
    order, numbers = np.argsort(columns, axis=0), np.arange(columns.shape[1])
    below = np.cumsum(weights[order] * ~np.isnan(columns[order, numbers]), axis=0)
    # The margin keeps rounding from deciding where the weights split exactly.
    return columns[order[(below >= (level - 1e-9) * below[-1]).argmax(axis=-2), numbers], numbers]


def measured_r2(truth: Array, predicted: Array, weights: Any = None) -> float:
    """The mean over the columns of R², each where both values are known; NaN if none are."""
    weights = np.ones(len(truth)) if weights is None else np.asarray(weights)
    columns = zip(truth.T, predicted.T, ~np.isnan(truth + predicted).T, strict=True)
    scores = [r2_score(t[k], p[k], sample_weight=weights[k]) for t, p, k in columns if k.any()]
    return float(np.mean(scores or np.nan))


def robust_moments(columns: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each column's weighted mean and standard deviation, and its fill value."""
    with np.errstate(over="ignore"):
        median = np.nan_to_num(weighted_quantile(columns, weights, 0.5))
        offsets = columns - median
        offsets[np.abs(offsets) <= ROUNDING * np.abs(median)] = 0
        # The typical size of a non-zero offset: unlike a range, it exists for sparse columns.
        typical = weighted_quantile(np.where(offsets == 0, np.nan, np.abs(offsets)), weights, 0.7)
        typical = np.nan_to_num(typical, nan=1.0)
        offsets /= typical
    is_wild, fill = np.abs(offsets) > WILD, np.full(len(median), np.nan)
    for j in np.flatnonzero(is_wild.sum(axis=0) > 2):
        values, counts = np.unique(columns[is_wild[:, j], j], return_counts=True)
        if counts.max() > max(counts.sum() / 2, 2):
            fill[j] = values[counts.argmax()]
    row_weights = weights[:, None] * ~(np.isnan(offsets) | is_wild)
    row_weights /= np.maximum(row_weights.sum(axis=0), np.finfo(float).tiny)
    offsets = np.nan_to_num(offsets).clip(-FAR, FAR)
    mean = (row_weights * offsets).sum(axis=0)
    deviation = np.sqrt((row_weights * (offsets - mean) ** 2).sum(axis=0))
    return median + typical * mean, typical * deviation, fill
