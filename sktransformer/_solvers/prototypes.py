"""The metric and the read-out of a network that attends to prototypes."""

import numpy as np
from numpy import ndarray as Array

from .._model.features.points import distances
from . import ridge

WIDTH = 2.0  # of the kernel, in typical distances
METRIC_ROUNDS = 3
METRIC_POWER = 0.7  # below 1, so that no coordinate is silenced on little evidence
MAX_OUTPUTS = 8  # whose gradients are taken; more are mixed at random


def fit_prototypes(
    points: Array, sample: ridge.Sample, rng: np.random.Generator
) -> tuple[Array, ridge.Ridge]:
    """Weigh each coordinate by the fit's mean squared gradient, while the held-out error falls.

    This is the diagonal form of the recursive feature machine (Radhakrishnan et al., 2024).
    """
    some, head = points[: ridge.SEARCH_ROWS], sample.head(ridge.SEARCH_ROWS)
    freedom = some.shape[1] / len(some)
    metric = _normalised(np.ones(some.shape[1]), some)
    distance = distances(some * metric, some * metric)
    best = ridge.search(np.exp(-distance), head, 0.1)
    # The metric sees every row, which flatters the held-out error: it must gain more than that.
    for _ in range(METRIC_ROUNDS * (freedom < 0.4)):
        proposal = _normalised(_sensitivity(some, metric, distance, best.dual, rng), some)
        distance = distances(some * proposal, some * proposal)
        fit = ridge.search(np.exp(-distance), head, best.penalty)
        if fit.error >= best.error * (1 - freedom / 2):
            break
        best, metric = fit, proposal
    if len(points) > len(some):
        kernel = distances(points * metric, points * metric)
        np.exp(np.negative(kernel, out=kernel), out=kernel)
        best = ridge.solve(kernel, sample, best.penalty, overwrite=True)
    return metric, best


def _normalised(metric: Array, points: Array) -> Array:
    return metric / max(WIDTH * np.sqrt(2 * np.var(points * metric, axis=0).sum()), 1e-6)


def _sensitivity(
    points: Array, metric: Array, distance: Array, dual: Array, rng: np.random.Generator
) -> Array:
    pull = np.exp(-distance) / distance
    np.fill_diagonal(pull, 0)
    if dual.shape[1] > MAX_OUTPUTS:
        dual = dual @ rng.standard_normal((dual.shape[1], MAX_OUTPUTS))
    slopes = (pull @ (own[:, None] * points) - (pull @ own)[:, None] * points for own in dual.T)
    sizes = metric**2 * np.sqrt(sum(np.mean(slope**2, axis=0) for slope in slopes))
    return (sizes / max(sizes.max(), 1e-300)) ** METRIC_POWER
