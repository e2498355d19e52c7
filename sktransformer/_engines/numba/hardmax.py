"""Compiled forms of the hard-max kernels in `_families.transformer.kernels`, which documents them.

The scores are never stored: a vector of queries meets each key in turn, and keeps its winners.
"""

import numpy as np

from ..._families.transformer.arrays import IndexMatrix, Indices, Matrix
from . import simd
from .allocation import empty, zeros
from .gemm import transpose
from .simd import LANES, at, fma, if_greater, inlined, load, multiply, pointer, splat, store, total


@inlined
def _search(found: tuple, queries: tuple, keys: tuple, length: int, d_key: int) -> None:
    """Write the highest scores of a vector of queries, and the first keys to reach them."""
    (best, chosen), (query, span), (key, stride) = found, queries, keys
    leader, winner, number = splat(key, -np.inf), splat(key, 0), splat(key, 0)
    for j in range(length):
        score = splat(key, 0)
        for c in range(d_key):
            score = fma(load(query, c * span, LANES), key[j * stride + c], score)
        winner, number = if_greater(score, leader, number, winner), simd.add(number, 1)
        leader = if_greater(leader, score, leader, score)  # a query that is NaN scores NaN
    store(best, 0, LANES, leader)
    store(chosen, 0, LANES, winner)


@inlined
def _forward(arrays: tuple, bounds: Indices, n_heads: int, d_key: int, d_value: int) -> None:
    heads, winners, scores, qkv, best, span = arrays
    edge, stride = n_heads * d_key, n_heads * (2 * d_key + d_value)
    chosen, queries = at(best, n_heads * span), at(best, 2 * n_heads * span)  # (h or edge, span)
    for row in range(len(bounds) - 1):
        first, length = bounds[row], bounds[row + 1] - bounds[row]
        transpose(queries, span, at(qkv, first * stride), stride, length, edge)
        for head in range(n_heads):
            keys = at(qkv, first * stride + edge + head * d_key), stride
            for t in range(0, length, LANES):
                found = at(best, head * span + t), at(chosen, head * span + t)
                _search(found, (at(queries, head * d_key * span + t), span), keys, length, d_key)
        for t in range(length):
            for head in range(n_heads):
                entry, winner = (first + t) * n_heads + head, first + int(chosen[head * span + t])
                winners[entry], scores[entry] = winner, best[head * span + t]
                value, score = at(qkv, winner * stride + 2 * edge + head * d_value), scores[entry]
                left = (bounds[-1] * n_heads - entry) * d_value
                for c in range(0, d_value, LANES):
                    # The next head overwrites spare lanes, which is quicker than masking them.
                    room = LANES if d_value % LANES == 0 else left - c
                    part = multiply(load(value, c, d_value - c), score)
                    store(heads, entry * d_value + c, room, part)


def hardmax(
    qkv: Matrix, bounds: Indices, n_heads: int, d_key: int
) -> tuple[Matrix, IndexMatrix, Matrix]:
    m, d_value = len(qkv), qkv.shape[1] // n_heads - 2 * d_key
    heads, span = empty((m, n_heads * d_value), qkv.dtype), simd.longest_in_vectors(bounds)
    winners, scores = empty((m, n_heads), np.intp), empty((m, n_heads), qkv.dtype)
    spare = zeros(((d_key + 2) * n_heads * span,), qkv.dtype)
    arrays = pointer(heads), pointer(winners), pointer(scores), pointer(qkv), pointer(spare), span
    if d_key == LANES and d_value == LANES:
        _forward(arrays, bounds, n_heads, LANES, LANES)
    elif d_key == LANES:
        _forward(arrays, bounds, n_heads, LANES, d_value)
    elif d_key == 4 and d_value == 4:  # on small tables
        _forward(arrays, bounds, n_heads, 4, 4)
    else:
        _forward(arrays, bounds, n_heads, d_key, d_value)
    simd.keep_until_here(spare)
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
    simd.compile_compactly()
    d_qkv, d_value = zeros(qkv.shape, qkv.dtype), d_out.shape[1] // winners.shape[1]
    arrays = pointer(d_qkv), pointer(d_out), pointer(qkv), pointer(winners), pointer(scores)
    if d_key == LANES and d_value == LANES:
        _backward(arrays, winners.shape, LANES, LANES)
    elif d_key == LANES:
        _backward(arrays, winners.shape, LANES, d_value)
    else:
        _backward(arrays, winners.shape, d_key, d_value)
    return d_qkv
