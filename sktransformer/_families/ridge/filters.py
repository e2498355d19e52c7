"""Random dilated filters along a series and its differences, pooled over time.

`proportions` pools as MiniRocket does, and `winners` as Hydra does (Dempster, Schmidt and Webb,
2021 and 2023). Filters come in banks, each with one dilation and a few channels. Every row has
matrix products of its own, in float32, so that a comparison never depends on the other rows.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array
from numpy.lib.stride_tricks import sliding_window_view

from ..._model.member import Tables

TAPS = 9
BANK = 64  # filters
BANK_CHANNELS = 4
RIVALS = 16  # filters that compete in `winners`
CACHE_FLOATS = 1 << 16

Pool = Callable[[Array, Array, Array, Array, Array], None]  # `pool`, or an engine's form of it


def draw_thresholds(block: Array, n_filters: int, rng: np.random.Generator, *_: Tables) -> Tables:
    """A filter's threshold is its response at a random place in a random row."""
    tables, series = _draw_banks(block, n_filters, rng), with_differences(block)
    for bank, filters in enumerate(tables["filters"]):
        rows, times = (rng.integers(size, size=BANK) for size in block.shape[:2])
        at = times[:, None] + tables["dilations"][bank] * (np.arange(TAPS) - TAPS // 2)
        channels, inside = tables["channels"][bank][:, None], (at >= 0) & (at < block.shape[1])
        windows = series[rows[:, None, None], channels, (at * inside)[:, None]] * inside[:, None]
        thresholds = np.sum(filters[:, :-1] * windows.reshape(BANK, -1), axis=1)
        filters[:, -1] = rng.choice([-1e-3, 1e-3], BANK) - thresholds  # off the repeated values
    return tables


def proportions(tables: Tables, block: Array, pool: Pool) -> Array:
    """How often each filter exceeds its threshold."""
    # Every other pair of banks leaves out the ends, where it would read padding.
    reaches = np.minimum(TAPS // 2 * tables["dilations"], block.shape[1] // 3)
    return _pooled(tables, block, pool, reaches * (np.arange(len(reaches)) // 2 % 2), BANK)


def draw_winners(block: Array, n_filters: int, rng: np.random.Generator, *_: Tables) -> Tables:
    tables = _draw_banks(block, n_filters, rng)
    tables["filters"][:, :, -1] = np.linspace(-1e-4, 1e-4, BANK)  # decides ties on flat stretches
    return tables


def winners(tables: Tables, block: Array, pool: Pool) -> Array:
    """Among its rivals: how strongly each filter wins the hard-max, and how often it is last."""
    means = _pooled(tables, block, pool, 0 * tables["dilations"], 2 * BANK)
    return np.sqrt(np.maximum(means, 0) + 1e-4)


def pool(series: Array, filters: Array, reads: Array, spans: Array, out: Array) -> None:
    """Write sums over time into the zeros ``out``, (rows, banks, BANK), or twice that for rivals.

    ``reads`` has each bank's channels of the (rows, channels, time) series. ``spans`` has the place
    of its first tap, its number of steps, and its dilation.
    """
    for bank, (first, count, dilation) in enumerate(spans.tolist()):
        taps = sliding_window_view(series, count, 2)[:, :, first::dilation][:, :, :TAPS]
        step = min(max(CACHE_FLOATS // (BANK * count), 1), max(len(series), 1))
        windows = np.ones((step, filters.shape[2], count), np.float32)
        ones = np.ones(count, np.float32)
        for start in range(0, len(series), step):
            part, n_rows = slice(start, start + step), min(step, len(series) - start)
            for j, channel in enumerate(reads[bank]):
                windows[:n_rows, j * TAPS : (j + 1) * TAPS] = taps[part, channel]
            responses = filters[bank] @ windows[:n_rows]
            if out.shape[2] == BANK:
                out[part, bank] = (responses > 0).astype(np.float32) @ ones
                continue
            rivals = responses.reshape(n_rows, RIVALS, -1)
            is_last = (rivals == rivals.min(axis=1, keepdims=True)).astype(np.float32)
            rivals *= rivals == rivals.max(axis=1, keepdims=True)
            out[part, bank, :BANK] = responses @ ones
            out[part, bank, BANK:] = is_last.reshape(responses.shape) @ ones


def with_differences(block: Array) -> Array:
    """(n, 2 d, l) in float32: the channels, with each gap bridged, and then their differences."""
    series = np.ascontiguousarray(block.swapaxes(1, 2), np.float32)
    if (missing := np.isnan(series)).any():
        times, last = np.arange(length := series.shape[2]), length - 1
        before = np.maximum.accumulate(np.where(missing, 0, times), axis=2)
        after = np.minimum.accumulate(np.where(missing, last, times)[..., ::-1], axis=2)[..., ::-1]
        left, right = (np.take_along_axis(series, places, 2) for places in (before, after))
        line = left + (right - left) * ((times - before) / np.maximum(after - before, 1))
        series = np.nan_to_num(np.where(np.isnan(line), np.fmax(left, right), line)).astype("f4")
    return np.concatenate([series, np.diff(series, prepend=series[:, :, :1])], axis=1)


def draw_reads(block: Array, n_banks: int, rng: np.random.Generator) -> Tables:
    """Each bank's dilation and channels. Even banks read the series, odd ones its differences."""
    (_, length, d), width = block.shape, min(block.shape[2], BANK_CHANNELS)
    spread = rng.permutation((np.arange(n_banks) + rng.random(n_banks)) / n_banks)
    dilations = (max((length - 1) / (TAPS - 1), 1) ** spread + 0.25).astype(np.intp)
    channels = rng.random((n_banks, d)).argsort()[:, :width] + d * (np.arange(n_banks)[:, None] % 2)
    return {"dilations": dilations, "channels": channels}


def _draw_banks(block: Array, n_filters: int, rng: np.random.Generator) -> Tables:
    """A filter ends with its bias."""
    tables = draw_reads(block, 2 * -(-n_filters // (2 * BANK)), rng)
    n_banks, width = tables["channels"].shape
    taps = rng.standard_normal((n_banks, BANK, width, TAPS))
    taps -= taps.mean(axis=3, keepdims=True)
    n_read = (width + 1) ** rng.random((n_banks, BANK, 1))  # mostly few of the bank's channels
    taps *= (rng.random((n_banks, BANK, width)).argsort() + 1 <= n_read)[..., None]
    taps /= np.linalg.norm(taps, axis=(2, 3), keepdims=True)
    filters = np.pad(taps.reshape(n_banks, BANK, -1), ((0, 0), (0, 0), (0, 1))).astype(np.float32)
    return {"filters": filters} | tables


def _pooled(tables: Tables, block: Array, pool: Pool, margins: Array, width: int) -> Array:
    """(n, banks * width), with each bank's margin left out at both ends."""
    dilations = tables["dilations"]
    reach = TAPS // 2 * int(dilations.max())
    series = np.pad(with_differences(block), ((0, 0), (0, 0), (reach, reach)))
    firsts, counts = reach - TAPS // 2 * dilations + margins, block.shape[1] - 2 * margins
    spans = np.column_stack([firsts, counts, dilations])
    out = np.zeros((len(block), len(spans), width), np.float32)
    filters, channels = (np.require(tables[n], None, ["C", "W"]) for n in ("filters", "channels"))
    pool(np.ascontiguousarray(series), filters, channels, spans, out)
    out /= counts[:, None].astype(np.float32)
    return out.reshape(len(block), -1)
