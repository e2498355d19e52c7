"""Compiled forms of the hard-max kernels in `_families.transformer.kernels`, which documents them.

The scores are never stored: a vector of queries meets each key in turn, and keeps its winners.
"""

import numpy as np

from ..._families.transformer.arrays import IndexMatrix, Indices, Matrix
from . import simd
from .allocation import empty, zeros
from .gemm import transpose
from .signatures import Pointer
from .simd import LANES, at, fma, if_greater, inlined, load, multiply, pointer, splat, store, total


@inlined
def _search(
    best_scores: Pointer,
    best_keys: Pointer,
    queries: Pointer,
    span: int,
    keys: Pointer,
    qkv_row: int,
    length: int,
    d_key: int,
) -> None:
    """Write the highest scores of a vector of queries, and the first keys to reach them.

    ``queries`` is (d_key, LANES) with rows ``span`` apart, and ``keys`` is (length, d_key) with
    rows ``qkv_row`` apart. Keys are numbered in floats, so that vectors can hold the numbers.
    """
    best_score = splat(keys, -np.inf)
    best_key = splat(keys, 0)
    key_number = splat(keys, 0)
    for j in range(length):
        score = splat(keys, 0)
        for c in range(d_key):
            score = fma(load(queries, c * span, LANES), keys[j * qkv_row + c], score)
        best_key = if_greater(score, best_score, key_number, best_key)
        key_number = simd.add(key_number, 1)
        # In this order, a query that is NaN scores NaN.
        best_score = if_greater(best_score, score, best_score, score)
    store(best_scores, 0, LANES, best_score)
    store(best_keys, 0, LANES, best_key)


@inlined
def _forward(
    pointers: tuple, span: int, bounds: Indices, n_heads: int, d_key: int, d_value: int
) -> None:
    """Fill the heads, winners and scores. ``span`` is the longest row, in whole vectors."""
    heads, winners, scores, qkv, scratch = pointers
    keys_start = n_heads * d_key  # within a token's row of qkv
    values_start = 2 * keys_start
    qkv_row = n_heads * (2 * d_key + d_value)
    best_scores = scratch  # (h, span)
    best_keys = at(scratch, n_heads * span)  # (h, span)
    queries = at(scratch, 2 * n_heads * span)  # (h * d_key, span)
    for row in range(len(bounds) - 1):
        first = bounds[row]
        length = bounds[row + 1] - first
        tokens = at(qkv, first * qkv_row)
        transpose(queries, span, tokens, qkv_row, length, keys_start)

        # Find each query's winner.
        for head in range(n_heads):
            keys = at(tokens, keys_start + head * d_key)
            for t in range(0, length, LANES):
                _search(
                    at(best_scores, head * span + t),
                    at(best_keys, head * span + t),
                    at(queries, head * d_key * span + t),
                    span,
                    keys,
                    qkv_row,
                    length,
                    d_key,
                )

        # A head's result is its winner's value, times the score.
        for t in range(length):
            for head in range(n_heads):
                entry = (first + t) * n_heads + head
                winner = first + int(best_keys[head * span + t])
                score = best_scores[head * span + t]
                winners[entry] = winner
                scores[entry] = score
                value = at(qkv, winner * qkv_row + values_start + head * d_value)
                floats_to_end = (bounds[-1] * n_heads - entry) * d_value
                for c in range(0, d_value, LANES):
                    # The next head overwrites spare lanes, which is quicker than masking them.
                    room = LANES if d_value % LANES == 0 else floats_to_end - c
                    result = multiply(load(value, c, d_value - c), score)
                    store(heads, entry * d_value + c, room, result)


def hardmax(
    qkv: Matrix, bounds: Indices, n_heads: int, d_key: int
) -> tuple[Matrix, IndexMatrix, Matrix]:
    n_tokens = len(qkv)
    d_value = qkv.shape[1] // n_heads - 2 * d_key
    span = simd.longest_in_vectors(bounds)
    heads = empty((n_tokens, n_heads * d_value), qkv.dtype)
    winners = empty((n_tokens, n_heads), np.intp)
    scores = empty((n_tokens, n_heads), qkv.dtype)
    scratch = zeros(((d_key + 2) * n_heads * span,), qkv.dtype)
    pointers = (pointer(heads), pointer(winners), pointer(scores), pointer(qkv), pointer(scratch))
    # The usual widths are passed as constants, so that each gets a copy with its loops unrolled.
    if d_key == LANES and d_value == LANES:
        _forward(pointers, span, bounds, n_heads, LANES, LANES)
    elif d_key == LANES:
        _forward(pointers, span, bounds, n_heads, LANES, d_value)
    elif d_key == 4 and d_value == 4:  # on small tables
        _forward(pointers, span, bounds, n_heads, 4, 4)
    else:
        _forward(pointers, span, bounds, n_heads, d_key, d_value)
    simd.keep_until_here(scratch)
    return heads, winners, scores


@inlined
def _backward(pointers: tuple, n_tokens: int, n_heads: int, d_key: int, d_value: int) -> None:
    """Fill ``d_qkv``, which starts as zeros."""
    d_qkv, d_out, qkv, winners, scores = pointers
    keys_start = n_heads * d_key
    values_start = 2 * keys_start
    qkv_row = n_heads * (2 * d_key + d_value)
    for t in range(n_tokens):
        for head in range(n_heads):
            entry = t * n_heads + head
            score = scores[entry]
            # Places in qkv and d_qkv: this token's query, and its winner's key and value.
            winner_start = winners[entry] * qkv_row
            query = t * qkv_row + head * d_key
            key = winner_start + keys_start + head * d_key
            value = winner_start + values_start + head * d_value

            # Back through head = score * value.
            products = splat(qkv, 0)
            for c in range(0, d_value, LANES):
                d_head = load(d_out, entry * d_value + c, d_value - c)
                products = fma(d_head, load(qkv, value + c, d_value - c), products)
                # Spare lanes add zeros to what follows, which is quicker than masking them.
                room = LANES if d_value % LANES == 0 else n_tokens * qkv_row - value - c
                store(d_qkv, value + c, room, fma(d_head, score, load(d_qkv, value + c, room)))
            d_score = total(products)

            # Back through score = <query, key>. A key may win many times, so its gradient adds up.
            for c in range(0, d_key, LANES):
                count = d_key - c
                store(d_qkv, query + c, count, multiply(load(qkv, key + c, count), d_score))
                summed = fma(load(qkv, query + c, count), d_score, load(d_qkv, key + c, count))
                store(d_qkv, key + c, count, summed)


def hardmax_backward(
    d_out: Matrix, qkv: Matrix, winners: IndexMatrix, scores: Matrix, d_key: int
) -> Matrix:
    simd.compile_compactly()
    n_tokens, n_heads = winners.shape
    d_value = d_out.shape[1] // n_heads
    d_qkv = zeros(qkv.shape, qkv.dtype)
    pointers = (pointer(d_qkv), pointer(d_out), pointer(qkv), pointer(winners), pointer(scores))
    if d_key == LANES and d_value == LANES:  # constant widths, as in `hardmax`
        _backward(pointers, n_tokens, n_heads, LANES, LANES)
    elif d_key == LANES:
        _backward(pointers, n_tokens, n_heads, LANES, d_value)
    else:
        _backward(pointers, n_tokens, n_heads, d_key, d_value)
    return d_qkv
