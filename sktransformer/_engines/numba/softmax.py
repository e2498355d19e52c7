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
def _softmax_columns(table: Pointer, length: int, span: int, scale: float) -> None:
    compile_compactly()
    for i in range(0, span, LANES):
        best, summed = load(table, i, LANES), simd.splat(table, 0)
        for j in range(i + span, length * span, span):
            best = if_greater(load(table, j, LANES), best, load(table, j, LANES), best)
        for j in range(i, length * span, span):
            exponent = multiply(simd.subtract(load(table, j, LANES), best), scale)
            weight = simd.exp(if_greater(LOWEST_EXPONENT, exponent, LOWEST_EXPONENT, exponent))
            store(table, j, LANES, weight)
            summed = simd.add(summed, weight)
        share = simd.divide(1, summed)
        for j in range(i, length * span, span):
            store(table, j, LANES, multiply(load(table, j, LANES), share))


@link
def _softmax_columns_backward(
    d_table: Pointer, table: Pointer, length: int, span: int, scale: float
) -> None:
    compile_compactly()
    for i in range(0, span, LANES):
        mean = simd.splat(table, 0)
        for j in range(i, length * span, span):
            mean = simd.fma(load(d_table, j, LANES), load(table, j, LANES), mean)
        for j in range(i, length * span, span):
            centred = multiply(simd.subtract(load(d_table, j, LANES), mean), scale)
            store(d_table, j, LANES, multiply(centred, load(table, j, LANES)))


def laplace(squares: Matrix, nearest: Row, farthest: float, out: Matrix) -> None:
    """The compiled form of `_families.ridge.points.laplace`, which attention over rows uses."""
    (n_rows, width), source, target = squares.shape, pointer(squares), pointer(out)
    for row in range(n_rows + 1):  # a row's roots overlap with the exponentials of the row before
        for j in range(0, width, LANES):
            place, count = row * width + j, width - j
            if row < n_rows:
                x = load(source, place, count)
                store(source, place, count, simd.sqrt(if_greater(SOFTENING, x, SOFTENING, x)))
            if row:
                x, least = load(source, place - width, count), -farthest
                x = simd.subtract(nearest[row - 1], x)
                store(target, place - width, count, simd.exp(if_greater(least, x, least, x)))


def softmax(qkv: Matrix, bounds: Indices, n_heads: int, d_key: int) -> tuple[Matrix, Row]:
    """Unlike the reference, lays each row's weights out at that row's own length."""
    compile_compactly()
    (m, stride), edge, longest = qkv.shape, n_heads * d_key, simd.longest_in_vectors(bounds)
    width = stride - 2 * edge
    heads, d_value = empty((m, width), qkv.dtype), width // n_heads
    weights = empty((m * n_heads * longest,), qkv.dtype)
    scratch = zeros((edge * longest,), qkv.dtype)
    table, queries = pointer(weights), pointer(scratch)
    for row in range(len(bounds) - 1):
        first, length = bounds[row], bounds[row + 1] - bounds[row]
        span, tokens = simd.whole_vectors(length), at(pointer(qkv), first * stride)
        transpose(queries, span, tokens, stride, length, edge)
        for head in range(n_heads):
            keys, query = at(tokens, edge + head * d_key), at(queries, head * d_key * span)
            gemm(table, span, keys, stride, 1, query, span, length, span, d_key, ZERO, table, 0)
            _softmax_columns(table, length, span, 1 / np.sqrt(d_key))
            values = at(tokens, 2 * edge + head * d_value)
            out = at(pointer(heads), first * width + head * d_value)
            gemm(out, width, table, 1, span, values, stride, length, d_value, length, ZERO, out, 0)
            table = at(table, length * span)
    simd.keep_until_here(scratch)
    return heads, weights


def softmax_backward(
    d_out: Matrix, qkv: Matrix, weights: Row, bounds: Indices, n_heads: int, d_key: int
) -> Matrix:
    compile_compactly()
    width, stride, longest = d_out.shape[1], qkv.shape[1], simd.longest_in_vectors(bounds)
    edge, d_value = n_heads * d_key, width // n_heads
    d_qkv = empty(qkv.shape, qkv.dtype)
    scratch = zeros(((width + longest) * longest,), qkv.dtype)
    table = pointer(weights)
    for row in range(len(bounds) - 1):
        first, n = bounds[row], bounds[row + 1] - bounds[row]
        span, d_heads = simd.whole_vectors(n), at(pointer(d_out), first * width)
        tokens, d_tokens = at(pointer(qkv), first * stride), at(pointer(d_qkv), first * stride)
        d_heads_t = pointer(scratch)  # (D, span), then (n, span)
        d_table = at(d_heads_t, width * span)
        transpose(d_heads_t, span, d_heads, width, n, width)
        for head in range(n_heads):
            query, key, value = head * d_key, edge + head * d_key, 2 * edge + head * d_value
            left, right = at(tokens, value), at(d_heads_t, head * d_value * span)
            gemm(d_table, span, left, stride, 1, right, span, n, span, d_value, ZERO, d_table, 0)
            _softmax_columns_backward(d_table, table, n, span, 1 / np.sqrt(d_key))
            out, right = at(d_tokens, query), at(tokens, key)
            gemm(out, stride, d_table, 1, span, right, stride, n, d_key, n, ZERO, out, 0)
            out, right = at(d_tokens, key), at(tokens, query)
            gemm(out, stride, d_table, span, 1, right, stride, n, d_key, n, ZERO, out, 0)
            out, right = at(d_tokens, value), at(d_heads, head * d_value)
            gemm(out, stride, table, span, 1, right, width, n, d_value, n, ZERO, out, 0)
            table = at(table, n * span)
    simd.keep_until_here(scratch)
    return d_qkv
