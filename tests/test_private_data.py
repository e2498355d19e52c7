"""Nothing can be listed from a default model of the rows that it was fitted on."""

import pickle

import numpy as np
import pytest
from helpers import make_sequences, selecting

from sktransformer import OverparamTransformerRegressor
from sktransformer._base import fitted_model
from sktransformer._data.hashing import hash_strings
from sktransformer.export import to_onnx
from sktransformer.inspection import summary
from sktransformer.preprocessing import TextEmbedder
from sktransformer.preprocessing._corpus import read_corpus
from sktransformer.preprocessing._label_evidence import Units

pd = pytest.importorskip("pandas")

N_ROWS = 400
RNG = np.random.default_rng(0)
X = pd.DataFrame({"income": RNG.lognormal(10, 1, N_ROWS), "balance": RNG.normal(size=N_ROWS)})
Y = np.sin(3 * X["balance"]) + RNG.normal(0, 0.1, N_ROWS)
ADDRESSES = [f"person{i // 2}@example.org" for i in range(N_ROWS)]


def arrays_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


def share_of_incomes_found(model):
    """Among all the saved numbers, as they are or standardised."""
    arrays = [a.ravel() for a in arrays_in(model.__getstate__()) if a.dtype.kind == "f"]
    saved = np.concatenate(arrays).astype(np.float32)
    standardised = (X["income"] - model.input_centre_[0, 0]) / model.input_scale_[0, 0]
    return np.isin(np.float32([X["income"], standardised]), saved).any(axis=0).mean()


def test_a_table_leaves_only_the_edges_of_its_bins():
    private, open_ = (
        OverparamTransformerRegressor(store_rows=store_rows, random_state=0).fit(X, Y)
        for store_rows in (False, True)
    )
    assert share_of_incomes_found(open_) > 0.9
    assert share_of_incomes_found(private) < 0.1


@pytest.mark.parametrize("form", ["history", "text", "series"])
def test_no_network_of_any_input_stores_anything(form):
    rows, y = make_sequences(80, lengths=(20, 30), d=1)
    if form == "history":
        rows = pd.DataFrame({"amounts": [row[:5, 0].tolist() for row in rows]})
    if form == "text":
        rows = pd.DataFrame({"note": [f"it was day {i} of kind {c}" for i, c in enumerate(y)]})
    model = selecting(n_networks="auto", n_steps=10).fit(rows, y)
    assert not any(network.stores for network in fitted_model(model).mixture.networks)
    assert not [a.shape for a in arrays_in(model.__getstate__()["_state"]) if 80 in a.shape[:1]]


@pytest.mark.parametrize("weights", [None, 2 + np.arange(N_ROWS) % 3])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_values_that_name_one_or_two_rows_are_not_kept(weights, dtype):
    pytest.importorskip("ndonnx")
    cells = np.where(np.arange(N_ROWS) < 200, ADDRESSES, "no address given")
    frame = X.assign(address=pd.Series(cells, dtype=dtype))
    model = selecting(n_steps=5).fit(frame, Y > 0, weights)
    for saved in pickle.dumps(model), to_onnx(model).SerializeToString():
        assert b"example.org" not in saved
        assert b"no address given" in saved


def test_a_whole_column_of_such_values_counts_as_an_id():
    frame = X.assign(address=ADDRESSES)
    model = selecting(n_steps=5).fit(frame, Y > 0)
    assert "ignored (1): address" in str(summary(model))
    for fitted in model, selecting().partial_fit(frame, Y > 0, classes=[False, True]):
        assert b"example.org" not in pickle.dumps(fitted)
    with pytest.raises(ValueError, match=r"'address' of X is in categorical_f.*store_rows=True"):
        selecting(categorical_features=["address"]).fit(frame, Y > 0)


def test_nor_is_a_level_that_recurs_only_among_one_rows_events():
    visits = [["home", f"private page {i}", f"private page {i}"] * 3 for i in range(N_ROWS)]
    saved = pickle.dumps(selecting(n_steps=5).fit(X.assign(visits=visits), Y > 0))
    assert b"home" in saved
    assert b"private page" not in saved


def test_a_texts_pairs_cannot_be_told_from_many_that_never_occurred():
    words = [f"w{j}" for j in range(300)]
    texts = [" ".join(RNG.choice(words, 5)) for _ in range(100)]
    state = TextEmbedder().fit(texts, np.arange(100) % 2)._state_
    guesses = read_corpus([f"{a} {b}" for a in words for b in words], max_tokens=2)
    units = Units(guesses)
    known = units.matrix(state["evidence"]["hashes"], state["evidence"]["modulus"]).sum(axis=1) > 0
    assert known[units.of_token[1, 1::2]].sum() > 5 * 400  # of the guessed pairs, 400 occurred
    rare = [word for word in words if sum(word in text.split() for text in texts) < 3]
    assert not np.isin(hash_strings(rare), state["words"]["hashes"]).any()
