"""``time_feature``: later rows judge, and decide how time is used."""

import pickle

import numpy as np
import pytest
from helpers import assert_same_model, both_presets, selecting, selecting_regressor
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error")


def make_drifting(n=800, seed=0, drift=3):
    """x matters throughout. The base rate wanders, which flatters shuffled folds."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=n), "x": rng.normal(size=n)})
    wander = rng.normal(0, drift, n // 40).repeat(40)
    return X, (2 * X["x"] + wander + rng.logistic(size=n) > 0).to_numpy()


@pytest.mark.slow
def test_the_estimate_is_honest_about_later_rows():
    X, y = make_drifting(1600)
    timed, fooled = (
        selecting(n_networks=6, n_steps=200, time_feature=column).fit(X[:1200], y[:1200])
        for column in ("day", None)
    )
    later, constant = (log_loss(y[1200:], p) for p in (timed.predict_proba(X[1200:]), [0.5] * 400))
    assert later < constant
    assert fooled.held_out_loss_ < timed.held_out_loss_ - 0.1
    assert timed.held_out_loss_ == pytest.approx(later, abs=0.12)


def test_the_estimate_is_the_loss_on_the_latest_quarter():
    rng, times = np.random.default_rng(0), np.arange(800)
    X = np.c_[times, rng.normal(size=800)]
    y = X[:, 1] + rng.normal(size=800) * np.where(times < 600, 0.1, 1)
    model = selecting_regressor(time_feature=0, oob_score=True).fit(X, y)
    latest = np.mean((model.oob_prediction_ - y)[600:] ** 2)
    assert model.held_out_loss_ * model.target_scale_[0] ** 2 == pytest.approx(latest, rel=1e-4)
    assert 0.8 < latest < 1.3


@pytest.mark.parametrize(("n_days", "amplitude"), [(270, 0), (1100, 3)])
@pytest.mark.slow
def test_a_season_that_was_seen_few_times_must_prove_itself(n_days, amplitude):
    rng, days = np.random.default_rng(0), np.arange(n_days)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=n_days)})
    X["x"] = rng.normal(size=n_days)
    y = X["x"] + amplitude * np.sin(2 * np.pi * days / 365.25) + rng.normal(0, 0.3, n_days)
    model = selecting_regressor(n_steps=200, time_feature="day").fit(X, y)
    # A later April and October, on one weekday and one day of the month.
    later = pd.DataFrame({"day": pd.to_datetime(["2025-04-06", "2024-10-06"]), "x": 0.0})
    assert -np.diff(model.predict(later))[0] == pytest.approx(2 * amplitude, 0.25, abs=0.05)


@pytest.mark.parametrize("as_date", [True, False])
def test_a_trend_goes_on(as_date):
    days = np.arange(500)
    X = pd.DataFrame({"t": pd.date_range("2020-01-01", periods=500) if as_date else days})
    y = 100 + days + np.random.default_rng(0).normal(0, 3, 500)
    model = selecting_regressor(n_networks=4, time_feature="t").fit(X[:400], y[:400])
    assert np.abs(model.predict(X[400:]) - y[400:]).mean() < 10


def test_cycles_stay_and_the_latest_rows_are_learned():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=700)})
    X["shop"] = np.where((X.index > 520) & (X.index % 2 == 0), "new", "old")
    y = 3.0 * (X["day"].dt.day_of_week > 4) + 5 * (X["shop"] == "new")
    y += np.random.default_rng(0).normal(0, 0.2, 700)
    model = selecting_regressor(n_networks=6, n_steps="auto", time_feature="day").fit(
        X[:600], y[:600]
    )
    assert model.score(X[600:], y[600:]) > 0.6  # the weekend alone explains 0.23


@both_presets
def test_the_order_of_the_rows_does_not_matter(preset):
    X, y = make_drifting(200)
    X["day"] = X["day"].dt.floor("4D")  # ties
    order = np.random.default_rng(0).permutation(200)
    model = selecting(preset, time_feature="day").fit(X, y)
    assert_same_model(model, selecting(preset, time_feature=0).fit(X.iloc[order], y[order]))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_beside_groups_no_judge_shares_a_group_with_its_informants():
    rng, people = np.random.default_rng(0), np.tile(np.arange(60), 8)
    X = np.c_[np.arange(480), rng.normal(size=(60, 5))[people]]
    y = rng.permutation(60)[people] % 2
    alone, grouped = (
        selecting(n_networks=4, time_feature=0).fit(X, y, groups=g) for g in (None, people)
    )
    assert alone.held_out_loss_ < 0.4 < 0.55 < grouped.held_out_loss_


def test_in_a_search_with_an_outer_split_by_time():
    X, y = make_drifting(400, drift=1)
    grid = {"overparamtransformerclassifier__beta": [3, 9]}
    pipeline = make_pipeline(selecting(time_feature="day"))
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2), scoring="roc_auc").fit(X, y)
    assert search.best_score_ > 0.78  # x alone gives 0.84


@pytest.mark.parametrize("seed", range(8))
def test_a_slope_by_chance_does_not_take_over(seed):
    # The base rate jumps in the last rows of training, where x happens to say little.
    X, y = make_drifting(400, drift=1)
    model = selecting(time_feature="day", random_state=seed).fit(X[:134], y[:134])
    first, last = model.predict_proba(X.iloc[[134, 267]].assign(x=0.0))[:, 1]
    assert last == pytest.approx(first, abs=0.1)  # the whole slope takes it from 0.71 to 0.94


def test_later_rows_as_validation_are_no_worse_than_a_constant():
    X, y = make_drifting(1600, seed=1)
    model = selecting(n_networks=6, time_feature="day")
    model.fit(X[:900], y[:900], X_val=X[900:1200], y_val=y[900:1200])
    assert log_loss(y[1200:], model.predict_proba(X[1200:])) < np.log(2)


@pytest.mark.parametrize(
    ("column", "message"),
    [("when", "time_feature.*'when'"), ("shop", "dates or numbers"), ("same", "one time")],
)
def test_an_unusable_column_is_named(column, message):
    X, y = make_drifting(80)
    with pytest.raises(ValueError, match=message):
        selecting(time_feature=column).fit(X.assign(shop=["a", "b"] * 40, same=1.0), y)


def test_a_time_with_nothing_to_learn_keeps_the_base_rate():
    rng = np.random.default_rng(0)
    X, y = np.c_[np.arange(600), rng.normal(size=(600, 3))], rng.random(600) < 0.1
    model = selecting(n_networks=2, kinds=["linear", "constant"], time_feature=0).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.03)
