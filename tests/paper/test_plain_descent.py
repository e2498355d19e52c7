"""`sktransformer.paper`'s training, and that the estimator takes the same steps."""

from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer import OverparamTransformerClassifier, paper

X = np.random.default_rng(0).normal(size=(24, 3, 2))
Y = np.where(X[:, 0, 0] * X[:, 1, 1] > 0, 1, -1)


def fit(**params):
    settings = {"n_layers": 2, "n_steps": 6, "learning_rate": 0.3, "radius": 0.15, "beta": 0.5}
    return OverparamTransformerClassifier(
        3, preset="paper", init="random", standardize=False, random_state=0, **settings | params
    ).fit(X, Y)


def start_of(model):
    return [model.network_weights(k, initial=True) for k in range(3)]


def test_the_gradient_agrees_with_finite_differences():
    rng = np.random.default_rng(1)
    networks = start_of(fit())
    w = np.array([0.5, 0.1, 0.2])
    outputs = np.abs([paper.network(x, theta) for x in X for theta in networks])
    assert 0 < np.mean(outputs > 0.5) < 1  # the truncation binds, but not everywhere
    d_networks, d_w = paper.gradient(X, Y, networks, w, 0.5)
    for key in networks[0]:
        directions = rng.normal(size=(3, *networks[0][key].shape))
        w_direction = rng.normal(size=3)
        losses = []
        for t in 1e-7, -1e-7:
            pairs = zip(networks, directions, strict=True)
            moved = [theta | {key: theta[key] + t * direction} for theta, direction in pairs]
            losses.append(paper.loss(X, Y, moved, w + t * w_direction, 0.5))
        slope = np.sum([d_theta[key] for d_theta in d_networks] * directions) + d_w @ w_direction
        assert (losses[0] - losses[1]) / 2e-7 == pytest.approx(slope, abs=1e-6), key


def test_a_projection_moves_only_what_is_outside():
    start = [{"a": np.zeros(2), "b": np.ones(1)}] * 2
    networks = [{"a": np.array([3.0, 0]), "b": np.array([5.0])}, {"a": [0.5, 0], "b": [1.0]}]
    (far, near), w = paper.project(networks, [1.0, 0.4], start, radius=1)
    assert_allclose([*far["a"], *far["b"]], [0.6, 0, 1.8])
    assert_allclose([*near["a"], *near["b"]], [0.5, 0, 1])
    assert_allclose(w, [0.8, 0.2])


@pytest.mark.parametrize("engine", ["numpy", "auto"])
def test_the_estimator_takes_the_same_steps(engine):
    model = fit(engine=engine)
    start = start_of(model)
    untouched = deepcopy(start)
    steps = {"radius": 0.15, "learning_rate": 0.3, "n_steps": 6}
    iterates = list(paper.descend(X, Y, start, np.full(3, 1 / 3), 0.5, **steps))
    assert_allclose([w for _, w in iterates], model.outer_weights_path_[1:], atol=1e-5)
    losses = [paper.loss(X, Y, *iterate, 0.5) for iterate in iterates]
    assert_allclose(losses, model.loss_curve_[1:], atol=1e-5)
    best, _ = iterates[np.argmin(losses)]
    for k in range(3):
        for key, weights in model.network_weights(k).items():
            assert_allclose(best[k][key], weights, atol=1e-5)
            assert_array_equal(start[k][key], untouched[k][key])
    distances = [
        np.sqrt(sum(np.sum((best[k][key] - start[k][key]) ** 2) for key in best[k]))
        for k in range(3)
    ]
    assert max(distances) == pytest.approx(0.15)


def test_other_labels_are_refused():
    with pytest.raises(ValueError, match=r"-1 or 1.*2 \* y - 1"):
        paper.loss(X, Y > 0, start_of(fit()), np.ones(3) / 3, 0.5)


@pytest.mark.parametrize("params", [{"layer_norm": True}, {"readout": "max"}])
def test_networks_with_parts_that_the_paper_lacks_are_refused(params):
    with pytest.raises(ValueError, match="not the paper's network"):
        paper.network(X[0, :2], fit(**params).network_weights(0))
