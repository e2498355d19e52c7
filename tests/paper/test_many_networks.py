"""The paper's regime: very many networks that stay near their start."""

import pickle

import numpy as np
import pytest
from helpers import assert_same_model
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer import OverparamTransformerClassifier, paper
from sktransformer._splitmix import uniform
from sktransformer.datasets import make_hierarchical_classification
from sktransformer.metrics import excess_risk

X, y = make_hierarchical_classification(500, n_tokens=4, token_dim=2, random_state=0)


def fit(n_networks, radius=0, **params):
    return OverparamTransformerClassifier(
        n_networks, preset="paper", token_dim=2, radius=radius, random_state=0, **params
    ).fit(X, y)


@pytest.fixture(scope="module")
def many():
    return fit(1024)


def test_more_random_networks_lower_the_risk(many):
    rows, _, posterior = make_hierarchical_classification(
        3000, n_tokens=4, token_dim=2, return_posterior=True, random_state=1
    )
    few_risk, many_risk = (excess_risk(posterior, m.predict(rows)) for m in (fit(8), many))
    assert many_risk < min(few_risk - 0.04, 0.11)
    assert_array_equal(many.outer_weights_path_[0], 1 / 1024)
    assert np.count_nonzero(many.outer_weights_) < 100


@pytest.mark.parametrize("radius", [0, 0.5, "auto"])
def test_one_more_network_changes_little(radius):
    """At most 64 networks move."""
    fewer, more = (fit(K, radius, n_steps=30, d_readout=4) for K in (64, 65))
    assert more.loss_curve_.min() == pytest.approx(fewer.loss_curve_.min(), rel=0.05)
    counts = [np.count_nonzero(model.outer_weights_) for model in (fewer, more)]
    assert counts[1] == pytest.approx(counts[0], rel=0.25)


def test_early_stopping_waits_until_the_networks_have_moved():
    model = fit(4, 1.0, n_steps=300, early_stopping=True)
    assert model.n_iter_ > 75 + 49  # w alone takes the first 75


def test_with_the_defaults_the_loss_falls_and_w_moves():
    model = fit("auto", "auto")
    assert np.all(np.diff(model.loss_curve_[::20]) < 0)
    first, last = model.outer_weights_path_[[0, -1]]
    assert np.abs(last / first - 1).max() > 0.02


@pytest.mark.parametrize("radius", [0, 0.3])
def test_the_weights_and_the_scaling_reproduce_the_model_by_hand(radius):
    model = fit(100, radius, n_steps=20)
    networks = [model.network_weights(k) for k in range(100)]
    rows = (X[:3].reshape(3, 4, 2) - model.input_centre_) / model.input_scale_
    by_hand = [paper.mixture(x, networks, model.outer_weights_, model.beta_)[0] for x in rows]
    assert_allclose(model.decision_function(X[:3]), by_hand, atol=1e-9)
    assert_allclose(model.network_outputs(X[:3]) @ model.outer_weights_, by_hand, atol=1e-9)
    k = model.outer_weights_.argmax()
    start = model.network_weights(k, initial=True)
    moved = np.sqrt(sum(np.sum((networks[k][name] - start[name]) ** 2) for name in start))
    assert radius / 10 <= moved <= radius + 1e-5


def test_networks_without_weight_are_saved_as_seeds(many):
    saved = pickle.dumps(many)
    one = sum(array.nbytes for array in many.network_weights(0).values())
    assert len(saved) < 150 * one
    opened = pickle.loads(saved)
    assert_same_model(opened, many)
    assert_array_equal(opened.outer_weights_path_, many.outer_weights_path_)


def test_a_seed_gives_splitmix64s_published_numbers():
    first = [6457827717110365317, 3203168211198807973]  # its reference outputs for seed 1234567
    assert_array_equal(uniform(1234567, 2), [(bits >> 40) / 2**23 - 1 for bits in first])


@pytest.mark.parametrize("radius", [0, 0.5])
def test_single_rows_neither_ruin_the_model_nor_wake_its_seeds(radius):
    rows, labels, posterior = make_hierarchical_classification(
        2000, n_tokens=4, token_dim=2, return_posterior=True, random_state=1
    )
    model = fit(300, radius, n_steps=60)
    risk, size = excess_risk(posterior, model.predict(rows)), len(pickle.dumps(model))
    for i in range(10):
        model.partial_fit(rows[i : i + 1], labels[i : i + 1])
    assert excess_risk(posterior, model.predict(rows)) < risk + 0.04
    assert len(pickle.dumps(model)) < 2 * size
    assert model.outer_weights_path_.shape[1] == len(model.outer_weights_) == 300


def test_the_first_batch_chooses_among_the_networks_and_a_saved_stream_goes_on():
    model = OverparamTransformerClassifier(
        600, preset="paper", token_dim=2, radius=0.3, n_steps=30, random_state=0
    )
    model.partial_fit(X[:300], y[:300], classes=[0, 1])
    assert np.count_nonzero(model.outer_weights_) < 150
    model.partial_fit(X[300:400], y[300:400])
    opened = pickle.loads(pickle.dumps(model))
    for each in (model, opened):
        each.partial_fit(X[400:], y[400:])
    assert_array_equal(opened.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("radius", [0, 0.3])
def test_a_short_fit_learns_and_keeps_its_networks_as_seeds(radius):
    model = fit(2000, radius, n_steps=1)
    assert model.loss_curve_[1] < model.loss_curve_[0]
    one = sum(array.nbytes for array in model.network_weights(0).values())
    assert len(pickle.dumps(model)) < 600 * one
    assert_allclose(
        model.decision_function(X[:2]), model.network_outputs(X[:2]) @ model.outer_weights_
    )
