"""``oob_score=True`` keeps each training row's held-out answer."""

import pickle

import numpy as np
import pytest
from helpers import both_presets, make_overlapping, selecting, selecting_regressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score


@both_presets
def test_the_answers_are_held_out_and_in_the_order_of_the_rows(preset):
    X, y = make_overlapping(300)
    model = selecting(preset, n_networks=12, oob_score=True).fit(X, y)
    proba = model.oob_decision_function_
    assert_allclose(proba.sum(axis=1), 1)
    assert model.oob_score_ == np.mean(proba.argmax(axis=1) == y)
    assert 0.68 < model.oob_score_ < 0.82  # Bayes has 0.76
    assert np.corrcoef(proba[:, 1], model.predict_proba(X)[:, 1])[0, 1] > 0.9


def test_it_changes_no_prediction_and_goes_when_switched_off():
    X, y = make_overlapping(200)
    model = selecting(n_networks=6, oob_score=True).fit(X, y)
    before = model.predict_proba(X)
    assert_array_equal(model.set_params(oob_score=False).fit(X, y).predict_proba(X), before)
    assert not hasattr(model, "oob_score_")


@pytest.mark.filterwarnings("ignore:The fitted model gives every row")
def test_a_memorised_label_does_not_come_back():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 6)).repeat(2, axis=0), rng.integers(2, size=150).repeat(2)
    model = selecting(n_networks=8, oob_score=True).fit(X, y)
    assert model.oob_score_ < 0.62
    assert_array_equal(model.oob_decision_function_[::2], model.oob_decision_function_[1::2])


def test_a_regressor_answers_in_the_units_of_y():
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = 500 + 40 * X[:, 0] + 10 * X[:, 1] * X[:, 2]
    model = selecting_regressor(n_networks=8, oob_score=True).fit(X, y)
    assert model.oob_score_ == pytest.approx(r2_score(y, model.oob_prediction_), abs=1e-4)
    assert model.oob_score_ > 0.85


def test_by_time_only_the_later_rows_have_an_answer():
    X, y = make_overlapping(200)
    model = selecting(time_feature=2, oob_score=True).fit(np.c_[X, np.arange(200)], y)
    assert_array_equal(np.isnan(model.oob_decision_function_[:, 0]), np.arange(200) < 150)


def test_it_conflicts_with_validation_rows():
    X, y = make_overlapping(40)
    with pytest.raises(ValueError, match="oob_score=True conflicts with X_val"):
        selecting(oob_score=True).fit(X, y, X_val=X, y_val=y)


@pytest.mark.slow
def test_without_it_or_stored_rows_a_model_does_not_grow_with_its_rows():
    def size(n):
        X, y = make_overlapping(n)
        return len(pickle.dumps(selecting_regressor(store_rows=False).fit(X, y)))

    assert size(40_000) < 1.05 * size(10_000)
