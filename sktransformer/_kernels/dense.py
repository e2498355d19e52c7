"""numba twins of the token-wise kernels in `reference`, which documents them."""

import numpy as np
from numpy import ndarray as Array

from .gemm import ADD, ADD_THEN_RELU, GATE, ZERO, gemm, transpose
from .reference import NORM_EPSILON
from .simd import (
    LANES,
    add,
    at,
    divide,
    fma,
    if_greater,
    kernel,
    load,
    multiply,
    pointer,
    splat,
    sqrt,
    store,
    total,
)


def add_to(total: Array, x: Array) -> None:
    target, source, size = pointer(total), pointer(x), x.size
    for i in range(0, size, LANES):
        store(target, i, size - i, add(load(target, i, size - i), load(source, i, size - i)))


def linear(x: Array, weight: Array, bias: Array, relu: bool) -> Array:
    m, (k, n) = len(x), weight.shape
    out = np.empty((m, n), x.dtype)
    mode = (ADD_THEN_RELU if relu else ADD) if bias.size else ZERO
    gemm(pointer(out), n, pointer(x), k, 1, pointer(weight), n, m, n, k, mode, pointer(bias), 0)
    return out


def linear_weight_backward(d_out: Array, x: Array, d_weight: Array, d_bias: Array) -> None:
    (m, n), k = d_out.shape, x.shape[1]
    target, bias = pointer(d_weight), pointer(d_bias)
    for first in range(0, m, 64):  # blocks of tokens that stay in the first-level cache
        count = min(m - first, 64)
        left, right = at(pointer(x), first * k), at(pointer(d_out), first * n)
        gemm(target, n, left, 1, k, right, n, k, n, count, ADD, target, n)
        for j in range(0, d_bias.size, LANES):
            column_sum = load(bias, j, n - j)
            for t in range(count):
                column_sum = add(column_sum, load(right, t * n + j, n - j))
            store(bias, j, n - j, column_sum)


@kernel
def _input_backward(
    d_x: Array, d_out: Array, x: Array, weight: Array, mode: int, scratch: Array
) -> None:
    m, (k, n) = len(d_out), weight.shape
    transpose(pointer(scratch), k, pointer(weight), n, k, n)
    gemm(pointer(d_x), k, pointer(d_out), n, 1, pointer(scratch), k, m, k, n, mode, pointer(x), k)


def linear_input_backward(d_out: Array, x: Array, weight: Array, rectified: bool) -> Array:
    d_x, mode = np.empty(x.shape, x.dtype), GATE if rectified else ZERO
    _input_backward(d_x, d_out, x, weight, mode, np.empty(weight.shape, weight.dtype))
    return d_x


def relu_backward(d_out: Array, out: Array) -> None:
    target, source, size = pointer(d_out), pointer(out), out.size
    for i in range(0, size, LANES):
        passed = if_greater(load(source, i, size - i), 0, load(target, i, size - i), 0)
        store(target, i, size - i, passed)


@kernel
def _period(positions: Array, n_matrices: int) -> int:
    """The p such that tokens t, t + p, t + 2p, ... share an embedding matrix."""
    if n_matrices == 1:
        return 1
    for t in range(len(positions)):
        if positions[t] != t % n_matrices:
            return len(positions)
    return n_matrices


def embed(x: Array, positions: Array, weight: Array, offset: Array) -> Array:
    m, (n_matrices, k, n) = len(x), weight.shape
    out = np.empty((m, n), x.dtype)
    for t in range(m):
        for j in range(0, n, LANES):
            store(
                pointer(out), t * n + j, n - j, load(pointer(offset), positions[t] * n + j, n - j)
            )
    period = _period(positions, n_matrices)
    for t in range(min(period, m)):
        target, left = at(pointer(out), t * n), at(pointer(x), t * k)
        right = at(pointer(weight), min(positions[t], n_matrices - 1) * k * n)
        count = (m - t + period - 1) // period
        gemm(
            target, period * n, left, period * k, 1, right, n, count, n, k, ADD, target, period * n
        )
    return out


def embed_backward(
    d_out: Array, x: Array, positions: Array, d_weight: Array, d_offset: Array
) -> None:
    m, (n_matrices, k, n) = len(x), d_weight.shape
    for t in range(m):
        target = at(pointer(d_offset), positions[t] * n)
        for j in range(0, n, LANES):
            value = add(load(target, j, n - j), load(pointer(d_out), t * n + j, n - j))
            store(target, j, n - j, value)
    period = _period(positions, n_matrices)
    for t in range(min(period, m)):
        target = at(pointer(d_weight), min(positions[t], n_matrices - 1) * k * n)
        left, right = at(pointer(x), t * k), at(pointer(d_out), t * n)
        count = (m - t + period - 1) // period
        gemm(target, n, left, 1, period * k, right, period * n, k, n, count, ADD, target, n)


def rms_norm(x: Array) -> tuple[Array, Array]:
    m, n = x.shape
    out, factor = np.empty((m, n), x.dtype), np.empty(m, x.dtype)
    source, target, factors = pointer(x), pointer(out), pointer(factor)
    for t in range(m):
        squares = splat(x, 0)
        for j in range(0, n, LANES):
            value = load(source, t * n + j, n - j)
            squares = fma(value, value, squares)
        factors[t] = total(squares)
    for t in range(0, m, LANES):
        mean_square = fma(load(factors, t, m - t), 1 / n, NORM_EPSILON)
        store(factors, t, m - t, divide(1, sqrt(mean_square)))
    for t in range(m):
        scale = splat(x, factors[t])
        for j in range(0, n, LANES):
            store(target, t * n + j, n - j, multiply(load(source, t * n + j, n - j), scale))
    return out, factor


def rms_norm_backward(d_out: Array, out: Array, factor: Array) -> None:
    m, n = out.shape
    minus_mean = splat(out, -1 / n)
    for t in range(m):
        target, source = at(pointer(d_out), t * n), at(pointer(out), t * n)
        products = splat(out, 0)
        for j in range(0, n, LANES):
            products = fma(load(target, j, n - j), load(source, j, n - j), products)
        along, scale = multiply(minus_mean, total(products)), splat(out, pointer(factor)[t])
        for j in range(0, n, LANES):
            across = fma(load(source, j, n - j), along, load(target, j, n - j))
            store(target, j, n - j, multiply(across, scale))


def pool(x: Array, bounds: Array, with_max: bool) -> Array:
    n = x.shape[1]
    width = 2 * n if with_max else n
    out = np.empty((len(bounds) - 1, width), x.dtype)
    for segment in range(len(out)):
        first, stop = bounds[segment], bounds[segment + 1]
        target = at(pointer(out), segment * width)
        share = splat(x, 1 / max(stop - first, 1))
        for j in range(0, n, LANES):
            summed, largest = splat(x, 0), splat(x, -np.inf if stop > first else 0.0)
            for t in range(first, stop):
                value = load(pointer(x), t * n + j, n - j)
                summed, largest = add(summed, value), if_greater(value, largest, value, largest)
            store(target, j, n - j, multiply(summed, share))
            if with_max:
                store(target, n + j, n - j, largest)
    return out


def pool_backward(d_out: Array, x: Array, out: Array, bounds: Array) -> Array:
    n, width = x.shape[1], out.shape[1]
    d_x = np.empty(x.shape, x.dtype)
    for segment in range(len(out)):
        first, stop = bounds[segment], bounds[segment + 1]
        source = at(pointer(d_out), segment * width)
        share = splat(x, 1 / max(stop - first, 1))
        for j in range(0, n, LANES):
            spread = multiply(load(source, j, n - j), share)
            largest = unclaimed = splat(x, 0)
            if width > n:
                largest = load(pointer(out), segment * width + n + j, n - j)
                unclaimed = load(source, n + j, n - j)
            for t in range(first, stop):
                value = load(pointer(x), t * n + j, n - j)
                gradient = add(spread, if_greater(largest, value, 0, unclaimed))
                store(pointer(d_x), t * n + j, n - j, gradient)
                unclaimed = if_greater(largest, value, unclaimed, 0)
    return d_x
