"""What any boosted or linear model finds easy, at the defaults."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

from sktransformer import OverparamTransformerClassifier, OverparamTransformerRegressor


def classifier(n_networks=8, **params):
    return OverparamTransformerClassifier(n_networks, **{"random_state": 0} | params)


def regressor(n_networks=8, **params):
    return OverparamTransformerRegressor(n_networks, random_state=0, **params)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_a_rare_class_that_stands_apart(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1700, 6))
    y = (X[:, 0] + rng.normal(size=1700) > 0).astype(int)
    y[:12] = y[1500:] = 2
    X[y == 2, 1] += 8
    model = classifier(random_state=seed).fit(X[:1500], y[:1500])
    assert np.mean(model.predict(X[1500:]) == 2) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("useless", ["text", "level", "date", "history"])
def test_a_useless_column_costs_little(useless):
    pd, rng = pytest.importorskip("pandas"), np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1300, 3)), columns=list("abc"))
    y = X["a"] * X["b"] + np.sin(2 * X["c"]) + rng.normal(0, 0.2, 1300)
    column = {
        "text": [" ".join(f"w{j}" for j in own) for own in rng.integers(300, size=(1300, 8))],
        "level": [f"l{j}" for j in rng.integers(30, size=1300)],
        "date": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(10**4, size=1300), "h"),
        "history": rng.normal(size=(1300, 4)).tolist(),
    }[useless]
    before, after = (
        rmse(regressor(16).fit(own[:300], y[:300]), own[300:], y[300:])
        for own in (X, X.assign(useless=column))
    )
    assert after < 1.15 * before


@pytest.mark.slow
def test_a_few_useful_columns_among_thousands():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 2000))
    y = X[:, [5, 700, 1200, 1999]].sum(axis=1) + rng.normal(0, 0.5, 800) > 0
    assert classifier(4).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.82


def test_a_line_goes_on_beyond_the_data_and_a_curve_stays_level():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (400, 1))
    line, step = (
        regressor(4).fit(X, y + rng.normal(0, 0.5, 400)) for y in (3 * X[:, 0], 9 * (X[:, 0] > 5))
    )
    assert line.predict([[15], [-5]]) == pytest.approx([45, -15], abs=3)
    assert step.predict([[15], [-5]]) == pytest.approx([9, 0], abs=1)


def test_with_stored_rows_one_that_was_seen_before_is_remembered():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    y, again = X[:, 0] + 2 * rng.normal(size=300) > 0, rng.integers(300, size=500)
    model = classifier(store_rows=True).fit(X[again], y[again])
    assert model.score(X[again], y[again]) > 0.97
    assert model.predict_proba(X + 0.01).max(axis=1).mean() < 0.75


@pytest.mark.slow
def test_a_small_mixture_is_no_gamble():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3700, 8))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.logistic(size=3700) > 0
    models = [classifier(4, random_state=seed).fit(X[:700], y[:700]) for seed in range(5)]
    losses = [log_loss(y[700:], model.predict_proba(X[700:])) for model in models]
    assert max(losses) < 1.05 * min(losses)
    assert [model.held_out_loss_ for model in models] == pytest.approx(losses, abs=0.08)
