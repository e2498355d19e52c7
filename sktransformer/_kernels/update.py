"""numba twins of the loss and optimiser kernels in `reference`, which documents them."""

import math

import numpy as np
from numpy import ndarray as Array

from .gemm import Pointer
from .reference import ADAM_DECAYS, ADAM_EPSILON, ADAM_ROOT, ADAM_TRICKLE
from .simd import (
    LANES,
    add,
    at,
    compile_compactly,
    divide,
    fma,
    inlined,
    kernel,
    load,
    multiply,
    pointer,
    splat,
    sqrt,
    store,
    subtract,
    total,
)


@kernel
def _to_errors(row: Pointer, n_outputs: int, label: int) -> float:
    """Turn scores into the slopes of their loss, and return it. One score is set against 0."""
    compile_compactly()
    is_binary = n_outputs == 1
    top = 0.0 if is_binary else -np.inf
    for c in range(n_outputs):
        top = row[c] if row[c] > top else top
    truth = row[0] * label if is_binary else row[label]
    summed = math.exp(-top) if is_binary else 0.0
    for c in range(n_outputs):
        row[c] = math.exp(row[c] - top)
        summed += row[c]
    for c in range(n_outputs):
        row[c] = row[c] / summed - (c + is_binary == label)
    return math.log(summed) + top - truth


@inlined
def _truncate(z: float, beta: float) -> float:
    return beta if z > beta else -beta if z < -beta else z


def truncation_backward(d_out: Array, out: Array, beta: float) -> None:
    compile_compactly()
    for i in range(out.size):
        if abs(pointer(out)[i]) > beta:
            pointer(d_out)[i] = 0.0


def own_loss(
    out: Array, labels: Array, beta: float, temperature: float, share: float
) -> tuple[float, Array]:
    compile_compactly()
    d_out, n_outputs, loss = np.empty(out.shape, out.dtype), out.shape[1], 0.0
    z, d = pointer(out), pointer(d_out)
    for i in range(out.size):
        d[i] = _truncate(z[i], beta) / temperature
    for row in range(len(out)):
        loss += share * _to_errors(at(d, row * n_outputs), n_outputs, labels[row])
    for i in range(out.size):
        d[i] = 0.0 if abs(z[i]) > beta and d[i] * z[i] < 0 else d[i] * (share / temperature)
    return loss, d_out


def mixture_loss(
    out: Array, w: Array, labels: Array, shares: Array, beta: float, d_w: Array
) -> tuple[float, Array]:
    compile_compactly()
    n_networks, n_rows, n_outputs = out.shape
    size, loss = n_rows * n_outputs, 0.0
    slopes, d_out = np.zeros(size), np.empty(out.shape, out.dtype)
    z, d = pointer(out), pointer(d_out)
    for k in range(n_networks):
        for i in range(size):
            slopes[i] += w[k] * _truncate(z[k * size + i], beta)  # the scores, so far
    for row in range(n_rows):
        here = at(pointer(slopes), row * n_outputs)
        loss += shares[row] * _to_errors(here, n_outputs, labels[row])
        for c in range(n_outputs):
            here[c] *= shares[row]
    for k in range(n_networks):
        summed = 0.0
        for i in range(size):
            summed += _truncate(z[k * size + i], beta) * slopes[i]
            d[k * size + i] = 0.0 if abs(z[k * size + i]) > beta else w[k] * slopes[i]
        d_w[k] += summed
    return loss, d_out


def adam_update(state: tuple, step_size: float, shrink: float, max_norm: float) -> float:
    compile_compactly()
    weights, gradient, sums, square_sums, start = state
    size, values, slopes = weights.size, pointer(weights), pointer(gradient)
    firsts, seconds = pointer(sums), pointer(square_sums)
    squares = more_squares = moved = zero = splat(weights, 0)
    for i in range(0, size, 2 * LANES):  # two sums, so that neither waits for the other
        slope, other = load(slopes, i, size - i), load(slopes, i + LANES, size - i - LANES)
        squares, more_squares = fma(slope, slope, squares), fma(other, other, more_squares)
    clip = max_norm / max(np.sqrt(total(add(squares, more_squares))), max_norm)
    step = step_size * (1 - ADAM_DECAYS[0]) / ADAM_ROOT
    for i in range(0, size, LANES):
        count = size - i
        slope = fma(load(slopes, i, count), clip, ADAM_TRICKLE)
        first = fma(load(firsts, i, count), ADAM_DECAYS[0], slope)
        second = fma(load(seconds, i, count), ADAM_DECAYS[1], multiply(slope, slope))
        direction = divide(first, add(sqrt(second), ADAM_EPSILON / ADAM_ROOT))
        value = fma(direction, -step, multiply(load(values, i, count), shrink))
        away = subtract(value, load(pointer(start), i, count))
        moved = fma(away, away, moved)
        store(values, i, count, value)
        store(firsts, i, count, first)
        store(seconds, i, count, second)
        store(slopes, i, count, zero)
    return np.sqrt(total(moved))
