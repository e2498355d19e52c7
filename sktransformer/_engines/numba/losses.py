"""The losses of `_model.losses`, one row at a time, and the compiled kernels that use them."""

import math

import numpy as np

from ..._families.transformer.arrays import Matrix, Row, Targets
from ..._model.losses import Gamma, Logistic, Loss, Pinball, Poisson, Softmax, Squared
from .allocation import empty
from .signatures import LossCode, Pointer
from .simd import at, compile_compactly, inlined, kernel, pointer

NUMBERS = {Logistic: 0, Softmax: 1, Squared: 2, Pinball: 3, Poisson: 4, Gamma: 5}
LOGISTIC, SOFTMAX, SQUARED, PINBALL, POISSON, GAMMA = NUMBERS.values()


def code_of(loss: Loss) -> LossCode:
    return LossCode(NUMBERS[type(loss)], np.array(getattr(loss, "levels", ()), float))


@kernel
def _to_slopes(loss: LossCode, row: Pointer, n_outputs: int, targets: Pointer) -> float:
    """Turn one row's scores into the slopes of their loss, and return it."""
    compile_compactly()
    if loss.number == SOFTMAX:
        top, summed, truth = -np.inf, 0.0, row[int(targets[0])]
        for c in range(n_outputs):
            top = row[c] if row[c] > top else top
        for c in range(n_outputs):
            row[c] = math.exp(row[c] - top)
            summed += row[c]
        for c in range(n_outputs):
            row[c] = row[c] / summed - (c == targets[0])
        return math.log(summed) + top - truth
    value = 0.0
    for c in range(n_outputs):
        score, target = row[c], targets[c]
        if target != target:  # not measured
            term = slope = 0.0
        elif loss.number == SQUARED:
            term, slope = (score - target) ** 2, 2 * (score - target)
        elif loss.number == PINBALL:
            slope = 2 * ((score > target) - loss.levels[c])
            term = slope * (score - target)
        elif loss.number == LOGISTIC:
            small = math.exp(-abs(score))
            term = math.log(1 + small) + (score if score > 0 else 0.0) - score * target
            slope = (1 if score > 0 else small) / (1 + small) - target
        elif loss.number == POISSON:
            slope = 2 * (math.exp(score) - target)
            term = 2 * target * (math.log(target + 1e-300) - score) + slope
        else:
            slope = 2 * (1 - target * math.exp(-score))
            term = 2 * (score - math.log(target)) - slope
        row[c] = slope
        value += term
    return value


@inlined
def _truncate(z: float, beta: float) -> float:
    return beta if z > beta else -beta if z < -beta else z


def mix(scores: Matrix, out: Matrix, w: float, beta: float) -> None:
    compile_compactly()
    for i in range(out.size):
        pointer(scores)[i] += w * _truncate(pointer(out)[i], beta)


def mix_backward(slopes: Matrix, out: Matrix, w: float, beta: float) -> Matrix:
    compile_compactly()
    d_out = empty(out.shape, out.dtype)
    for i in range(out.size):
        pointer(d_out)[i] = 0.0 if abs(pointer(out)[i]) > beta else w * pointer(slopes)[i]
    return d_out


def loss_slopes(loss: LossCode, scores: Matrix, targets: Targets, row_weights: Row) -> Matrix:
    compile_compactly()
    slopes, n_outputs = empty(scores.shape, scores.dtype), scores.shape[1]
    for row in range(len(scores)):
        own = at(pointer(slopes), row * n_outputs)
        for c in range(n_outputs):
            own[c] = scores[row, c]
        _to_slopes(loss, own, n_outputs, pointer(targets[row]))
        for c in range(n_outputs):
            own[c] *= row_weights[row]
    return slopes


def own_loss(
    loss: LossCode, out: Matrix, targets: Targets, beta: float, temperature: float, share: float
) -> tuple[float, Matrix]:
    compile_compactly()
    d_out, n_outputs, value = empty(out.shape, out.dtype), out.shape[1], 0.0
    z, d = pointer(out), pointer(d_out)
    for i in range(out.size):
        d[i] = _truncate(z[i], beta) / temperature
    for row in range(len(out)):
        value += share * _to_slopes(loss, at(d, row * n_outputs), n_outputs, pointer(targets[row]))
    for i in range(out.size):
        d[i] = 0.0 if abs(z[i]) > beta and d[i] * z[i] < 0 else d[i] * (share / temperature)
    return value, d_out
