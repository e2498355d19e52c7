"""The tools that people put around a model: shap, MAPIE and scikit-learn's selectors."""

import pickle

import numpy as np
import pytest
from helpers import make_mixed_frame, make_sequences, make_table, small, small_regressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import RFE, SelectFromModel

from sktransformer import OverparamTransformerClassifier
from sktransformer.inspection import shap_values

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def frame_model():
    X, score = make_mixed_frame(200)
    X = X.assign(wait=pd.to_timedelta(X.index, "h"))
    return small_regressor(n_steps=150).fit(X, score), X, score


@pytest.mark.parametrize("explainer", ["KernelExplainer", "PermutationExplainer"])
@pytest.mark.slow
def test_shaps_own_explainers(explainer):
    shap = pytest.importorskip("shap")
    X, y = make_table()
    X = pd.DataFrame(X, columns=list("abcd"))
    model = small_regressor().fit(X, y)
    found = getattr(shap, explainer)(model.predict, X[:10])(X[:3])
    assert_allclose(found.values.sum(axis=1) + found.base_values, model.predict(X[:3]), atol=1e-6)


@pytest.mark.slow
def test_every_standard_plot_draws_a_frame_with_gaps(frame_model):
    plt = pytest.importorskip("matplotlib.pyplot")
    shap = pytest.importorskip("shap")
    model, X, _ = frame_model
    rows = pd.concat([X[X["price"].isna()][:2], X[X["shop"].isna()][:2], X[:12]])
    r = shap_values(model, rows, background=X[:5], max_evals=40)
    found = shap.Explanation(
        r.values, r.base_values, r.data, r.display_data, feature_names=r.feature_names
    )
    plots = shap.plots
    for plot, part in [
        *((plot, found) for plot in (plots.violin, plots.beeswarm, plots.bar, plots.heatmap)),
        *((plots.scatter, found[:, name]) for name in ("price", "shop", "placed")),
        *((plot, found[0]) for plot in (plots.waterfall, plots.bar)),
        (lambda row, show: plots.force(row, matplotlib=True, show=show), found[0]),
    ]:
        plt.close("all")
        plot(part, show=False)
        assert plt.gcf().axes
    plt.close("all")


def test_a_constant_column_gets_no_sampled_share():
    X, y = make_table(n_columns=12)
    X[:, 5] = 3
    model = small().fit(X, y)
    found = shap_values(model, X[:3], background=X[:60])
    assert_allclose(found.values[:, 5], 0, atol=1e-12)
    assert_allclose(found.values.sum(axis=1) + found.base_values, model.decision_function(X[:3]))


def test_mapie_on_a_raw_frame(frame_model):
    regression = pytest.importorskip("mapie.regression")
    classification = pytest.importorskip("mapie.classification")
    model, X, score = frame_model
    wrapper = regression.SplitConformalRegressor(model).conformalize(X, score)
    low, high = wrapper.predict_interval(X)[1][:, :, 0].T
    assert np.mean((low <= score) & (score <= high)) == pytest.approx(0.9, abs=0.02)
    wrapper = classification.SplitConformalClassifier(small().fit(X, score > 0))
    assert wrapper.conformalize(X, score > 0).predict_set(X)[1].shape == (200, 2, 1)


@pytest.mark.slow
def test_selectors_find_the_useful_columns():
    X, y = make_table(150, n_columns=7)
    X = X[:, ::-1]
    model = OverparamTransformerClassifier(random_state=0)
    for selector in RFE(model, n_features_to_select=2, step=3), SelectFromModel(model):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [5, 6]


def test_importances_go_to_the_users_columns():
    X, _ = make_mixed_frame()
    y = X.index % 2
    X["note"] = [f"it was a {['poor', 'fine'][c]} day, number {i}" for i, c in enumerate(y)]
    X["visits"] = [[1.0, i % 7] for i in X.index]
    X["id"] = [f"row {i}" for i in X.index]
    model = small(n_networks=3).fit(X, y)
    found = pd.Series(model.feature_importances_, X.columns)
    assert found.sum() == pytest.approx(1)
    assert found.idxmax() == "note"
    assert found["id"] == 0
    assert_array_equal(pickle.loads(pickle.dumps(model)).feature_importances_, found)


def test_importances_of_a_wide_table_and_of_sequences():
    X, y = make_table(200, n_columns=600)
    model = small(kinds=["selected"]).fit(np.roll(X, 333, axis=1), y)
    assert sorted(model.feature_importances_.argsort()[-2:]) == [333, 334]
    assert small(structure="sequence").fit(X[:, :20], y).feature_importances_.shape == (20,)
    assert not hasattr(
        model.set_params(kinds="transformers").fit(*make_sequences()), "feature_importances_"
    )
