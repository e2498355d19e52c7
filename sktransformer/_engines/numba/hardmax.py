"""Compiled forms of the hard-max kernels in `_model.transformer.kernels`, which documents them.

The scores are never stored: each tile of keys by queries is reduced to its winners in registers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..._model.transformer.arrays import IndexMatrix, Indices, Matrix
from .allocation import empty, zeros
from .gemm import transpose
from .simd import (
    HAS_WIDE_REGISTERS,
    INT32,
    LANES,
    WIDE,
    at,
    compile_compactly,
    emit_call,
    emit_load,
    emit_splat,
    emit_store,
    fma,
    inlined,
    intrinsic,
    keep_until_here,
    load,
    longest_in_vectors,
    multiply,
    pointer,
    splat,
    store,
    total,
)

KEYS_AT_ONCE = 8  # enough independent sums to keep the multipliers busy


def _searcher(lanes: int) -> Any:
    """Writes the highest score of so many transposed queries, and the first key to reach it."""

    @intrinsic
    def search(_: Any, best: Any, winner: Any, queries: Any, keys: Any, sizes: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
            best_at, winner_at, queries, keys = args[:4]
            query_row, key_row, length, d_key = cgutils.unpack_tuple(builder, args[4])
            floats = ir.VectorType(context.get_value_type(best.dtype), lanes)
            numbers, index = ir.VectorType(INT32, lanes), length.type
            last = builder.mul(builder.sub(length, index(1)), key_row)

            def duel(earlier: tuple, later: tuple) -> tuple:
                """The better (score, number). The score of a query that is NaN stays NaN."""
                wins = builder.fcmp_ordered(">", later[0], earlier[0])
                holds = builder.fcmp_ordered(">", earlier[0], later[0])
                score = builder.select(holds, earlier[0], later[0])
                return score, builder.select(wins, later[1], earlier[1])

            leader = [cgutils.alloca_once(builder, kind) for kind in (floats, numbers)]
            builder.store(floats([-np.inf] * lanes), leader[0])
            builder.store(numbers(None), leader[1])
            tiles = cgutils.for_range_slice(builder, index(0), length, index(KEYS_AT_ONCE))
            with tiles as (first, _):
                starts, offset = [], builder.mul(first, key_row)
                for _ in range(KEYS_AT_ONCE):  # the last key repeats, and so loses to itself
                    within = builder.select(builder.icmp_signed("<", offset, last), offset, last)
                    starts.append(builder.gep(keys, [within]))
                    offset = builder.add(offset, key_row)
                sums = [cgutils.alloca_once_value(builder, floats(None)) for _ in starts]
                with cgutils.for_range(builder, d_key) as loop:
                    source = builder.gep(queries, [builder.mul(loop.index, query_row)])
                    query = emit_load(builder, source, floats)
                    for slot, start in zip(sums, starts, strict=True):
                        component = builder.load(builder.gep(start, [loop.index]))
                        key = emit_splat(builder, component, lanes)
                        summed = emit_call(builder, "llvm.fmuladd", key, query, builder.load(slot))
                        builder.store(summed, slot)
                field = [(builder.load(slot), numbers([j] * lanes)) for j, slot in enumerate(sums)]
                while len(field) > 1:
                    field = list(map(duel, field[::2], field[1::2]))
                score, number = field[0]
                before = emit_splat(builder, builder.trunc(first, INT32), lanes)
                challenger = score, builder.add(number, before)
                outcome = duel(tuple(map(builder.load, leader)), challenger)
                for value, slot in zip(outcome, leader, strict=True):
                    builder.store(value, slot)
            emit_store(builder, best_at, builder.load(leader[0]))
            emit_store(builder, winner_at, builder.load(leader[1]))

        return types.void(best, winner, queries, keys, types.UniTuple(types.intp, 4)), codegen

    return search


_search, _search_wide = _searcher(LANES), _searcher(WIDE)


@inlined
def _gather(targets: tuple, sources: tuple, first: int, sizes: tuple, d_value: int) -> None:
    """Write one row's heads, winners and scores, from its (h, span) ``best`` and ``chosen``."""
    (heads, winners, scores), (values, best, chosen) = targets, sources
    m, length, n_heads, span, stride = sizes
    for t in range(length):
        for head in range(n_heads):
            entry, winner = (first + t) * n_heads + head, first + chosen[head * span + t]
            winners[entry], scores[entry] = winner, best[head * span + t]
            score = splat(best, best[head * span + t])
            for c in range(0, d_value, LANES):
                value = load(values, winner * stride + head * d_value + c, d_value - c)
                # Spare lanes are overwritten by the next head, which is quicker than masking them.
                room = LANES if d_value % LANES == 0 else (m * n_heads - entry) * d_value - c
                store(heads, entry * d_value + c, room, multiply(value, score))


def hardmax(
    qkv: Matrix, bounds: Indices, n_heads: int, d_key: int
) -> tuple[Matrix, IndexMatrix, Matrix]:
    compile_compactly()
    (m, stride), edge, span = qkv.shape, n_heads * d_key, longest_in_vectors(bounds)
    heads, d_value = empty((m, stride - 2 * edge), qkv.dtype), (stride - 2 * edge) // n_heads
    winners, scores = empty((m, n_heads), np.intp), empty((m, n_heads), qkv.dtype)
    floats = zeros(((edge + n_heads) * span,), qkv.dtype)
    numbers = empty((n_heads * span,), np.int32)
    queries, best, chosen = pointer(floats), at(pointer(floats), edge * span), pointer(numbers)
    targets = pointer(heads), pointer(winners), pointer(scores)
    sources = at(pointer(qkv), 2 * edge), best, chosen
    for row in range(len(bounds) - 1):
        first, length = bounds[row], bounds[row + 1] - bounds[row]
        tokens = at(pointer(qkv), first * stride)
        transpose(queries, span, tokens, stride, length, edge)
        for head in range(n_heads):
            keys = at(tokens, edge + head * d_key)
            i, sizes = 0, (span, stride, length, d_key)
            while i < length:
                here, query = head * span + i, at(queries, head * d_key * span + i)
                if HAS_WIDE_REGISTERS and length - i > LANES:
                    _search_wide(at(best, here), at(chosen, here), query, keys, sizes)
                    i += WIDE
                else:
                    _search(at(best, here), at(chosen, here), query, keys, sizes)
                    i += LANES
        if d_value == LANES:
            _gather(targets, sources, first, (m, length, n_heads, span, stride), LANES)
        else:
            _gather(targets, sources, first, (m, length, n_heads, span, stride), d_value)
    keep_until_here(floats)
    keep_until_here(numbers)
    return heads, winners, scores


@inlined
def _backward(arrays: tuple, shape: tuple[int, int], d_key: int, d_value: int) -> None:
    (d_qkv, d_out, qkv, winners, scores), (m, n_heads) = arrays, shape
    edge, stride = n_heads * d_key, n_heads * (2 * d_key + d_value)
    for t in range(m):
        for head in range(n_heads):
            entry = t * n_heads + head
            winner, score = winners[entry] * stride, scores[entry]
            value, products = winner + 2 * edge + head * d_value, splat(qkv, 0)
            for c in range(0, d_value, LANES):
                part = load(d_out, entry * d_value + c, d_value - c)
                products = fma(part, load(qkv, value + c, d_value - c), products)
                # Spare lanes add zeros to what follows, which is quicker than masking them.
                room = LANES if d_value % LANES == 0 else m * stride - value - c
                store(d_qkv, value + c, room, fma(part, score, load(d_qkv, value + c, room)))
            d_score = total(products)
            query, key = t * stride + head * d_key, winner + edge + head * d_key
            for c in range(0, d_key, LANES):
                count = d_key - c
                store(d_qkv, query + c, count, multiply(load(qkv, key + c, count), d_score))
                summed = fma(load(qkv, query + c, count), d_score, load(d_qkv, key + c, count))
                store(d_qkv, key + c, count, summed)


def hardmax_backward(
    d_out: Matrix, qkv: Matrix, winners: IndexMatrix, scores: Matrix, d_key: int
) -> Matrix:
    compile_compactly()
    d_qkv, d_value = zeros(qkv.shape, qkv.dtype), d_out.shape[1] // winners.shape[1]
    arrays = pointer(d_qkv), pointer(d_out), pointer(qkv), pointer(winners), pointer(scores)
    if d_key == LANES and d_value == LANES:
        _backward(arrays, winners.shape, LANES, LANES)
    elif d_key == LANES:
        _backward(arrays, winners.shape, LANES, d_value)
    else:
        _backward(arrays, winners.shape, d_key, d_value)
    return d_qkv
