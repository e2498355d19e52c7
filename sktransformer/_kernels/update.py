"""numba twins of the loss and optimiser kernels in `reference`, which documents them."""

import math

import numpy as np
from numpy import ndarray as Array

from .reference import ADAM_DECAYS, ADAM_EPSILON, ADAM_TRICKLE
from .simd import (
    LANES,
    add,
    at,
    divide,
    fma,
    load,
    multiply,
    pointer,
    splat,
    sqrt,
    store,
    subtract,
    total,
)


def truncated_loss_backward(out: Array, targets: Array, beta: float, temperature: float) -> Array:
    n_rows, n_outputs = out.shape
    d_out = np.empty(out.shape, out.dtype)
    for row in range(n_rows):
        start = row * n_outputs
        z, target, d = (
            at(pointer(out), start),
            at(pointer(targets), start),
            at(pointer(d_out), start),
        )
        if temperature == 0:
            for c in range(n_outputs):
                d[c] = 0.0 if abs(z[c]) > beta else target[c]
            continue
        top = 0.0 if n_outputs == 1 else -beta  # a single output is set against a logit of 0
        for c in range(n_outputs):
            top = max(top, min(z[c], beta))
        summed = math.exp(-top / temperature) if n_outputs == 1 else 0.0
        for c in range(n_outputs):
            d[c] = math.exp((min(max(z[c], -beta), beta) - top) / temperature)
            summed += d[c]
        for c in range(n_outputs):
            slope = (d[c] / summed - target[c]) / (n_rows * temperature)
            d[c] = 0.0 if abs(z[c]) > beta and slope * z[c] < 0 else slope
    return d_out


def adam_update(
    weights: Array,
    gradient: Array,
    moments: Array,
    start: Array,
    step_size: float,
    shrink: float,
    max_norm: float,
) -> float:
    size, values, slopes = weights.size, pointer(weights), pointer(gradient)
    firsts, seconds = pointer(moments), at(pointer(moments), size)
    squares = moved = zero = splat(weights, 0)
    for i in range(0, size, LANES):
        slope = load(slopes, i, size - i)
        squares = fma(slope, slope, squares)
    clip = max_norm / max(np.sqrt(total(squares)), max_norm)
    for i in range(0, size, LANES):
        count = size - i
        slope = fma(load(slopes, i, count), clip, ADAM_TRICKLE)
        first, second = load(firsts, i, count), load(seconds, i, count)
        first = fma(subtract(slope, first), 1 - ADAM_DECAYS[0], first)
        second = fma(subtract(multiply(slope, slope), second), 1 - ADAM_DECAYS[1], second)
        direction = divide(first, add(sqrt(second), ADAM_EPSILON))
        value = fma(direction, -step_size, multiply(load(values, i, count), shrink))
        store(values, i, count, value)
        store(firsts, i, count, first)
        store(seconds, i, count, second)
        store(slopes, i, count, zero)
        away = subtract(value, load(pointer(start), i, count))
        moved = fma(away, away, moved)
    return np.sqrt(total(moved))
