"""The small rising network through which the constrained columns reach the output.

Its inputs are ramps of those columns, each turned to rise as the output must. Its weights are not
negative, and its activations rise, so nothing after the ramps can turn a rise into a fall. The
Transformer, which reads the other columns, only shifts the units, scales them by positive gates,
and adds an output of its own.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.special import expit

N_UNITS = 16  # half bend upward and half downward, so that together they can take any rising shape
BENDS = np.resize([1.0, -1.0], N_UNITS).astype(np.float32)
LEAK = 0.05  # the slope of a unit's flat side, without which it could not recover


class Head(NamedTuple):
    """Views into one flat array, none of whose numbers is negative."""

    hidden: Array  # (ramps, units)
    output: Array  # (units, C)

    @classmethod
    def of(cls, flat: Array, n_ramps: int) -> "Head":
        matrix = flat.reshape(-1, N_UNITS)
        return cls(matrix[:n_ramps], matrix[n_ramps:].T)


class Tape(NamedTuple):
    slopes: Array  # (n, units) of the activations
    units: Array
    gates: Array


def forward(head: Head, ramps: Array, encoded: Array) -> tuple[Array, Tape]:
    """The (n, C) outputs. ``encoded`` has each unit's shift, then its gate, then C outputs."""
    inputs = ramps @ head.hidden + encoded[:, :N_UNITS]
    slopes = np.where(inputs * BENDS > 0, 1, LEAK).astype(inputs.dtype)
    units = inputs * slopes
    gates = 2 * expit(encoded[:, N_UNITS : 2 * N_UNITS])
    return encoded[:, 2 * N_UNITS :] + (units * gates) @ head.output, Tape(slopes, units, gates)


def backward(head: Head, grad: Head, ramps: Array, tape: Tape, d_out: Array) -> Array:
    """Add to ``grad`` the gradient of ``sum(d_out * out)``, and return that of ``encoded``."""
    grad.output[:] += (tape.units * tape.gates).T @ d_out
    d_gated = d_out @ head.output.T
    d_inputs = d_gated * tape.gates * tape.slopes
    grad.hidden[:] += ramps.T @ d_inputs
    d_gates = d_gated * tape.units * tape.gates * (1 - tape.gates / 2)
    return np.hstack([d_inputs, d_gates, d_out])
