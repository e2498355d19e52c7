"""``standardize=True``: centring and scaling that wild values and long rows cannot spoil."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray as Array

from .._model.views import Sequences
from .._segments import ranks
from .._statistics import ROUNDING, robust_moments, weighted_mean

# Saved models rely on these three.
TAIL = 5.0  # standardised values grow only logarithmically beyond it ...
LIMIT = 20.0  # ... and never pass this
FILL_TOLERANCE = 1e-6  # relative; a fill value is still found after a round trip through float32

# What instruments and databases write for "missing": 999, 9999 and so on, and integers' limits.
_NINES = [10.0**digits - 1 for digits in range(3, 16)]
_INTEGER_LIMITS = [2.0**bits - less for bits in (15, 16, 31, 32, 63) for less in (0, 1)]
SENTINELS = _NINES + _INTEGER_LIMITS
HUGE = 1e30  # anything larger is a sentinel too, such as the greatest float32
FLOAT32_ROUNDING = 5e-7  # relative; a few steps between neighbouring float32 values


@dataclass(frozen=True)
class Scaling:
    """Each array is (1, d) if all positions share it, and otherwise (l, d)."""

    centre: Array  # NaN where training had no value
    scale: Array  # infinite where training had only one
    fill: Array | None = None  # a wild value that stands for "missing", or NaN
    is_code: Array | None = None  # left as it is
    # In a stream's table, where a column has not varied yet: its one value, or NaN if it was blank.
    # It is infinite elsewhere.
    only_value: Array | None = None


def fit_scaling(sample: Sequences, weights: Array | int = 1, per_position: bool = False) -> Scaling:
    """One scale for each channel, or for each of its positions. A row counts by its weight."""
    d = sample.values.shape[1]
    values = sample.values.astype(np.float64)
    weights = np.ones(len(sample.lengths)) * weights
    if per_position:
        values = values.reshape(len(weights), -1)
    else:  # a row's tokens share its weight
        weights = np.repeat(weights / np.maximum(sample.lengths, 1), sample.lengths)
    if not len(values):
        values = np.zeros((1, d))
        weights = np.ones(1)
    centre, scale, wild = (moment.reshape(-1, d) for moment in robust_moments(values, weights))
    # A constant has no scale, but should a later row differ, its size is the best guess of one.
    size = np.where(centre == 0, 1, np.abs(centre))
    return Scaling(centre, np.where(scale > 0, scale, size), _fill_values(wild))


def _fill_values(wild: Array) -> Array | None:
    """Of the values that recur far out, those that stand for "missing".

    Any other is taken at its word, as a cap on an amount must be.
    """
    size = np.abs(wild)
    is_sentinel = (size > HUGE) | np.isin(size, SENTINELS)
    return np.where(is_sentinel, wild, np.nan) if is_sentinel.any() else None


def without_constants(scaling: Scaling, values: Array) -> Scaling:
    """Silence whatever never varied, given all the training values or their extremes."""
    low = np.fmin.reduce(values, initial=np.nan)
    high = np.fmax.reduce(values, initial=np.nan)
    with np.errstate(over="ignore"):
        # Fractions that float32 holds exactly have probably been rounded by it.
        fits_float32 = (low == low.astype(np.float32)) & (high == high.astype(np.float32))
        rounding = np.where(fits_float32 & (low % 1 != 0), FLOAT32_ROUNDING, ROUNDING)
        is_constant = high - low <= rounding * np.abs(high)
    return replace(
        scaling,
        centre=np.where(np.isnan(low), np.nan, scaling.centre),
        scale=np.where(is_constant, np.inf, scaling.scale),
    )


def with_later_columns(scaling: Scaling, sample: Sequences, weights: Array) -> Scaling:
    """Scale the columns that first vary in this batch. A value seen before still becomes 0."""
    assert scaling.only_value is not None
    values = sample.as_table().astype(np.float64)
    was_blank = np.isnan(scaling.only_value[:, 0])
    is_open = ~np.isinf(scaling.only_value[:, 0]) & ~np.isnan(values).all(axis=0)
    centre = np.where(was_blank, robust_moments(values, weights)[0], scaling.only_value[:, 0])
    centre = np.where(is_open, centre, scaling.centre[:, 0])
    deviation = np.sqrt(weighted_mean((values - centre) ** 2, weights))
    varies = is_open & (deviation > ROUNDING * np.abs(centre))
    only_value = np.where(is_open, centre, scaling.only_value[:, 0])
    return replace(
        scaling,
        centre=centre[:, None],
        scale=np.where(varies, deviation, scaling.scale[:, 0])[:, None],
        only_value=np.where(varies, np.inf, only_value)[:, None],
    )


def standardise(rows: Sequences, scaling: Scaling | None) -> Sequences:
    """Scale packed rows in float64, and return them in their own precision."""
    if scaling is None:
        return rows
    values = rows.values
    n_positions = len(scaling.centre)
    positions: Array | slice = slice(None)  # the row of the scaling that each token takes
    if n_positions > 1 and (rows.lengths == n_positions).all():
        values = values.reshape(-1, *scaling.centre.shape)  # (n, l, d) broadcasts, which is quicker
    elif n_positions > 1:
        positions = np.minimum(ranks(rows.lengths), n_positions - 1)
    with np.errstate(over="ignore", invalid="ignore"):
        z = (values - scaling.centre[positions]) / scaling.scale[positions]
    is_far = np.abs(z) > TAIL
    if scaling.is_code is not None:
        z = np.where(scaling.is_code[positions], values, z)
        is_far &= ~scaling.is_code[positions]
    if is_far.any():
        z[is_far] = _squash(z[is_far])
        if scaling.fill is not None:
            is_fill = np.isclose(values, scaling.fill[positions], rtol=FILL_TOLERANCE, atol=0)
            z[is_far & is_fill] = np.nan
    return rows._replace(values=z.astype(values.dtype, copy=False).reshape(rows.values.shape))


def _squash(z: Array) -> Array:
    """For values beyond `TAIL`."""
    return np.sign(z) * np.minimum(TAIL + np.log1p(np.abs(z) - TAIL), LIMIT)
