"""Hard-max attention from shapes that training series share, the shapelets, to a row's windows.

Each shapelet is a query, and each window a key. Both are centred and scaled, so that a score says
how alike their shapes are. The features follow Guillaume, Vrain and Elloumi (2022).
"""

import numpy as np
from numpy import ndarray as Array
from numpy.lib.stride_tricks import sliding_window_view

from ..._model.member import Tables
from .filters import CACHE_FLOATS, TAPS, draw_reads, with_differences

BANK = 32  # shapelets that share a dilation and channels
POOLED = 6  # rows whose windows are averaged into a shapelet, so that none is kept as it is
# Each window gets a constant last value, of this many deviations of its channels. So a flat window
# is not magnified, and matches other flat ones.
FLAT = 0.3
TINY_FLOOR = 1e-5  # added to that value, so that even a constant channel's windows have a length
MATCHES = 0.08  # the fraction of another training row's windows that count as a match
THRESHOLD_MARGIN = 1e-3  # moves a threshold off a repeated score, where rounding would decide
ABOVE_ANY_SCORE = 1.001  # scores are cosines, but rounding may take one past 1


def draw(block: Array, n_shapelets: int, rng: np.random.Generator, *_: Tables) -> Tables:
    """Each shapelet is the mean of the windows, one from a row, that best match a random one."""
    n_banks = n_shapelets // BANK
    tables = draw_reads(block, n_banks, rng)
    series = with_differences(block)
    channel_variances = series.var(axis=2).mean(axis=0)
    bank_variances = channel_variances[tables["channels"]].sum(axis=1)
    tables["floors"] = FLAT * np.sqrt(TAPS * bank_variances) + TINY_FLOOR

    queries = []
    thresholds = []
    for bank in range(n_banks):
        keys = _keys(tables, bank, series[rng.permutation(len(series))[:BANK]])
        rows = np.arange(BANK) % len(keys)
        times = rng.integers(keys.shape[2], size=BANK)
        shapelets = _pooled(keys[rows, :, times], keys)
        scores = np.einsum("qf,qft->qt", shapelets, keys[rows - 1])  # each on another row
        queries.append(shapelets)
        thresholds.append(np.quantile(scores, 1 - MATCHES, axis=1) + THRESHOLD_MARGIN)
    tables["n_pooled"] = np.array(min(POOLED, len(series)))
    return tables | {"queries": np.array(queries), "thresholds": np.array(thresholds, np.float32)}


def _pooled(seeds: Array, keys: Array) -> Array:
    """From (seeds, taps) windows and (rows, taps, windows) keys, one of length 1 for each seed."""
    scores = seeds @ keys  # (rows, seeds, windows)
    best_times = scores.argmax(axis=2)
    best_rows = np.argsort(-scores.max(axis=2), axis=0, kind="stable")[:POOLED]  # (POOLED, seeds)
    total = keys[best_rows, :, best_times[best_rows, np.arange(len(seeds))]].sum(axis=0)
    return total / np.linalg.norm(total, axis=1, keepdims=True)


def matches(tables: Tables, block: Array, *_: object) -> Array:
    """For each shapelet, its distance to the best window, and how often a window matches."""
    n_rows, length = block.shape[:2]
    series = with_differences(block)
    rows_at_once = max(4 * CACHE_FLOATS // (BANK * length), 1)
    out = np.empty((n_rows, 2, len(tables["queries"]), BANK), np.float32)
    for bank, queries in enumerate(tables["queries"]):
        thresholds = tables["thresholds"][bank, :, None]
        for start in range(0, n_rows, rows_at_once):
            part = slice(start, start + rows_at_once)
            scores = queries @ _keys(tables, bank, series[part])  # (rows, BANK, windows)
            out[part, 0, bank] = ABOVE_ANY_SCORE - scores.max(axis=2)
            out[part, 1, bank] = (scores > thresholds).mean(axis=2, dtype=np.float32)
    return np.sqrt(out).reshape(n_rows, -1)


def _keys(tables: Tables, bank: int, series: Array) -> Array:
    """(rows, the taps of all the bank's channels + 1, windows), each of length 1."""
    series = series[:, tables["channels"][bank]]
    dilation = tables["dilations"][bank]
    reach = TAPS // 2 * dilation  # of a window, on either side of its centre
    if series.shape[2] <= 4 * reach:  # too few windows would fit, so the ends are repeated
        series = series.take(np.arange(-reach, series.shape[2] + reach), axis=2, mode="clip")
    n_windows = series.shape[2] - 2 * reach
    # (rows, channels, TAPS, windows)
    taps = sliding_window_view(series, n_windows, axis=2)[:, :, ::dilation]
    keys = (taps - taps.mean(axis=2, keepdims=True)).reshape(len(series), -1, n_windows)
    keys = np.hstack([keys, np.full_like(keys[:, :1], tables["floors"][bank])])
    return keys / np.sqrt(np.einsum("nft,nft->nt", keys, keys))[:, None]
