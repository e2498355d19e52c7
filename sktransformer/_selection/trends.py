"""Straight lines in time: one for all the rows, and one for each level of a category."""

import numpy as np
from numpy import ndarray as Array
from scipy.optimize import minimize

from .._data.comparison import unit_sums
from .._data.examples import Examples
from .._data.units import ages_of, time_blocks
from .._model.losses import Loss

MAX_SCORE = 30.0  # keeps the exponentials finite while the line is sought
N_PERIODS = 8  # of equally many rows; their disagreement tells how unsure a slope is
NUDGE = 0.1  # of a slope, to measure the loss's curvature; the pinball loss has none at a point
LEVEL_PRIOR = 2.0  # rows, by which a level's own slope is drawn to the common one


def common_slope(table: Array, examples: Examples, loss: Loss) -> Array:
    """(C,): the slope of the first column, the time, in a linear model that penalises the others.

    A target that wanders shows some slope by chance, and its cost would grow with every later row.
    So the slope is shrunk by its variance, and is 0 within one standard error.
    """
    row_weights = examples.row_weights
    centred = table - row_weights @ table
    scales = np.sqrt(row_weights @ centred**2) + 1e-6
    basis = np.column_stack([np.ones(len(table)), centred / scales])
    penalties = np.append([0, 1e-4], np.full(table.shape[1] - 1, 0.1))[:, None]

    def scores(weights: Array) -> Array:
        return (basis @ weights).clip(-MAX_SCORE, MAX_SCORE)

    def cost(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(basis.shape[1], -1)
        value, d_scores = loss.total(scores(weights), examples.targets, row_weights)
        gradient = basis.T @ d_scores + penalties * weights
        return value + np.sum(penalties * weights**2) / 2, gradient.ravel()

    start = np.zeros(basis.shape[1] * loss.n_outputs)
    best = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 50}).x
    weights = best.reshape(basis.shape[1], -1)
    variance = _slope_variance(basis[:, 1], scores(weights), examples, loss)
    shrinkage = np.maximum(1 - variance / (weights[1] ** 2 + 1e-12), 0)
    return shrinkage * weights[1] / scales[0]


def _slope_variance(times: Array, scores: Array, examples: Examples, loss: Loss) -> Array:
    """(C,): the sandwich estimate, in which the rows of a period may err together."""

    def gradient_terms(scores: Array) -> Array:
        _, d_scores = loss.total(scores, examples.targets, examples.row_weights)
        return times[:, None] * d_scores

    terms = gradient_terms(scores)
    periods = time_blocks(ages_of(times), N_PERIODS)
    spread = np.square(unit_sums(terms, periods)).sum(axis=0)
    spread *= N_PERIODS / (N_PERIODS - 2)  # the line was fitted to these periods
    curvature = np.empty(loss.n_outputs)
    for output, direction in enumerate(np.eye(loss.n_outputs)):
        nudged = gradient_terms(scores + NUDGE * np.outer(times, direction))
        curvature[output] = (nudged - terms)[:, output].sum() / NUDGE
    return spread / (curvature**2 + 1e-12)


def level_slopes(
    times: Array, table: Array, code_counts: Array, examples: Examples, loss: Loss
) -> tuple[int, Array]:
    """The category whose levels' own slopes explain most: its place, and the (codes, C) slopes."""
    values = np.column_stack([times, loss.expected(examples.targets)])
    weights = examples.weights / examples.weights.mean()

    def fitted(place: int) -> tuple[float, int, Array]:
        """Also the squares that the slopes explain, beyond what chance would."""
        codes = np.nan_to_num(table[:, place]).astype(np.intp)

        def sums(terms: Array) -> Array:
            n_codes = code_counts[place]
            return np.transpose([np.bincount(codes, weights * term, n_codes) for term in terms.T])

        centred = values - (sums(values) / (sums(np.ones((len(codes), 1))) + 1e-12))[codes]
        products = sums(centred[:, :1] * centred)
        slopes = products[:, 1:] / (products[:, :1] + LEVEL_PRIOR * times.var() + 1e-12)
        by_chance = len(np.unique(codes)) * centred[:, 1:].var(axis=0).sum()
        return float(np.sum(slopes * products[:, 1:]) - by_chance), place, slopes

    candidates = map(fitted, np.flatnonzero(code_counts).tolist())
    _, place, slopes = max(candidates, key=lambda candidate: candidate[0])
    return place, slopes
