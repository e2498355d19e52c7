"""``kinds`` and ``store_rows``, and what the API says of each family of member."""

import pickle

import numpy as np
import pytest
from helpers import assert_same_model, make_sequences, make_table, small, small_regressor
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer._families.neighbours import fitting as row_attention

TABLE_KINDS = ["columns", "selected", "neighbours", "levels", "bins", "prototypes", "linear"]


def kinds_of(model):
    return {architecture["kind"] for architecture in model.architectures_}


@pytest.mark.parametrize("kind", TABLE_KINDS)
@pytest.mark.parametrize("task", ["classes", "labels", "numbers"])
def test_each_kind_learns_alone_and_is_saved(kind, task):
    X, y = make_table(150, n_columns=5, n_classes=3)
    X = X.round()
    y = {"classes": y, "labels": np.eye(3, dtype=int)[y], "numbers": 10.0 * y}[task]
    make = small_regressor if task == "numbers" else small
    model = make(kinds=[kind], n_steps=80, store_rows=True).fit(X, y)
    assert kinds_of(model) == {kind}
    assert model.score(X, y) > 0.8
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).network_outputs(X), model.network_outputs(X)
    )


@pytest.mark.parametrize("make", [make_table, make_sequences])
def test_transformers_means_attention_layers_in_every_network(make):
    model = small(n_networks=6, kinds="transformers").fit(*make())
    assert all(a["n_layers"] > 0 and a["attention"] == "hardmax" for a in model.architectures_)


def test_a_frozen_network_claims_no_attention():
    model = small(n_networks=1, kinds=["linear"]).fit(*make_table())
    (architecture,) = model.architectures_
    assert (architecture["attention"], architecture["n_heads"]) == ("none", 0)
    assert "link_values" in model.network_weights(0)


def test_the_decision_is_the_weighted_sum_of_every_family():
    X, y = make_table(200)
    X, y = X.round().repeat(2, axis=0), y.repeat(2)
    kinds = [*TABLE_KINDS[2:], "repeats", "constant"]
    model = small(n_networks=8, kinds=kinds, store_rows=True).fit(X, y)
    assert model.outer_weights_.min() >= 0
    assert model.outer_weights_.sum() <= 1
    assert_allclose(model.network_outputs(X) @ model.outer_weights_, model.decision_function(X))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"kinds": ["trees"]}, "'trees', which is not the name of a kind.*'columns'"),
        ({"kinds": ["window"]}, "'window', which cannot read this data.*'neighbours'"),
        ({"kinds": ["linear", "repeats"]}, "keeps training rows, and so needs store_rows=True"),
        ({"kinds": ["linear"], "preset": "paper"}, "needs preset='practical'"),
        ({"kinds": ["repeats"], "store_rows": True}, "corrects other kinds"),
    ],
)
def test_an_unsuitable_kind_is_named_with_those_that_suit(params, message):
    with pytest.raises(ValueError, match=message):
        small(**params).fit(*make_table())


def test_without_stored_rows_the_kinds_that_keep_them_get_no_weight():
    X, y = make_table(1200)
    X, y = np.r_[X, X[:200]].round(1), np.r_[y, y[:200]]
    stores = {"neighbours", "levels", "repeats", "prototypes"}
    usual, private = (
        small(n_networks=8, n_steps=5, kinds="auto", store_rows=flag).fit(X, y)
        for flag in (True, False)
    )
    assert set(usual.kinds_) >= stores
    assert not kinds_of(private) & stores


def test_attention_over_rows_keeps_a_bounded_number(monkeypatch):
    monkeypatch.setattr(row_attention, "MAX_STORED", 100)
    monkeypatch.setattr(row_attention, "CHECKED", 50)
    X, y = make_table(1000)
    model = small(n_networks=1, kinds=["neighbours"], n_steps=10, store_rows=True).fit(X, y)
    assert len(model._fitted.mixture.networks[0].sources) == 100
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("name", ["n_layers", "d_model", "d_readout", "readout", "layer_norm"])
def test_a_parameter_at_its_automatic_value_changes_nothing(name):
    X, y = make_table()
    automatic = small(n_networks=8, kinds="auto").fit(X, y)
    value = automatic.architectures_[0][name]
    assert len(automatic.kinds_) > 3
    assert_same_model(small(n_networks=8, kinds="auto", **{name: value}).fit(X, y), automatic)


def test_a_size_changes_only_the_networks_that_have_it():
    model = small(n_networks=8, kinds=["columns", "bins", "linear"], n_layers=2).fit(*make_table())
    layers = {a["kind"]: a["n_layers"] for a in model.architectures_}
    assert layers == {"columns": 2, "bins": 0, "linear": 0}


@pytest.mark.parametrize("n_networks", [3, 16])
def test_every_kind_is_tried_however_many_there_are(n_networks):
    pd, rng = pytest.importorskip("pandas"), np.random.default_rng(0)
    lengths = {"a": 12, "b": 13, "c": 14}
    X = pd.DataFrame({name: rng.normal(size=(60, n)).tolist() for name, n in lengths.items()})
    X["x"] = rng.normal(size=60)
    model = small_regressor(n_networks=n_networks, n_steps=2, kinds="auto").fit(X, X["x"])
    assert model.kinds_.keys() > {"linear", "constant", "window", "intervals"}
    assert model.score(X, X["x"]) > 0.99
