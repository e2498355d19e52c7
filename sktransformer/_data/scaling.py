"""``standardize=True``: centring and scaling that wild values and long rows cannot spoil."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray as Array

from .._model.views import Sequences
from .._segments import ranks
from .._statistics import ROUNDING, robust_moments

# Standardised values grow only logarithmically beyond TAIL, and never pass LIMIT. Saved models
# rely on both numbers.
TAIL, LIMIT = 5.0, 20.0
# What instruments and databases write for "missing": 999, 9999 and so on, and integers' limits.
_NINES = [10.0**k - 1 for k in range(3, 16)]
SENTINELS = _NINES + [2.0**k - j for k in (15, 16, 31, 32, 63) for j in (0, 1)]


@dataclass(frozen=True)
class Scaling:
    """Each array is (1, d) if all positions share it, and otherwise (l, d)."""

    centre: Array  # NaN where training had no value
    scale: Array  # infinite where training had only one
    fill: Array | None = None  # a wild value that stands for "missing", or NaN
    is_code: Array | None = None  # left as it is


def fit_scaling(sample: Sequences, weights: Array | int = 1, per_position: bool = False) -> Scaling:
    """One scale for each channel, or for each of its positions. A row counts by its weight."""
    values, d = sample.values.astype(np.float64), sample.values.shape[1]
    weights = np.ones(len(sample.lengths)) * weights
    if per_position:
        values = values.reshape(len(weights), -1)
    else:
        weights = np.repeat(weights / np.maximum(sample.lengths, 1), sample.lengths)
    if not len(values):
        values, weights = np.zeros((1, d)), np.ones(1)
    centre, scale, fill = (array.reshape(-1, d) for array in robust_moments(values, weights))
    # A constant has no scale, but should a later row differ, its size is the best guess of one.
    scale = np.where(scale > 0, scale, np.where(centre == 0, 1, np.abs(centre)))
    # Any other value that recurs far out is taken at its word, as a cap on an amount must be.
    size = np.abs(fill)
    is_code = (size > 1e30) | np.isin(size, SENTINELS)
    return Scaling(centre, scale, np.where(is_code, fill, np.nan) if is_code.any() else None)


def without_constants(scaling: Scaling, values: Array) -> Scaling:
    """Silence whatever never varied, given all the training values or their extremes."""
    low, high = (f.reduce(values, initial=np.nan) for f in (np.fmin, np.fmax))
    centre = np.where(np.isnan(low), np.nan, scaling.centre)
    with np.errstate(over="ignore"):
        is_single = (low == low.astype(np.float32)) & (high == high.astype(np.float32))
        rounding = np.where(is_single & (low % 1 != 0), 5e-7, ROUNDING)
        is_constant = high - low <= rounding * np.abs(high)
    return replace(scaling, centre=centre, scale=np.where(is_constant, np.inf, scaling.scale))


def standardise(rows: Sequences, scaling: Scaling | None) -> Sequences:
    """Scale packed rows in float64, and return them in their own precision."""
    if scaling is None:
        return rows
    values, length = rows.values, len(scaling.centre)
    places: Array | slice = slice(None)
    if length > 1 and (rows.lengths == length).all():
        values = values.reshape(-1, *scaling.centre.shape)
    elif length > 1:
        places = np.minimum(ranks(rows.lengths), length - 1)
    with np.errstate(over="ignore", invalid="ignore"):
        z = (values - scaling.centre[places]) / scaling.scale[places]
    if (far := np.abs(z) > TAIL).any():
        z[far] = np.sign(z[far]) * np.minimum(TAIL + np.log1p(np.abs(z[far]) - TAIL), LIMIT)
        if scaling.fill is not None:  # equal also after a round trip through float32
            z[far & np.isclose(values, scaling.fill[places], rtol=1e-6, atol=0)] = np.nan
    if scaling.is_code is not None:
        z = np.where(scaling.is_code[places], values, z)
    return rows._replace(values=z.astype(values.dtype, copy=False).reshape(rows.values.shape))
