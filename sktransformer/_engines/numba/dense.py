"""Compiled forms of the token-wise kernels, which `_families.transformer.kernels` documents.

Sizes are named as in `gemm`: m tokens, each with k inputs and n outputs.
"""

import numpy as np
from numpy import ndarray as Array

from ..._families.transformer.arrays import IndexMatrix, Indices, Matrix, Row, Stack
from ..._families.transformer.kernels import NORM_EPSILON
from . import simd
from .allocation import empty, zeros
from .gemm import ADD, ADD_THEN_RELU, GATE, ZERO, gemm, transpose
from .signatures import Pointer
from .simd import LANES, add, at, compile_compactly, fma, if_greater, load, pointer, splat, store

# Inputs whose weights are transposed at once: a long row's read-out would not stay in the cache.
TRANSPOSED_INPUTS = 512
# Tokens in one product, which goes over them once for each panel of its columns.
PRODUCT_TOKENS = 96
# Tokens that add to a weight's gradient at once, and stay in the first-level cache meanwhile.
GRADIENT_TOKENS = 64


@simd.inlined
def _add(target: Pointer, source: Pointer, n: int) -> None:
    """``target[:n] += source[:n]``."""
    rest = n % LANES
    end = n - rest  # of the full vectors
    for j in range(0, end, LANES):
        store(target, j, LANES, add(load(target, j, LANES), load(source, j, LANES)))
    if rest:
        store(target, end, rest, add(load(target, end, rest), load(source, end, rest)))


def add_to(total: Matrix, x: Matrix) -> None:
    compile_compactly()
    _add(pointer(total), pointer(x), x.size)


def linear(x: Matrix, weight: Matrix, bias: Row, relu: bool) -> Matrix:
    compile_compactly()
    m, x_row = x.shape
    k, n = weight.shape
    out = empty((m, n), x.dtype)
    if not bias.size:
        mode = ZERO
    elif relu:
        mode = ADD_THEN_RELU
    else:
        mode = ADD
    for t in range(0, m, PRODUCT_TOKENS):
        count = min(m - t, PRODUCT_TOKENS)
        inputs = at(pointer(x), t * x_row)
        target = at(pointer(out), t * n)
        gemm(target, n, inputs, x_row, 1, pointer(weight), n, count, n, k, mode, pointer(bias), 0)
    return out


def linear_weight_backward(d_out: Matrix, x: Matrix, d_weight: Matrix, d_bias: Row) -> None:
    compile_compactly()
    m, x_row = x.shape
    k, n = d_weight.shape
    target = pointer(d_weight)
    for first in range(0, m, GRADIENT_TOKENS):
        count = min(m - first, GRADIENT_TOKENS)
        inputs = at(pointer(x), first * x_row)
        slopes = at(pointer(d_out), first * n)
        # d_weight += inputs.T @ slopes; swapping the strides transposes the inputs.
        gemm(target, n, inputs, 1, x_row, slopes, n, k, n, count, ADD, target, n)
        if d_bias.size:
            for t in range(count):
                _add(pointer(d_bias), at(slopes, t * n), n)


def linear_input_backward(d_out: Matrix, x: Matrix, weight: Matrix, rectified: bool) -> Matrix:
    compile_compactly()
    m = len(d_out)
    k, n = weight.shape
    d_x = empty((m, k), x.dtype)
    scratch = empty((n * TRANSPOSED_INPUTS,), x.dtype)
    transposed = pointer(scratch)  # (n, width)
    mode = GATE if rectified else ZERO
    for first in range(0, k, TRANSPOSED_INPUTS):
        width = min(k - first, TRANSPOSED_INPUTS)
        transpose(transposed, width, at(pointer(weight), first * n), n, width, n)
        for t in range(0, m, PRODUCT_TOKENS):
            count = min(m - t, PRODUCT_TOKENS)
            slopes = at(pointer(d_out), t * n)
            gate = at(pointer(x), t * k + first)
            target = at(pointer(d_x), t * k + first)
            gemm(target, k, slopes, n, 1, transposed, width, count, width, n, mode, gate, k)
    simd.keep_until_here(scratch)
    return d_x


@simd.kernel
def _period(positions: Array, n_matrices: int) -> int:
    """The p such that tokens t, t + p, t + 2p, ... share an embedding matrix."""
    compile_compactly()
    if n_matrices == 1:
        return 1
    for t in range(len(positions)):
        if positions[t] != t % n_matrices:
            return len(positions)
    return n_matrices


def embed(x: Matrix, positions: Indices, weight: Stack, offset: Matrix) -> Matrix:
    compile_compactly()
    m = len(x)
    n_matrices, k, n = weight.shape
    out = zeros((m, n), x.dtype)
    for t in range(m):
        _add(at(pointer(out), t * n), at(pointer(offset), positions[t] * n), n)
    period = _period(positions, n_matrices)
    x_row = period * k
    out_row = period * n
    for t in range(min(period, m)):  # one product for all the tokens that share t's matrix
        count = (m - t + period - 1) // period
        matrix = at(pointer(weight), min(positions[t], n_matrices - 1) * k * n)
        inputs = at(pointer(x), t * k)
        target = at(pointer(out), t * n)
        gemm(target, out_row, inputs, x_row, 1, matrix, n, count, n, k, ADD, target, out_row)
    return out


def embed_backward(
    d_out: Matrix, x: Matrix, positions: Indices, d_weight: Stack, d_offset: Matrix
) -> None:
    compile_compactly()
    m = len(x)
    n_matrices, k, n = d_weight.shape
    for t in range(m):
        _add(at(pointer(d_offset), positions[t] * n), at(pointer(d_out), t * n), n)
    period = _period(positions, n_matrices)
    for t in range(min(period, m)):
        count = (m - t + period - 1) // period
        inputs = at(pointer(x), t * k)
        slopes = at(pointer(d_out), t * n)
        target = at(pointer(d_weight), min(positions[t], n_matrices - 1) * k * n)
        gemm(target, n, inputs, 1, period * k, slopes, period * n, k, n, count, ADD, target, n)


def look_up(z: Matrix, table: Matrix, entries: IndexMatrix) -> None:
    compile_compactly()
    n = z.shape[1]
    for t in range(len(entries)):
        for place in range(entries.shape[1]):
            entry = entries[t, place]
            if entry:
                _add(at(pointer(z), t * n), at(pointer(table), entry * n), n)


def look_up_backward(d_z: Matrix, d_table: Matrix, entries: IndexMatrix) -> None:
    compile_compactly()
    n = d_z.shape[1]
    for t in range(len(entries)):
        for place in range(entries.shape[1]):
            entry = entries[t, place]
            if entry:
                _add(at(pointer(d_table), entry * n), at(pointer(d_z), t * n), n)


@simd.inlined
def _dot(left: Pointer, right: Pointer, n: int) -> float:
    products = splat(left, 0)
    for j in range(0, n, LANES):
        products = fma(load(left, j, n - j), load(right, j, n - j), products)
    return simd.total(products)


def rms_norm(x: Matrix) -> tuple[Matrix, Row]:
    m, n = x.shape
    out = empty((m, n), x.dtype)
    factor = empty((m,), x.dtype)
    source = pointer(x)
    target = pointer(out)
    factors = pointer(factor)
    # First the sums of squares, so that their roots can be taken a vector of tokens at a time.
    for t in range(m):
        token = at(source, t * n)
        factors[t] = _dot(token, token, n)
    for t in range(0, m, LANES):
        mean_square = fma(load(factors, t, m - t), 1 / n, NORM_EPSILON)
        store(factors, t, m - t, simd.divide(1, simd.sqrt(mean_square)))
    for t in range(m):
        scale = splat(source, factors[t])
        for j in range(0, n, LANES):
            store(target, t * n + j, n - j, simd.multiply(load(source, t * n + j, n - j), scale))
    return out, factor


def rms_norm_backward(d_out: Matrix, out: Matrix, factor: Row) -> None:
    m, n = out.shape
    minus_one_nth = splat(out, -1 / n)
    for t in range(m):
        d_token = at(pointer(d_out), t * n)
        token = at(pointer(out), t * n)
        # A change along the token itself would be normalised away, so that part is taken out.
        minus_along = simd.multiply(minus_one_nth, _dot(d_token, token, n))
        scale = splat(out, factor[t])
        for j in range(0, n, LANES):
            across = fma(load(token, j, n - j), minus_along, load(d_token, j, n - j))
            store(d_token, j, n - j, simd.multiply(across, scale))


def pool(x: Matrix, bounds: Indices, with_max: bool) -> Matrix:
    compile_compactly()
    n = x.shape[1]
    width = 2 * n if with_max else n
    out = empty((len(bounds) - 1, width), x.dtype)
    for segment in range(len(out)):
        first = bounds[segment]
        stop = bounds[segment + 1]
        target = at(pointer(out), segment * width)
        share = splat(x, 1 / max(stop - first, 1))  # of each token in the mean
        for j in range(0, n, LANES):
            summed = splat(x, 0)
            largest = splat(x, -np.inf if stop > first else 0.0)
            for t in range(first, stop):
                value = load(pointer(x), t * n + j, n - j)
                summed = add(summed, value)
                largest = if_greater(value, largest, value, largest)
            store(target, j, n - j, simd.multiply(summed, share))
            if with_max:
                store(target, n + j, n - j, largest)
    return out


def pool_backward(
    d_out: Matrix, x: Matrix, out: Matrix, bounds: Indices, rectified: bool
) -> Matrix:
    compile_compactly()
    n = x.shape[1]
    width = out.shape[1]
    d_x = empty(x.shape, x.dtype)
    floor = splat(x, 0.0 if rectified else -np.inf)  # only values above it get a gradient
    for segment in range(len(out)):
        first = bounds[segment]
        stop = bounds[segment + 1]
        d_pooled = at(pointer(d_out), segment * width)
        share = splat(x, 1 / max(stop - first, 1))
        for j in range(0, n, LANES):
            from_mean = simd.multiply(load(d_pooled, j, n - j), share)
            largest = splat(x, 0)
            unclaimed = splat(x, 0)  # the maximum's gradient, until a token reaches the maximum
            if width > n:
                largest = load(pointer(out), segment * width + n + j, n - j)
                unclaimed = load(d_pooled, n + j, n - j)
            for t in range(first, stop):
                value = load(pointer(x), t * n + j, n - j)
                gradient = add(from_mean, if_greater(largest, value, 0, unclaimed))
                store(pointer(d_x), t * n + j, n - j, if_greater(value, floor, gradient, 0))
                unclaimed = if_greater(largest, value, unclaimed, 0)
    return d_x
