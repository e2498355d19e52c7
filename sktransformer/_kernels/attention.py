"""numba twins of the attention kernels in `reference`, which documents them.

Scores are held as (key, query) with the queries padded to whole vectors, so that the maximum and
the softmax over keys run down columns, `LANES` queries at a time.
"""

import numpy as np
from numpy import ndarray as Array

from .gemm import ZERO, Pointer, gemm, transpose
from .reference import LOWEST_EXPONENT
from .simd import (
    LANES,
    add,
    at,
    divide,
    exp,
    fma,
    if_greater,
    kernel,
    load,
    multiply,
    pointer,
    splat,
    store,
    subtract,
    total,
)


@kernel
def _padded(length: int) -> int:
    return (length + LANES - 1) // LANES * LANES


@kernel
def _longest(bounds: Array) -> int:
    longest = 0
    for row in range(len(bounds) - 1):
        longest = max(longest, bounds[row + 1] - bounds[row])
    return _padded(longest)


@kernel
def _hardmax(
    heads: Array,
    winners: Array,
    scores: Array,
    qkv: Array,
    bounds: Array,
    d_key: int,
    scratch: Array,
) -> None:
    n_heads, width, stride = winners.shape[1], heads.shape[1], qkv.shape[1]
    edge, d_value = n_heads * d_key, width // n_heads
    for row in range(len(bounds) - 1):
        first, length = bounds[row], bounds[row + 1] - bounds[row]
        span, tokens = _padded(length), at(pointer(qkv), first * stride)
        queries = pointer(scratch)  # (h * d_key, span), then (length, span), then 2 vectors
        table = at(queries, edge * span)
        found = at(table, length * span)
        transpose(queries, span, tokens, stride, length, edge)
        for head in range(n_heads):
            keys, query = at(tokens, edge + head * d_key), at(queries, head * d_key * span)
            gemm(table, span, keys, stride, 1, query, span, length, span, d_key, ZERO, table, 0)
            values = at(tokens, 2 * edge + head * d_value)
            for i in range(0, length, LANES):
                best = load(table, i, LANES)
                winner = number = splat(qkv, 0)
                for j in range(1, length):
                    score, number = load(table, j * span + i, LANES), add(number, 1)
                    winner = if_greater(score, best, number, winner)
                    best = if_greater(score, best, score, best)
                store(found, 0, LANES, best)
                store(found, LANES, LANES, winner)
                for lane in range(min(LANES, length - i)):
                    t, chosen, gain = first + i + lane, int(found[LANES + lane]), found[lane]
                    pointer(winners)[t * n_heads + head] = first + chosen
                    pointer(scores)[t * n_heads + head] = gain
                    target = at(pointer(heads), t * width + head * d_value)
                    for c in range(0, d_value, LANES):
                        value = load(values, chosen * stride + c, d_value - c)
                        store(target, c, d_value - c, multiply(value, gain))


def hardmax(qkv: Array, bounds: Array, n_heads: int, d_key: int) -> tuple[Array, Array, Array]:
    m, edge, span = len(qkv), n_heads * d_key, _longest(bounds)
    heads = np.empty((m, qkv.shape[1] - 2 * edge), qkv.dtype)
    winners, scores = np.empty((m, n_heads), np.intp), np.empty((m, n_heads), qkv.dtype)
    scratch = np.zeros((edge + span + 2) * span + 2 * LANES, qkv.dtype)
    _hardmax(heads, winners, scores, qkv, bounds, d_key, scratch)
    return heads, winners, scores


def hardmax_backward(d_out: Array, qkv: Array, winners: Array, scores: Array, d_key: int) -> Array:
    (m, n_heads), width, stride = winners.shape, d_out.shape[1], qkv.shape[1]
    edge, d_value = n_heads * d_key, width // n_heads
    d_qkv = np.zeros(qkv.shape, qkv.dtype)
    source, target = pointer(qkv), pointer(d_qkv)
    for t in range(m):
        for head in range(n_heads):
            winner = pointer(winners)[t * n_heads + head] * stride
            score = splat(qkv, pointer(scores)[t * n_heads + head])
            d_head = at(pointer(d_out), t * width + head * d_value)
            value, products = winner + 2 * edge + head * d_value, splat(qkv, 0)
            for c in range(0, d_value, LANES):
                count = d_value - c
                part = load(d_head, c, count)
                products = fma(part, load(source, value + c, count), products)
                store(target, value + c, count, fma(part, score, load(target, value + c, count)))
            d_score = splat(qkv, total(products))
            query, key = t * stride + head * d_key, winner + edge + head * d_key
            for c in range(0, d_key, LANES):
                count = d_key - c
                store(target, query + c, count, multiply(load(source, key + c, count), d_score))
                summed = fma(load(source, query + c, count), d_score, load(target, key + c, count))
                store(target, key + c, count, summed)
    return d_qkv


@kernel
def _softmax_columns(table: Pointer, length: int, span: int, scale: float) -> None:
    for i in range(0, span, LANES):
        best = load(table, i, LANES)
        for j in range(1, length):
            score = load(table, j * span + i, LANES)
            best = if_greater(score, best, score, best)
        summed = splat(table, 0)
        for j in range(length):
            exponent = multiply(subtract(load(table, j * span + i, LANES), best), scale)
            weight = exp(if_greater(LOWEST_EXPONENT, exponent, LOWEST_EXPONENT, exponent))
            store(table, j * span + i, LANES, weight)
            summed = add(summed, weight)
        share = divide(1, summed)
        for j in range(length):
            store(table, j * span + i, LANES, multiply(load(table, j * span + i, LANES), share))


@kernel
def _softmax(
    heads: Array,
    weights: Array,
    qkv: Array,
    bounds: Array,
    n_heads: int,
    d_key: int,
    scratch: Array,
) -> None:
    width, stride = heads.shape[1], qkv.shape[1]
    edge, d_value = n_heads * d_key, width // n_heads
    table, queries = pointer(weights), pointer(scratch)
    for row in range(len(bounds) - 1):
        first, length = bounds[row], bounds[row + 1] - bounds[row]
        span, tokens = _padded(length), at(pointer(qkv), first * stride)
        transpose(queries, span, tokens, stride, length, edge)
        for head in range(n_heads):
            keys, query = at(tokens, edge + head * d_key), at(queries, head * d_key * span)
            gemm(table, span, keys, stride, 1, query, span, length, span, d_key, ZERO, table, 0)
            _softmax_columns(table, length, span, 1 / np.sqrt(d_key))
            values = at(tokens, 2 * edge + head * d_value)
            out = at(pointer(heads), first * width + head * d_value)
            gemm(out, width, table, 1, span, values, stride, length, d_value, length, ZERO, out, 0)
            table = at(table, length * span)


def softmax(qkv: Array, bounds: Array, n_heads: int, d_key: int) -> tuple[Array, Array]:
    """Unlike the reference, lays each row's weights out at that row's own length."""
    m, edge, span = len(qkv), n_heads * d_key, _longest(bounds)
    heads = np.empty((m, qkv.shape[1] - 2 * edge), qkv.dtype)
    weights = np.empty(m * n_heads * span, qkv.dtype)
    _softmax(heads, weights, qkv, bounds, n_heads, d_key, np.zeros(edge * span, qkv.dtype))
    return heads, weights


@kernel
def _softmax_backward(
    d_qkv: Array,
    d_out: Array,
    qkv: Array,
    weights: Array,
    bounds: Array,
    n_heads: int,
    d_key: int,
    scratch: Array,
) -> None:
    width, stride = d_out.shape[1], qkv.shape[1]
    edge, d_value = n_heads * d_key, width // n_heads
    table, scale = pointer(weights), splat(qkv, 1 / np.sqrt(d_key))
    for row in range(len(bounds) - 1):
        first, n = bounds[row], bounds[row + 1] - bounds[row]
        span, d_heads = _padded(n), at(pointer(d_out), first * width)
        tokens, d_tokens = at(pointer(qkv), first * stride), at(pointer(d_qkv), first * stride)
        d_heads_t = pointer(scratch)  # (D, span), then (n, span)
        d_table = at(d_heads_t, width * span)
        transpose(d_heads_t, span, d_heads, width, n, width)
        for head in range(n_heads):
            query, key, value = head * d_key, edge + head * d_key, 2 * edge + head * d_value
            left, right = at(tokens, value), at(d_heads_t, head * d_value * span)
            gemm(d_table, span, left, stride, 1, right, span, n, span, d_value, ZERO, d_table, 0)
            for i in range(0, span, LANES):
                mean = splat(qkv, 0)
                for j in range(i, n * span, span):
                    mean = fma(load(d_table, j, LANES), load(table, j, LANES), mean)
                for j in range(i, n * span, span):
                    centred = multiply(subtract(load(d_table, j, LANES), mean), scale)
                    store(d_table, j, LANES, multiply(centred, load(table, j, LANES)))
            out, right = at(d_tokens, query), at(tokens, key)
            gemm(out, stride, d_table, 1, span, right, stride, n, d_key, n, ZERO, out, 0)
            out, right = at(d_tokens, key), at(tokens, query)
            gemm(out, stride, d_table, span, 1, right, stride, n, d_key, n, ZERO, out, 0)
            out, right = at(d_tokens, value), at(d_heads, head * d_value)
            gemm(out, stride, table, span, 1, right, width, n, d_value, n, ZERO, out, 0)
            table = at(table, n * span)


def softmax_backward(
    d_out: Array, qkv: Array, weights: Array, bounds: Array, n_heads: int, d_key: int
) -> Array:
    d_qkv, span = np.empty(qkv.shape, qkv.dtype), _longest(bounds)
    scratch = np.zeros((d_out.shape[1] + span) * span, qkv.dtype)
    _softmax_backward(d_qkv, d_out, qkv, weights, bounds, n_heads, d_key, scratch)
    return d_qkv
