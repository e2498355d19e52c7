"""Compiled forms of the optimiser's kernel in `_families.transformer.kernels`, which documents it."""

import numpy as np

from ..._families.transformer.kernels import ADAM_DECAYS, ADAM_EPSILON, ADAM_ROOT, ADAM_TRICKLE
from ..numpy import AdamState
from . import simd
from .simd import LANES, add, fma, load, multiply, pointer, store, total


def adam_update(state: AdamState, step_size: float, shrink: float, max_norm: float) -> float:
    simd.compile_compactly()
    weights, gradient, sums, square_sums, start = state
    size, values, slopes = weights.size, pointer(weights), pointer(gradient)
    firsts, seconds = pointer(sums), pointer(square_sums)
    squares = more_squares = moved = zero = simd.splat(weights, 0)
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
        direction = simd.divide(first, add(simd.sqrt(second), ADAM_EPSILON / ADAM_ROOT))
        value = fma(direction, -step, multiply(load(values, i, count), shrink))
        away = simd.subtract(value, load(pointer(start), i, count))
        moved = fma(away, away, moved)
        store(values, i, count, value)
        store(firsts, i, count, first)
        store(seconds, i, count, second)
        store(slopes, i, count, zero)
    return np.sqrt(total(moved))
