"""scikit-learn's own checks, with none excused."""

import pytest
from helpers import both_presets, small
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
    parametrize_with_checks,
)

from sktransformer import OverparamTransformerClassifier, OverparamTransformerRegressor


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        OverparamTransformerClassifier(),
        OverparamTransformerRegressor(),
        OverparamTransformerClassifier(4, n_steps=30, attention="softmax"),
        OverparamTransformerRegressor(2, n_steps=40, preset="paper"),
    ],
    ids=repr,
)
def test_the_defaults_and_other_settings_pass_check_estimator(estimator):
    check_estimator(estimator)


@parametrize_with_checks(
    [
        OverparamTransformerClassifier(2, n_steps=20, preset="paper"),
        OverparamTransformerClassifier(1, n_steps=30, engine="numpy"),
        OverparamTransformerRegressor(4, n_steps=30),
    ]
)
def test_small_estimators_pass_each_check(estimator, check):
    check(estimator)


@both_presets
def test_column_names_are_checked(preset):
    pytest.importorskip("pandas")
    check_dataframe_column_names_consistency("OverparamTransformerClassifier", small(preset))


@pytest.mark.parametrize("mixin", [ClassifierMixin, RegressorMixin])
def test_no_tag_switches_checks_off(mixin):
    expected = get_tags(type("Plain", (mixin, BaseEstimator), {})())
    accepted = expected.input_tags
    accepted.allow_nan = accepted.three_d_array = accepted.categorical = accepted.string = True
    accepted.sparse = True
    if mixin is ClassifierMixin:
        expected.classifier_tags.multi_label = True
        assert get_tags(OverparamTransformerClassifier()) == expected
    else:
        expected.target_tags.multi_output = True
        assert get_tags(OverparamTransformerRegressor()) == expected
