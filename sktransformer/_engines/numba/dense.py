"""Compiled forms of the token-wise kernels, which `_families.transformer.kernels` documents."""

import numpy as np
from numpy import ndarray as Array

from ..._families.transformer.arrays import IndexMatrix, Indices, Matrix, Row, Stack
from ..._families.transformer.kernels import NORM_EPSILON
from . import simd
from .allocation import empty, zeros
from .gemm import ADD, ADD_THEN_RELU, GATE, ZERO, gemm, transpose
from .signatures import Pointer
from .simd import LANES, add, at, compile_compactly, fma, if_greater, load, pointer, splat, store

TURNED = 512  # inputs whose weights are transposed at once
TOKENS = 96  # in one product, which goes over them once for each panel of its columns


@simd.inlined
def _add(target: Pointer, source: Pointer, n: int) -> None:
    whole, rest = n - n % LANES, n % LANES
    for j in range(0, whole, LANES):
        store(target, j, LANES, add(load(target, j, LANES), load(source, j, LANES)))
    if rest:
        store(target, whole, rest, add(load(target, whole, rest), load(source, whole, rest)))


def add_to(total: Matrix, x: Matrix) -> None:
    compile_compactly()
    _add(pointer(total), pointer(x), x.size)


def linear(x: Matrix, weight: Matrix, bias: Row, relu: bool) -> Matrix:
    compile_compactly()
    (m, step), (k, n) = x.shape, weight.shape
    out = empty((m, n), x.dtype)
    mode = (ADD_THEN_RELU if relu else ADD) if bias.size else ZERO
    for t in range(0, m, TOKENS):
        target, left, count = at(pointer(out), t * n), at(pointer(x), t * step), min(m - t, TOKENS)
        gemm(target, n, left, step, 1, pointer(weight), n, count, n, k, mode, pointer(bias), 0)
    return out


def linear_weight_backward(d_out: Matrix, x: Matrix, d_weight: Matrix, d_bias: Row) -> None:
    compile_compactly()
    (m, step), (k, n) = x.shape, d_weight.shape
    target, bias = pointer(d_weight), pointer(d_bias)
    for first in range(0, m, 64):  # blocks of tokens that stay in the first-level cache
        count = min(m - first, 64)
        left, right = at(pointer(x), first * step), at(pointer(d_out), first * n)
        gemm(target, n, left, 1, step, right, n, k, n, count, ADD, target, n)
        for t in range(count if d_bias.size else 0):
            _add(bias, at(right, t * n), n)


def linear_input_backward(d_out: Matrix, x: Matrix, weight: Matrix, rectified: bool) -> Matrix:
    compile_compactly()
    m, (k, n) = len(d_out), weight.shape
    d_x, turned = empty((m, k), x.dtype), empty((n * TURNED,), x.dtype)
    mode, right = GATE if rectified else ZERO, pointer(turned)
    for first in range(0, k, TURNED):  # a long row's read-out would not stay in the cache whole
        count = min(k - first, TURNED)
        transpose(right, count, at(pointer(weight), first * n), n, count, n)
        for t in range(0, m, TOKENS):
            target, gate = at(pointer(d_x), t * k + first), at(pointer(x), t * k + first)
            left = at(pointer(d_out), t * n)
            gemm(target, k, left, n, 1, right, count, min(m - t, TOKENS), count, n, mode, gate, k)
    simd.keep_until_here(turned)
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
    m, (n_matrices, k, n) = len(x), weight.shape
    out = zeros((m, n), x.dtype)
    for t in range(m):
        _add(at(pointer(out), t * n), at(pointer(offset), positions[t] * n), n)
    period = _period(positions, n_matrices)
    for t in range(min(period, m)):
        target, left = at(pointer(out), t * n), at(pointer(x), t * k)
        right = at(pointer(weight), min(positions[t], n_matrices - 1) * k * n)
        count, step = (m - t + period - 1) // period, period * n
        gemm(target, step, left, period * k, 1, right, n, count, n, k, ADD, target, step)
    return out


def embed_backward(
    d_out: Matrix, x: Matrix, positions: Indices, d_weight: Stack, d_offset: Matrix
) -> None:
    compile_compactly()
    m, (n_matrices, k, n) = len(x), d_weight.shape
    for t in range(m):
        _add(at(pointer(d_offset), positions[t] * n), at(pointer(d_out), t * n), n)
    period = _period(positions, n_matrices)
    for t in range(min(period, m)):
        target = at(pointer(d_weight), min(positions[t], n_matrices - 1) * k * n)
        left, right = at(pointer(x), t * k), at(pointer(d_out), t * n)
        count = (m - t + period - 1) // period
        gemm(target, n, left, 1, period * k, right, period * n, k, n, count, ADD, target, n)


def look_up(z: Matrix, table: Matrix, entries: IndexMatrix) -> None:
    compile_compactly()
    n = z.shape[1]
    for t in range(len(entries)):
        for place in range(entries.shape[1]):
            if entries[t, place]:
                _add(at(pointer(z), t * n), at(pointer(table), entries[t, place] * n), n)


def look_up_backward(d_z: Matrix, d_table: Matrix, entries: IndexMatrix) -> None:
    compile_compactly()
    n = d_z.shape[1]
    for t in range(len(entries)):
        for place in range(entries.shape[1]):
            if entries[t, place]:
                _add(at(pointer(d_table), entries[t, place] * n), at(pointer(d_z), t * n), n)


@simd.inlined
def _dot(left: Pointer, right: Pointer, n: int) -> float:
    products = splat(left, 0)
    for j in range(0, n, LANES):
        products = fma(load(left, j, n - j), load(right, j, n - j), products)
    return simd.total(products)


def rms_norm(x: Matrix) -> tuple[Matrix, Row]:
    m, n = x.shape
    out, factor = empty((m, n), x.dtype), empty((m,), x.dtype)
    target, factors, source = pointer(out), pointer(factor), pointer(x)
    for t in range(m):
        factors[t] = _dot(at(source, t * n), at(source, t * n), n)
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
    minus_mean = splat(out, -1 / n)
    for t in range(m):
        target, source = at(pointer(d_out), t * n), at(pointer(out), t * n)
        along, scale = simd.multiply(minus_mean, _dot(target, source, n)), splat(out, factor[t])
        for j in range(0, n, LANES):
            across = fma(load(source, j, n - j), along, load(target, j, n - j))
            store(target, j, n - j, simd.multiply(across, scale))


def pool(x: Matrix, bounds: Indices, with_max: bool) -> Matrix:
    compile_compactly()
    n = x.shape[1]
    width = 2 * n if with_max else n
    out = empty((len(bounds) - 1, width), x.dtype)
    for segment in range(len(out)):
        first, stop = bounds[segment], bounds[segment + 1]
        target = at(pointer(out), segment * width)
        share = splat(x, 1 / max(stop - first, 1))
        for j in range(0, n, LANES):
            summed, largest = splat(x, 0), splat(x, -np.inf if stop > first else 0.0)
            for t in range(first, stop):
                value = load(pointer(x), t * n + j, n - j)
                summed, largest = add(summed, value), if_greater(value, largest, value, largest)
            store(target, j, n - j, simd.multiply(summed, share))
            if with_max:
                store(target, n + j, n - j, largest)
    return out


def pool_backward(
    d_out: Matrix, x: Matrix, out: Matrix, bounds: Indices, rectified: bool
) -> Matrix:
    compile_compactly()
    n, width = x.shape[1], out.shape[1]
    d_x, floor = empty(x.shape, x.dtype), splat(x, 0.0 if rectified else -np.inf)
    for segment in range(len(out)):
        first, stop = bounds[segment], bounds[segment + 1]
        source = at(pointer(d_out), segment * width)
        share = splat(x, 1 / max(stop - first, 1))
        for j in range(0, n, LANES):
            spread = simd.multiply(load(source, j, n - j), share)
            largest = unclaimed = splat(x, 0)
            if width > n:
                largest = load(pointer(out), segment * width + n + j, n - j)
                unclaimed = load(source, n + j, n - j)
            for t in range(first, stop):
                value = load(pointer(x), t * n + j, n - j)
                gradient = add(spread, if_greater(largest, value, 0, unclaimed))
                store(pointer(d_x), t * n + j, n - j, if_greater(value, floor, gradient, 0))
                unclaimed = if_greater(largest, value, unclaimed, 0)
    return d_x
