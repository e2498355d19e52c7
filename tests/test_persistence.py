"""Saving and opening a fitted classifier."""

import copy
import io
import pickle
from decimal import Decimal
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import (
    assert_same_model,
    both_presets,
    make_sequences,
    make_table,
    small,
    small_regressor,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from sktransformer import OverparamTransformerClassifier
from sktransformer._columns.categorical import CategoricalColumn
from sktransformer._columns.cells import Cells
from sktransformer._families.ridge.member import ENCODINGS
from sktransformer.preprocessing import TextEmbedder

FIXTURES = Path(__file__).parent / "fixtures"


def through_pickle(model, folder):
    return pickle.loads(pickle.dumps(model))


def through_joblib(model, folder):
    joblib.dump(model, folder / "model")
    return joblib.load(folder / "model", mmap_mode="r")


def through_skops(model, folder):
    skops = pytest.importorskip("skops.io")
    return skops.loads(skops.dumps(model), trusted=[type(model), TextEmbedder])


def make_frame():
    pd = pytest.importorskip("pandas")
    X, y = make_table(n_classes=3)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(e=pd.Categorical(y % 2))
    return frame, pd.Series(y).map(dict(enumerate("xyz")))


@both_presets
@pytest.mark.parametrize("through", [through_pickle, through_joblib, through_skops])
@pytest.mark.parametrize("make", [make_frame, lambda: make_sequences(lengths=(2, 14))])
def test_round_trip(preset, through, make, tmp_path):
    X, y = make()
    params = {"n_steps": 5, "radius": np.inf, "class_weight": {y[0]: 2}, "warm_start": True}
    model = small(preset, n_networks=4, **params).fit(X, y)
    opened = through(model, tmp_path)
    assert vars(opened).keys() == vars(model).keys()
    assert opened.get_params() == model.get_params()
    assert_array_equal(opened.predict_proba(X), model.predict_proba(X))
    assert_array_equal(opened.predict(X), model.predict(X))
    assert_same_model(*(m.set_params(n_networks=5).fit(X, y) for m in (opened, model)))


@pytest.mark.parametrize("through", [through_pickle, through_joblib, through_skops])
@pytest.mark.parametrize("is_regression", [False, True])
def test_every_kind_of_column_and_parameter_round_trips(through, is_regression, tmp_path):
    X, _ = make_frame()
    X["when"] = np.datetime64("2024-01-01") + np.arange(len(X)) * np.timedelta64(7, "h")
    X["when"], X["note"] = (
        X["when"].dt.tz_localize("UTC"),
        [f"row {i % 9} of many" for i in X.index],
    )
    y, embedder = X["a"] > 1, TextEmbedder(n_components=2, cache_dir=tmp_path)
    params = {"n_networks": 5, "n_steps": 3, "text_features": ("note",), "text_embedder": embedder}
    params |= {"categorical_features": np.array([4]), "random_state": np.random.RandomState(0)}
    classifier = small(class_weight={True: 2, False: 1}, **params)
    model = (small_regressor(**params) if is_regression else classifier).fit(X, y).partial_fit(X, y)
    opened = through(model, tmp_path)
    assert opened.text_embedder.get_params() == embedder.get_params()
    assert opened.text_features == ("note",)
    assert repr(getattr(opened, "class_weight", 0)) == repr(getattr(model, "class_weight", 0))
    assert_array_equal(opened.network_outputs(X), model.network_outputs(X))
    assert_same_model(opened.partial_fit(X, y), model.partial_fit(X, y))


@pytest.mark.parametrize("through", [through_pickle, through_skops, lambda m, _: copy.deepcopy(m)])
def test_round_trip_before_fit(through, tmp_path):
    assert vars(through(small(), tmp_path)) == vars(small())


@both_presets
def test_a_saved_model_is_plain_data(preset):
    class OnlyArrays(pickle.Unpickler):
        def find_class(self, module, name):
            assert module.split(".")[0] == "numpy" or name == "OverparamTransformerClassifier"
            return super().find_class(module, name)

    model = small(preset, n_networks=4, n_steps=5).fit(*make_sequences(lengths=(2, 14)))
    OnlyArrays(io.BytesIO(pickle.dumps(model))).load()


@pytest.mark.parametrize("encoding", ["fixed", "linear", "window", "bins"])
@pytest.mark.parametrize("solver", ["adam", "pgd"])
def test_a_saved_model_holds_no_rows(encoding, solver):
    sizes = []
    for n in (500, 2000):
        X, y = make_table(n)
        model = small(n_networks=1, n_steps=2, encoding=encoding, solver=solver, standardize=False)
        model.fit(X, y, X_val=X, y_val=y).predict(X)
        saved = pickle.dumps(model)
        sizes.append(len(saved) - sum(w.nbytes for w in model.network_weights(0).values()) * 2)
        for dtype in (np.float32, np.float64):
            assert not any(row.tobytes() in saved for row in X[:20].astype(dtype))
    assert sizes[1] - sizes[0] < 500  # less than a byte for each added row


def test_networks_that_time_did_not_allow_are_not_saved():
    X, y = make_table(300, n_columns=20)
    model = small(n_networks=2000, n_steps=2, max_time=0.01).fit(X, y)
    assert len(model.architectures_) < 15
    assert len(pickle.dumps(model)) < 3e6  # a network's weights are 200 kB


def test_a_newer_format_is_refused():
    state = small(n_steps=1).fit(*make_table()).__getstate__()
    state["_format_version"] += 1
    with pytest.raises(ValueError, match=rf"format version {state['_format_version']}.*Upgrade"):
        OverparamTransformerClassifier().__setstate__(state)


@pytest.mark.parametrize("version", range(1, small().__getstate__()["_format_version"] + 1))
def test_every_format_still_opens_and_predicts_as_it_did(version):
    """``fixtures/make_classifier_fixture.py`` adds the file for a new format."""
    pytest.importorskip("pandas")
    from fixtures.make_classifier_fixture import as_input

    cases = pickle.loads((FIXTURES / f"classifier_{version}.pkl").read_bytes())
    encodings = {a["encoding"] for model, _, _ in cases.values() for a in model.architectures_}
    absent = {1: ENCODINGS, 2: ["shapelets", "exemplars", "line"], 3: ["line"], 4: ["exemplars"]}
    frozen = set(ENCODINGS) - set(absent[version])
    assert encodings >= {"fixed", "linear", "window", "bins", *frozen}
    for name, (model, X, expected) in cases.items():
        assert clone(model).get_params().keys() >= type(model)().get_params().keys()
        for method, output in expected.items():
            found = getattr(model, method)(as_input(X))
            if output.dtype.kind == "f":  # words and filters are in float32, as BLAS rounds it
                tolerance = 1e-4 if version > 1 and name in ("frame", "series", "history") else 1e-9
                assert_allclose(found, output, atol=tolerance, err_msg=name)
            else:
                assert_array_equal(found, output, err_msg=name)


@pytest.mark.parametrize("version", range(1, small().__getstate__()["_format_version"] + 1))
def test_every_format_still_opens_in_a_pipeline(version):
    cases = pickle.loads((FIXTURES / f"pipeline_{version}.pkl").read_bytes())
    assert cases.keys() == {"text", "symbols"}
    for name, (steps, X, expected) in cases.items():
        assert_allclose(make_pipeline(*steps).predict_proba(X), expected, atol=1e-5, err_msg=name)


def test_format_1_finds_levels_of_every_type_by_their_old_names():
    pd = pytest.importorskip("pandas")
    for cells, levels in [
        (pd.period_range("2020-01", periods=2, freq="M"), ["=2020-01", "=2020-02"]),
        (pd.to_datetime([0, 1]).as_unit("ns"), ["#0", "#1"]),
        ([Decimal("1.50"), Decimal("2.50")], ["=1.50", "=2.50"]),
        (["", 0.1234567], ["=", "#0.123457"]),
    ]:
        frame = pd.DataFrame({"a": pd.Categorical([*cells, None], categories=cells)})
        column = CategoricalColumn(levels, one_hot=True, format_1=True)
        assert_array_equal(column.values(Cells(frame["a"], "X")), np.eye(3, 2))
