"""Outer weights for networks that are already trained."""

import numpy as np
from numpy import ndarray as Array

from .loss import loss_and_slopes
from .projections import onto_sub_simplex

# The pull toward equal weights, in rows of evidence. It matters only when few rows are held out.
PRIOR_ROWS = 4.0
MAX_STEPS = 300


def fit_outer_weights(outputs: Array, labels: Array, weights: Array, total: float) -> Array:
    """Projected gradient descent on the mixture's loss, given held-out (n, members, C) outputs.

    Without evidence, the members share ``total`` equally.
    """
    n_rows, n_members, n_outputs = outputs.shape
    w = equal = np.full(n_members, total / n_members)
    if not n_rows:
        return w
    shares = weights / weights.sum()
    pull = PRIOR_ROWS * n_members * (shares @ shares)
    columns = outputs.transpose(1, 0, 2).reshape(n_members, -1)

    def objective(w: Array) -> tuple[float, Array]:
        loss, slopes = loss_and_slopes((w @ columns).reshape(n_rows, n_outputs), labels, shares)
        away = w - equal
        return loss + pull * (away @ away) / 2, columns @ slopes.ravel() + pull * away

    (loss, gradient), step = objective(w), 1.0
    for _ in range(MAX_STEPS):
        proposal = onto_sub_simplex(w - step * gradient)
        move = proposal - w
        if np.abs(move).max() < 1e-7:
            break
        new_loss, new_gradient = objective(proposal)
        if new_loss <= loss + gradient @ move + move @ move / (2 * step):
            w, loss, gradient, step = proposal, new_loss, new_gradient, step * 1.5
        else:
            step /= 2
    return w
