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

STEPS = 48  # at once
assert 2 * BANK == RIVALS * LANES, "each half of a vector must hold one filter of every contest"


def pool(series: Stack, filters: Stack, reads: IndexMatrix, spans: IndexMatrix, out: Stack) -> None:
    (n_rows, n_channels, size), (n_banks, _, depth) = series.shape, filters.shape
    scratch, width = empty(((depth + STEPS) * BANK,), series.dtype), out.shape[2]
    taps, tile = pointer(scratch), at(pointer(scratch), depth * BANK)  # of responses, (STEPS, BANK)
    for bank in range(n_banks):
        transpose(taps, BANK, at(pointer(filters), bank * BANK * depth), depth, BANK, depth)
        first, count, gap = spans[bank, 0], spans[bank, 1], spans[bank, 2]  # gap: the dilation
        for row in range(n_rows):
            sums = at(pointer(out), (row * n_banks + bank) * width)
            for start in range(first, first + count, STEPS):
                m = min(first + count - start, STEPS)
                for j in range(reads.shape[1]):
                    left = at(pointer(series), (row * n_channels + reads[bank, j]) * size + start)
                    right, mode = at(taps, j * TAPS * BANK), ADD if j else ZERO
                    gemm(tile, BANK, left, 1, gap, right, BANK, m, BANK, TAPS, mode, tile, BANK)
                for t in range(m):
                    _add_step(sums, at(tile, t * BANK), at(taps, (depth - 1) * BANK), width > BANK)
    simd.keep_until_here(scratch)


@simd.inlined
def _add_step(sums: Pointer, responses: Pointer, biases: Pointer, compete: bool) -> None:
    for j in range(0, BANK, LANES):  # last, as in BLAS, so that the engines round alike
        store(responses, j, LANES, add(load(responses, j, LANES), load(biases, j, LANES)))
    if not compete:
        for j in range(0, BANK, LANES):
            is_above = if_greater(load(responses, j, LANES), 0, 1, 0)
            store(sums, j, LANES, add(load(sums, j, LANES), is_above))
        return
    high = low = load(responses, 0, LANES)
    for j in range(LANES, BANK, LANES):
        value = load(responses, j, LANES)
        high, low = if_greater(value, high, value, high), if_greater(low, value, value, low)
    high = if_greater(swap_halves(high), high, swap_halves(high), high)
    low = if_greater(low, swap_halves(low), swap_halves(low), low)
    for j in range(0, BANK, LANES):
        value = load(responses, j, LANES)
        store(sums, j, LANES, add(load(sums, j, LANES), if_greater(high, value, 0, value)))
        is_last = if_greater(value, low, 0, 1)
        store(sums, BANK + j, LANES, add(load(sums, BANK + j, LANES), is_last))
