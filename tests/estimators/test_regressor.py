"""The regressor, and several labels for a row."""

import pickle

import numpy as np
import pytest
from helpers import both_presets, make_sequences, make_table, small, small_regressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

pytestmark = pytest.mark.filterwarnings("error")


def make_curve(n=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, X[:, 0] + np.abs(X[:, 1]) + 0.2 * rng.normal(size=n)


@both_presets
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_the_targets_units_and_offset_change_nothing(preset, loss):
    X, y = make_curve()
    model = small_regressor(preset, n_steps=100, loss=loss).fit(X, y)
    assert model.score(*make_curve(seed=1)) > 0.85
    moved = small_regressor(preset, n_steps=100, loss=loss).fit(X, 1e6 * y + 3e8)
    assert_allclose((moved.predict(X) - 3e8) / 1e6, model.predict(X), atol=1e-6)


@both_presets
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_the_prediction_is_the_mixture_mapped_back(preset, loss):
    rows, labels = make_sequences()
    y = np.c_[labels, 1000 - 50 * labels]
    model = small_regressor(preset, loss=loss).fit(rows, y)
    f = np.einsum("nkc,k->nc", model.network_outputs(rows), model.outer_weights_)
    assert_allclose(model.predict(rows), model.target_centre_ + model.target_scale_ * f)
    assert model.score(rows, y) > 0.8
    assert small_regressor(preset).fit(rows, y[:, :1]).predict(rows).shape == (60, 1)


def test_beta_reaches_skewed_targets():
    X = np.random.default_rng(0).normal(size=(500, 2))
    y = np.exp(1.5 * X[:, 0])
    model = small_regressor(n_networks=4, n_steps=200).fit(X, y)
    assert model.target_centre_ + model.beta_ * model.target_scale_ > y.max()
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_has_its_share_below_it(quantile):
    model = small_regressor(n_networks=4, n_steps="auto", loss="quantile", quantile=quantile)
    X, y = make_curve(2000, seed=1)
    assert np.mean(y < model.fit(*make_curve(800)).predict(X)) == pytest.approx(quantile, abs=0.04)


def test_held_out_rows_place_each_quantile_even_if_the_networks_do_not():
    (X, y), (X_val, y_val) = make_curve(), make_curve(4000, seed=1)
    y, y_val = np.c_[y, -y], np.c_[y_val, -y_val]
    # One network, since a second would be as random as the first, and no row would have tried it.
    model = small_regressor(n_networks=1, n_steps=1, loss="quantile", quantile=0.9)
    model = pickle.loads(pickle.dumps(model.fit(X, y, X_val=X_val, y_val=y_val)))
    assert np.mean(y_val < model.predict(X_val), axis=0) == pytest.approx(0.9, abs=0.015)


def test_a_constant_target_is_predicted():
    X = make_curve(40)[0]
    assert_allclose(small_regressor(n_networks=4).fit(X, np.full(40, 7.0)).predict(X), 7, atol=0.1)


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"loss": "huber"}, [1, 2, 3], "loss='huber'"),
        ({"loss": "quantile"}, [1, 2, 3], "between 0 and 1; got quantile=None"),
        ({"loss": "quantile", "quantile": 90}, [1, 2, 3], "quantile=90"),
        ({}, [1, None, 3], "y contains NaN"),
        ({}, ["a", "b", "c"], "y holds strings"),
    ],
)
def test_bad_losses_and_targets_are_named(params, y, message):
    with pytest.raises(ValueError, match=message):
        small_regressor(**params).fit(np.eye(3), y)


@pytest.mark.parametrize("y", [np.arange(90) % 45 * 1000, np.linspace(0, 1, 90)])
def test_quantities_given_to_the_classifier_name_the_regressor(y):
    with pytest.raises((UserWarning, ValueError), match="OverparamTransformerRegressor"):
        small().fit(make_table()[0], y)


@both_presets
def test_several_labels_share_the_networks(preset):
    X = make_curve()[0]
    y = (X > 0).astype(int)
    model = small(preset, n_networks=4, n_steps=60).fit(X, sparse.csr_array(y))
    assert model.classes_.tolist() == [0, 1, 2]
    assert_allclose(model.predict_proba(X), expit(model.decision_function(X)))
    assert_array_equal(model.predict(X), model.predict_proba(X) > 0.5)
    assert (model.predict(X) == y).mean() > 0.93
    with pytest.raises(ValueError, match=r"class_weight.*several labels"):
        small(class_weight="balanced").fit(X, y)


@pytest.mark.parametrize("wild", [99_999, 2**31 - 1])
def test_a_wild_target_does_not_move_the_median(wild):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = 3 * X[:, 0] + 10
    model = small_regressor(loss="absolute_error", n_steps=200).fit(X, np.append(wild, y[1:]))
    assert np.abs(model.predict(X) - y)[1:].mean() < 0.4


@pytest.mark.parametrize("high", [500, 5000, -500_000])
def test_the_median_reaches_a_far_minority_and_keeps_the_rest_apart(high):
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = np.where(X[:, 0] > 1, high, 10) + 3 * X[:, 1]
    model = small_regressor(loss="absolute_error", n_steps=400).fit(X, y)
    assert_allclose(model.predict([[1.7, 0], [-1, 1], [-1, -1]]), [high, 13, 7], rtol=0.2)


def test_a_constant_target_is_exact_until_it_varies():
    X = np.random.default_rng(0).normal(size=(400, 2))
    model = small_regressor().partial_fit(X[:50], np.full(50, 1e6))
    assert_array_equal(model.predict(X), 1e6)
    for _ in range(5):
        model.partial_fit(X, 1e6 + X[:, 0])
    assert model.score(X, 1e6 + X[:, 0]) > 0.9
