"""The units of work that an engine runs. Like the model, they keep to the Python numba accepts."""

from numpy import ndarray as Array

from .._kernels import reference as ops
from .._network.batch import Batch
from .._network.model import Wiring, backward, forward
from .._network.weights import Weights


def outputs(wiring: Wiring, w: Weights, batch: Batch) -> Array:
    """The untruncated outputs, (rows, C)."""
    return forward(wiring, w, batch)[0]


def gradient(
    wiring: Wiring,
    w: Weights,
    grad: Weights,
    batch: Batch,
    targets: Array,
    beta: float,
    temperature: float,
) -> Array:
    """Add a loss's gradient to ``grad``, and return the untruncated outputs.

    `truncated_loss_backward` says what the (rows, C) ``targets`` and the ``temperature`` mean.
    """
    out, tape = forward(wiring, w, batch)
    d_out = ops.truncated_loss_backward(out, targets, beta, temperature)
    backward(wiring, w, grad, batch, tape, d_out)
    return out


def update(
    weights: Array,
    gradient: Array,
    moments: Array,
    start: Array,
    step_size: float,
    shrink: float,
    max_norm: float,
) -> float:
    """One AdamW step; returns the distance from ``start``."""
    return ops.adam_update(weights, gradient, moments, start, step_size, shrink, max_norm)
