"""``summary``: what a model read, is made of, scores and stores."""

import re
from functools import partial

import numpy as np
import pytest
from helpers import make_table, small, small_regressor
from sklearn import metrics
from sklearn.pipeline import make_pipeline

from sktransformer.inspection import summary


def figures(model):
    pattern = r"Its (\w+) is measured.*\n  this model: (\S+)\n  a constant: (\S+)"
    metric, ours, constant = re.search(pattern, str(summary(model))).groups()
    return getattr(metrics, metric), float(ours), float(constant)


@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "quantile", "poisson", "gamma"]
)
def test_a_metric_of_scikit_learn_reproduces_a_regressors_score(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = 500 * np.exp(X[:, 0] + rng.normal(0, 0.3, 200))
    model = small_regressor(loss=loss, quantile=0.8, oob_score=True).fit(X, y)
    metric, ours, constant = figures(model)
    metric = partial(metric, alpha=0.8) if loss == "quantile" else metric
    best = {"absolute_error": np.median(y), "quantile": np.quantile(y, 0.8)}.get(loss, y.mean())
    assert ours == pytest.approx(metric(y, model.oob_prediction_), rel=1e-3)
    assert constant == pytest.approx(metric(y, np.full(200, best)), rel=1e-3)


def test_and_a_classifiers_behind_a_pipeline():
    X, y = make_table(n_classes=3)
    model = make_pipeline(small(oob_score=True)).fit(X, y)
    metric, ours, constant = figures(model)
    assert ours == pytest.approx(metric(y, model[-1].oob_decision_function_), rel=1e-3)
    assert constant == pytest.approx(np.log(3), rel=1e-3)


@pytest.mark.parametrize("kind", ["columns", "linear", "prototypes", "neighbours", "levels"])
def test_it_says_whether_training_rows_are_stored(kind):
    text = str(summary(small(kinds=[kind], n_steps=5, store_rows=True).fit(*make_table())))
    assert ("stores no training rows" in text) == (kind in ("columns", "linear"))
    assert re.search(rf"{kind} \(\d\): 100% of the weight", text)


def test_it_names_the_teachers():
    text = str(summary(small(kinds=["prototypes"], n_steps=5).fit(*make_table())))
    assert re.search(r"columns \(2\): 100% of the weight\n  taught by: prototypes \d+%", text)
    assert "stores no training rows" in text


def test_a_stream_has_no_score():
    assert "no score" in str(summary(small().partial_fit(*make_table(), [0, 1])))


def test_a_columns_name_stays_text_in_a_notebook():
    X, y = make_table()
    X = pytest.importorskip("pandas").DataFrame(X, columns=["<script>", "a & b", "c", "d"])
    html = summary(small().fit(X, y))._repr_html_()
    assert "&lt;script&gt;, a &amp; b" in html
    assert "<script>" not in html
