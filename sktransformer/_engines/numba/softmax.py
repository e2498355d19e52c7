"""Compiled forms of the softmax kernels in `_families.transformer.kernels`, which documents them.

Scores are held as (key, query) with the queries padded to whole vectors, so that the maximum and
the softmax over keys run down columns, a vector of queries at a time.
"""

import numpy as np

from ..._families.ridge.points import SOFTENING
from ..._families.transformer.arrays import Indices, Matrix, Row
from ..._families.transformer.kernels import LOWEST_EXPONENT
from . import simd
from .allocation import empty, zeros
from .gemm import ZERO, gemm, transpose
from .linking import link
from .signatures import Pointer
from .simd import LANES, at, compile_compactly, if_greater, load, multiply, pointer, store


@link
def softmax_columns(table: Pointer, length: int, span: int, scale: float) -> None:
    """Turn each column of the (length, span) scores into the softmax of ``scale`` times it."""
    compile_compactly()
    size = length * span
    for i in range(0, span, LANES):
        highest = load(table, i, LANES)
        for j in range(i + span, size, span):
            score = load(table, j, LANES)
            highest = if_greater(score, highest, score, highest)
        normaliser = simd.splat(table, 0)
        for j in range(i, size, span):
            exponent = multiply(simd.subtract(load(table, j, LANES), highest), scale)
            weight = simd.exp(if_greater(LOWEST_EXPONENT, exponent, LOWEST_EXPONENT, exponent))
            store(table, j, LANES, weight)
            normaliser = simd.add(normaliser, weight)
        reciprocal = simd.divide(1, normaliser)
        for j in range(i, size, span):
            store(table, j, LANES, multiply(load(table, j, LANES), reciprocal))


@link
def softmax_columns_backward(
    d_table: Pointer, table: Pointer, length: int, span: int, scale: float
) -> None:
    """Turn the gradient of the weights in ``table`` into that of their scores, in place."""
    compile_compactly()
    size = length * span
    for i in range(0, span, LANES):
        mean = simd.splat(table, 0)
        for j in range(i, size, span):
            mean = simd.fma(load(d_table, j, LANES), load(table, j, LANES), mean)
        for j in range(i, size, span):
            centred = multiply(simd.subtract(load(d_table, j, LANES), mean), scale)
            store(d_table, j, LANES, multiply(centred, load(table, j, LANES)))


def laplace(squares: Matrix, nearest: Row, farthest: float, out: Matrix) -> None:
    """The compiled form of `_families.ridge.points.laplace`, which attention over rows uses."""
    n_rows, width = squares.shape
    source = pointer(squares)
    target = pointer(out)
    lowest_exponent = -farthest
    for row in range(n_rows + 1):  # a row's roots overlap with the exponentials of the row before
        for j in range(0, width, LANES):
            place = row * width + j
            count = width - j
            if row < n_rows:
                square = load(source, place, count)
                softened = if_greater(SOFTENING, square, SOFTENING, square)
                store(source, place, count, simd.sqrt(softened))
            if row > 0:
                distance = load(source, place - width, count)
                exponent = simd.subtract(nearest[row - 1], distance)
                clipped = if_greater(lowest_exponent, exponent, lowest_exponent, exponent)
                store(target, place - width, count, simd.exp(clipped))


def softmax(qkv: Matrix, bounds: Indices, n_heads: int, d_key: int) -> tuple[Matrix, Row]:
    """Unlike the reference, lays each row's weights out at that row's own length."""
    compile_compactly()
    n_tokens, qkv_row = qkv.shape
    keys_start = n_heads * d_key  # within a token's row of qkv
    values_start = 2 * keys_start
    width = qkv_row - values_start
    d_value = width // n_heads
    scale = 1 / np.sqrt(d_key)
    longest = simd.longest_in_vectors(bounds)
    heads = empty((n_tokens, width), qkv.dtype)
    weights = empty((n_tokens * n_heads * longest,), qkv.dtype)
    scratch = zeros((keys_start * longest,), qkv.dtype)
    table = pointer(weights)  # (n, span) for each row and head in turn
    all_queries = pointer(scratch)  # (h * d_key, span)
    for row in range(len(bounds) - 1):
        first = bounds[row]
        n = bounds[row + 1] - first
        span = simd.whole_vectors(n)
        tokens = at(pointer(qkv), first * qkv_row)
        transpose(all_queries, span, tokens, qkv_row, n, keys_start)
        for head in range(n_heads):
            queries = at(all_queries, head * d_key * span)
            keys = at(tokens, keys_start + head * d_key)
            values = at(tokens, values_start + head * d_value)
            out = at(pointer(heads), first * width + head * d_value)
            # table = softmax(keys @ queries)
            gemm(table, span, keys, qkv_row, 1, queries, span, n, span, d_key, ZERO, table, 0)
            softmax_columns(table, n, span, scale)
            # out = table.T @ values
            gemm(out, width, table, 1, span, values, qkv_row, n, d_value, n, ZERO, out, 0)
            table = at(table, n * span)
    simd.keep_until_here(scratch)
    return heads, weights


def softmax_backward(
    d_out: Matrix, qkv: Matrix, weights: Row, bounds: Indices, n_heads: int, d_key: int
) -> Matrix:
    compile_compactly()
    qkv_row = qkv.shape[1]
    keys_start = n_heads * d_key
    values_start = 2 * keys_start
    width = d_out.shape[1]
    d_value = width // n_heads
    scale = 1 / np.sqrt(d_key)
    longest = simd.longest_in_vectors(bounds)
    d_qkv = empty(qkv.shape, qkv.dtype)
    scratch = zeros(((width + longest) * longest,), qkv.dtype)
    table = pointer(weights)  # (n, span) for each row and head in turn
    for row in range(len(bounds) - 1):
        first = bounds[row]
        n = bounds[row + 1] - first
        span = simd.whole_vectors(n)
        tokens = at(pointer(qkv), first * qkv_row)
        d_tokens = at(pointer(d_qkv), first * qkv_row)
        d_heads = at(pointer(d_out), first * width)  # (n, D)
        d_heads_t = pointer(scratch)  # (D, span): its transpose
        d_table = at(d_heads_t, width * span)  # (n, span)
        transpose(d_heads_t, span, d_heads, width, n, width)
        for head in range(n_heads):
            query_start = head * d_key
            key_start = keys_start + head * d_key
            value_start = values_start + head * d_value
            queries = at(tokens, query_start)
            keys = at(tokens, key_start)
            values = at(tokens, value_start)
            d_head = at(d_heads, head * d_value)
            d_head_t = at(d_heads_t, head * d_value * span)

            # d_table = values @ d_head.T, and then back through the softmax
            out = d_table
            gemm(out, span, values, qkv_row, 1, d_head_t, span, n, span, d_value, ZERO, out, 0)
            softmax_columns_backward(d_table, table, n, span, scale)
            # d_queries = d_table.T @ keys
            out = at(d_tokens, query_start)
            gemm(out, qkv_row, d_table, 1, span, keys, qkv_row, n, d_key, n, ZERO, out, 0)
            # d_keys = d_table @ queries
            out = at(d_tokens, key_start)
            gemm(out, qkv_row, d_table, span, 1, queries, qkv_row, n, d_key, n, ZERO, out, 0)
            # d_values = table @ d_head
            out = at(d_tokens, value_start)
            gemm(out, qkv_row, table, span, 1, d_head, width, n, d_value, n, ZERO, out, 0)
            table = at(table, n * span)
    simd.keep_until_here(scratch)
    return d_qkv
