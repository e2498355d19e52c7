"""The classifier inside scikit-learn's pipelines, searches and ensembles."""

import numpy as np
import pytest
from helpers import (
    assert_same_model,
    assert_valid_probabilities,
    both_presets,
    make_sequences,
    make_table,
    pad,
    small,
)
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

pytestmark = pytest.mark.filterwarnings("error")


@both_presets
def test_grid_search_over_the_papers_three_parameters(preset):
    X, y = make_table()
    grid = {"n_networks": [1, 5], "beta": [0.1, np.log], "n_steps": [1, 30]}
    search = GridSearchCV(small(preset), grid, cv=2, scoring="neg_log_loss", error_score="raise")
    search.fit(X, y)
    scores = search.cv_results_["mean_test_score"].reshape(2, 2, 2)
    assert all(np.diff(scores, axis=axis).any() for axis in range(3))  # each has an effect
    assert search.best_params_["beta"] is np.log
    assert search.best_params_["n_steps"] == 30
    assert search.score(X, y) > -0.3


@both_presets
@pytest.mark.parametrize("form", [list, pad])
def test_cross_validation_on_sequences(preset, form):
    rows, y = make_sequences()
    rows[0] = np.tile(rows[0], (7, 1))  # one fold is tested on a row longer than any it trained on
    assert cross_val_score(small(preset), form(rows), y, cv=3, error_score="raise").min() > 0.8


def test_folds_are_stratified():
    X, y = make_table(n_classes=3)
    order = np.argsort(y)  # without stratifying, each fold would be tested on an unseen class
    assert cross_val_score(small(), X[order], y[order], cv=3).min() > 0.8


@both_presets
def test_pipeline_passes_sample_weight_on(preset):
    X, y = make_table()
    weights = np.linspace(0.1, 2, len(y))
    pipeline = Pipeline([("scale", StandardScaler()), ("classify", small(preset))])
    pipeline.fit(X, y, classify__sample_weight=weights)
    assert_same_model(pipeline[-1], small(preset).fit(pipeline[0].transform(X), y, weights))


@both_presets
def test_pipeline_transforms_and_routes_the_validation_rows(preset):
    (X, y), (X_val, y_val) = make_table(), make_table(30, seed=1)
    X, X_val, weights = 100 * X + 5, 100 * X_val + 5, np.linspace(0.1, 2, 30)
    with config_context(enable_metadata_routing=True):
        model = small(preset).set_fit_request(X_val=True, y_val=True, sample_weight_val=True)
        steps = [("scale", StandardScaler()), ("classify", model)]
        pipeline = Pipeline(steps, transform_input=["X_val"])
        pipeline.fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights)
    scale = pipeline[0].transform
    expected = small(preset).fit(
        scale(X), y, X_val=scale(X_val), y_val=y_val, sample_weight_val=weights
    )
    assert_same_model(pipeline[-1], expected)


def test_cross_validation_routes_sample_weight():
    X, y = make_table()
    weights, train, test = np.linspace(0.1, 2, len(y)), np.arange(60), np.arange(60, 90)
    with config_context(enable_metadata_routing=True):
        model = small().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        params = {"sample_weight": weights}
        result = cross_validate(
            model, X, y, cv=[(train, test)], params=params, return_estimator=True
        )
    assert_same_model(result["estimator"][0], small().fit(X[train], y[train], weights[train]))


@both_presets
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_calibration(preset, method, n_classes):
    X, y = make_table(n_classes=n_classes)
    model = CalibratedClassifierCV(small(preset), method=method, cv=2).fit(X, y)
    assert_valid_probabilities(model, X)
    assert model.score(X, y) > 0.9


def test_calibration_on_sequences():
    rows, y = make_sequences()
    model = CalibratedClassifierCV(small(), cv=2).fit(rows, y)
    assert model.score(rows, y) > 0.9


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: AdaBoostClassifier(model, n_estimators=2, random_state=0),
        lambda model: BaggingClassifier(model, n_estimators=2, random_state=0),
        lambda model: StackingClassifier([("mixture", model)], GaussianNB(), cv=2),
        OneVsRestClassifier,
        lambda model: make_pipeline(StandardScaler(), model),
    ],
    ids=["boosting", "bagging", "stacking", "one_vs_rest", "pipeline"],
)
def test_other_wrappers(wrap):
    model = wrap(small(n_networks=4)).fit(*make_table(n_classes=3))
    assert model.score(*make_table(n_classes=3, seed=1)) > 0.9


def test_permutation_importance_finds_the_useful_columns():
    X, y = make_table()
    found = permutation_importance(small().fit(X, y), X, y, scoring="neg_log_loss", random_state=0)
    assert set(np.argsort(found.importances_mean)[-2:]) == {0, 1}
