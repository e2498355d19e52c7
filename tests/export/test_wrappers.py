"""What people ship: searches, thresholds, transformed targets, intervals and skl2onnx's graphs."""

from functools import partial

import helpers
import numpy as np
import pytest
from helpers import make_mixed_frame, make_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from sktransformer.export import to_onnx

pytest.importorskip("ndonnx")
from export.test_onnx import assert_same_answers, run

pd = pytest.importorskip("pandas")
small = partial(helpers.small, n_networks=1, n_steps=20)
small_regressor = partial(helpers.small_regressor, n_networks=1, n_steps=20)
X, Y = helpers.make_overlapping(80)
NAMES = np.array(["late", "paid"])[Y]


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(make_pipeline(small()), {"overparamtransformerclassifier__beta": [3]}, cv=2),
        FixedThresholdClassifier(small(), threshold=0.3, pos_label="late"),
        FixedThresholdClassifier(small(), threshold=0.4, response_method="decision_function"),
        TunedThresholdClassifierCV(small(), scoring=make_scorer(f1_score, pos_label="late"), cv=2),
    ],
    ids=["search", "threshold", "threshold on scores", "tuned threshold"],
)
@pytest.mark.slow
def test_a_decision(model):
    assert_same_answers(FrozenEstimator(model.fit(X, NAMES)), X + 0.01)


@pytest.mark.parametrize(
    "transform", [{"func": np.log1p, "inverse_func": np.expm1}, {"transformer": StandardScaler()}]
)
def test_a_transformed_target(transform):
    model = TransformedTargetRegressor(small_regressor(), **transform)
    assert_same_answers(model.fit(X, np.exp(X)), X)


def test_a_transform_that_has_no_graph_is_named():
    model = TransformedTargetRegressor(
        small_regressor(), transformer=QuantileTransformer(n_quantiles=9)
    )
    with pytest.raises(ValueError, match=r"QuantileTransformer.*regressor_"):
        to_onnx(model.fit(X, X[:, 0]))


@pytest.mark.parametrize(
    "params", [{}, {"loss": "poisson"}, {"loss": "quantile", "quantile": [0.9, 0.5]}], ids=str
)
@pytest.mark.slow
def test_an_interval(params):
    frame, score = make_mixed_frame()
    frame = frame[["price", "shop"]]
    model = small_regressor(**params).fit(frame, np.exp(np.c_[score, -score]))
    _, found = run(to_onnx(model, coverage=0.8), frame)
    assert_allclose(found, model.predict_interval(frame, 0.8).reshape(-1, 4), rtol=1e-5, atol=1e-5)


def test_an_empty_string_and_a_gap_agree():
    frame = pd.DataFrame({"shop": pd.Series(["", None, "a", "b"] * 20, dtype=object)})
    assert_same_answers(small().fit(frame, np.arange(80) % 2), frame[:4])


def test_a_frame_that_is_read_as_a_sequence_has_an_input_for_each_column():
    rows, y = make_table(n_columns=6)
    frame = pd.DataFrame(rows, columns=list("abcdef"))
    model = small("paper", token_dim=2).fit(frame, y)
    assert [given.name for given in to_onnx(model).graph.input] == list("abcdef")
    assert_same_answers(model, frame)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (make_pipeline(StandardScaler(), small()), NAMES),
        (make_pipeline(StandardScaler(), small_regressor()), X[:, 0]),
        (CalibratedClassifierCV(small(), cv=2, ensemble=False), Y),
        (CalibratedClassifierCV(small(), cv=2, ensemble=False), np.arange(80) % 3),
    ],
    ids=["pipeline", "regression", "calibration", "three classes"],
)
@pytest.mark.slow
def test_skl2onnx_converts_what_stands_around_an_estimator(model, y):
    skl2onnx = pytest.importorskip("skl2onnx")
    rows = X.astype(np.float32)
    model.fit(rows, y)
    is_classifier = hasattr(model, "classes_")
    found = run(
        skl2onnx.to_onnx(model, rows[:1], options={"zipmap": False} if is_classifier else None),
        rows,
    )
    expected = getattr(model, "predict_proba", model.predict)(rows).reshape(80, -1)
    assert_allclose(found[-1], expected, atol=1e-4)
    if is_classifier:
        assert_array_equal(found[0], model.predict(rows))


@pytest.mark.parametrize("time_feature", ["auto", "day"])
@pytest.mark.slow
def test_later_rows_with_a_trend_for_each_shop(time_feature):
    days = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=300)})
    X = days.merge(pd.DataFrame({"shop": ["a", "b"]}), how="cross")
    y = np.where(X["shop"] == "a", 1, -0.1) * X.index + 50 + np.sin(X.index)
    model = small_regressor(kinds="auto", n_networks=3, time_feature=time_feature)
    model.fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.9
    predictions, intervals = run(to_onnx(model, coverage=0.8), X)
    assert_allclose(predictions[:, 0], model.predict(X), rtol=1e-5, atol=1e-4)
    assert_allclose(intervals, model.predict_interval(X, 0.8), rtol=1e-5, atol=1e-4)
