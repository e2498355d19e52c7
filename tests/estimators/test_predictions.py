"""How the prediction methods and the fitted attributes relate."""

import tracemalloc

import numpy as np
import pytest
from helpers import assert_same_model, both_presets, make_sequences, make_table, small
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.exceptions import NotFittedError

pytestmark = pytest.mark.filterwarnings("error")


@both_presets
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_output_follows_from_the_truncated_networks(preset, n_classes):
    X, y = make_table(n_classes=n_classes)
    model = small(preset, n_networks=3, beta=0.5).fit(X, y)
    outputs, w, f = model.network_outputs(X), model.outer_weights_, model.decision_function(X)
    assert outputs.shape == ((90, 3) if n_classes == 2 else (90, 3, 3))
    assert np.abs(outputs).max() == model.beta_ == 0.5
    assert w.min() >= 0 and 0 < w.sum() <= 1 + 1e-12
    assert_allclose(f, np.einsum("nk...,k->n...", outputs, w), atol=1e-12)
    expected = np.c_[expit(-f), expit(f)] if n_classes == 2 else softmax(f, axis=1)
    assert_allclose(model.predict_proba(X), expected)
    assert_allclose(model.predict_log_proba(X), np.log(expected))
    assert_array_equal(model.predict(X), expected.argmax(axis=1))


@both_presets
def test_fitted_attributes(preset):
    rows, y = make_sequences(lengths=(2, 5), d=3)
    model = small(preset, n_networks=3, early_stopping=False, engine="numpy").fit(rows, y)
    assert (model.n_tokens_, model.token_dim_, model.n_features_in_) == (5, 3, 15)
    assert len(model.architectures_) == 3
    assert model.radius_.shape == model.outer_weights_.shape == (3,)
    assert (model.n_iter_, model.engine_) == (40, "numpy")
    assert model.loss_curve_[-5:].mean() < model.loss_curve_[0]
    if preset == "paper":
        assert model.loss_curve_.shape == (41,)
        assert model.outer_weights_path_.shape == (41, 3)
    else:
        assert model.loss_curve_.shape == (40,)


def test_networks_without_weight_are_not_evaluated():
    X, y = make_table()
    model = small(n_networks=3, n_steps=2, kinds="transformers").fit(X, y)
    model.outer_weights_ = np.array([0.5, 0, 0.5])
    expected = model.network_outputs(X) @ model.outer_weights_
    model._fitted.mixture.networks[1] = None
    assert_allclose(model.decision_function(X), expected)


def test_a_new_fit_forgets_the_old_one():
    pd = pytest.importorskip("pandas")
    X, y = make_table()
    model = small("paper").fit(pd.DataFrame(X, columns=list("abcd")), y)
    X, y = make_table(n_columns=5, n_classes=3)
    model.set_params(preset="practical").fit(X, y)
    expected = small().fit(X, y)
    assert vars(model).keys() == vars(expected).keys()
    assert_same_model(model, expected)


def test_a_failed_fit_changes_nothing():
    X, y = make_table()
    model = small()
    with pytest.raises(ValueError, match="one class"):
        model.fit(X, 0 * y)
    for use in (model.predict, model.network_outputs, lambda X: model.network_weights(0)):
        with pytest.raises(NotFittedError):
            use(X)
    before = model.fit(X, y).predict_proba(X)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[:, :2], 0 * y)
    assert_array_equal(model.predict_proba(X), before)


def test_predictions_ignore_later_changes_to_parameters_and_data():
    X, y = make_table()
    model, X_test = small().fit(X, y), X.copy()
    before = model.predict_proba(X_test)
    model.set_params(preset="paper", beta=0.1, token_dim=2, n_networks=7, standardize=False)
    X[:], y[:] = 0, 0
    for weights in model.network_weights(0).values():
        weights[:] = 0
    model.architectures_[0].clear()
    assert_array_equal(model.predict_proba(X_test), before)


@pytest.mark.parametrize("k", [2, -3, 0.5, "0", None])
def test_network_weights_checks_k(k):
    with pytest.raises(ValueError, match=r"'k'.*an integer from 0 to 1"):
        small(n_steps=1).fit(*make_table()).network_weights(k)


@both_presets
def test_random_state_decides_the_model(preset):
    X, y = make_table()
    seeds = 1, np.random.RandomState(1), 2, None
    first, same, *others = (small(preset, random_state=seed).fit(X, y) for seed in seeds)
    assert_same_model(first, same)
    for other in others:
        assert not np.array_equal(*(m.network_weights(0)["query"] for m in (first, other)))


@both_presets
@pytest.mark.parametrize("form", [np.asarray, list])
def test_ten_times_the_rows_need_no_more_memory(preset, form):
    X, y = make_table(n_columns=256)
    model = small(preset, n_networks=1, n_steps=2).fit(X.reshape(-1, 2, 128), y)
    X = np.random.default_rng(0).normal(size=(12_000, 2, 128))

    def peak(rows):
        tracemalloc.start()
        try:
            output = model.predict_proba(rows)
            return tracemalloc.get_traced_memory()[1] - output.nbytes
        finally:
            tracemalloc.stop()

    model.predict(X[:1])  # compiles
    assert peak(form(X)) - peak(form(X[:1200])) < 0.05 * X.nbytes
