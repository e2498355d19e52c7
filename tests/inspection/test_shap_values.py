"""Shares that add up to the answer, and the training rows that it leaned on."""

import itertools
from functools import partial

import helpers
import numpy as np
import pandas as pd
import pytest
from helpers import make_mixed_frame, make_sequences, make_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_documentation import blocks

from sktransformer.inspection import _attributions, attended_rows, shap_values
from sktransformer.preprocessing import TextEmbedder

small = partial(helpers.small, engine="numpy")
small_regressor = partial(helpers.small_regressor, engine="numpy")
pytestmark = pytest.mark.filterwarnings("error")


def assert_adds_up(found, answers):
    assert_allclose(found.base_values + found.values.sum(axis=1), answers, rtol=1e-5, atol=1e-5)


def by_definition(predict, row, background):
    """Each column's mean gain over every order of the columns, from predictions on frames."""
    shares, orders = np.zeros(len(row)), list(itertools.permutations(range(len(row))))
    for order in orders:
        mixed = background.copy()
        for j in order:
            shares[j] -= predict(mixed).mean()
            mixed.isetitem(j, pd.array([row.iloc[j]] * len(mixed), mixed.dtypes.iloc[j]))
            shares[j] += predict(mixed).mean()
    return shares / len(orders)


@pytest.fixture(scope="module")
def frame_model():
    X, score = make_mixed_frame()
    X = X[["price", "shop", "placed"]]
    return small(n_networks=3).fit(X, score > 0), X


def test_few_columns_get_their_exact_attributions_values(frame_model):
    model, X = frame_model
    found = shap_values(model, X[:2], background=X[10:30])
    for i in range(2):
        expected = by_definition(model.decision_function, X.iloc[i], X[10:30])
        assert_allclose(found.values[i], expected, atol=1e-8)
    assert_allclose(found.base_values, model.decision_function(X[10:30]).mean())
    assert found.feature_names == list(X) and found.display_data[1, 1] == X["shop"][1]


def test_sampled_values_add_up_and_are_near_the_exact_ones():
    X = np.random.default_rng(0).normal(size=(200, 7))
    model = small_regressor(n_steps=100).fit(X, X @ np.arange(7) + 2 * X[:, 0] * X[:, 1])
    exact, found = (shap_values(model, X[:3], background=X[:30], max_evals=n) for n in (9999, None))
    assert_adds_up(found, model.predict(X[:3]))
    assert_allclose(found.base_values, exact.base_values)
    assert 0 < np.linalg.norm(found.values - exact.values) < 0.15 * np.linalg.norm(exact.values)
    assert_allclose(shap_values(model, X[2:3], background=X[:30]).values[0], found.values[2])


@pytest.mark.parametrize("n_background", [0, 40])
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_raw_frame_with_an_id(library, n_background):
    X, score = make_mixed_frame()
    X = X.assign(id=[f"row{i}" for i in range(120)], extra=score % 1)
    if library == "polars":
        pytest.importorskip("pyarrow")
        X = pytest.importorskip("polars").from_pandas(X.astype({"size": str}))
    model = small_regressor(loss="poisson").fit(X, np.exp(score))
    found = shap_values(model, X[:4], background=X[:n_background] if n_background else None)
    assert_adds_up(found, model.predict(X[:4]))
    assert found.values[:, 0].all() and not found.values[:, 6].any()


def test_any_class_label_or_quantile_may_be_the_target():
    X, y = make_table(n_classes=3)
    model, rows = small().fit(X, y), X[:3]
    assert_adds_up(shap_values(model, rows), model.decision_function(rows).max(axis=1))
    assert_adds_up(shap_values(model, rows, target=2), model.decision_function(rows)[:, 2])
    model = small().fit(X, X > 0)
    assert_adds_up(shap_values(model, rows, target=1), model.decision_function(rows)[:, 1])
    model = small_regressor(loss="quantile", quantile=[0.9, 0.1]).fit(X, X[:, 0])
    assert_adds_up(shap_values(model, rows, target=1), model.predict(rows)[:, 1])


def test_through_a_search_around_a_pipeline():
    X, y = make_table()
    X = pd.DataFrame(X, columns=list("abcd"))
    chosen = make_column_transformer((StandardScaler(), ["c", "a"]))
    model = GridSearchCV(make_pipeline(chosen, small()), {}, cv=2).fit(X, y)
    found = shap_values(model, X[:6], background=X[:20])
    assert_adds_up(found, model.decision_function(X[:6]))
    assert found.feature_names == ["c", "a"]
    assert np.abs(found.values).mean(axis=0).argmax() == 1


def test_the_tokens_of_ragged_and_long_sequences():
    rows, y = make_sequences()
    model = small("paper", n_steps=5).fit(rows, y)
    new = [rows[0][:0], rows[1][:2], np.tile(rows[2][:2], (40, 1))]
    found = shap_values(model, new, background=rows[:5])
    assert_adds_up(found, model.decision_function(new))
    assert_array_equal(found.values[:, [0, 2, 79]] != 0, [[0, 0, 0], [1, 0, 0], [1, 1, 1]])


@pytest.mark.parametrize("form", ["column", "pipeline"])
def test_a_texts_share_is_divided_among_its_words(form):
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    X = [f"a {['poor', 'fine'][c]} day in {rng.integers(1950, 2000)}" for c in y]
    X[2], model, name = None, make_pipeline(TextEmbedder(), small()), "text"
    if form == "column":
        X = pd.DataFrame({"x": rng.normal(size=100), "note": X})
        model = small()
        name = "note"
    found = shap_values(model.fit(X, y), X[:3])
    assert_adds_up(found, model.decision_function(X[:3]))
    poor, fine, empty = map(dict, found.words[name])
    assert min(poor, key=poor.get) == "poor" and max(fine, key=fine.get) == "fine" and not empty
    assert sum(fine.values()) == pytest.approx(found.values[1, form == "column" :].sum())


def test_a_historys_share_is_divided_among_its_events_in_the_order_given(histories):
    X, y = histories
    model = small(n_networks=3, n_steps=100).fit(X, y)
    found = shap_values(model, X[:12], background=X[20:60])
    assert_adds_up(found, model.decision_function(X[:12]))
    assert np.abs(found.values).mean(axis=0).argmax() == 1
    assert [len(own) for own in found.events["what"]] == [len(own) for own in X["what"][:12]]
    for i in np.flatnonzero(y[:12]):
        assert X["what"][i][found.events["what"][i].argmax()] == "alarm"
        assert found.events["what"][i].sum() == pytest.approx(found.values[i, 1:].sum())


def test_long_work_shows_its_progress(frame_model, capsys, monkeypatch):
    model, X = frame_model
    shap_values(model, X[:1])
    assert not capsys.readouterr().err
    monkeypatch.setattr(_attributions, "SILENT_SECONDS", 0)
    shap_values(model, X[:2])
    assert "2/2 rows" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore")
def test_the_result_goes_into_shaps_plots(frame_model):
    plt, shap = pytest.importorskip("matplotlib.pyplot"), pytest.importorskip("shap")
    model, X = frame_model
    namespace = {"r": shap_values(model, X[:9], background=X[:9])}
    exec(*blocks("doc/inspection.md", "py"), namespace)
    explanation = namespace["explanation"]
    plt.close("all")
    ax = shap.plots.waterfall(explanation[1], show=False)
    assert f"{X['shop'][1]} = shop" in [label.get_text() for label in ax.get_yticklabels()]
    for plot in shap.plots.beeswarm, shap.plots.bar:
        plt.close("all")
        plot(explanation, show=False)
    plt.close("all")


@pytest.mark.parametrize("options", [{"max_evals": 0}, {"target": 7}, {"background": [1, 2]}])
def test_bad_options_are_named(options):
    X, y = make_table()
    with pytest.raises(ValueError, match=next(iter(options))):
        shap_values(small(n_steps=2).fit(X, y), X, **options)


def test_attention_to_rows_gives_the_answer_of_its_network():
    X, y = make_table()
    X, y, weights = np.r_[X, X[:9]], np.r_[X[:, 0], X[:9, 0]], np.arange(99) % 3
    model = small_regressor(n_networks=1, kinds=["neighbours"], store_rows=True).fit(X, y, weights)
    model.outer_weights_, new = np.ones(1), make_table(seed=1)[0].clip(-1, 1)
    found = attended_rows(model, new, n_rows=1000)
    assert found.weight == 1 and weights[found.indices].all()
    assert (np.diff(found.attention) <= 0).all()
    assert_allclose(found.attention.sum(axis=1), 1, rtol=1e-5)
    means = (found.attention * y[found.indices]).sum(axis=1)
    assert np.corrcoef(means, model.predict(new))[0, 1] > 0.999999


def test_a_row_leans_on_rows_of_its_class():
    X, y = make_table(n_classes=3)
    model = make_pipeline(
        StandardScaler(), small(n_networks=3, kinds=["neighbours", "linear"], store_rows=True)
    )
    found = attended_rows(model.fit(X, y), make_table(n_classes=3, seed=1)[0], n_rows=3)
    assert found.indices.shape == (90, 3) and np.mean(y[found.indices] == y[:, None]) > 0.9


def test_models_that_cannot_name_training_rows():
    X, y = make_table()
    with pytest.raises(ValueError, match="store_rows=True"):
        attended_rows(small(store_rows=False, n_steps=2).fit(X, y), X)
    with pytest.raises(ValueError, match="ensemble=False"):
        attended_rows(CalibratedClassifierCV(small(n_steps=2), cv=2).fit(X, y), X)
