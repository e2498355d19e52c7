"""Columns that could be misread are read rightly, or named in an error."""

import io
import pickle

import numpy as np
import pytest
from helpers import N, Y, assert_same_model, beside_a_number, make_table, small
from numpy.testing import assert_array_equal

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("error")


def read_as(cells, **params):
    return small(n_steps=2, **params).fit(beside_a_number(cells), Y).feature_types_[1]


@pytest.mark.parametrize(
    ("kind", "form"),
    [("numeric", f) for f in ("USD {}.98", "R$ {}.5", "₹{}", "<0.{}", "{} months", "{}.0 m2")]
    + [("datetime", f) for f in ("20{:02}-04", "20{:02}0104T210000", "March 3, 19{:02} 4:05 PM")]
    + [("datetime", "Sat Jan 04 21:{:02}:00 +0000 2020")],
)
def test_spelled_values_are_read(kind, form):
    assert read_as([form.format(i) for i in N]) == kind


def test_what_only_looks_misparsed():
    assert read_as([f"2020-01-02 the crew of flight {i} was late" for i in N]) == "text"
    assert read_as([f"1.{i // 2}.3-beta.1" for i in N], store_rows=True) == "categorical"


def test_sentences_in_a_categorical_dtype_are_text():
    assert read_as(pd.Categorical([f"the crew of flight {i} was late" for i in N])) == "text"


def test_a_declared_category_is_no_id_even_if_it_decides_the_other_columns():
    X = pd.DataFrame({"product": N % 30, "weight": np.sin(N % 30)})
    model = small(categorical_features=["product"], store_rows=True).fit(X, Y)
    assert model.feature_types_[0] == "categorical"


@pytest.mark.parametrize("cell", [{1, 2}, {"a": 1}])
def test_nested_cells_are_refused(cell):
    with pytest.raises(ValueError, match="'odd' of X has several values in each cell"):
        read_as(pd.Series(dict.fromkeys(N, 0)).map(lambda _: [cell]).str[0])


def test_a_column_that_is_blank_in_the_first_batch_is_kept():
    X = pd.DataFrame({"late": np.nan, "town": ["a", "b", "c"] * 20})
    assert small().partial_fit(X, Y, classes=[0, 1]).feature_types_[0] == "numeric"


def test_levels_that_are_times_are_the_same_in_every_container():
    pytest.importorskip("pyarrow")
    noon = pd.Timestamp("2020-01-01 12:00", tz="UTC")
    X = pd.DataFrame({"wait": pd.to_timedelta(Y, "h"), "day": pd.to_datetime(Y, unit="D")})
    X["at"], X["town"] = noon + X["wait"], np.where(Y, "a", "b")
    model = small(categorical_features=[0, 1, 2]).fit(X, Y)
    other = X.assign(day=X["day"].dt.date, at=X["at"].dt.tz_convert("Asia/Tokyo"))
    views = pl.from_pandas(X).to_arrow(compat_level=pl.CompatLevel.newest())
    for frame in (other, pl.from_pandas(X), views):
        assert_array_equal(model.predict_proba(frame), model.predict_proba(X))


def test_channels_with_numbers_for_names_are_matched_and_strangers_refused():
    rows = [
        pd.DataFrame({101: np.arange(4.0) + 3 * c, 102: np.ones(4) * i}) for i, c in enumerate(Y)
    ]
    model = small().fit(rows, Y)
    expected = model.predict_proba(rows)
    assert_array_equal(model.predict_proba([row[[102, 101]] for row in rows]), expected)
    with pytest.raises(ValueError, match=r"has the channels \['s101', 's102'\]"):
        model.predict_proba([row.add_prefix("s") for row in rows])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"a": N}, "is a dict"),
        (pl.LazyFrame({"a": N}), r"X\.collect"),
        ([pd.DataFrame({"t": [1.0]}), None] * 30, "Row 1 of X is not a frame"),
    ],
)
def test_other_containers_get_their_own_remedy(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        small().fit(X, Y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_numbers_in_place_of_durations_are_named(frame):
    X, y = make_table()
    waits = (1e3 * X[:, 0]).astype("m8[ms]")
    durations, numbers = (frame({"a": X[:, 1], "wait": w}) for w in (waits, waits.astype(int)))
    model = small(n_steps=2).fit(durations, y)
    model.predict(durations)
    model.predict(frame({"a": [0.0], "wait": [np.nan]}))  # a gap has no unit
    with pytest.raises(ValueError, match="'wait' of X held durations in fit, but now holds plain"):
        pickle.loads(pickle.dumps(model)).predict(numbers)
    with pytest.raises(ValueError, match="'wait' of X held plain numbers in fit"):
        model.fit(numbers, y).predict(durations)


@pytest.mark.parametrize(
    "labels",
    [
        [2021, 2020, 2023, 2022],
        [0.5, 0.25, 1.5, 1.0],
        pd.MultiIndex.from_product([["b", "a"], ["mean", "max"]]),
        pd.date_range("2024-01-01", periods=4)[::-1],
    ],
)
def test_unnamed_columns_in_another_order_are_named(labels):
    X, y = make_table()
    frame = pd.DataFrame(X, columns=labels)
    model = pickle.loads(pickle.dumps(small(n_steps=2).fit(frame, y)))
    assert (model.predict(frame) == model.predict(X)).all()
    with pytest.raises(ValueError, match="another order than in fit"):
        model.predict(frame.sort_index(axis=1))


def test_a_sparse_column_of_rare_levels_is_expected_to_bring_new_ones():
    def cabins(start):
        return [None] * 40 + ["B20"] * 4 + [f"A{start + i}" for i in range(16)]

    model = small().fit(beside_a_number(cabins(0)), Y)
    assert model.feature_types_[1] == "categorical"
    assert np.isfinite(model.predict_proba(beside_a_number(cabins(16)))).all()  # with no warning


def test_record_batches_are_frames():
    pa = pytest.importorskip("pyarrow")
    frame = beside_a_number(pd.date_range("2024-01-01", periods=60))
    (batch,) = pa.Table.from_pandas(frame).to_batches()
    model = small().fit(batch, Y)
    assert_array_equal(model.predict_proba(batch), small().fit(frame, Y).predict_proba(frame))
    with pytest.raises(ValueError, match="same order"):
        model.predict(batch.select(["odd", "x"]))


def test_codes_that_lost_their_leading_zeros_keep_their_level():
    frame = beside_a_number(np.array(["02139", "10001", "00000"])[N % 3])
    model = small().fit(frame, Y)
    assert_array_equal(model.predict_proba(frame.astype({"odd": int})), model.predict_proba(frame))


def test_a_rare_level_of_another_type_can_be_predicted_alone():
    frame = beside_a_number([*(N[1:] % 3).tolist(), "studio"])
    model = small().fit(frame, Y)
    assert model.predict_proba(frame[-1:]) == pytest.approx(model.predict_proba(frame)[-1:])


@pytest.mark.parametrize("dtype", ["string", object])
def test_a_column_that_is_blank_in_one_fold_may_have_words_in_another(dtype):
    blank = beside_a_number(pd.Series([None] * 60, dtype=dtype))
    model = small().fit(blank, Y)
    assert_array_equal(model.predict_proba(blank.assign(odd="late")), model.predict_proba(blank))


def test_a_stream_reads_dates_that_its_first_batch_lacks():
    model = small().partial_fit(beside_a_number(pd.Series([None] * 60, dtype="M8[s]")), Y, [0, 1])
    X = pd.DataFrame({"x": 0.5, "odd": pd.Timestamp("2024-01-01") + pd.to_timedelta(12 * Y, "h")})
    for _ in range(20):
        model.partial_fit(X, Y)
    assert model.score(X, Y) == 1


def test_a_stream_that_cannot_add_levels_refuses_a_blank_column():
    X = beside_a_number(pd.Series([None] * 60, dtype="string"))
    with pytest.raises(ValueError, match="'odd' of X is blank in the first batch"):
        small("paper").partial_fit(X, Y, classes=[0, 1])


def test_class_weights_do_not_make_levels_of_ids():
    frame = pd.DataFrame({"id": [f"customer{i}" for i in N], "plan": np.array(["a", "b"])[Y]})
    model = small(class_weight={0: 2, 1: 5}).fit(frame, Y)
    assert model.feature_types_[0] == "ignored" and b"customer" not in pickle.dumps(model)


def test_records_and_a_lone_sequence_get_their_remedy():
    frame = beside_a_number(N / 2)
    for records in frame.to_dict("records"), frame.to_records(index=False):
        with pytest.raises(TypeError, match=r"records\. Pass pandas\.DataFrame\(X\)"):
            small().fit(records, Y)
    model = small(n_steps=20).fit([frame[i : i + 3] for i in range(20)], Y[:20])
    with pytest.raises(ValueError, match=r"pass \[X\]"):
        model.predict(frame[:3].to_numpy())


def test_groups_may_have_several_keys():
    groups = pd.MultiIndex.from_arrays([N // 30, N // 10 % 3])
    model = small().fit(beside_a_number(N), Y, groups=groups)
    assert np.isfinite(model.held_out_loss_)
    with pytest.raises(ValueError, match="only the group"):
        small().fit(beside_a_number(N)[:10], Y[:10], groups=groups[:10])


@pytest.mark.parametrize("sep", [",", ";"])
def test_excels_separator_line_is_named(sep):
    text = io.StringIO("sep=;\na;b\n" + "1;2\n3;4\n" * 10)
    frame = pd.read_csv(text, sep=sep)
    with pytest.raises(ValueError, match=r"named 'sep=;?'.*skiprows=1"):
        small().fit(frame, np.arange(len(frame)) % 2)


@pytest.mark.parametrize("in_pandas", [False, True])
def test_arrows_string_views_are_strings(in_pandas):
    pa = pytest.importorskip("pyarrow")
    words = [None, *np.array(["no", "yes"])[Y[1:]].tolist()]
    X = pa.table({"a": pa.array(words, pa.string_view())})
    X = X.to_pandas(types_mapper=pd.ArrowDtype) if in_pandas else X
    assert_same_model(small().fit(X, Y), small().fit(pd.DataFrame({"a": words}), Y))
    assert not in_pandas or X.dtypes["a"] == pd.ArrowDtype(pa.string_view())
