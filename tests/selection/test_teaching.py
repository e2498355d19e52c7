"""By default a table's model is Transformers, which the kinds that keep rows have taught."""

import numpy as np
import pytest
from helpers import assert_same_model, make_overlapping, selecting, selecting_regressor
from sklearn.datasets import make_friedman1
from sklearn.metrics import mean_squared_error

from sktransformer import OverparamTransformerClassifier, OverparamTransformerRegressor
from sktransformer._data.synthetic import synthetic_rows


def count_transformers(model):
    return sum(network["attention"] == "hardmax" for network in model.architectures_)


@pytest.mark.parametrize("n_networks", [1, 2, 3, 8])
def test_k_counts_transformers_and_at_most_a_line_and_a_constant(n_networks):
    X, y = make_friedman1(150, noise=1, random_state=0)
    model = selecting_regressor(n_networks=n_networks).fit(X, y)
    others = [a["kind"] for a in model.architectures_ if a["attention"] != "hardmax"]
    assert len(model.outer_weights_) == n_networks
    assert count_transformers(model) >= min(n_networks, 2)
    assert others in ([], ["linear"], ["constant"], ["linear", "constant"])
    assert set(model.kinds_) == {"columns", "neighbours", "prototypes", "linear", "constant"}


def test_auto_is_four_networks():
    X, y = make_overlapping(100)
    assert_same_model(selecting(n_networks="auto").fit(X, y), selecting(n_networks=4).fit(X, y))


@pytest.mark.parametrize("preset", ["practical", "paper"])
@pytest.mark.parametrize("change", [{"n_networks": 3}, {"beta": 0.5}, {"n_steps": 20}])
def test_k_beta_and_the_steps_each_change_the_answers(preset, change):
    X, y = make_overlapping(100)
    before = selecting(preset).fit(X, y).decision_function(X)
    assert np.abs(selecting(preset, **change).fit(X, y).decision_function(X) - before).max() > 0.01


def test_students_are_about_as_good_as_their_teachers():
    X, y = make_friedman1(2400, noise=1, random_state=0)
    errors = []
    for store_rows in False, True:
        model = OverparamTransformerRegressor(store_rows=store_rows, random_state=0)
        errors.append(mean_squared_error(y[400:], model.fit(X[:400], y[:400]).predict(X[400:])))
    assert errors[0] < 1.1 * errors[1]


@pytest.mark.parametrize("n_steps", [3, "auto"])
def test_the_estimate_and_the_intervals_are_those_of_the_students(n_steps):
    """Three steps teach a student nothing, however good its closed-form teacher is."""
    X, y = make_friedman1(2400, noise=1, random_state=0)
    model = OverparamTransformerRegressor(2, n_steps=n_steps, random_state=0).fit(X[:400], y[:400])
    error = mean_squared_error(y[400:], model.predict(X[400:])) / model.target_scale_[0] ** 2
    low, high = model.predict_interval(X[400:], 0.9).T
    assert 0.6 < error / model.held_out_loss_ < 1.2
    assert 0.87 < np.mean((low <= y[400:]) & (y[400:] <= high)) < 0.98


@pytest.mark.parametrize("loss", ["absolute_error", "quantile", "poisson", "gamma"])
@pytest.mark.parametrize("split", ["groups", "time"])
@pytest.mark.slow
def test_every_loss_is_taught_with_weights_groups_and_time(loss, split):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (400, 3))
    mean = np.exp(1 + 2 * X[:, 0] ** 2)
    time_feature = 2 if split == "time" else None
    model = selecting_regressor(loss=loss, quantile=0.6, n_steps=150, time_feature=time_feature)
    groups = np.arange(400) % 40 if split == "groups" else None
    model.fit(X, mean * rng.gamma(30, 1 / 30, 400), rng.uniform(0.5, 2, 400), groups=groups)
    assert count_transformers(model) == 2
    assert np.median(np.abs(np.log(model.predict(X) / mean))) < 0.1


def test_a_kind_that_keeps_rows_may_be_named_as_a_teacher():
    X, y = make_overlapping(200)
    model = OverparamTransformerClassifier(kinds=["neighbours"], random_state=0).fit(X, y)
    assert count_transformers(model) == 4
    assert model.score(*make_overlapping(2000, seed=1)) > 0.72


def test_synthetic_rows_keep_each_columns_range_codes_and_gaps():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=(50, 3)), 2 * rng.integers(5, size=50)])
    table[::5, 0] = np.nan
    weights = np.where(table[:, 3] == 0, 1.0, 1e-9)
    is_code = np.arange(4) == 3
    rows = synthetic_rows(table, is_code, weights / weights.sum(), 2000, rng)
    assert set(rows[:, 3]) <= {0, 2, 4, 6, 8}
    assert np.mean(rows[:, 3] == 0) > 0.8
    assert np.isnan(rows).any(axis=0).tolist() == [True, False, False, False]
    assert (table[:, 1].min() <= rows[:, 1]).all() and (rows[:, 1] <= table[:, 1].max()).all()
    assert len(np.unique(rows[:, 1:3], axis=0)) > 500
