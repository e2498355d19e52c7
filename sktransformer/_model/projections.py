"""Euclidean projections onto the two constraint sets."""

import numpy as np
from numpy import ndarray as Array
from scipy.linalg import norm


def onto_sub_simplex(point: Array) -> Array:
    """The nearest w with w >= 0 and sum(w) <= 1."""
    positive = np.maximum(point, 0)
    if positive.sum() <= 1:
        return positive
    # The nearest point is on the face sum(w) = 1: subtract the level that leaves a mass of 1.
    shifted = point - point.max()  # so that huge entries do not swallow that mass
    descending = np.sort(shifted)[::-1]
    levels = (np.cumsum(descending) - 1) / np.arange(1, len(point) + 1)
    last_positive = np.flatnonzero(descending > levels)[-1]
    w = np.maximum(shifted - levels[last_positive], 0)
    while w.sum() > 1:  # by rounding
        w *= 1 - np.finfo(w.dtype).eps
    return w


def onto_ball(point: Array, centre: Array, radius: float) -> Array:
    """The nearest point within ``radius`` of ``centre``."""
    offset = point - centre
    distance = float(norm(offset, check_finite=False))  # BLAS's norm cannot overflow
    if distance <= radius:
        return point
    return centre + offset * (radius / distance)
