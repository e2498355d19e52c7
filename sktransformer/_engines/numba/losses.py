"""The losses of `_model.losses`, one row at a time, and the compiled kernels that use them."""

import math

import numpy as np

from ..._families.transformer.arrays import Matrix, Row, Targets
from ..._model.losses import Gamma, Logistic, Loss, Pinball, Poisson, Softmax, SoftSoftmax, Squared
from .allocation import empty
from .signatures import LossCode, Pointer
from .simd import at, compile_compactly, inlined, kernel, pointer

# Compiled code tells the losses apart by these numbers.
LOGISTIC = 0
SOFTMAX = 1
SQUARED = 2
PINBALL = 3
POISSON = 4
GAMMA = 5
SOFT_SOFTMAX = 6
NUMBERS = {
    Logistic: LOGISTIC,
    Softmax: SOFTMAX,
    Squared: SQUARED,
    Pinball: PINBALL,
    Poisson: POISSON,
    Gamma: GAMMA,
    SoftSoftmax: SOFT_SOFTMAX,
}
TINY = 1e-300  # keeps the logarithm of a count of 0 finite


def code_of(loss: Loss) -> LossCode:
    """The loss as compiled code takes it."""
    return LossCode(NUMBERS[type(loss)], np.array(getattr(loss, "levels", ()), float))


@inlined
def _class_target(loss: LossCode, targets: Pointer, c: int) -> float:
    if loss.number == SOFT_SOFTMAX:
        return targets[c]
    return 1.0 if c == targets[0] else 0.0  # the one target is the number of the true class


@kernel
def _to_slopes(loss: LossCode, row: Pointer, n_outputs: int, targets: Pointer) -> float:
    """Turn one row's scores into the slopes of their loss, in place, and return that loss."""
    compile_compactly()
    if loss.number == SOFTMAX or loss.number == SOFT_SOFTMAX:
        true_score = 0.0
        highest = -np.inf
        for c in range(n_outputs):
            true_score += _class_target(loss, targets, c) * row[c]
            highest = row[c] if row[c] > highest else highest
        normaliser = 0.0
        for c in range(n_outputs):
            row[c] = math.exp(row[c] - highest)
            normaliser += row[c]
        for c in range(n_outputs):
            row[c] = row[c] / normaliser - _class_target(loss, targets, c)
        return math.log(normaliser) + highest - true_score

    # Every other loss is a sum, with one term and one target for each output.
    value = 0.0
    for c in range(n_outputs):
        score = row[c]
        target = targets[c]
        if target != target:  # NaN: not measured
            term = 0.0
            slope = 0.0
        elif loss.number == SQUARED:
            term = (score - target) ** 2
            slope = 2 * (score - target)
        elif loss.number == PINBALL:
            step = 1.0 if score > target else 0.0
            slope = 2 * (step - loss.levels[c])
            term = slope * (score - target)
        elif loss.number == LOGISTIC:
            odds = math.exp(-abs(score))  # of the less likely class, so they cannot overflow
            term = math.log(1 + odds) + (score if score > 0 else 0.0) - score * target
            slope = (1 if score > 0 else odds) / (1 + odds) - target
        elif loss.number == POISSON:
            slope = 2 * (math.exp(score) - target)
            term = 2 * target * (math.log(target + TINY) - score) + slope
        else:  # GAMMA
            slope = 2 * (1 - target * math.exp(-score))
            term = 2 * (score - math.log(target)) - slope
        row[c] = slope
        value += term
    return value


@inlined
def _truncate(z: float, beta: float) -> float:
    if z > beta:
        return beta
    if z < -beta:
        return -beta
    return z


def mix(scores: Matrix, out: Matrix, w: float, beta: float) -> None:
    compile_compactly()
    for i in range(out.size):
        pointer(scores)[i] += w * _truncate(pointer(out)[i], beta)


def mix_backward(slopes: Matrix, out: Matrix, w: float, beta: float) -> Matrix:
    compile_compactly()
    d_out = empty(out.shape, out.dtype)
    for i in range(out.size):
        is_truncated = abs(pointer(out)[i]) > beta
        pointer(d_out)[i] = 0.0 if is_truncated else w * pointer(slopes)[i]
    return d_out


def loss_slopes(loss: LossCode, scores: Matrix, targets: Targets, row_weights: Row) -> Matrix:
    compile_compactly()
    n_outputs = scores.shape[1]
    slopes = empty(scores.shape, scores.dtype)
    for row in range(len(scores)):
        row_slopes = at(pointer(slopes), row * n_outputs)
        for c in range(n_outputs):
            row_slopes[c] = scores[row, c]
        _to_slopes(loss, row_slopes, n_outputs, pointer(targets[row]))
        for c in range(n_outputs):
            row_slopes[c] *= row_weights[row]
    return slopes


def own_loss(
    loss: LossCode, out: Matrix, targets: Targets, beta: float, temperature: float, share: float
) -> tuple[float, Matrix]:
    compile_compactly()
    n_outputs = out.shape[1]
    d_out = empty(out.shape, out.dtype)
    outputs = pointer(out)
    slopes = pointer(d_out)  # holds the scores, until `_to_slopes` has seen them
    for i in range(out.size):
        slopes[i] = _truncate(outputs[i], beta) / temperature
    value = 0.0
    for row in range(len(out)):
        row_slopes = at(slopes, row * n_outputs)
        value += share * _to_slopes(loss, row_slopes, n_outputs, pointer(targets[row]))
    for i in range(out.size):
        if abs(outputs[i]) > beta and slopes[i] * outputs[i] < 0:  # a step would lead further out
            slopes[i] = 0.0
        else:
            slopes[i] = slopes[i] * (share / temperature)
    return value, d_out
