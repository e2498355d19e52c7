"""Raw frames: how each column is read, and what must not change a prediction."""

import datetime as dt
import io
import pickle
import tracemalloc
from decimal import Decimal

import numpy as np
import pytest
from helpers import assert_same_model, both_presets, small
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer.preprocessing import TextEmbedder

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("error")

WORDS = ["the", "a", "flight", "crew", "was", "today", "again", "seat", "food", "my"]
TYPES = ["numeric", "categorical", "datetime", "numeric", "numeric", "numeric", "text", "ignored"]


def make_columns(n=120, seed=0):
    """Python's own objects, with gaps. The label needs both the town and the note."""
    rng = np.random.default_rng(seed)
    towns, moods = rng.choice(["Oslo", "Rome", "Lima"], n), rng.choice(["great", "awful"], n)
    start = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
    columns = {
        "size": rng.normal(size=n).tolist(),
        "town": towns.tolist(),
        "when": [start + dt.timedelta(hours=int(h)) for h in rng.integers(9000, size=n)],
        "wait": [dt.timedelta(minutes=int(m)) for m in rng.integers(500, size=n)],
        "price": [Decimal(int(cents)) / 4 for cents in rng.integers(999, size=n)],
        "member": (rng.random(n) < 0.5).tolist(),
        "note": [" ".join([*rng.choice(WORDS, 6), mood]) for mood in moods],
        "id": [f"customer-{seed}-{i}" for i in range(n)],
    }
    for j, cells in enumerate(columns.values()):
        cells[j] = cells[j + 10] = None
    return columns, (towns == "Oslo") | (moods == "great")


def make_frame(n=120, seed=0):
    columns, y = make_columns(n, seed)
    return pd.DataFrame(columns), y


@pytest.fixture(scope="module")
def fitted():
    return small(n_networks=5, n_steps=100).fit(*make_frame())


def test_each_column_is_read_as_what_it_is(fitted, capsys):
    assert fitted.feature_types_.tolist() == TYPES
    assert fitted.structure_ == "table"
    assert small(n_networks=5, n_steps=200).fit(*make_frame(240)).score(*make_frame(seed=1)) > 0.93
    assert b"customer" not in pickle.dumps(fitted)
    small(n_steps=1, verbose=1).fit(*make_frame())
    assert "ignored (1): id" in capsys.readouterr().err


def containers():
    pa = pytest.importorskip("pyarrow")
    columns = make_columns()[0]
    table = pa.table(columns)
    coded = table.set_column(1, "town", table["town"].dictionary_encode())
    yield from (table, coded, coded.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow(coded))
    yield from (pl.DataFrame(columns), pd.DataFrame(columns, dtype=object))
    yield pd.DataFrame(columns).convert_dtypes()
    yield pd.DataFrame(columns).astype(
        {"town": pd.CategoricalDtype(["Rome", "Bonn", "Oslo", "Lima"])}
    )


def test_the_container_changes_nothing(fitted):
    frame, y = make_frame()
    expected = small(n_steps=3).fit(frame, y)
    for other in containers():
        assert_allclose(fitted.predict_proba(other), fitted.predict_proba(frame), atol=1e-12)
        assert_same_model(small(n_steps=3).fit(other, y), expected)


def test_a_row_does_not_depend_on_its_batch_or_its_time_zone(fitted):
    frame = make_frame(seed=1)[0]
    together = fitted.decision_function(frame)
    for row in range(12):  # those with gaps
        assert fitted.decision_function(frame[row : row + 1]) == pytest.approx(together[row])
    moved = frame.assign(when=frame["when"].dt.tz_convert(dt.timezone(dt.timedelta(hours=9))))
    assert_array_equal(fitted.decision_function(moved), together)
    with pytest.raises(ValueError, match=r"'when'.*time zone"):
        fitted.predict(frame.assign(when=frame["when"].dt.tz_localize(None)))


def test_weights_equal_repeats_and_the_order_of_rows_is_nothing():
    frame, y = make_frame()
    counts = np.random.default_rng(0).integers(4, size=len(y))
    copies = np.random.default_rng(1).permutation(np.repeat(np.arange(len(y)), counts))
    assert_same_model(small().fit(frame, y, counts), small().fit(frame.iloc[copies], y[copies]))


@both_presets
@pytest.mark.parametrize("seed", range(3))
def test_a_columns_units_change_nothing(preset, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 14))
    y, other = X[:, 0] * X[:, 1] > 0, X * 10.0 ** rng.integers(-3, 4, 14) + 5 * (np.arange(14) < 7)
    first, second = (small(preset, n_networks=4, n_steps=10).fit(rows, y) for rows in (X, other))
    assert second.structure_ == "table"
    assert_allclose(second.predict_proba(other), first.predict_proba(X), atol=1e-3)


def test_a_date_gives_its_hour_and_weekday():
    when = pd.Timestamp("2024") + pd.to_timedelta(np.random.default_rng(0).random(600) * 700, "D")
    frame, y = pd.DataFrame({"when": when}), (when.day_of_week >= 5) | (when.hour < 8)
    assert small(n_steps=150).fit(frame[:400], y[:400]).score(frame[400:], y[400:]) > 0.95


@pytest.mark.parametrize(
    "levels",
    [pd.cut([5, 30, 50], [0, 18, 40, 90]), [100000.125, 100000.25, 3], [2**60, 2**60 + 1, 3]],
    ids=["intervals", "close floats", "large integers"],
)
def test_a_level_is_its_value_whatever_its_neighbours(levels):
    y = np.arange(60) % 3
    frame = pd.DataFrame({"level": pd.Categorical(levels).take(y)})
    with_gap = frame.copy()
    with_gap.loc[0, "level"] = np.nan
    for train, test in (frame, with_gap), (with_gap, frame):
        assert small().fit(train, y).score(test[1:], y[1:]) == 1


def test_spelling_counts_only_where_training_told_levels_apart():
    y = np.arange(80) % 4
    model = small().fit(pd.DataFrame({"a": np.array(["Yes", "No", "no", "7"])[y]}), y)
    assert model.predict(pd.DataFrame({"a": [" yes", "No", "no", 7.0]})).tolist() == [0, 1, 2, 3]
    with pytest.warns(UserWarning, match=r"'a'.*100% unseen.*'Oui'"):
        model.predict(pd.DataFrame({"a": ["Oui"] * 9}))


def test_rare_and_unseen_levels_share_a_trained_fallback():
    levels = [f"rare {i}" for i in range(40)] + ["usual", "other"] * 40
    y = np.arange(120) < 40
    model = small(kinds="auto").fit(pd.DataFrame({"a": levels}), y)
    proba = model.predict_proba(pd.DataFrame({"a": ["rare 3", "new"]}))[:, 1]
    assert proba[0] == proba[1] > 0.7


def test_integer_codes_may_be_declared():
    X = np.c_[np.random.default_rng(0).normal(size=300), np.arange(300) % 30]
    y = X[:, 1] % 2
    model = small(categorical_features=[1], n_steps=150).fit(X, y)
    assert model.feature_types_.tolist() == ["numeric", "categorical"]
    assert model.score(X, y) == 1
    frame = pd.DataFrame(X, columns=["a", "b"])
    expected = model.set_params(n_steps=2).fit(X, y)
    for chosen in ["b"], [-1], [False, True], np.array([1]):
        assert_same_model(small(categorical_features=chosen, n_steps=2).fit(frame, y), expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"categorical_features": ["city"]}, "'city'.*not a column"),
        ({"text_features": [8]}, "text_features has 8"),
        ({"text_features": [True]}, "mask of length 1"),
        ({"text_features": ["town"], "categorical_features": [1]}, "'town' is in both"),
        ({"structure": "sequence"}, "'town' is categorical"),
    ],
)
def test_a_bad_choice_of_columns_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        small(**params).fit(*make_frame())


def test_text_columns_may_be_chosen_and_their_embedder_is_cloned():
    frame, y = make_frame()
    assert "text" not in small(n_steps=1, text_features=None).fit(frame, y).feature_types_
    embedder = TextEmbedder(n_components=3)
    model = small(n_steps=150, text_features=["note", "town"], text_embedder=embedder).fit(frame, y)
    assert model.feature_types_[[1, 6]].tolist() == ["text", "text"]
    assert model.score(*make_frame(seed=1)) > 0.85
    assert not hasattr(embedder, "token_dim_")


def test_a_batch_read_on_its_own_may_get_other_dtypes():
    text = "size,code,flag\n" + "".join(f"{i},{'7x'[i % 2]},{i % 3 == 0}\n" for i in range(40))
    frame = pd.read_csv(io.StringIO(text))
    model = small().fit(frame, np.arange(40) % 2)
    alone = pd.read_csv(io.StringIO("size,code,flag\n0,7,True\n"))
    assert model.decision_function(alone) == pytest.approx(model.decision_function(frame)[0])
    with pytest.raises(ValueError, match=r"'size'.*'big'.*to_numeric"):
        model.predict(frame.assign(size="big"))


def test_many_levels_take_no_column_each():
    codes = np.random.default_rng(0).integers(1000, size=(20_000, 10))
    model = small(n_steps=2, engine="numpy", categorical_features=range(10))
    tracemalloc.start()
    model.fit(codes, codes[:, 0] % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 10_000 * 4 / 4  # a quarter of the one-hot columns
