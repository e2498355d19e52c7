"""At the default settings, easy problems are easy, and the fit knows how well it has done.

Each problem is drawn from a seed. The peer is scikit-learn's ridge or logistic regression.
"""

import numpy as np
import pytest
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import (
    log_loss,
    mean_gamma_deviance,
    mean_poisson_deviance,
    mean_squared_error,
    r2_score,
)
from sklearn.preprocessing import OneHotEncoder

from sktransformer import OverparamTransformerClassifier, OverparamTransformerRegressor

N_TRAIN, N_TEST = 300, 3000
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))]


def linear(rng, n):
    X = rng.normal(size=(n, 5))
    return X, X @ [1.5, -1, 0.5, 0, 0]


def skewed(rng, n):
    X = rng.lognormal(size=(n, 3))
    return X, X @ [1, -1, 0]


def rare_flags(rng, n):
    X = np.c_[rng.normal(size=(n, 2)), rng.random((n, 4)) < 0.04]
    return X, X @ [1, 0, 4, -4, 3, 0]


def discrete(rng, n):
    X = rng.integers(3, size=(n, 4)).astype(float)
    return X, (X - 1) @ [1.5, -1, 0.5, 0]


def as_drawn(rng, X, y):
    return X, y, {}


def weights_in(unit):
    def weighted(rng, X, y):
        return X, y, {"sample_weight": unit * rng.integers(100, 366, size=len(y))}

    return weighted


def numbered_copies(rng, X, y):
    """The last column, which says nothing, becomes the row's number."""
    X, y = X.repeat(3, axis=0), y.repeat(3)
    X[:, -1] = np.linspace(-2, 2, len(X))
    return X, y, {}


def noisy_copies(rng, X, y):
    X, y = X.repeat(3, axis=0), y.repeat(3)
    return X + rng.normal(0, 0.01, X.shape), y, {}


def groups(rng, X, y):
    people = np.arange(len(y)).repeat(3)
    return X[people] + rng.normal(0, 0.2, X[people].shape), y[people], {"groups": people}


PROBLEMS = {
    "linear": (linear, as_drawn),
    "skewed": (skewed, as_drawn),
    "rare flags": (rare_flags, as_drawn),
    "whole weights": (discrete, weights_in(1)),
    "tiny weights": (linear, weights_in(1e-6)),
    "numbered copies": (linear, numbered_copies),
    "noisy copies": (linear, noisy_copies),
    "groups": (linear, groups),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("has_classes", [False, True])
@pytest.mark.parametrize("name", PROBLEMS)
def test_never_clearly_worse_than_a_linear_model(name, has_classes, seed):
    draw, vary = PROBLEMS[name]
    rng = np.random.default_rng(seed)
    X, signal = draw(rng, N_TRAIN + N_TEST)
    if has_classes:
        y = signal + rng.logistic(size=len(X)) > 0
        model, peer = OverparamTransformerClassifier(random_state=seed), LogisticRegression()
    else:
        y = signal + rng.normal(size=len(X))
        model, peer = OverparamTransformerRegressor(random_state=seed), Ridge()
    X_train, y_train, arguments = vary(rng, X[:N_TRAIN], y[:N_TRAIN])
    weights = arguments.get("sample_weight", np.ones(len(y_train)))
    model.fit(X_train, y_train, **arguments)
    peer.fit(X_train, y_train, weights / weights.mean())

    X_test, y_test = X[N_TRAIN:], y[N_TRAIN:]
    if has_classes:
        ours, theirs = (log_loss(y_test, fitted.predict_proba(X_test)) for fitted in (model, peer))
        estimate = model.held_out_loss_
    else:
        ours, theirs = (mean_squared_error(y_test, m.predict(X_test)) for m in (model, peer))
        estimate = model.held_out_loss_ * model.target_scale_[0] ** 2
    assert ours < 1.12 * theirs
    assert estimate == pytest.approx(ours, rel=0.25)  # 300 rows leave a standard error of 8%


@pytest.mark.parametrize("seed", SEEDS)
def test_heavy_tails_do_not_erase_a_plain_line(seed):
    X = np.exp(2 * np.random.default_rng(seed).normal(size=(2400, 3)))
    y = X[:, 0] + 2 * X[:, 1]
    model = OverparamTransformerRegressor(random_state=seed).fit(X[:400], y[:400])
    assert r2_score(y[400:], model.predict(X[400:])) > 0.95


def test_a_line_goes_on_far_beyond_the_data():
    X = np.random.default_rng(0).uniform(0, 10, (300, 2))
    model = OverparamTransformerRegressor(random_state=0).fit(X, 3 * X[:, 0] + X[:, 1])
    assert model.predict([[30, 5], [100, 5]]) == pytest.approx([95, 305], rel=0.02)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("days_in_unit", [1, 365])
def test_the_unit_of_an_exposure_hardly_matters(days_in_unit, seed):
    rng = np.random.default_rng(seed)
    X, days = rng.integers(4, size=(4800, 4)), rng.integers(30, 366, size=4800)
    claims = rng.poisson(days / 365 * np.exp(0.3 * X[:, 0] - 0.2 * X[:, 1] - 0.5))
    exposure = days / days_in_unit
    train, test = slice(800), slice(800, None)
    model = OverparamTransformerRegressor(
        loss="poisson", categorical_features=[0, 1, 2, 3], random_state=seed
    )
    model.fit(X[train], (claims / exposure)[train], exposure[train])
    one_hot, years = OneHotEncoder().fit_transform(X), days / 365
    peer = PoissonRegressor(alpha=1e-3).fit(one_hot[train], (claims / years)[train], years[train])
    ours = mean_poisson_deviance(claims[test], exposure[test] * model.predict(X[test]))
    assert ours < 1.05 * mean_poisson_deviance(
        claims[test], years[test] * peer.predict(one_hot[test])
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_amounts_that_span_many_orders_of_magnitude(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2400, 3))
    y = np.exp(5 * X[:, 0] + rng.normal(0, 0.2, 2400))
    model = OverparamTransformerRegressor(loss="gamma", random_state=seed)
    ours, theirs = (
        mean_gamma_deviance(y[400:], fitted.fit(X[:400], y[:400]).predict(X[400:]))
        for fitted in (model, GammaRegressor(alpha=0, max_iter=1000))
    )
    assert ours < 1.25 * theirs


def test_a_class_that_one_group_holds_is_learned():
    rng, people = np.random.default_rng(0), np.arange(300) % 10
    X, y = rng.normal(size=(600, 3)), np.tile(people == 0, 2)
    X[y, 0] += 6
    model = OverparamTransformerClassifier(random_state=0).fit(X[:300], y[:300], groups=people)
    assert model.score(X[300:], y[300:]) > 0.98


@pytest.mark.parametrize("rows_per_level", [6, 40])
@pytest.mark.slow
def test_the_effects_of_a_lone_categorical_column_are_learned(rows_per_level):
    rng, levels = np.random.default_rng(0), np.arange(50)[:, None]
    effects, X = rng.normal(0, 3, 50), levels.repeat(rows_per_level, axis=0)
    model = OverparamTransformerRegressor(
        categorical_features=[0], store_rows=False, random_state=0
    )
    model.fit(X, effects[X[:, 0]] + rng.normal(size=len(X)))
    assert r2_score(effects, model.predict(levels)) > 0.9


@pytest.mark.parametrize("evidence", ["three groups", "one heavy row", "four validation rows"])
def test_little_evidence_does_not_erase_a_plain_line(evidence):
    rng, groups = np.random.default_rng(0), np.arange(600) % 3
    X = rng.normal(size=(600, 3)) + 2 * groups[:, None]
    y = X @ [1, 2, -1] + rng.normal(0, 0.1, 600)
    arguments = {
        "three groups": {"groups": groups[:300]},
        "one heavy row": {"sample_weight": np.append(300, np.ones(299))},
        "four validation rows": {"X_val": X[-4:], "y_val": y[-4:]},
    }[evidence]
    model = OverparamTransformerRegressor(random_state=0).fit(X[:300], y[:300], **arguments)
    assert model.score(X[300:], y[300:]) > 0.97


def test_two_groups_for_each_class_are_enough():
    rng, groups = np.random.default_rng(0), np.arange(400) % 4
    y = groups < 2
    X = rng.normal(size=(400, 3)) + rng.normal(0, 0.5, (4, 3))[groups] + np.outer(y, [6, 0, 0])
    model = OverparamTransformerClassifier(random_state=0)
    assert model.fit(X[:200], y[:200], groups=groups[:200]).score(X[200:], y[200:]) > 0.97


def test_a_small_designed_experiment_is_not_learned_by_heart():
    X, y = np.indices((2, 2, 2, 2)).reshape(4, -1).T, np.random.default_rng(0).normal(size=16)
    assert OverparamTransformerRegressor(oob_score=True, random_state=0).fit(X, y).oob_score_ < 0.5


def test_a_truth_table_claims_no_held_out_loss():
    model = OverparamTransformerClassifier(2, random_state=0)
    assert np.isnan(model.fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]).held_out_loss_)


@pytest.mark.parametrize(
    ("params", "least"), [({"time_feature": 3}, 0.95), ({"loss": "absolute_error"}, 0.2)]
)
def test_heavy_tails_under_other_settings(params, least):
    X = np.c_[np.exp(2 * np.random.default_rng(1).normal(size=(2400, 3))), np.arange(2400)]
    y = X[:, 0] + 2 * X[:, 1]
    model = OverparamTransformerRegressor(random_state=0, **params).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > least
