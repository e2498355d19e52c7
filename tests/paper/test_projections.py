"""Both projections are exact, and fits show each one binding."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer import OverparamTransformerClassifier
from sktransformer._model.projections import onto_ball, onto_sub_simplex

seeded = settings(derandomize=True, deadline=None, max_examples=150)
values = st.one_of(st.floats(-2, 2), st.floats(-1e6, 1e6))


@seeded
@given(arrays(float, st.integers(1, 12), elements=values))
def test_sub_simplex_projection_is_the_nearest_point(point):
    w = onto_sub_simplex(point)
    assert w.min() >= 0
    assert w.sum() <= 1
    # The nearest point of a polytope is the one from which no corner lies toward the target.
    corners = np.vstack([np.eye(len(w)), np.zeros(len(w))])
    assert ((corners - w) @ (point - w)).max() <= 1e-12 * (1 + np.abs(point).max())
    assert_array_equal(onto_sub_simplex(w), w)


def test_sub_simplex_projection_keeps_the_mass_beside_huge_entries():
    assert_array_equal(onto_sub_simplex(np.array([1e30, 1.0, -1e30])), [1, 0, 0])


@seeded
@given(arrays(float, (2, 5), elements=values), st.floats(0, 10))
def test_ball_projection_is_the_nearest_point(points, radius):
    point, centre = points
    projected, distance = onto_ball(point, centre, radius), np.linalg.norm(point - centre)
    assert np.linalg.norm(projected - centre) <= radius + 1e-8
    assert np.linalg.norm(point - projected) == pytest.approx(max(distance - radius, 0), abs=1e-8)


@pytest.fixture
def problem():
    X = np.random.default_rng(0).normal(size=(300, 3, 2))
    return X, X[:, 0, 0] + X[:, 1, 1] > 0


def distance_moved(clf, k):
    now, start = clf.network_weights(k), clf.network_weights(k, initial=True)
    return np.sqrt(sum(np.sum((now[key] - start[key]) ** 2) for key in now))


@pytest.mark.parametrize("preset", ["paper", "practical"])
@pytest.mark.filterwarnings("ignore:The fitted model gives every row")  # two random networks
@pytest.mark.parametrize("radius", [0, 0.2])
def test_inner_weights_end_on_the_boundary_of_a_small_ball(problem, preset, radius):
    clf = OverparamTransformerClassifier(
        2, preset=preset, kinds="transformers", radius=radius, n_steps=40, random_state=0
    ).fit(*problem)
    assert_array_equal(clf.radius_, [radius, radius])
    in_use = np.flatnonzero(clf.outer_weights_)  # w may drop a network before it has moved
    assert len(in_use)
    assert_allclose([distance_moved(clf, k) for k in in_use], radius, rtol=1e-4)


@pytest.mark.parametrize("preset", ["paper", "practical"])
def test_outer_weights_move_to_the_useful_random_networks(problem, preset):
    X, y = problem
    clf = OverparamTransformerClassifier(
        30, preset=preset, radius=0, n_steps=150, random_state=0
    ).fit(X, y)
    w, usefulness = clf.outer_weights_, (2 * y - 1) @ clf.network_outputs(X) / len(y)
    assert (0.999 if preset == "paper" else 0.25) < w.sum() <= 1
    assert (w == 0).sum() >= 3
    assert np.average(usefulness, weights=w) > np.quantile(usefulness, 0.7)
