"""Hard-max attention from stored pieces of training series, the shapelets, to a row's windows.

Each shapelet is a query, and each window a key. Both are centred and scaled, so that a score says
how alike their shapes are. The features follow Guillaume, Vrain and Elloumi (2022).
"""

import numpy as np
from numpy import ndarray as Array
from numpy.lib.stride_tricks import sliding_window_view

from ..._model.member import Tables
from .filters import CACHE_FLOATS, TAPS, draw_reads, with_differences

BANK = 32  # shapelets that share a dilation and channels
# Each window gets a constant last value, of this many deviations of its channels. So a flat window
# is not magnified, and matches other flat ones.
FLAT = 0.3
MATCHES = 0.08  # the fraction of another training row's windows that count as a match


def draw(block: Array, n_shapelets: int, rng: np.random.Generator, *_: Tables) -> Tables:
    tables, series = draw_reads(block, n_shapelets // BANK, rng), with_differences(block)
    variances = series.var(axis=2).mean(axis=0)[tables["channels"]].sum(axis=1)
    tables["floors"], queries, thresholds = FLAT * np.sqrt(TAPS * variances) + 1e-5, [], []
    for bank in range(len(variances)):
        keys = _keys(tables, bank, series[rng.integers(len(series), size=BANK)])
        queries.append(keys[np.arange(BANK), :, rng.integers(keys.shape[2], size=BANK)])
        scores = np.einsum("qf,qft->qt", queries[-1], np.roll(keys, 1, axis=0))
        thresholds.append(np.quantile(scores, 1 - MATCHES, axis=1) + 1e-3)  # off repeated values
    return tables | {"queries": np.array(queries), "thresholds": np.array(thresholds, np.float32)}


def matches(tables: Tables, block: Array, *_: object) -> Array:
    """For each shapelet, its distance to the best window, and how often a window matches."""
    series, step = with_differences(block), max(4 * CACHE_FLOATS // (BANK * block.shape[1]), 1)
    out = np.empty((len(block), 2, len(tables["queries"]), BANK), np.float32)
    for bank, queries in enumerate(tables["queries"]):
        for part in (slice(start, start + step) for start in range(0, len(block), step)):
            scores = queries @ _keys(tables, bank, series[part])  # (rows, BANK, windows)
            out[part, 0, bank] = 1.001 - scores.max(axis=2)
            out[part, 1, bank] = (scores > tables["thresholds"][bank, :, None]).mean(2, np.float32)
    return np.sqrt(out).reshape(len(block), -1)


def _keys(tables: Tables, bank: int, series: Array) -> Array:
    """(rows, the taps of all the bank's channels + 1, windows), each of length 1."""
    series, dilation = series[:, tables["channels"][bank]], tables["dilations"][bank]
    if series.shape[2] <= 4 * (reach := TAPS // 2 * dilation):  # too few windows would fit
        series = series.take(np.arange(-reach, series.shape[2] + reach), axis=2, mode="clip")
    taps = sliding_window_view(series, series.shape[2] - 2 * reach, axis=2)[:, :, ::dilation]
    keys = (taps - taps.mean(axis=2, keepdims=True)).reshape(len(series), -1, taps.shape[3])
    keys = np.hstack([keys, np.full_like(keys[:, :1], tables["floors"][bank])])
    return keys / np.sqrt(np.einsum("nft,nft->nt", keys, keys))[:, None]
