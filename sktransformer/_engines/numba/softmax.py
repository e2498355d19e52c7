"""Compiled forms of the softmax kernels in `_model.transformer.kernels`, which documents them.

Scores are held as (key, query) with the queries padded to whole vectors, so that the maximum and
the softmax over keys run down columns, a vector of queries at a time.
"""

from typing import Any

import numpy as np

from ..._model.transformer.arrays import Indices, Matrix, Row
from ..._model.transformer.kernels import LOWEST_EXPONENT
from .allocation import empty, zeros
from .gemm import ZERO, gemm, transpose
from .linking import link
from .signatures import Pointer
from .simd import (
    HAS_WIDE_REGISTERS,
    LANES,
    WIDE,
    add,
    at,
    compile_compactly,
    divide,
    exp,
    fma,
    if_greater,
    inlined,
    keep_until_here,
    load_like,
    longest_in_vectors,
    multiply,
    pointer,
    splat,
    store,
    subtract,
    whole_vectors,
    wide_zeros,
)


@link
def _softmax_columns(table: Pointer, length: int, span: int, scale: float) -> None:
    compile_compactly()
    n_wide = span - span % WIDE if HAS_WIDE_REGISTERS else 0
    for i in range(0, n_wide, WIDE):
        _normalise(at(table, i), length * span, span, scale, wide_zeros(table))
    for i in range(n_wide, span, LANES):
        _normalise(at(table, i), length * span, span, scale, splat(table, 0))


@inlined
def _normalise(table: Pointer, size: int, span: int, scale: float, zeros: Any) -> None:
    """As many columns as there are ``zeros``."""
    best, summed = load_like(zeros, table, 0), zeros
    for j in range(span, size, span):
        score = load_like(zeros, table, j)
        best = if_greater(score, best, score, best)
    for j in range(0, size, span):
        exponent = multiply(subtract(load_like(zeros, table, j), best), scale)
        weight = exp(if_greater(LOWEST_EXPONENT, exponent, LOWEST_EXPONENT, exponent))
        store(table, j, WIDE, weight)
        summed = add(summed, weight)
    share = divide(1, summed)
    for j in range(0, size, span):
        store(table, j, WIDE, multiply(load_like(zeros, table, j), share))


@link
def _softmax_columns_backward(
    d_table: Pointer, table: Pointer, length: int, span: int, scale: float
) -> None:
    compile_compactly()
    size, n_wide = length * span, span - span % WIDE if HAS_WIDE_REGISTERS else 0
    for i in range(0, n_wide, WIDE):
        _normalise_backward(at(d_table, i), at(table, i), size, span, scale, wide_zeros(table))
    for i in range(n_wide, span, LANES):
        _normalise_backward(at(d_table, i), at(table, i), size, span, scale, splat(table, 0))


@inlined
def _normalise_backward(
    d_table: Pointer, table: Pointer, size: int, span: int, scale: float, zeros: Any
) -> None:
    mean = zeros
    for j in range(0, size, span):
        mean = fma(load_like(zeros, d_table, j), load_like(zeros, table, j), mean)
    for j in range(0, size, span):
        centred = multiply(subtract(load_like(zeros, d_table, j), mean), scale)
        store(d_table, j, WIDE, multiply(centred, load_like(zeros, table, j)))


def softmax(qkv: Matrix, bounds: Indices, n_heads: int, d_key: int) -> tuple[Matrix, Row]:
    """Unlike the reference, lays each row's weights out at that row's own length."""
    compile_compactly()
    (m, stride), edge, longest = qkv.shape, n_heads * d_key, longest_in_vectors(bounds)
    width = stride - 2 * edge
    heads, d_value = empty((m, width), qkv.dtype), width // n_heads
    weights = empty((m * n_heads * longest,), qkv.dtype)
    scratch = zeros((edge * longest,), qkv.dtype)
    table, queries = pointer(weights), pointer(scratch)
    for row in range(len(bounds) - 1):
        first, length = bounds[row], bounds[row + 1] - bounds[row]
        span, tokens = whole_vectors(length), at(pointer(qkv), first * stride)
        transpose(queries, span, tokens, stride, length, edge)
        for head in range(n_heads):
            keys, query = at(tokens, edge + head * d_key), at(queries, head * d_key * span)
            gemm(table, span, keys, stride, 1, query, span, length, span, d_key, ZERO, table, 0)
            _softmax_columns(table, length, span, 1 / np.sqrt(d_key))
            values = at(tokens, 2 * edge + head * d_value)
            out = at(pointer(heads), first * width + head * d_value)
            gemm(out, width, table, 1, span, values, stride, length, d_value, length, ZERO, out, 0)
            table = at(table, length * span)
    keep_until_here(scratch)
    return heads, weights


def softmax_backward(
    d_out: Matrix, qkv: Matrix, weights: Row, bounds: Indices, n_heads: int, d_key: int
) -> Matrix:
    compile_compactly()
    width, stride, longest = d_out.shape[1], qkv.shape[1], longest_in_vectors(bounds)
    edge, d_value = n_heads * d_key, width // n_heads
    d_qkv = empty(qkv.shape, qkv.dtype)
    scratch = zeros(((width + longest) * longest,), qkv.dtype)
    table = pointer(weights)
    for row in range(len(bounds) - 1):
        first, n = bounds[row], bounds[row + 1] - bounds[row]
        span, d_heads = whole_vectors(n), at(pointer(d_out), first * width)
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
    keep_until_here(scratch)
    return d_qkv
