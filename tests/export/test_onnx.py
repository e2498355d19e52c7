"""The exported graph, and the definitions that it is traced from, answer as the estimator does."""

import pickle
from functools import cache, partial
from pathlib import Path

import helpers
import numpy as np
import pandas as pd
import pytest
from fixtures.make_classifier_fixture import as_input
from helpers import make_mixed_frame, make_sequences, make_table, pad
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from test_documentation import blocks

from sktransformer._base import fitted_model
from sktransformer._columns.cells import Cells
from sktransformer._columns.datetime import DatetimeColumn
from sktransformer.export import _definitions, to_onnx
from sktransformer.export._definitions import Namespace

ndonnx = pytest.importorskip("ndonnx")
runtime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("error", "ignore:.*(is later|unseen levels)")

small = partial(helpers.small, engine="numpy", n_steps=8)
small_regressor = partial(helpers.small_regressor, engine="numpy", n_steps=8)
KINDS = ["columns", "bins", "selected", "neighbours", "levels", "repeats", "prototypes", "linear"]


def run(graph, X):
    session = runtime.InferenceSession(graph.SerializeToString())
    if not hasattr(X, "columns"):
        return session.run(None, {"X": X})
    return session.run(None, {own.name: as_cells(X[own.name]) for own in session.get_inputs()})


def as_cells(column):
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp("1970", tz=column.dt.tz and "UTC")).dt.total_seconds()
    if column.dtype.kind in "fiub":
        return column.to_numpy(float)[:, None]
    return np.array([["" if pd.isna(cell) else str(cell)] for cell in column], object)


def assert_same_answers(model, X):
    found = run(to_onnx(model), X)
    if hasattr(model, "classes_"):
        assert_array_equal(found[0], model.predict(X))
    expected = getattr(model, "predict_proba", model.predict)(X).reshape(len(X), -1)
    assert np.ptp(expected, axis=0).max() > 1e-4
    assert_allclose(found[-1], expected, rtol=1e-6, atol=1e-6)


def frames(seed):
    """Training rows that repeat; and new ones, some of them seen, far out or with unseen levels."""
    (X, score), new = make_mixed_frame(120, seed), make_mixed_frame(40, seed + 100)[0]
    new.loc[:3, ["shop", "price"]] = "elsewhere", 1e4
    new.loc[4, "shop"] = "SHOP 1"
    return pd.concat([X, X[:50]]), np.r_[score, score[:50]], pd.concat([new, X[:10]])


def with_every_weight(model):
    model.outer_weights_ = (model.outer_weights_ + 1 / model.n_networks) / 2
    return model


@pytest.mark.parametrize(
    ("seed", "params"),
    [
        (0, {"n_networks": 9, "kinds": [*KINDS, "constant"], "store_rows": True}),
        (1, {"n_networks": 3, "kinds": "auto", "time_feature": "placed"}),
        (2, {"n_networks": 1, "attention": "softmax", "n_layers": 2, "readout": "max"}),
        (3, {"n_networks": 1, "encoding": "linear", "readout": "mean"}),
        (4, {"n_networks": 1, "preset": "paper", "n_heads": 1, "n_steps": 3}),
    ],
)
def test_a_classifier_of_a_frame(seed, params):
    X, score, new = frames(seed)
    y = np.array(["low", "middle", "high"])[np.searchsorted([-0.5, 0.5][: 1 + seed % 2], score)]
    assert_same_answers(with_every_weight(small(**params).fit(X, y)), new)


@pytest.mark.parametrize(
    "params",
    [
        {"time_feature": "placed", "n_networks": 3},
        {"loss": "poisson", "kinds": ["neighbours", "repeats"], "store_rows": True},
        {"loss": "gamma", "kinds": ["bins"], "n_networks": 1},
        {"loss": "quantile", "quantile": [0.9, 0.1, 0.5], "kinds": ["neighbours", "linear"]},
        {"loss": "absolute_error", "kinds": ["linear"], "n_networks": 1},
    ],
)
def test_a_regressor_of_two_targets(params):
    X, score, new = frames(0)
    y = np.column_stack([np.exp(2 * score), 100 + 5 * X["price"].fillna(1)])
    names = ["price", "shop", "placed" if "time_feature" in params else "paid"]
    assert_same_answers(with_every_weight(small_regressor(**params).fit(X[names], y)), new[names])


def test_a_trend_that_stops_at_zero():
    X = np.arange(150.0)[:, None]
    y = np.maximum(98 - X[:, 0], 0)
    model = small_regressor(n_networks=1, time_feature=0).fit(X[:100], y[:100])
    assert model.predict(X).min() == 0
    assert_same_answers(model, X)


def test_a_wide_array_with_several_labels_and_a_value_that_stands_for_a_gap():
    X, y = make_table(n_columns=50)
    X[::7, 1], X[::5, 2] = np.nan, 9999
    assert_same_answers(small(n_networks=1).fit(X, np.column_stack([y, X[:, 3] > 0])), X)


def test_levels_in_groups_of_columns_of_which_the_last_is_short():
    X, y = make_table(n_columns=43)
    codes = [0, 1, 6, 42]
    X[:, codes] = X[:, codes].round().clip(0, 2)
    X = pd.DataFrame(X).add_prefix("c").astype({f"c{j}": int for j in codes})
    model = small(n_networks=2, kinds=["columns"], categorical_features=codes).fit(X, y)
    assert model.architectures_[0]["group"] == 2
    _, found = run(to_onnx(model), X.astype({f"c{j}": str for j in codes}))
    assert_allclose(found, model.predict_proba(X), atol=1e-6)


def test_differences_and_combinations():
    rng = np.random.default_rng(0)
    traits = rng.choice(list("abcde"), (70, 7))[rng.integers(70, size=700)]
    X = pd.DataFrame(traits).add_prefix("trait ").assign(bill=np.exp(rng.normal(6, 2, 700)))
    X["paid"] = X["bill"] * rng.choice([1, 0.99, np.nan], 700, p=[0.5, 0.45, 0.05])
    model = small(n_networks=1).fit(X[:600], X["paid"][:600] < X["bill"][:600])
    assert len(fitted_model(model).transform.related_columns) == 2
    X.loc[690:, "trait 0"] = "a"
    assert_same_answers(model, X[600:])


def test_spelled_and_ordered_columns_and_local_times():
    X, score = make_mixed_frame()
    grades = pd.Categorical.from_codes(np.arange(120) % 50, [f"g{j}" for j in range(60)], True)
    clean = X[["price", "placed"]].assign(grade=grades)
    spelled = clean.assign(
        price=X["price"].map("${:,.15f}".format, na_action="ignore").fillna("?"),
        placed=X["placed"].map(pd.Timestamp.isoformat, na_action="ignore"),
    )
    model = small_regressor(n_networks=1).fit(spelled, score)
    found = run(to_onnx(model), clean.assign(placed=X["placed"].dt.tz_localize(None)))
    assert_allclose(found[0][:, 0], model.predict(spelled), atol=1e-6)


def test_the_manuals_example():
    exec(*blocks("doc/production.md", "python"), found := {})
    rows = pd.DataFrame({name: cells[:, 0] for name, cells in found["rows"].items()})
    assert_allclose(found["probabilities"], found["clf"].predict_proba(rows), atol=1e-6)
    assert found["label"][0] == "late"


def test_a_model_without_weight():
    X, y = make_table()
    model = small_regressor(n_networks=1).fit(X, y)
    model.outer_weights_ = np.zeros(1)
    assert_allclose(run(to_onnx(model), X)[0][:, 0], model.predict(X))


@pytest.mark.parametrize("params", [{"n_layers": 2}, {"attention": "softmax", "readout": "max"}])
def test_the_paper_preset_on_padded_sequences(params):
    rows, y = make_sequences()
    model, X = small("paper", n_networks=1, **params).fit(rows, y), pad(rows)
    X[0], X[1, 0] = np.nan, np.nan
    assert_same_answers(model, X)


@pytest.mark.parametrize("zone", [None, 3600, "Australia/Lord_Howe"])
def test_dates_of_any_century_and_around_changes_of_the_clock(zone):
    start = pd.Timestamp("2024-10-05", tz="UTC").timestamp()
    span = (-2.1e9, 4e9) if isinstance(zone, str) else (-2e10, 2e10)
    seconds = np.r_[start + 900 * np.arange(96), np.random.default_rng(0).integers(*span, 900)]
    dates = pd.Series(np.r_[seconds, np.nan].astype("M8[s]"), name="when")
    dates = dates.dt.tz_localize(zone and "UTC")
    column = DatetimeColumn(zone=zone)
    cells = ndonnx.argument(shape=("n", 1), dtype=ndonnx.float64)
    graph = ndonnx.build({"when": cells}, {"out": column.trace(Namespace(ndonnx), cells)})
    assert_allclose(run(graph, dates.to_frame())[0], column.values(Cells(dates, "X")), atol=1e-8)


@pytest.mark.skipif(not hasattr(np, "concat"), reason="NumPy 1 lacks the array API")
@pytest.mark.parametrize("kind", KINDS)
def test_each_family_computes_its_definition(kind):
    X, score, new = frames(1)
    estimator = with_every_weight(
        small(kinds=[kind, "constant"], store_rows=True).fit(X, score > 0)
    )
    model = fitted_model(estimator)
    rows = model.transform.rows(model.transform.read(new, ""), slice(None)).main.as_block()
    expected = _definitions.mixture(Namespace(np), model.mixture, rows, 1)[:, 0]
    assert np.ptp(expected) > 1e-3
    assert_allclose(estimator.decision_function(new), expected, atol=1e-9)


@cache
def saved(version):
    return pickle.loads(
        (Path(__file__).parents[1] / f"fixtures/classifier_{version}.pkl").read_bytes()
    )


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *((1, name) for name in ("paper, raw", "linear, categories", "bins, table")),
        *((2, name) for name in ("frame, paper", "quantities", "quantile, stream")),
    ],
)
def test_models_of_earlier_formats(version, name):
    model, X, _ = saved(version)[name]
    assert_same_answers(model, as_input(X))


def test_what_cannot_be_exported_is_refused_by_name():
    (X, y), (rows, labels) = make_table(60), make_sequences()
    X = pd.DataFrame(X, columns=list("abcd"))
    for model, message in [
        (saved(2)["frame"][0], "'note' holds text"),
        (saved(1)["window, series"][0], "kind '.*' and reads a sequence"),
        (small().fit(X.assign(visits=[[1.0, i] for i in y]), y), "'visits' holds a history"),
        (small().fit(rows, labels), "kind '.*' and reads a sequence.*preset='paper'"),
        (small(kinds=["linear"]).fit(X.assign(label=y), y), "'label' is empty or taken"),
        (small(kinds=["linear"]).fit(X.rename(columns={"a": "b"}), y), "'b' is empty or taken"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_onnx(model)
    with pytest.raises(TypeError, match=r"a Pipeline.*skl2onnx"):
        to_onnx(make_pipeline("passthrough", model))
    with pytest.raises(NotFittedError):
        to_onnx(small())
