"""Features work beside each other, and after saving."""

import pickle
from itertools import product

import numpy as np
import pytest
from helpers import make_overlapping, make_table, small, small_regressor
from numpy.testing import assert_array_equal
from scipy.stats import spearmanr

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error")

LOSSES = {
    "mean": {},
    "counts": {"loss": "poisson"},
    "quantiles": {"loss": "quantile", "quantile": [0.2, 0.5, 0.8]},
}
OPTIONS = {
    "time": {"time_feature": "day", "oob_score": True},
    "private": {"store_rows": False, "oob_score": True},
    "transformers": {"kinds": "transformers"},
    "paper": {"preset": "paper", "n_networks": 2, "time_feature": "day"},
}


def make_orders(n=240):
    """A date, a level and a number, beside a history of amounts. y is a count."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=n),
            "shop": rng.choice(["a", "b", "c"], n),
            "size": rng.normal(size=n),
            "amounts": [rng.normal(size=k).tolist() for k in rng.integers(5, size=n)],
        }
    )
    mean = np.exp(2 + 0.5 * X["size"] + 0.5 * (X["shop"] == "a"))
    return X, rng.poisson(mean), mean


@pytest.mark.parametrize(("loss", "option"), list(product(LOSSES, OPTIONS)))
def test_a_fit_with_groups_and_weights_is_saved_and_streamed(loss, option):
    X, y, mean = make_orders()
    X = X.drop(columns="amounts") if option == "paper" else X
    model = small_regressor(**{"n_networks": 5} | LOSSES[loss] | OPTIONS[option])
    model.fit(X, y, 1 + np.arange(len(y)) % 2, groups=np.arange(len(y)) // 3)
    opened = pickle.loads(pickle.dumps(model))
    assert_array_equal(opened.predict_interval(X), model.predict_interval(X))
    for each in model, opened:
        each.set_params(oob_score=False).partial_fit(X[-60:], y[-60:])
    predicted = opened.predict(X)
    assert_array_equal(predicted, model.predict(X))
    assert spearmanr(predicted.reshape(len(y), -1).mean(axis=1), mean).statistic > 0.6


def test_out_of_bag_answers_after_a_warm_start_that_adds_no_network():
    X, y = make_table(200)
    model = small(n_networks=4, warm_start=True, oob_score=True, kinds=["columns"])
    assert model.fit(X[:100], y[:100]).fit(X, y).oob_score_ > 0.9
    timed = small(warm_start=True, oob_score=True, time_feature=3).fit(X, y)
    before = timed.oob_score_, timed.held_out_loss_
    assert (timed.fit(X, y).oob_score_, timed.held_out_loss_) == before


def test_a_stream_continues_a_fit_whose_kinds_it_cannot_train():
    X, y = make_overlapping(90)
    model = small(kinds=["columns", "neighbours"], store_rows=True).fit(X, y)
    before = model.network_outputs(X)
    after = model.partial_fit(X, y).network_outputs(X)
    assert (after != before).any(axis=0).tolist() == [True, False]


def test_score_leaves_out_gaps_and_matches_columns_by_name():
    X, _ = make_table(200)
    targets = pd.DataFrame(X[:, :2], columns=["a", "b"])
    is_gap = np.random.default_rng(0).random(targets.shape) < 0.2
    for model, y in (
        (small_regressor(n_networks=4), targets),
        (small(n_networks=4), 1.0 * (targets > 2)),
    ):
        model.fit(X, y.mask(is_gap))
        assert model.score(X, y.mask(is_gap)[["b", "a"]]) > 0.85
