"""The link of a frozen network: a rising function from its ridge regression to the scores."""

import numpy as np
from numpy import ndarray as Array
from scipy.optimize import minimize
from scipy.special import logsumexp

from ..._data.comparison import effective_rows
from ..._data.examples import Examples
from ..._model.losses import Logistic, Loss, Pinball

KNOTS = np.array([-0.2, 0, 0.1, 0.3, 0.5, 0.7, 0.9, 1, 1.2])  # as shares of the targets' range
MAX_CELLS = 100_000  # rows times outputs, on which it is fitted
# The costs of bending and of rising, in rows of evidence. They matter only on few rows.
BEND_COST = 0.3
RISE_COST = 0.3
LEAST_SLOPE = 0.01  # so that the link makes no ties


def apply_link(link: Array, scores: Array) -> Array:
    """A piecewise-linear function of (n, C) scores, which goes on along its outer segments.

    ``link`` has J knots, and then their values: one row for all outputs, or a row for each.
    """
    knots = link[0]
    values = link[1:]
    slopes = np.diff(values) / np.diff(knots)
    segments = np.searchsorted(knots[1:-1], scores)
    outputs = np.arange(len(values))
    return values[outputs, segments] + (scores - knots[segments]) * slopes[outputs, segments]


def fit_links(loss: Loss, scores: Array, examples: Examples, is_rare: Array) -> Array:
    """One link for all outputs, but for rare classes; or else one for each quantile."""
    if isinstance(loss, Pinball) and len(loss.quantiles) > 1 and len(scores):
        return _fit_quantile_links(loss, scores, examples)
    shared = _fit_link(loss, scores, examples)
    if not is_rare.any():
        return shared
    knots, values = shared
    link = np.vstack([knots, np.tile(values, (loss.n_outputs, 1))])
    logits = apply_link(shared, scores) / loss.temperature
    against_the_rest = Logistic(1, temperature=loss.temperature)
    for c in np.intersect1d(np.flatnonzero(is_rare), examples.targets).astype(np.intp):
        rest = logsumexp(np.delete(logits, c, axis=1), axis=1, keepdims=True)
        binary = examples._replace(targets=(examples.targets == c).astype(float))
        link[1 + c] = _fit_link(against_the_rest, scores[:, [c]], binary, rest)[1]
    return link


def _fit_quantile_links(loss: Pinball, scores: Array, examples: Examples) -> Array:
    n_quantiles = len(loss.quantiles)
    n_targets = loss.n_outputs // n_quantiles
    values = []
    for number, quantile in enumerate(loss.quantiles):
        outputs = slice(number, None, n_quantiles)
        single = Pinball(n_targets, (quantile,), temperature=loss.temperature)
        targets = examples.targets[:, outputs]
        link = _fit_link(single, scores[:, outputs], examples._replace(targets=targets))
        values.append(link[1])
    return np.vstack([link[0], np.tile(values, (n_targets, 1))])


def _fit_link(loss: Loss, scores: Array, examples: Examples, rest: Array | None = None) -> Array:
    """The rising function of held-out scores with the least loss, as (2, J) knots and values.

    ``rest`` is what it competes with in each row.
    """
    if not len(scores):
        return np.array([[0.0, 1.0], loss.temperature * np.array(loss.unit_scores)])
    rows = slice(max(MAX_CELLS // loss.n_outputs, 100))
    scores = scores[rows]
    examples = examples.subset(rows)
    competitor = 0.0 if rest is None else rest[rows]
    expected = loss.expected(examples.targets)
    row_weights = examples.row_weights
    # With little noise, a row is much evidence.
    noise = min(loss.dispersion(scores, examples.targets, row_weights), 1)
    per_row = noise / effective_rows(examples, expected)

    span = np.ptp(expected) or 1.0
    knots = expected.min() + span * KNOTS
    widths = np.diff(KNOTS)
    # A unit of each slope raises the link by its share of the range. The middle knot is at 0.
    ramps = (np.tri(len(knots), len(widths), -1) - (KNOTS[:-1] < 0.5)) * widths
    basis = np.stack([apply_link(np.array([knots, ramp]), scores).ravel() for ramp in ramps.T])

    def cost(parameters: Array) -> tuple[float, Array]:
        level = parameters[0]
        slopes = parameters[1:]
        outputs = (level + slopes @ basis).reshape(scores.shape) - competitor
        value, d_outputs = loss.total(outputs.clip(-200, 200), examples.targets, row_weights)
        bends = np.diff(slopes, prepend=slopes[0], append=slopes[-1])
        value += per_row * (BEND_COST * (bends @ bends) / 2 + RISE_COST * widths @ slopes)
        d_penalty = per_row * (RISE_COST * widths - BEND_COST * np.diff(bends))
        return value, np.append(d_outputs.sum(), basis @ d_outputs.ravel() + d_penalty)

    if loss.has_classes:
        start = np.append(0, np.full(len(widths), 4 * span))
    else:  # the identity
        start = np.append(expected.min() + span / 2, np.full(len(widths), span))
    bounds = [(None, None)] + [(LEAST_SLOPE, None)] * len(widths)
    options = {"maxiter": 60, "gtol": 1e-6}
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return np.array([knots, loss.temperature * (best[0] + ramps @ best[1:])])
