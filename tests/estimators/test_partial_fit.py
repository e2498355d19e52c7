"""Learning from one batch at a time."""

import pickle

import numpy as np
import pytest
from helpers import (
    assert_same_model,
    both_presets,
    make_sequences,
    make_table,
    small,
    small_regressor,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

pytestmark = pytest.mark.filterwarnings("error")


@both_presets
@pytest.mark.parametrize("make", [make_table, make_sequences])
def test_a_pickle_between_calls_changes_no_bit(preset, make):
    whole, resumed = small(preset), small(preset)
    for seed in range(4):
        whole.partial_fit(*make(seed=seed), classes=[0, 1])
        resumed = pickle.loads(pickle.dumps(resumed.partial_fit(*make(seed=seed), classes=[0, 1])))
    assert_same_model(resumed, whole)
    assert whole.score(*make(seed=9)) > 0.9


@both_presets
def test_single_rows_teach_and_the_state_does_not_grow(preset):
    (X, y), sizes = make_table(200), []
    model = small(preset).partial_fit(X[:1], y[:1], classes=[0, 1, 2])
    for row in range(1, 200):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
        sizes += [len(pickle.dumps(model))] if row in (20, 199) else []
    assert model.score(*make_table(seed=1)) > 0.85
    assert sizes[1] < sizes[0] + 100


@both_presets
def test_the_regressor_follows_a_stream(preset):
    model, rng = small_regressor(preset), np.random.default_rng(0)
    for X in rng.normal(size=(12, 200, 3)):
        model.partial_fit(X, 100 + 10 * X[:, 0])
    assert model.score(X, 100 + 10 * X[:, 0]) > 0.95


def feed(model, X, y, after_fit):
    """Four passes in batches of 200, through a pickle each time."""
    if after_fit:
        model.fit(X[:200], y[:200])
    for start in list(range(0, len(y), 200)) * 4:
        model.partial_fit(X[start : start + 200], y[start : start + 200])
        model = pickle.loads(pickle.dumps(model))
    return model


both_starts = pytest.mark.parametrize("after_fit", [False, True])


@both_starts
def test_a_list_of_quantiles(after_fit):
    rng, levels = np.random.default_rng(0), [0.1, 0.5, 0.9]
    X = rng.normal(size=(2000, 2))
    y = 50 + 5 * X[:, 0] + rng.normal(size=2000)
    model = feed(small_regressor(loss="quantile", quantile=levels), X[:1000], y[:1000], after_fit)
    predicted = model.predict(X[1000:])
    assert (np.diff(predicted) >= 0).all() and np.diff(predicted).mean() < 2.5
    assert_allclose(np.mean(y[1000:, None] < predicted, axis=0), levels, atol=0.08)


@both_starts
@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_log_links(loss, after_fit):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1000, 2))
    mean = 5 * np.exp(X[:, 0])
    y = rng.poisson(mean) if loss == "poisson" else rng.gamma(8, mean / 8)
    model = feed(small_regressor(loss=loss), X, y, after_fit)
    assert np.abs(np.log(model.predict(X) / mean)).mean() < 0.15
    low, high = model.predict_interval(X).T
    assert 0.8 < np.mean((low <= y) & (y <= high)) < 0.97


@both_starts
def test_a_column_of_time(after_fit):
    pd, rng = pytest.importorskip("pandas"), np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=1000)
    X = pd.DataFrame({"x": rng.normal(size=1000), "day": days})
    y = X["x"].to_numpy() + 2 * (days.day_of_week > 4) + rng.normal(0, 0.1, 1000)
    model = feed(small_regressor(time_feature="day"), X[:800], y[:800], after_fit)
    assert model.score(X[800:], y[800:]) > 0.85


@both_starts
def test_histories(after_fit):
    pd, rng = pytest.importorskip("pandas"), np.random.default_rng(0)
    sizes = rng.integers(6, size=600)
    steps = [rng.choice(["order", "call", "refund"], size).tolist() for size in sizes]
    X = pd.DataFrame({"step": steps, "amount": [rng.random(size).tolist() for size in sizes]})
    y = np.array(["refund" in own for own in steps], float)
    model = feed(small_regressor(n_networks=3), X[:400], y[:400], after_fit)
    assert model.score(X[400:], y[400:]) > 0.8


def test_it_goes_on_after_fit_and_the_outer_weights_see_each_batch_first():
    (X, y), (X_new, y_new) = make_table(), make_table(seed=1)
    model = small(n_networks=4).fit(X, y)
    before = log_loss(1 - y_new, model.predict_proba(X_new))
    assert model.partial_fit(X_new, 1 - y_new).held_out_loss_ == pytest.approx(before, rel=1e-4)
    for _ in range(40):
        model.partial_fit(X_new, 1 - y_new)
    assert model.score(X, 1 - y) > 0.9


def test_a_new_level_is_an_unseen_one():
    pd = pytest.importorskip("pandas")
    y = np.arange(40) % 2
    model = small().partial_fit(pd.DataFrame({"a": np.array(["x", "y"])[y]}), y, [0, 1])
    model.partial_fit(pd.DataFrame({"a": ["x", "y", "new"]}), [0, 1, 1])
    assert_array_equal(*model.predict_proba(pd.DataFrame({"a": ["new", "newer"]})))


def test_mistakes_are_named_and_leave_the_model_as_it_was():
    X, y = make_table()
    with pytest.raises(ValueError, match="classes must be passed"):
        small().partial_fit(X, y)
    with pytest.raises(ValueError, match=r"'balanced'.*dict"):
        small(class_weight="balanced").partial_fit(X, y, [0, 1])
    model = small().partial_fit(X, y, [0, 1])
    with pytest.raises(ValueError, match=r"not among the model's classes: \[2\]"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="not the same as on the first call"):
        model.partial_fit(X, y, [0, 1, 2])
    with pytest.raises(ValueError, match="n_networks changed from 2 to 3"):
        model.set_params(n_networks=3).partial_fit(X, y)
    assert_same_model(model, small().partial_fit(X, y, [0, 1]))


@pytest.mark.parametrize("make", [small, small_regressor])
def test_the_columns_of_y_are_matched_by_name(make):
    pd = pytest.importorskip("pandas")
    X = make_table()[0]
    y = pd.DataFrame(X[:, :3] > 0, columns=["a", "b", "c"]).astype(int)
    model = make().partial_fit(X, y)
    shuffled, unnamed = (pickle.loads(pickle.dumps(model)) for _ in range(2))
    model.partial_fit(X, y)
    assert_same_model(shuffled.partial_fit(X, y[["c", "a", "b"]]), model)
    assert_same_model(unnamed.partial_fit(X, y.to_numpy()), model)
    with pytest.raises(ValueError, match=r"\['d'\] in place of the model's \['b'\]"):
        model.partial_fit(X, y.rename(columns={"b": "d"}))
    stopped = [make().fit(X, y, X_val=X, y_val=y[list(order)]) for order in ("abc", "cab")]
    assert_same_model(*stopped)
