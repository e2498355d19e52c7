"""Attention over rows: its gradient against finite differences, and its quick forward pass."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax

from sktransformer import _engines
from sktransformer._families.neighbours import fitting as row_attention
from sktransformer._families.neighbours.member import SOFTENING, RowAttention
from sktransformer._model.losses import Gamma, Logistic, Poisson, Softmax, Squared

both_engines = pytest.mark.parametrize("engine", ["numpy", "numba"])


@both_engines
@pytest.mark.parametrize("loss", [Squared(2), Logistic(2), Softmax(3), Poisson(2), Gamma(2)])
def test_the_gradient_matches_finite_differences(loss, engine, monkeypatch):
    """Some rows are only keys, the last block of queries is short, and two pairs share a unit."""
    monkeypatch.setattr(row_attention, "QUERIES", 7)
    monkeypatch.setattr(row_attention, "QUERY_BLOCK", 4)
    rng, units = np.random.default_rng(0), np.array([5, 5, 1, 2, 3, 4, 0, 6, 7, 0, 8]) << 40
    points = rng.normal(size=(11, 3))
    targets = rng.integers(2, size=(11, 2)) + 0.5 * isinstance(loss, Gamma)
    targets = targets.sum(axis=1, keepdims=True) if isinstance(loss, Softmax) else targets
    values = np.column_stack([loss.as_means(targets), np.ones(11)])

    def evaluate(at):
        return row_attention.batch_gradient(loss, at, targets, values, units, _engines.load(engine))

    steps = 1e-6 * np.eye(points.size).reshape(-1, *points.shape)
    expected = [(evaluate(points + step)[0] - evaluate(points - step)[0]) / 2e-6 for step in steps]
    assert np.abs(expected).max() > 0.01
    assert_allclose(evaluate(points)[1].ravel(), expected, atol=1e-7)


@both_engines
def test_rows_near_and_far_get_the_softmax_of_minus_their_distances(engine):
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(301, 5)), rng.normal(size=(301, 1))
    queries = rng.normal(size=(300, 5)) * np.geomspace(0.1, 1000, 300)[:, None]
    unused = dict.fromkeys(["kind", "view", "encoder", "places"])
    values = np.column_stack([targets, np.ones(301)])
    member = RowAttention(**unused, points=points, values=values, link="identity", gain=1, bias=0)
    distances = np.sqrt(cdist(queries, points, "sqeuclidean") + SOFTENING)
    found = member._scores(queries, _engines.load(engine))
    assert_allclose(found, softmax(-distances, axis=1) @ targets, atol=1e-10)
