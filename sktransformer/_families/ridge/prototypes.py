"""The metric and the read-out of a network that attends to prototypes."""

import numpy as np
from numpy import ndarray as Array

from .points import distances
from .solver import SEARCH_ROWS, Ridge, Sample, search_kernel, solve_kernel

WIDTH = 2.0  # of the kernel, in typical distances
METRIC_ROUNDS = 3
METRIC_POWER = 0.7  # below 1, so that no coordinate is silenced on little evidence
MAX_FREEDOM = 0.4  # weights of the metric for each independent row; more would fit the noise
MAX_OUTPUTS = 8  # whose gradients are taken; more are mixed at random


def fit_prototypes(
    points: Array, owners: Array, sample: Sample, rng: np.random.Generator
) -> tuple[Array, Ridge]:
    """Weigh each coordinate by the fit's mean squared gradient, while the held-out error falls.

    This is the diagonal form of the recursive feature machine (Radhakrishnan et al., 2024). The
    coordinates of one of the ``owners``, the user's columns, are first weighed together.
    """
    searched = points[:SEARCH_ROWS]
    searched_sample = sample.head(SEARCH_ROWS)
    owners = np.unique(owners, return_inverse=True)[1]
    variances = searched.var(axis=0)
    # A date or a text has many coordinates, which must not drown out a column that has one.
    spreads = np.bincount(owners, variances)
    excess = np.maximum(spreads / np.median(spreads + 1e-9), 1)
    metric = _normalised(np.sqrt(1 / excess)[owners], searched)
    distance = distances(searched * metric, searched * metric)
    best = search_kernel(np.exp(-distance), searched_sample)

    for groups in owners, np.arange(len(owners)):
        freedom = (groups.max() + 1) / (len(searched) * sample.independence)
        if freedom >= MAX_FREEDOM:
            continue
        has_improved = False
        for _ in range(METRIC_ROUNDS):
            sizes = _sensitivity(searched, metric, distance, best.dual, rng)
            totals = np.bincount(groups, sizes**2 * variances)
            sizes = np.sqrt(totals / (np.bincount(groups, variances) + 1e-12))
            relative_sizes = sizes / max(sizes.max(), 1e-300)
            new_metric = _normalised(relative_sizes[groups] ** METRIC_POWER, searched)
            new_distance = distances(searched * new_metric, searched * new_metric)
            fit = solve_kernel(np.exp(-new_distance), searched_sample, best.penalty)
            # The metric sees every row, which flatters the held-out error: it must gain more.
            if fit.error >= best.error * (1 - freedom / 2):
                break
            best = fit
            metric = new_metric
            distance = new_distance
            has_improved = True
        if has_improved:
            best = search_kernel(np.exp(-distance), searched_sample, best.penalty)

    if len(points) > len(searched):
        best = solve_kernel(_kernel(points * metric), sample, best.penalty, overwrite=True)
    return metric, best


def refit_prototypes(points: Array, metric: Array, sample: Sample) -> Ridge:
    """In a metric that is known."""
    kernel = _kernel(points * metric)
    best = search_kernel(kernel, sample)
    if len(points) > SEARCH_ROWS:
        best = solve_kernel(kernel, sample, best.penalty, overwrite=True)
    return best


def _kernel(points: Array) -> Array:
    kernel = distances(points, points)
    return np.exp(np.negative(kernel, out=kernel), out=kernel)


def _normalised(metric: Array, points: Array) -> Array:
    typical_distance = np.sqrt(2 * np.var(points * metric, axis=0).sum())
    return metric / max(WIDTH * typical_distance, 1e-6)


def _sensitivity(
    points: Array, metric: Array, distance: Array, dual: Array, rng: np.random.Generator
) -> Array:
    """The root mean square of the fit's gradient, in each coordinate."""
    pull = np.exp(-distance) / distance
    np.fill_diagonal(pull, 0)
    if dual.shape[1] > MAX_OUTPUTS:
        dual = dual @ rng.standard_normal((dual.shape[1], MAX_OUTPUTS))
    mean_squares = np.zeros(points.shape[1])
    for output in dual.T:
        slopes = pull @ (output[:, None] * points) - (pull @ output)[:, None] * points
        mean_squares += np.mean(slopes**2, axis=0)
    return metric**2 * np.sqrt(mean_squares)
