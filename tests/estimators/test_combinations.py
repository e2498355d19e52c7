"""Features work beside each other, and after saving."""

import pickle
from itertools import product

import numpy as np
import pytest
from helpers import small_regressor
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
