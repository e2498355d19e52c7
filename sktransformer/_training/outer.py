"""Outer weights for networks that are already trained."""

import numpy as np
from numpy import ndarray as Array

from .._kernels.loss import loss_and_slopes
from .projections import onto_sub_simplex

# The pulls toward equal weights and toward the expected total, in rows of evidence. They matter
# only when few rows are held out.
EQUAL_ROWS, TOTAL_ROWS = 8.0, 3.0
MAX_STEPS = 300


def fit_outer_weights(
    outputs: Array, labels: Array, weights: Array, total: float, equal_rows: float = EQUAL_ROWS
) -> Array:
    """Projected gradient descent on the mixture's loss, given held-out (n, members, C) outputs.

    Without evidence, the members share ``total`` equally.
    """
    n_rows, n_members, n_outputs = outputs.shape
    w = np.full(n_members, total / n_members)
    if not n_rows:
        return w
    shares = weights / weights.sum()
    per_row = shares @ shares  # one over the effective number of rows
    columns = outputs.transpose(1, 0, 2).reshape(n_members, -1)

    def objective(w: Array) -> tuple[float, Array]:
        loss, slopes = loss_and_slopes((w @ columns).reshape(n_rows, n_outputs), labels, shares)
        spread, excess = w - w.mean(), w.sum() - total
        to_equal, to_total = equal_rows * n_members * spread, TOTAL_ROWS * excess
        penalty = per_row * (to_equal @ spread + to_total * excess) / 2
        return loss + penalty, columns @ slopes.ravel() + per_row * (to_equal + to_total)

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
