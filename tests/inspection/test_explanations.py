"""Explanations for any target, by the user's own names, through scikit-learn's wrappers."""

from functools import partial

import helpers
import numpy as np
import pandas as pd
import pytest
from helpers import make_sequences, pad
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sktransformer.inspection import (
    AttentionDisplay,
    TokenImportanceDisplay,
    attention_maps,
    feature_importances,
    token_importances,
)
from sktransformer.preprocessing import TextEmbedder

small = partial(helpers.small, engine="numpy")
small_regressor = partial(helpers.small_regressor, engine="numpy")
X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=list("abc"))
y = np.where(X["b"] > 0.3, "yes", "no")


def with_sampler(model):
    pipeline = pytest.importorskip("imblearn.pipeline")
    return pipeline.make_pipeline(pytest.importorskip("imblearn.over_sampling").SMOTE(), model)


WRAPPERS = {
    "sampler": with_sampler,
    "search": lambda m: GridSearchCV(make_pipeline(StandardScaler(), m), {}, cv=2),
    "calibration": lambda m: make_pipeline(StandardScaler(), CalibratedClassifierCV(m, cv=2)),
    "frozen": lambda m: CalibratedClassifierCV(FrozenEstimator(m.fit(X, y))),
    "threshold": lambda m: TunedThresholdClassifierCV(m, cv=2),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrappers_are_seen_through(wrapper):
    model = WRAPPERS[wrapper](small()).fit(X, y)
    assert np.abs(token_importances(model, X)).mean(axis=0).argmax() == 1
    assert len(attention_maps(model, X[:2])) == (4 if wrapper == "calibration" else 2)
    result = feature_importances(model, X, y, n_repeats=2, random_state=0)
    assert result.feature_names[result.importances_mean.argmax()] == "b"


def test_any_class_label_or_output_may_be_the_target():
    model = small().fit(X, y)
    assert_allclose(
        token_importances(model, X, target="no"), -token_importances(model, X, target="yes")
    )
    with pytest.raises(ValueError, match=r"target='maybe'.*\['no', 'yes'\]"):
        token_importances(model, X, target="maybe")
    labels = small().fit(X, X > 0)
    assert np.abs(token_importances(labels, X, target=2)).mean(axis=0).argmax() == 2
    outputs = small_regressor(n_steps=150).fit(X, X * [1, 1, 1000])
    assert np.polyfit(X["c"], token_importances(outputs, X, target=2)[:, 2], 1)[0] == pytest.approx(
        1000, rel=0.2
    )
    with pytest.raises(ValueError, match=r"target=None.*outputs"):
        token_importances(outputs, X)


@pytest.mark.parametrize("form", ["list", "padded", "channels first", "frames"])
def test_the_features_of_sequences_are_their_channels(form):
    rows, labels = make_sequences()
    rows = {
        "list": rows,
        "padded": pad(rows),
        "channels first": [row.T for row in rows],
        "frames": [pd.DataFrame(row, columns=list("xyz")) for row in rows],
    }[form]
    model = small(channels_first=form == "channels first").fit(rows, labels)
    result = feature_importances(model, rows, labels, n_repeats=2, random_state=0)
    assert result.feature_names[0] == ("x" if form == "frames" else "channel 0")
    assert result.importances_mean[0] > 0.3 > result.importances_mean[1:].max()


def test_a_mixed_frame_is_explained_by_its_own_columns():
    plt = pytest.importorskip("matplotlib.pyplot")
    frame = X.assign(
        id=[f"row {i}" for i in range(120)],
        day=pd.date_range("2024", periods=120),
        b=[
            f"it was a {'fine' if label == 'yes' else 'poor'} day, number {i}"
            for i, label in enumerate(y)
        ],
    )
    model = small(n_networks=3, kinds=["columns", "phrases", "linear"]).fit(frame, y)
    importances = token_importances(model, frame[:20])
    assert importances.mean(axis=0).argmax() == 1
    assert_array_equal(importances[:, 3], 0)
    display = TokenImportanceDisplay.from_estimator(model, frame)
    assert display.ax_.get_xticklabels()[0].get_text().startswith("b = it was a")
    from_the_left = sorted(display.bars_, key=lambda bar: bar.get_x())
    assert (np.diff([abs(bar.get_height()) for bar in from_the_left]) <= 0).all()
    assert_allclose(display.bars_.datavalues, importances[0], atol=1e-6)
    assert "day: weekday" in " ".join(
        AttentionDisplay.from_estimator(model, frame, network=0).tokens
    )
    assert AttentionDisplay.from_estimator(model, frame, network=1).tokens[:2] == ["it", "was"]
    assert "no attention" in AttentionDisplay.from_estimator(model, frame, network=2).title
    plt.close("all")


def test_a_frozen_network_is_described_as_it_is():
    model = small(n_networks=1, kinds=["linear"]).fit(X, y)
    (described,), (maps,) = model.architectures_, attention_maps(model, X)
    assert (described["attention"], described["n_heads"], maps.size) == ("none", 0, 0)
    start, fitted = (model.network_weights(0, initial=initial) for initial in (True, False))
    assert fitted["readout_output"].any() and not start["readout_output"].any()
    assert model.radius_[0] == np.inf and {"encoding_centre", "link_values"} <= fitted.keys()


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow", "frames"])
def test_importances_name_the_fields_of_a_history(histories, library):
    frame, labels = histories
    if library == "frames":
        events = frame.drop(columns="age")[1:].iterrows()
        frame, labels = [pd.DataFrame(dict(row)) for _, row in events], labels[1:]
    elif library != "pandas":
        module = pytest.importorskip(library)
        frame = (module.DataFrame if library == "polars" else module.table)(frame.to_dict("list"))
    result = feature_importances(small().fit(frame, labels), frame, labels, n_repeats=1)
    found = dict(zip(result.feature_names, result.importances_mean, strict=True))
    assert found.pop("what") > 0.2 > max(found.values()) and {"when", "amount"} <= found.keys()


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_importances_name_the_fields_of_a_list_of_structs(histories, library):
    frame, labels = histories
    events = [pd.DataFrame(dict(row)).to_dict("records") for _, row in frame.iloc[:, 1:].iterrows()]
    module = pytest.importorskip(library)
    make = module.table if library == "pyarrow" else module.DataFrame
    frame = make({"age": frame["age"].tolist(), "log": events})
    result = feature_importances(small().fit(frame, labels), frame, labels, n_repeats=1)
    assert result.feature_names.tolist() == ["age", "log.what", "log.when", "log.amount"]
    assert result.importances_mean[1] > 0.2 > np.delete(result.importances_mean, 1).max()


def test_attention_names_the_events_in_the_order_of_time(histories):
    plt, (frame, labels) = pytest.importorskip("matplotlib.pyplot"), histories
    model = small(kinds=["events", "linear"]).fit(frame, labels)
    expected = [f"{i}: {frame['what'][1][i]}" for i in np.argsort(frame["when"][1])]
    assert AttentionDisplay.from_estimator(model, frame, row=1).tokens == expected
    assert attention_maps(model, frame)[0].shape[3:] == (6, 6)
    display = TokenImportanceDisplay.from_estimator(model, frame, row=1)
    assert display.ax_.get_xticklabels()[0].get_text() == f"what = {len(expected)} events"
    plt.close("all")


@pytest.mark.parametrize("library", ["pyarrow", "pandas"])
def test_string_views_can_be_shuffled(library):
    arrow = pytest.importorskip("pyarrow")
    table = arrow.table({"a": X["a"], "b": arrow.array(y.tolist(), arrow.string_view())})
    table = table.to_pandas(types_mapper=pd.ArrowDtype) if library == "pandas" else table
    result = feature_importances(small().fit(table, y), table, y, n_repeats=1)
    assert result.importances_mean[1] > 0.3


def test_bars_show_the_users_own_values_behind_a_scaler():
    plt = pytest.importorskip("matplotlib.pyplot")
    nothing = make_pipeline("passthrough")
    model = make_pipeline(nothing, StandardScaler(), small_regressor()).fit(X, X["b"])
    display = TokenImportanceDisplay.from_estimator(model, X)
    assert display.tokens == list("abc") and display.values == X.iloc[0].tolist()
    assert display.title == f"Prediction: {model.predict(X[:1])[0]:.4g}"
    plt.close("all")


def test_feature_importances_of_empty_rows_and_of_sentences():
    rows, y = make_sequences()
    rows[0] = rows[0][:0]
    result = feature_importances(small().fit(rows, y), rows, y, n_repeats=1)
    assert result.importances_mean.argmax() == 0
    texts = ["so good" if label else "so bad" for label in y]
    model = make_pipeline(TextEmbedder(), small()).fit(texts, y)
    assert feature_importances(model, texts, y, random_state=0).importances_mean[0] > 0.3


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_folds_that_select_other_columns_are_not_averaged(output):
    def first_rows(X, y):  # a score that differs from fold to fold
        return np.arange(3) == int(X[0, 0] == first)

    first, selector = X.iloc[0, 0], SelectKBest(first_rows, k=1).set_output(transform=output)
    model = CalibratedClassifierCV(make_pipeline(selector, small()), cv=2).fit(X, y)
    with pytest.raises(ValueError, match="cannot be averaged"):
        token_importances(model, X)


def test_a_pipeline_may_change_the_channels():
    rows, labels = make_sequences()
    frames = [pd.DataFrame(row, columns=list("abc")) for row in rows]
    select = FunctionTransformer(lambda frames: [frame[["a"]] for frame in frames])
    model = make_pipeline(select, small()).fit(frames, labels)
    found = feature_importances(model, frames[:30], labels[:30], n_repeats=1, random_state=0)
    assert found.feature_names.tolist() == list("abc")
    assert found.importances_mean[0] > 0.2 and not found.importances_mean[1:].any()


def test_flat_rows_of_whole_tokens_have_channels():
    rows, labels = make_sequences()
    flat = [row.ravel() for row in rows]
    model = small(token_dim=3).fit(flat, labels)
    found = (
        feature_importances(model, X, labels, n_repeats=1, random_state=0) for X in (flat, rows)
    )
    assert_array_equal(*(result.importances for result in found))
