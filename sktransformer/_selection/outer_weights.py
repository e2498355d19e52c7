"""Outer weights for networks that are already trained: one convex problem, with one shrinkage.

Their outputs are ``loss.temperature`` times too large, so a total weight of its inverse is neutral.
"""

import numpy as np
from numpy import ndarray as Array

from .._data.comparison import effective_rows
from .._data.examples import Examples
from .._model.losses import Loss
from .._model.projections import onto_sub_simplex

# The shrinkage, in held-out rows of evidence. It matters only where those are few.
SHARES_ROWS = 100.0  # toward equal shares for the kinds
TOTAL_ROWS = 3.0  # toward the neutral total; weak, so that the confidence can be corrected
TOTAL_ROWS_IN_TIME = 1e4  # a correction for one period would not last
MOST_LUCK = 0.7  # so that classes which are far apart are still told apart
LEAST_SHARE = 0.02  # of the weight; a lighter kind is not worth its time to predict
MAX_STEPS = 300
TOLERANCE = 1e-6  # of a step in w


def solve_outer_weights(
    loss: Loss,
    answers: Array,
    examples: Examples,
    varies: Array,
    most_kinds: int,
    is_timed: bool,
    is_teacher: Array | bool = False,
) -> Array:
    """From (kinds, n, C) held-out answers. ``varies`` is False for a constant.

    While more than ``most_kinds`` get weight, the lightest is left out. The first kind always
    counts among them, and its teachers do not.
    """
    total_rows = TOTAL_ROWS_IN_TIME if is_timed else TOTAL_ROWS
    kinds = np.arange(len(answers))
    needs_place = (kinds > 0) & np.logical_not(is_teacher)
    while True:
        w = np.zeros(len(answers))
        w[kinds] = _solve(loss, answers[kinds], examples, varies[kinds], total_rows)
        is_kept = w > LEAST_SHARE * w[varies].sum()
        if 1 + np.count_nonzero(is_kept & needs_place) <= most_kinds:
            break
        others = kinds[needs_place[kinds]]
        kinds = kinds[kinds != others[w[others].argmin()]]
    w = np.where(is_kept, w, 0) * w.sum() / max(w[is_kept].sum(), 1e-300)
    # Even if X seems to say nothing, the rows should be ranked.
    if varies[0]:
        w[0] += max(LEAST_SHARE / loss.temperature - w[varies].sum(), 0)
    return w / w.sum() / loss.temperature if is_timed else w


def adjust_outer_weights(
    loss: Loss, answers: Array, examples: Examples, varies: Array, before: Array, is_timed: bool
) -> Array:
    """After the first kind, the students, has inherited the weight of its teachers.

    A student learns near the training rows, where its teachers are surest, so it is often too sure.
    """
    if not examples.n_rows:
        return before
    total_rows = TOTAL_ROWS_IN_TIME if is_timed else TOTAL_ROWS
    penalty = _penalty(loss, answers, examples, varies, total_rows)
    w = minimise(loss, answers, examples, before, penalty)
    if loss.has_classes and w[varies].sum() > before[varies].sum():
        # More confidence would undo the allowance for luck.
        w = np.where(varies, w * before[varies].sum() / w[varies].sum(), before)
    w[0] = max(w[0], LEAST_SHARE * before[0])
    is_kept = w > LEAST_SHARE * w[varies].sum()
    is_kept[0] = True
    total = 1 / loss.temperature if is_timed else w.sum()
    return np.where(is_kept, w, 0) * total / w[is_kept].sum()


def _solve(
    loss: Loss, answers: Array, examples: Examples, varies: Array, total_rows: float
) -> Array:
    shares = varies if varies.any() else ~varies
    prior = shares / shares.sum() / loss.temperature
    if not examples.n_rows:
        return prior
    penalty = _penalty(loss, answers, examples, shares, total_rows)
    w = minimise(loss, answers, examples, prior, penalty)
    if not loss.has_classes:
        return w
    # Some kind may guess the classes of a handful of units, which must not buy confidence. Units
    # that are predicted from each other are right in pairs.
    n_units = len(np.unique(examples.units))
    chance_of_luck = min(shares.sum() * 0.5 ** (n_units / 2), MOST_LUCK)
    return (1 - chance_of_luck) * w + chance_of_luck * ~varies / loss.temperature


def _penalty(
    loss: Loss, answers: Array, examples: Examples, shares: Array, total_rows: float
) -> Array:
    """The constant is not among the ``shares``. So giving it all the weight costs nothing."""
    n_rows = effective_rows(examples, loss.expected(examples.targets))
    # Where some kind is nearly always right, small differences are real. But with few labels, none
    # wrong is no proof of that.
    kind_losses = [loss.values(kind / loss.temperature, examples.targets) for kind in answers]
    noise = np.min(kind_losses @ examples.row_weights)
    if loss.has_classes:
        noise += 1 / n_rows
    unequal = np.diag(shares) - np.outer(shares, shares) / shares.sum()
    return (SHARES_ROWS * unequal + total_rows) * noise / n_rows


def minimise(loss: Loss, answers: Array, examples: Examples, prior: Array, penalty: Array) -> Array:
    """The w in the sub-simplex with the least loss, plus ``offset @ penalty @ offset / 2``.

    The offset is ``w - prior``. By projected gradient descent, with the steps of Barzilai and
    Borwein (1988).
    """
    columns = answers.reshape(len(answers), -1)
    row_weights = examples.row_weights

    def objective(w: Array) -> tuple[float, Array]:
        scores = (w @ columns).reshape(answers.shape[1:])
        offset = w - prior
        pull = penalty @ offset
        with np.errstate(over="ignore", invalid="ignore"):  # such a step is refused
            value, slopes = loss.total(scores, examples.targets, row_weights)
            return value + offset @ pull / 2, columns @ slopes.ravel() + pull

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
