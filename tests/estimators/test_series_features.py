"""``series_features``: each row attends to the earlier rows of its series."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from sktransformer import OverparamTransformerClassifier, OverparamTransformerRegressor, inspection
from sktransformer.export import to_onnx

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error")

PANEL = {"time_feature": "day", "series_features": ["shop"], "random_state": 0}


def regressor(**params):
    return OverparamTransformerRegressor(**PANEL | params)


def quick(**params):
    return regressor(**{"n_networks": 1, "n_steps": 8} | params)


def make_shops(n_days=150, n_shops=8, seed=0):
    """Shops that differ a thousandfold, each with a week of its own and a wandering level."""
    rng = np.random.default_rng(seed)
    days = pd.date_range("2024-01-01", periods=n_days)
    X = pd.MultiIndex.from_product([days, range(n_shops)], names=["day", "shop"]).to_frame(False)
    X["sale"] = rng.random(len(X)) < 0.2
    weeks = rng.normal(0, 0.3, (7, n_shops))[days.day_of_week]
    walks = rng.normal(0, 0.02, (n_days, n_shops)).cumsum(axis=0)
    sizes = np.geomspace(20, 20_000, n_shops)
    return X, (sizes * np.exp(weeks + walks)).ravel() * (1 + 0.5 * X["sale"].to_numpy())


def split(X, y, n_days=14):
    is_past = (X["day"] <= X["day"].max() - pd.Timedelta(days=n_days)).to_numpy()
    return X[is_past], y[is_past], X[~is_past], y[~is_past]


@pytest.fixture(scope="module")
def shops():
    X, y, future, truth = split(*make_shops())
    return regressor().fit(X, y), X, future, truth


def test_small_and_large_series_are_forecast_alike(shops):
    model, _, future, truth = shops
    errors = pd.Series(np.abs(model.predict(future) / truth - 1)).groupby(future["shop"].values)
    assert errors.mean().max() < 0.15  # the week alone makes 0.25, and the sales 0.15


def test_a_series_of_two_rows_is_known():
    X, y, future, _ = split(*make_shops(60))
    is_kept = (X["shop"] != 3) | (X["day"] >= X["day"].unique()[-2])
    model = quick().fit(X[is_kept], y[is_kept])
    forecast = model.predict(future[future["shop"] == 3])  # with no warning of an unseen level
    assert np.median(forecast) == pytest.approx(y[X["shop"] == 3].mean(), rel=0.7)


def test_intervals_cover():
    """A shop's errors go together, so it takes many shops to tell."""
    X, y, future, truth = split(*make_shops(100, 40))
    low, high = regressor(n_networks=2).fit(X, y).predict_interval(future).T
    assert 0.8 < np.mean((low <= truth) & (truth <= high)) < 0.96  # 0.82 to 0.96 on eight draws


def test_intervals_widen(shops):
    model, _, future, truth = shops
    ahead = [future.assign(day=future["day"] + pd.Timedelta(weeks=n)) for n in (0, 4, 40)]
    widths = [np.mean(np.ptp(model.predict_interval(rows), axis=1) / truth) for rows in ahead]
    assert widths == sorted(widths)
    assert model.predict_interval(ahead[-1]).min() >= 0
    assert np.abs(model.predict(ahead[-1]) / truth - 1).mean() < 0.25


def test_a_forecast_depends_on_no_other_row_of_its_batch(shops):
    model, _, future, _ = shops
    together = model.predict(future)
    assert_allclose(model.predict(future[::-1])[::-1], together)
    assert_allclose(model.predict(future[-1:]), together[-1:])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(future), together)


def test_the_attended_rows_are_the_series_own_past(shops):
    model, X, future, _ = shops
    attended = inspection.attended_rows(model, future, n_rows=3)
    assert (X["shop"].values[attended.indices] == future[["shop"]].values).all()
    weekdays = X["day"].dt.day_of_week.values[attended.indices]
    assert np.mean(weekdays == future["day"].dt.day_of_week.values[:, None]) > 0.5


def test_the_summary_and_the_explanations(shops):
    model, _, future, _ = shops
    summary = str(inspection.summary(model))
    for words in "8, by shop", "step: 1 day", "in steps: 7\n", "in steps: 14", "names of 8 series":
        assert words in summary
    shares = inspection.shap_values(model, future[:2], background=future[::9])
    assert_allclose(shares.base_values + shares.values.sum(axis=1), model.predict(future[:2]))
    assert inspection.attention_maps(model, future[:2])[0].size == 0
    with pytest.raises(ValueError, match="series_features"):
        to_onnx(model)


def test_a_new_series_gets_a_wide_interval(shops):
    model, _, future, _ = shops
    new = future[:1].assign(shop=99)
    assert 0 < model.predict(new)[0] < 20_000
    assert np.ptp(model.predict_interval(new)) > 100 * np.ptp(model.predict_interval(future[:1]))


def test_the_model_keeps_only_recent_rows():
    short, long = (quick().fit(*make_shops(n_days)) for n_days in (200, 380))
    assert short.architectures_[0]["n_stored"] == long.architectures_[0]["n_stored"] < 8 * 130


def test_the_order_of_the_rows_and_of_the_keys_does_not_matter():
    X, y = make_shops(40)
    X = X.assign(shop=X["shop"] // 2, item=np.where(X["shop"] % 2, "a", "b"))
    order = np.random.default_rng(0).permutation(len(X))
    first = quick(series_features=["shop", "item"]).fit(X, y)
    second = quick(series_features=[3, 1]).fit(X.iloc[order], y[order])
    assert_allclose(first.predict(X), second.predict(X), rtol=1e-5)


@pytest.mark.parametrize(
    ("params", "shape"),
    [
        ({"loss": "poisson"}, ()),
        ({"loss": "gamma"}, ()),
        ({"loss": "quantile", "quantile": [0.1, 0.5, 0.9]}, (3,)),
    ],
)
def test_every_loss(params, shape):
    X, y, future, truth = split(*make_shops())
    model = regressor(n_networks=1, n_steps=300, **params).fit(X, y)
    forecasts = model.predict(future)
    assert forecasts.shape == (len(future), *shape)
    assert np.abs((forecasts[:, 1] if shape else forecasts) / truth - 1).mean() < 0.1
    low, high = model.predict_interval(future).T
    assert np.mean((low <= truth) & (truth <= high)) > 0.7


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_classifier_follows_a_lasting_state(n_classes):
    X, _ = make_shops(60, 40)
    rng = np.random.default_rng(0)
    states = (rng.random((60, 40)) < 0.04).cumsum(axis=0) + np.arange(40)
    X, y, future, truth = split(X, states.ravel() % n_classes, n_days=3)
    model = OverparamTransformerClassifier(1, horizon=3, n_steps=200, **PANEL).fit(X, y)
    assert roc_auc_score(truth == 1, model.predict_proba(future)[:, 1]) > 0.85


def test_one_series_in_an_array_has_its_season_found():
    times = np.arange(400.0)
    y = np.random.default_rng(0).normal(size=17)[times.astype(int) % 17] + times / 100
    model = regressor(n_networks=1, time_feature=0, series_features=[])
    model.fit(times[:380, None], y[:380])
    assert "seasons, in steps: 17\n" in str(inspection.summary(model))
    assert model.score(times[380:, None], y[380:]) > 0.95


@pytest.mark.parametrize(("swing", "seasons"), [(0.2, "12"), (0, "none")])
def test_a_season_is_found_under_strong_growth(swing, seasons):
    times = np.arange(144.0)
    noise = np.random.default_rng(0).normal(0, 0.02, 144)
    y = np.exp(times / 30) * (1 + swing * np.sin(2 * np.pi * times / 12)) + noise
    model = quick(time_feature=0, series_features=[]).fit(times[:, None], y)
    assert f"seasons, in steps: {seasons}\n" in str(inspection.summary(model))


def test_absent_steps_short_series_and_zeros():
    X, y = make_shops(100, 12)
    rng = np.random.default_rng(0)
    y = np.where(X["shop"] == 0, 0, np.where(X["shop"] == 1, rng.poisson(0.2, len(y)), y))
    X, y, future, truth = split(X, y)
    is_kept = (rng.random(len(X)) < 0.7) & ((X["shop"] != 5) | (X.index > len(X) - 40))
    model = regressor(n_networks=2).fit(X[is_kept], y[is_kept])
    forecasts = pd.Series(model.predict(future)).groupby(future["shop"].values).mean()
    means = pd.Series(truth).groupby(future["shop"].values).mean()
    assert_allclose(forecasts, means, rtol=0.35, atol=0.4)


@pytest.mark.parametrize(
    ("frequency", "step", "seasons"),
    [
        ("h", "1 hour", "24, 168"),
        ("B", "1 day", "7"),
        (pd.offsets.MonthEnd(), "1 month", "12"),
        ("QS", "3 m", "4"),
    ],
)
def test_the_step_and_the_seasons_of_the_calendar(frequency, step, seasons):
    days = pd.date_range("2023-10-25", periods=250, freq=frequency, tz="Europe/Paris")
    y = np.random.default_rng(0).normal(size=250)
    summary = str(inspection.summary(quick(series_features=[]).fit(pd.DataFrame({"day": days}), y)))
    assert f"step: {step}" in summary
    assert f"seasons, in steps: {seasons}\n" in summary


def test_several_targets_with_gaps_beside_other_kinds():
    X, y = make_shops(60)
    Y = np.c_[y, np.where(np.arange(len(y)) % 5, -y, np.nan)]
    model = quick(n_networks=3, kinds=["past", "columns", "linear"], oob_score=True).fit(X, Y)
    assert np.isfinite(model.predict_interval(X)).all()
    assert model.oob_score_ > 0.5


def test_in_a_search_split_by_time():
    X, y = make_shops(80)
    splits = TimeSeriesSplit(2, test_size=8 * 7)
    search = GridSearchCV(regressor(n_networks=1), {"n_steps": [1, 150]}, cv=splits).fit(X, y)
    assert search.best_params_ == {"n_steps": 150}
    assert search.best_score_ > 0.9


@pytest.mark.slow
def test_workers_share_one_memory():
    X, y = make_shops(60)
    one, two = (quick(n_networks=4, n_jobs=jobs, engine="numpy").fit(X, y) for jobs in (1, 2))
    assert_array_equal(one.predict(X), two.predict(X))
    assert len(pickle.dumps(two)) < 1.05 * len(pickle.dumps(one))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"time_feature": "auto"}, "needs a time"),
        ({"series_features": []}, "several rows for the one series at the time 2024-01-01"),
        ({"series_features": ["sale"]}, "several rows for the series False"),
        ({"series_features": "shop"}, "list of column names"),
        ({"series_features": ["store"]}, "'store', which is not a column"),
        ({"series_features": ["shop", "day"]}, "also in series_features"),
        ({"series_features": None, "horizon": 3}, "needs series_features"),
        ({"horizon": 500}, "more than the 29 steps"),
        ({"encoding": "bins"}, "conflicts with series_features"),
        ({"preset": "paper"}, "practical preset"),
        ({"monotonic_cst": {"sale": 1}}, "cannot hold"),
        ({"kinds": ["columns"]}, "leaves out 'past'"),
    ],
)
def test_clear_errors(params, message):
    with pytest.raises(ValueError, match=message):
        quick(**params).fit(*make_shops(30))


def test_groups_numbered_months_and_a_vanishing_series_are_refused():
    X, y = make_shops(60)
    with pytest.raises(ValueError, match="groups conflicts with series_features"):
        quick().fit(X, y, groups=X["shop"])
    with pytest.raises(ValueError, match="such as 20240229 that spell dates"):
        quick().fit(X.assign(day=X["day"].dt.strftime("%Y%m%d").astype(int)), y)
    with pytest.raises(ValueError, match="In the series 2, y is under"):
        quick().fit(X, np.where(X["shop"] == 2, 1e-3, y))


@pytest.mark.parametrize(("frequency", "late"), [("D", "18h"), ("MS", "27D"), ("QS", "88D")])
def test_a_row_stands_for_its_whole_period(frequency, late):
    X = pd.DataFrame({"day": pd.date_range("2000-01-01", periods=60, freq=frequency)})
    model = quick(series_features=[]).fit(X[:50], np.sin(np.arange(50)))
    assert_array_equal(model.predict(X[50:] + pd.Timedelta(late)), model.predict(X[50:]))


def test_a_known_column_has_its_importance(shops):
    assert shops[0].feature_importances_[2] > 0.001  # the shop's size has most


def test_a_row_whose_past_was_not_kept_gets_a_warning(shops):
    model, X, _, _ = shops
    with pytest.warns(UserWarning, match="16 row.s. of X are older"):
        model.predict(X[:16])


def test_a_blank_time_and_a_stream_are_refused():
    X, y = make_shops(30)
    with pytest.raises(ValueError, match="'day' of X has no time in 1 row"):
        quick().fit(X, y).predict(X.assign(day=X["day"].mask(X.index == 3)))
    with pytest.raises(ValueError, match="partial_fit cannot keep the past"):
        quick().partial_fit(X, y)
