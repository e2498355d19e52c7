"""Random dilated filters along a series and its differences, pooled over time.

`proportions` pools as MiniRocket does, and `winners` as Hydra does (Dempster, Schmidt and Webb,
2021 and 2023). Filters come in banks, each with one dilation and a few channels. Every row has
matrix products of its own, in float32, so that a comparison never depends on the other rows.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array
from numpy.lib.stride_tricks import sliding_window_view

from ..._model.member import Tables

TAPS = 9  # of a filter in each channel, as in MiniRocket and Hydra
BANK = 64  # filters that read the same windows, and so share one matrix product
BANK_CHANNELS = 4  # at most, so that a bank's cost does not grow with the series' channels
RIVALS = 16  # filters that compete in `winners`
CACHE_FLOATS = 1 << 16  # responses to compute at once, so that they stay in the cache
THRESHOLD_MARGIN = 1e-3  # moves a threshold off a repeated response, where rounding would decide
TIE_BREAK = 1e-4  # rivals' biases lie within this of 0, and decide ties on flat stretches
ROOT_OFFSET = 1e-4  # added before a square root, which would magnify rounding errors near 0

Pool = Callable[[Array, Array, Array, Array, Array], None]  # `pool`, or an engine's form of it


def draw_thresholds(block: Array, n_filters: int, rng: np.random.Generator, *_: Tables) -> Tables:
    """A filter's threshold is its response at a random place in a random row."""
    n_rows, length = block.shape[:2]
    tables = _draw_banks(block, n_filters, rng)
    series = with_differences(block)
    for bank, filters in enumerate(tables["filters"]):
        rows = rng.integers(n_rows, size=BANK)
        centres = rng.integers(length, size=BANK)
        offsets = tables["dilations"][bank] * (np.arange(TAPS) - TAPS // 2)
        times = centres[:, None, None] + offsets  # (BANK, 1, TAPS)
        is_inside = (times >= 0) & (times < length)
        channels = tables["channels"][bank][:, None]
        # (BANK, channels, TAPS), with zeros beyond the ends
        windows = series[rows[:, None, None], channels, np.where(is_inside, times, 0)] * is_inside
        thresholds = np.sum(filters[:, :-1] * windows.reshape(BANK, -1), axis=1)
        filters[:, -1] = rng.choice([-THRESHOLD_MARGIN, THRESHOLD_MARGIN], BANK) - thresholds
    return tables


def proportions(tables: Tables, block: Array, pool: Pool) -> Array:
    """How often each filter exceeds its threshold."""
    # Every other pair of banks leaves out the ends, where it would read padding.
    reaches = np.minimum(TAPS // 2 * tables["dilations"], block.shape[1] // 3)
    pair_numbers = np.arange(len(reaches)) // 2
    margins = np.where(pair_numbers % 2 == 1, reaches, 0)
    return _pooled(tables, block, pool, margins, BANK)


def draw_winners(block: Array, n_filters: int, rng: np.random.Generator, *_: Tables) -> Tables:
    """Filters for `winners`, whose biases only break ties."""
    tables = _draw_banks(block, n_filters, rng)
    tables["filters"][:, :, -1] = np.linspace(-TIE_BREAK, TIE_BREAK, BANK)
    return tables


def winners(tables: Tables, block: Array, pool: Pool) -> Array:
    """Among its rivals: how strongly each filter wins the hard-max, and how often it is last."""
    no_margins = np.zeros_like(tables["dilations"])
    means = _pooled(tables, block, pool, no_margins, 2 * BANK)
    return np.sqrt(np.maximum(means, 0) + ROOT_OFFSET)


def pool(series: Array, filters: Array, reads: Array, spans: Array, out: Array) -> None:
    """Write sums over time into the zeros ``out``, (rows, banks, BANK), or twice that for rivals.

    ``reads`` has each bank's channels of the (rows, channels, time) series. ``spans`` has the place
    of its first tap, its number of steps, and its dilation.
    """
    compete = out.shape[2] != BANK
    for bank, (first, n_steps, dilation) in enumerate(spans.tolist()):
        # (rows, channels, TAPS, steps): what each tap reads
        taps = sliding_window_view(series, n_steps, axis=2)[:, :, first::dilation][:, :, :TAPS]
        rows_at_once = max(min(CACHE_FLOATS // (BANK * n_steps), len(series)), 1)
        # Each window ends with a 1, for the bias.
        windows = np.ones((rows_at_once, filters.shape[2], n_steps), np.float32)
        ones = np.ones(n_steps, np.float32)  # a product with these sums over time
        for start in range(0, len(series), rows_at_once):
            n_rows = min(rows_at_once, len(series) - start)
            part = slice(start, start + n_rows)
            for j, channel in enumerate(reads[bank]):
                windows[:n_rows, j * TAPS : (j + 1) * TAPS] = taps[part, channel]
            responses = filters[bank] @ windows[:n_rows]  # (rows, BANK, steps)
            if compete:
                winnings, is_last = _compete(responses)
                out[part, bank, :BANK] = winnings @ ones
                out[part, bank, BANK:] = is_last @ ones
            else:
                out[part, bank] = (responses > 0).astype(np.float32) @ ones


def _compete(responses: Array) -> tuple[Array, Array]:
    """The responses, zeroed in place unless highest among their rivals; and 1 for the lowest."""
    rivals = responses.reshape(len(responses), RIVALS, -1)
    is_last = (rivals == rivals.min(axis=1, keepdims=True)).astype(np.float32)
    rivals *= rivals == rivals.max(axis=1, keepdims=True)
    return responses, is_last.reshape(responses.shape)


def with_differences(block: Array) -> Array:
    """(n, 2 d, l) in float32: the channels, with each gap bridged, and then their differences."""
    series = np.ascontiguousarray(block.swapaxes(1, 2), np.float32)
    missing = np.isnan(series)
    if missing.any():
        series = _bridge_gaps(series, missing)
    return np.concatenate([series, np.diff(series, prepend=series[:, :, :1])], axis=1)


def _bridge_gaps(series: Array, missing: Array) -> Array:
    """A gap becomes a straight line, or at an end the nearest value. An empty channel is 0."""
    times = np.arange(series.shape[2])
    # For each time, the nearest known ones on either side.
    before = np.maximum.accumulate(np.where(missing, 0, times), axis=2)
    backwards = np.where(missing, times[-1], times)[..., ::-1]
    after = np.minimum.accumulate(backwards, axis=2)[..., ::-1]
    left = np.take_along_axis(series, before, axis=2)
    right = np.take_along_axis(series, after, axis=2)
    line = left + (right - left) * ((times - before) / np.maximum(after - before, 1))
    bridged = np.where(np.isnan(line), np.fmax(left, right), line)
    return np.nan_to_num(bridged).astype(np.float32)


def draw_reads(block: Array, n_banks: int, rng: np.random.Generator) -> Tables:
    """Each bank's dilation and channels. Even banks read the series, odd ones its differences."""
    _, length, d = block.shape
    # Dilations are spread evenly in their logarithm, up to where a filter spans the series.
    largest_dilation = max((length - 1) / (TAPS - 1), 1)
    exponents = rng.permutation((np.arange(n_banks) + rng.random(n_banks)) / n_banks)
    dilations = (largest_dilation**exponents + 0.25).astype(np.intp)
    channels = rng.random((n_banks, d)).argsort()[:, :BANK_CHANNELS].copy()
    channels[1::2] += d  # where `with_differences` puts the differences
    return {"dilations": dilations, "channels": channels}


def _draw_banks(block: Array, n_filters: int, rng: np.random.Generator) -> Tables:
    """Filters of mean 0 and length 1. Each ends with its bias, which is left at 0."""
    n_banks = 2 * math.ceil(n_filters / (2 * BANK))  # in pairs, for a series and its differences
    tables = draw_reads(block, n_banks, rng)
    n_channels = tables["channels"].shape[1]
    taps = rng.standard_normal((n_banks, BANK, n_channels, TAPS))
    taps -= taps.mean(axis=3, keepdims=True)
    n_read = (n_channels + 1) ** rng.random((n_banks, BANK, 1))  # mostly few of the bank's channels
    is_read = rng.random((n_banks, BANK, n_channels)).argsort() + 1 <= n_read
    taps *= is_read[..., None]
    taps /= np.linalg.norm(taps, axis=(2, 3), keepdims=True)
    filters = np.pad(taps.reshape(n_banks, BANK, -1), ((0, 0), (0, 0), (0, 1))).astype(np.float32)
    return {"filters": filters} | tables


def _pooled(tables: Tables, block: Array, pool: Pool, margins: Array, width: int) -> Array:
    """(n, banks * width) means over time, with each bank's margin left out at both ends."""
    dilations = tables["dilations"]
    padding = TAPS // 2 * int(dilations.max())
    series = np.pad(with_differences(block), ((0, 0), (0, 0), (padding, padding)))
    first_taps = padding - TAPS // 2 * dilations + margins
    step_counts = block.shape[1] - 2 * margins
    spans = np.column_stack([first_taps, step_counts, dilations])
    out = np.zeros((len(block), len(spans), width), np.float32)
    # The compiled form of `pool` takes only contiguous, writable arrays.
    filters = np.require(tables["filters"], requirements=["C", "W"])
    channels = np.require(tables["channels"], requirements=["C", "W"])
    pool(np.ascontiguousarray(series), filters, channels, spans, out)
    out /= step_counts[:, None].astype(np.float32)
    return out.reshape(len(block), -1)
