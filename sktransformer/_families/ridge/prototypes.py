"""The metric and the read-out of a network that attends to prototypes."""

import numpy as np
from numpy import ndarray as Array

from . import solver as ridge
from .points import distances

WIDTH = 2.0  # of the kernel, in typical distances
METRIC_ROUNDS = 3
METRIC_POWER = 0.7  # below 1, so that no coordinate is silenced on little evidence
MAX_OUTPUTS = 8  # whose gradients are taken; more are mixed at random


def fit_prototypes(
    points: Array, owners: Array, sample: ridge.Sample, rng: np.random.Generator
) -> tuple[Array, ridge.Ridge]:
    """Weigh each coordinate by the fit's mean squared gradient, while the held-out error falls.

    This is the diagonal form of the recursive feature machine (Radhakrishnan et al., 2024). The
    coordinates of one of the ``owners``, the user's columns, are first weighed together.
    """
    some, head = points[: ridge.SEARCH_ROWS], sample.head(ridge.SEARCH_ROWS)
    owners, variances = np.unique(owners, return_inverse=True)[1], some.var(axis=0)
    # A date or a text has many coordinates, which must not drown out a column that has one.
    spreads = np.bincount(owners, variances)
    excess = np.maximum(spreads / np.median(spreads + 1e-9), 1)
    metric = _normalised(np.sqrt(1 / excess)[owners], some)
    distance = distances(some * metric, some * metric)
    best = ridge.search(np.exp(-distance), head, 0.1)
    for groups in owners, np.arange(len(owners)):
        # The metric sees every row, which flatters the held-out error: it must gain more than that.
        freedom, before = (groups.max() + 1) / (len(some) * sample.independence), best
        for _ in range(METRIC_ROUNDS * (freedom < 0.4)):
            sizes = _sensitivity(some, metric, distance, best.dual, rng)
            totals = np.bincount(groups, sizes**2 * variances)
            sizes = np.sqrt(totals / (np.bincount(groups, variances) + 1e-12))
            proposal = _normalised((sizes / max(sizes.max(), 1e-300))[groups] ** METRIC_POWER, some)
            moved = distances(some * proposal, some * proposal)
            fit = ridge.solve(np.exp(-moved), head, best.penalty)
            if fit.error >= best.error * (1 - freedom / 2):
                break
            best, metric, distance = fit, proposal, moved
        best = best if best is before else ridge.search(np.exp(-distance), head, best.penalty)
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
    return metric**2 * np.sqrt(sum(np.mean(slope**2, axis=0) for slope in slopes))
