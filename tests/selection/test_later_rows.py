"""Rows that come after the training rows, under the default settings."""

import pickle

import numpy as np
import pytest
from helpers import classifier, regressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, roc_auc_score

from sktransformer import inspection

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error")


def make_days(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=n), "x": rng.normal(size=n)})
    return X, rng


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


@pytest.fixture(scope="module")
def trend():
    X, rng = make_days(500)
    y = np.arange(500) + 30 * (X["day"].dt.day_of_week > 4) - 10 * X["x"] + rng.normal(0, 3, 500)
    return X, y, regressor().fit(X[:400], y[:400])


def test_a_trend_goes_on_without_being_named(trend):
    X, y, model = trend
    assert model.score(X[400:], y[400:]) > 0.95
    named = regressor(time_feature="day").fit(X[:400], y[:400])
    assert coverage(model, X[400:], y[400:]) > max(coverage(named, X[400:], y[400:]) - 0.05, 0.7)
    assert "The rows change with day" in str(inspection.summary(model))


def test_rows_within_the_training_dates_lose_nothing(trend):
    X, y, model = trend
    plain = regressor(time_feature=None).fit(X[:400], y[:400])
    assert_allclose(model.predict(X[:400]), plain.predict(X[:400]))
    assert_allclose(model.predict_interval(X[:400]), plain.predict_interval(X[:400]))
    assert model.held_out_loss_ == plain.held_out_loss_


def test_it_is_still_one_mixture(trend):
    X, _, model = trend
    rows = X[390:410]
    scores = model.network_outputs(rows) @ model.outer_weights_
    assert_allclose(model.target_centre_ + model.target_scale_ * scores, model.predict(rows))
    assert model.outer_weights_.sum() <= 1
    one_by_one = [model.predict(rows[i : i + 1])[0] for i in range(20)]
    assert_allclose(one_by_one, model.predict(rows))
    opened = pickle.loads(pickle.dumps(model))
    assert_array_equal(opened.predict_interval(rows), model.predict_interval(rows))


def test_a_stream_goes_on_from_it(trend):
    X, y, model = trend
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[400:420], y[400:420])
    assert model.score(X[420:], y[420:]) > 0.9


def test_intervals_widen_further_out(trend):
    X, _, model = trend
    weeks = X.iloc[[400] * 3].assign(day=X["day"][400] + pd.to_timedelta([0, 140, 700], "D"))
    assert (np.diff(np.ptp(model.predict_interval(weeks), axis=1)) > 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_without_drift_there_is_one_fit(seed):
    X, rng = make_days(300, seed)
    y = X["x"] + (X["day"].dt.day_of_week > 4) + rng.normal(size=300)
    auto, plain = (regressor(n_steps=30, time_feature=t).fit(X, y) for t in ("auto", None))
    assert_array_equal(auto.outer_weights_, plain.outer_weights_)


@pytest.mark.slow
def test_of_two_dates_the_rows_own_is_taken():
    X, rng = make_days(400)
    X.insert(0, "born", pd.Timestamp("1950") + pd.to_timedelta(rng.integers(20_000, size=400), "D"))
    y = np.arange(400) + rng.normal(0, 3, 400)
    assert regressor().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.8


@pytest.mark.parametrize("change", ["shop", "sign", "column"])
@pytest.mark.slow
def test_what_only_the_latest_rows_show_is_learned(change):
    X, rng = make_days(1000)
    is_late = X.index >= 640
    X["shop"] = np.where(is_late & (X.index % 2 == 0), "new", "old")
    X["z"] = np.where(is_late, rng.normal(size=1000), np.nan)
    y = {
        "shop": X["x"] + 5 * (X["shop"] == "new"),
        "sign": np.where(is_late, -1, 1) * X["x"],
        "column": X["x"] + 3 * X["z"].fillna(0),
    }[change] + rng.normal(0, 0.1, 1000)
    X = X[["day", "x", *{"shop": ["shop"], "sign": [], "column": ["z"]}[change]]]
    assert regressor(time_feature="day").fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.85


@pytest.mark.slow
def test_a_class_that_only_the_latest_rows_have_is_learned():
    X, rng = make_days(1000)
    X["z"] = np.where(X.index >= 640, 4, 0) * rng.integers(2, size=1000) + rng.normal(0, 0.5, 1000)
    y = np.where(X["z"] > 2, 2, X["x"] > 0)
    assert classifier(time_feature="day").fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.9


def test_a_class_that_the_latest_rows_lack_is_learned():
    X, _ = make_days(800)
    X.loc[450:599, "x"] = X["x"].clip(upper=0.5)
    y = X["x"] > 0.8
    model = classifier(time_feature="day").fit(X[:600], y[:600])
    assert roc_auc_score(y[600:], model.decision_function(X[600:])) > 0.9


@pytest.mark.slow
def test_each_shop_keeps_its_own_slope():
    days, rng = make_days(400)
    X = days.merge(pd.DataFrame({"shop": list("abcd")}), how="cross")
    slopes = X["shop"].map({"a": 0.2, "b": 0.05, "c": -0.1, "d": 0.0})
    y = 100 + slopes * (X.index // 4) + 3 * X["x"] + rng.normal(0, 2, 1600)
    model = regressor(time_feature="day").fit(X[:1280], y[:1280])
    assert np.sqrt(np.mean((model.predict(X[1280:]) - y[1280:]) ** 2)) < 2.6


@pytest.mark.parametrize("time_feature", ["auto", "day"])
@pytest.mark.slow
def test_a_wandering_rate_is_no_worse_than_a_constant(time_feature):
    X, rng = make_days(1600)
    y = rng.normal(0, 2, 40).repeat(40) + rng.logistic(size=1600) > 0
    model = classifier(time_feature=time_feature).fit(X[:1200], y[:1200])
    constant = log_loss(y[1200:], np.full(400, y[:1200].mean()))
    assert log_loss(y[1200:], model.predict_proba(X[1200:])) < 1.05 * constant


def test_a_column_that_stands_for_the_time_has_no_line_of_its_own():
    """Against the time, the month's number has a steep slope, which the time's own cancels."""
    X, rng = make_days(365)
    X["month"] = X["day"].dt.month
    y = X["day"].dt.day + rng.normal(size=365)
    model = regressor(n_networks=1, n_steps=50, time_feature="day").fit(X[:304], y[:304])
    assert 0 < model.predict(X)[334:].mean() < 32


def test_a_later_date_that_means_nothing_is_passed_over():
    X, rng = make_days(400)
    X["expires"] = pd.Timestamp("2030") + pd.to_timedelta(rng.integers(900, size=400), "D")
    model = regressor(n_networks=1, n_steps=50).fit(X, np.arange(400) / 5 + rng.normal(size=400))
    assert "The rows change with day" in str(inspection.summary(model))


def test_with_text_a_drift_gives_the_model_of_the_named_date():
    """The scores of words, cross-fitted on random folds, would carry later labels."""
    X, rng = make_days(200)
    X["note"] = [f"week {i // 7} " + " ".join(rng.choice(list("abcdef"), 3)) for i in range(200)]
    y = np.arange(200) + rng.normal(size=200)
    settings = {"n_networks": 1, "n_steps": 20, "text_features": ["note"]}
    auto, named = (regressor(time_feature=t, **settings).fit(X, y) for t in ("auto", "day"))
    assert_array_equal(auto.predict(X), named.predict(X))
    assert "change with day, so it was used as time_feature" in str(inspection.summary(auto))


@pytest.mark.slow
def test_intervals_allow_for_a_target_that_wanders():
    """One stretch of a random walk says little about the size of the next one's errors."""
    coverages = []
    for seed in range(20):
        X, rng = make_days(250, seed)
        y = rng.normal(size=250).cumsum()
        model = regressor(n_networks=1, n_steps=20, kinds="transformers", time_feature="day")
        coverages.append(coverage(model.fit(X[:200], y[:200]), X[200:], y[200:]))
    assert np.mean(coverages) > 0.76  # 0.70 if the size is taken as known


@pytest.mark.parametrize("time_feature", ["auto", "day"])
def test_a_falling_target_that_has_stopped_at_zero_stays_there(time_feature):
    X, rng = make_days(400)
    y = np.maximum(300 - np.arange(400) + rng.normal(0, 3, 400), 0)
    model = regressor(n_networks=1, n_steps=20, time_feature=time_feature).fit(X[:305], y[:305])
    assert_array_equal(model.predict(X[350:]), 0)
    assert coverage(model, X[350:], y[350:]) == 1


def test_an_interval_does_not_inherit_the_sign_of_the_last_periods_error():
    X, rng = make_days(400)
    y = 5 * (X.index >= 300) + rng.normal(size=400)
    model = regressor(n_networks=1, n_steps=20, time_feature="day").fit(X, y)
    later = X.assign(day=X["day"] + pd.Timedelta(days=400))[:5]
    low, high = model.predict_interval(later, 0.5).T
    assert np.all((low < model.predict(later)) & (model.predict(later) < high))


def test_intervals_of_sales_are_not_negative():
    X, rng = make_days(300)
    model = regressor(n_steps=50, time_feature="day").fit(X, rng.poisson(np.exp(X["x"])))
    assert model.predict_interval(X).min() == 0


def make_customers(n, with_later_events):
    """Those who have been quiet leave. Only those who stay have later events."""
    X, rng = make_days(n)
    quiet_days = rng.integers(1, 60, n)
    leaves = quiet_days > 40
    visits = []
    for day, quiet, has_left in zip(X["day"], quiet_days, leaves, strict=True):
        offsets = [-quiet - 20, -quiet - 9, -quiet]
        if with_later_events and not has_left:
            offsets += [3, 12]
        visits.append(list(day + pd.to_timedelta(offsets, "D")))
    return X.assign(visits=visits), leaves


def test_events_after_a_rows_time_are_left_out():
    uncut, y = make_customers(400, with_later_events=True)
    cut, _ = make_customers(400, with_later_events=False)
    model = classifier(n_steps=150, time_feature="day").fit(uncut[:300], y[:300])
    assert_array_equal(model.predict_proba(cut[300:]), model.predict_proba(uncut[300:]))
    assert model.score(cut[300:], y[300:]) > 0.9  # recency has no column
    share = 2 * np.sum(~y[:300]) / (900 + 2 * np.sum(~y[:300]))
    assert f"those after day are left out: {share:.0%}" in str(inspection.summary(model))
    assert inspection.shap_values(model, uncut[:2]).values.shape[:2] == (2, 3)


def test_events_that_are_all_later_are_an_error():
    X, y = make_customers(60, with_later_events=False)
    with pytest.raises(ValueError, match="later than its row's time_feature"):
        classifier(time_feature="day").fit(X.assign(day=X["day"] - pd.Timedelta(days=200)), y)
