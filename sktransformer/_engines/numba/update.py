"""The compiled form of `_families.transformer.kernels.adam_update`, which documents it."""

import numpy as np

from ..._families.transformer.kernels import ADAM_DECAYS, ADAM_EPSILON, ADAM_ROOT, ADAM_TRICKLE
from ..numpy import AdamState
from . import simd
from .simd import LANES, add, fma, load, multiply, pointer, store, total


def adam_update(state: AdamState, step_size: float, shrink: float, max_norm: float) -> float:
    simd.compile_compactly()
    size = state.weights.size
    weights = pointer(state.weights)
    gradient = pointer(state.gradient)
    sums = pointer(state.sums)
    square_sums = pointer(state.square_sums)
    start = pointer(state.start)
    zero = simd.splat(weights, 0)

    # The gradient's norm, in two sums, so that neither waits for the other.
    even_squares = zero
    odd_squares = zero
    for i in range(0, size, 2 * LANES):
        even = load(gradient, i, size - i)
        odd = load(gradient, i + LANES, size - i - LANES)
        even_squares = fma(even, even, even_squares)
        odd_squares = fma(odd, odd, odd_squares)
    norm = np.sqrt(total(add(even_squares, odd_squares)))
    clip = max_norm / max(norm, max_norm)

    step = step_size * (1 - ADAM_DECAYS[0]) / ADAM_ROOT
    squared_distance = zero
    for i in range(0, size, LANES):
        count = size - i
        slope = fma(load(gradient, i, count), clip, ADAM_TRICKLE)
        new_sum = fma(load(sums, i, count), ADAM_DECAYS[0], slope)
        new_square_sum = fma(load(square_sums, i, count), ADAM_DECAYS[1], multiply(slope, slope))
        direction = simd.divide(new_sum, add(simd.sqrt(new_square_sum), ADAM_EPSILON / ADAM_ROOT))
        new_weight = fma(direction, -step, multiply(load(weights, i, count), shrink))
        offset = simd.subtract(new_weight, load(start, i, count))
        squared_distance = fma(offset, offset, squared_distance)
        store(weights, i, count, new_weight)
        store(sums, i, count, new_sum)
        store(square_sums, i, count, new_square_sum)
        store(gradient, i, count, zero)
    return np.sqrt(total(squared_distance))
