"""The compiled form of `_families.ridge.filters.pool`, which documents it.

A vector holds eight filters at one time. The responses never leave the first-level cache.
"""

from ..._families.ridge.filters import BANK, RIVALS, TAPS
from ..._families.transformer.arrays import IndexMatrix, Stack
from . import simd
from .allocation import empty
from .gemm import ADD, ZERO, gemm, transpose
from .signatures import Pointer
from .simd import LANES, add, at, if_greater, load, pointer, store, swap_halves

STEPS = 48  # times whose responses are computed at once, and fit the first-level cache
assert 2 * BANK == RIVALS * LANES, "each half of a vector must hold one filter of every contest"


def pool(series: Stack, filters: Stack, reads: IndexMatrix, spans: IndexMatrix, out: Stack) -> None:
    n_rows, n_channels, length = series.shape
    n_banks, _, depth = filters.shape  # a filter has the taps of each channel, and then its bias
    width = out.shape[2]
    compete = width > BANK
    scratch = empty(((depth + STEPS) * BANK,), series.dtype)
    taps = pointer(scratch)  # (depth, BANK): one bank's filters, transposed
    biases = at(taps, (depth - 1) * BANK)
    tile = at(taps, depth * BANK)  # (STEPS, BANK): their responses
    for bank in range(n_banks):
        transpose(taps, BANK, at(pointer(filters), bank * BANK * depth), depth, BANK, depth)
        first = spans[bank, 0]
        stop = first + spans[bank, 1]
        dilation = spans[bank, 2]
        for row in range(n_rows):
            sums = at(pointer(out), (row * n_banks + bank) * width)
            for start in range(first, stop, STEPS):
                m = min(stop - start, STEPS)
                for j in range(reads.shape[1]):
                    # With strides of 1 and the dilation, a channel reads as its (m, TAPS) windows.
                    x = at(pointer(series), (row * n_channels + reads[bank, j]) * length + start)
                    weights = at(taps, j * TAPS * BANK)
                    mode = ZERO if j == 0 else ADD
                    gemm(tile, BANK, x, 1, dilation, weights, BANK, m, BANK, TAPS, mode, tile, BANK)
                for t in range(m):
                    _add_step(sums, at(tile, t * BANK), biases, compete)
    simd.keep_until_here(scratch)


@simd.inlined
def _add_step(sums: Pointer, responses: Pointer, biases: Pointer, compete: bool) -> None:
    """Pool one time's `BANK` responses, which still lack their biases, into ``sums``."""
    for j in range(0, BANK, LANES):  # last, as in BLAS, so that the engines round alike
        store(responses, j, LANES, add(load(responses, j, LANES), load(biases, j, LANES)))

    if not compete:  # count the positive responses
        for j in range(0, BANK, LANES):
            is_positive = if_greater(load(responses, j, LANES), 0, 1, 0)
            store(sums, j, LANES, add(load(sums, j, LANES), is_positive))
        return

    # The extremes of each lane, and then of the two lanes that belong to one contest.
    highest = load(responses, 0, LANES)
    lowest = highest
    for j in range(LANES, BANK, LANES):
        value = load(responses, j, LANES)
        highest = if_greater(value, highest, value, highest)
        lowest = if_greater(lowest, value, value, lowest)
    other_half = swap_halves(highest)
    highest = if_greater(other_half, highest, other_half, highest)
    other_half = swap_halves(lowest)
    lowest = if_greater(lowest, other_half, other_half, lowest)

    for j in range(0, BANK, LANES):
        value = load(responses, j, LANES)
        winnings = if_greater(highest, value, 0, value)
        store(sums, j, LANES, add(load(sums, j, LANES), winnings))
        is_last = if_greater(value, lowest, 0, 1)
        store(sums, BANK + j, LANES, add(load(sums, BANK + j, LANES), is_last))
