"""Quantiles over intervals of a series, its differences and its spectrum.

The features are QUANT's (Dempster, Schmidt and Webb, 2024). Here the intervals are random, and each
quantile passes through a soft step at one of its training values, so a linear read-out suffices.
"""

import numpy as np
from numpy import ndarray as Array
from scipy.ndimage import uniform_filter1d

from ..._model.member import Tables
from .filters import with_differences

LEVELS = 8  # quantiles of each interval
SHARPNESS = 4.0


def draw(block: Array, n_features: int, rng: np.random.Generator, *_: Tables) -> Tables:
    _, length, d = block.shape
    count = n_features // (2 * LEVELS)
    sizes = np.ceil(length / min(length / 2, 48) ** rng.random(count)).clip(1, length)
    starts = np.round(rng.uniform(-0.1, 1.1, count).clip(0, 1) * (length - sizes))
    intervals = np.column_stack([rng.integers(4 * d, size=count), starts, sizes])
    ranks = rng.uniform(-0.1, 1.1, (count, LEVELS)).clip(0, 0.9999) * sizes[:, None]
    tables = {"intervals": intervals.astype(int), "ranks": ranks.astype(int)}
    values = _raw_quantiles(tables, block[:256])
    steps = values[rng.integers(len(values), size=values.shape[1]), np.arange(values.shape[1])]
    spread = np.abs(values - np.median(values, axis=0)).mean(axis=0)
    slopes = np.where(spread > 1e-5, SHARPNESS / np.maximum(spread, 1e-5), 0)
    return tables | {"steps": steps, "slopes": slopes}


def quantiles(tables: Tables, block: Array, *_: object) -> Array:
    return np.tanh((_raw_quantiles(tables, block) - tables["steps"]) * tables["slopes"])


def _raw_quantiles(tables: Tables, block: Array) -> Array:
    """Each quantile, and the same less its interval's mean."""
    length, (series, slopes) = block.shape[1], np.split(with_differences(block), 2, axis=1)
    spectrum = np.abs(np.fft.rfft(series.astype(float), 2 * length))[:, :, :length] / length**0.5
    bends = np.diff(slopes, prepend=slopes[:, :, :1])
    views = np.hstack([series, uniform_filter1d(slopes, 5), bends, spectrum], dtype=np.float32)
    out = np.empty((len(block), len(tables["ranks"]), 2, LEVELS), np.float32)
    for j, (view, start, size) in enumerate(tables["intervals"].tolist()):
        ordered = np.sort(views[:, view, start : start + size])
        out[:, j, 0] = ordered[:, tables["ranks"][j]]
        out[:, j, 1] = out[:, j, 0] - ordered.sum(axis=1, keepdims=True) / size
    return out.reshape(len(block), -1)
