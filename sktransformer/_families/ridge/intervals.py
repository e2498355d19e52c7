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
SHARPNESS = 4.0  # the slope of a soft step, per mean deviation of its quantile
N_REPRESENTATIONS = 4  # of each channel, from `_representations`
MOST_PARTS = 48  # no interval is shorter than one of this many parts of the series
SAMPLE_ROWS = 256  # enough to place the steps by
SMOOTHING = 5  # times over which the differences are averaged, to damp their noise
TINY_SPREAD = 1e-5  # a quantile that varies less than this is constant but for rounding


def draw(block: Array, n_features: int, rng: np.random.Generator, *_: Tables) -> Tables:
    """Random intervals and ranks within them, and a soft step for each of their features."""
    tables = _draw_intervals(block, n_features // (2 * LEVELS), rng)
    values = _raw_quantiles(tables, block[:SAMPLE_ROWS])
    n_rows, n_columns = values.shape
    steps = values[rng.integers(n_rows, size=n_columns), np.arange(n_columns)]
    spread = np.abs(values - np.median(values, axis=0)).mean(axis=0)
    slopes = np.where(spread > TINY_SPREAD, SHARPNESS / np.maximum(spread, TINY_SPREAD), 0)
    return tables | {"steps": steps, "slopes": slopes}


def quantiles(tables: Tables, block: Array, *_: object) -> Array:
    """(n, features): each quantile after its soft step."""
    return np.tanh((_raw_quantiles(tables, block) - tables["steps"]) * tables["slopes"])


def _draw_intervals(block: Array, count: int, rng: np.random.Generator) -> Tables:
    """Each interval's channel, start and size, and the ranks of its `LEVELS` quantiles."""
    _, length, d = block.shape
    n_parts = min(length / 2, MOST_PARTS) ** rng.random(count)
    sizes = np.ceil(length / n_parts).clip(1, length)
    # Draws reach beyond 0 and 1, so that the series' ends and an interval's extremes are common.
    starts = np.round(rng.uniform(-0.1, 1.1, count).clip(0, 1) * (length - sizes))
    channels = rng.integers(N_REPRESENTATIONS * d, size=count)
    ranks = rng.uniform(-0.1, 1.1, (count, LEVELS)).clip(0, 0.9999) * sizes[:, None]
    intervals = np.column_stack([channels, starts, sizes])
    return {"intervals": intervals.astype(int), "ranks": ranks.astype(int)}


def _representations(block: Array) -> Array:
    """(n, 4 d, l): the series, its smoothed differences, its second ones, and its spectrum."""
    length = block.shape[1]
    series, differences = np.split(with_differences(block), 2, axis=1)
    smoothed = uniform_filter1d(differences, SMOOTHING)
    second_differences = np.diff(differences, prepend=differences[:, :, :1])
    spectrum = np.abs(np.fft.rfft(series.astype(float), 2 * length))[:, :, :length] / length**0.5
    return np.hstack([series, smoothed, second_differences, spectrum], dtype=np.float32)


def _raw_quantiles(tables: Tables, block: Array) -> Array:
    """Each quantile, and the same less its interval's mean."""
    representations = _representations(block)
    out = np.empty((len(block), len(tables["ranks"]), 2, LEVELS), np.float32)
    for j, (channel, start, size) in enumerate(tables["intervals"].tolist()):
        ordered = np.sort(representations[:, channel, start : start + size])
        out[:, j, 0] = ordered[:, tables["ranks"][j]]
        out[:, j, 1] = out[:, j, 0] - ordered.sum(axis=1, keepdims=True) / size
    return out.reshape(len(block), -1)
