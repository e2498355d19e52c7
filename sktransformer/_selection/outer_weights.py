"""Outer weights for networks that are already trained: one convex problem, with one shrinkage.

Their outputs are ``loss.temperature`` times too large, so a total weight of its inverse is neutral.
"""

import numpy as np
from numpy import ndarray as Array

from .._data.comparison import effective_rows
from .._data.examples import Examples
from .._model.losses import Loss
from .._model.projections import onto_sub_simplex

PRIOR_ROWS = 10.0  # the pull toward equal weights, in rows of evidence
LEAST_SHARE = 0.02  # of the weight; a lighter kind is not worth its time to predict
MAX_STEPS = 300
TOLERANCE = 1e-6  # of a step in w


def solve_outer_weights(loss: Loss, answers: Array, examples: Examples, most_kinds: int) -> Array:
    """From (kinds, n, C) held-out answers. The first kind counts among the ``most_kinds``."""
    kinds = np.arange(len(answers))
    while True:
        w = np.zeros(len(answers))
        w[kinds] = _solve(loss, answers[kinds], examples)
        is_kept = w > LEAST_SHARE * w.sum()
        n_places = np.count_nonzero(is_kept[1:]) + 1
        if n_places <= most_kinds:
            return np.where(is_kept, w, 0) * w.sum() / max(w[is_kept].sum(), 1e-300)
        others = kinds[kinds > 0]
        kinds = kinds[kinds != others[w[others].argmin()]]


def _solve(loss: Loss, answers: Array, examples: Examples) -> Array:
    equal = np.full(len(answers), 1 / len(answers) / loss.temperature)
    if not examples.n_rows:
        return equal
    targets = examples.targets
    noise = min(
        loss.dispersion(kind / loss.temperature, targets, examples.row_weights) for kind in answers
    )
    pull = PRIOR_ROWS * noise / effective_rows(examples, loss.expected(targets))
    return minimise(loss, answers, examples, equal, pull)


def minimise(loss: Loss, answers: Array, examples: Examples, prior: Array, pull: float) -> Array:
    """The w in the sub-simplex with the least loss, plus ``pull / 2 * |w - prior|²``.

    By projected gradient descent, with the steps of Barzilai and Borwein (1988).
    """
    columns = answers.reshape(len(answers), -1)
    row_weights = examples.row_weights

    def objective(w: Array) -> tuple[float, Array]:
        scores = (w @ columns).reshape(answers.shape[1:])
        with np.errstate(over="ignore", invalid="ignore"):  # such a step is refused
            value, slopes = loss.total(scores, examples.targets, row_weights)
            offset = w - prior
            return value + pull / 2 * (offset @ offset), columns @ slopes.ravel() + pull * offset

    w = prior
    value, gradient = objective(w)
    step = 1.0
    for _ in range(MAX_STEPS):
        proposal = onto_sub_simplex(w - step * gradient)
        move = proposal - w
        if np.abs(move).max() < TOLERANCE:
            break
        new_value, new_gradient = objective(proposal)
        if new_value <= value + 1e-4 * gradient @ move:
            curvature = move @ (new_gradient - gradient)
            step = min(move @ move / curvature, 1e6) if curvature > 0 else 2 * step
            w = proposal
            value = new_value
            gradient = new_gradient
        else:
            step /= 4
    return w
