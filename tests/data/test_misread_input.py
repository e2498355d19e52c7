"""Input that a careless rule would misread, lose or make slow."""

import datetime as dt
import pickle
import tracemalloc
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from helpers import N, Y, assert_same_model, beside_a_number, small
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer import OverparamTransformerClassifier
from sktransformer.inspection import feature_importances

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("error")


def quick(**params):
    return small(n_steps=3, **params)


@pytest.mark.parametrize("has_area", [False, True])
def test_two_names_for_the_same_levels_are_both_categories(has_area):
    states = np.arange(2000) % 50
    X = pd.DataFrame({"name": [f"State {i}" for i in states], "code": [f"S{i}" for i in states]})
    X, y = X.assign(area=np.sin(states)) if has_area else X, states * 7 % 5 < 2
    model = small(n_networks=3, n_steps=60).fit(X, y)
    assert model.feature_types_[:2].tolist() == ["categorical"] * 2
    assert model.score(X, y) > 0.9


def test_an_id_stays_one_under_large_weights():
    X = beside_a_number([f"id{i}" for i in N])
    assert quick().fit(X, Y, 100 + N).feature_types_[1] == "ignored"


def beside_two_flags(cells):
    """400 rows that only these cells tell apart, their labels, and integer weights with zeros."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.choice(["p", "q"], 400), "b": rng.choice(["r", "s"], 400)})
    return X.assign(odd=cells), X["a"] == "p", rng.integers(30, size=400)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"customer{i}" for i in range(400)], "ignored"),
        ([f"customer{i % 390}" for i in range(400)], "ignored"),
        ([f"customer{i}" if i % 2 else None for i in range(400)], "ignored"),
        (pd.Categorical([f"customer{i}" for i in range(400)]), "ignored"),
        ([[f"customer{i}a", f"customer{i}b"] for i in range(400)], "sequence"),
    ],
    ids=["distinct", "a few twice", "with gaps", "categorical dtype", "in events"],
)
def test_integer_weights_do_not_make_levels_of_ids(cells, kind):
    X, y, weights = beside_two_flags(cells)
    X["x"] = np.where(X["odd"].isna(), X.index, 0)  # the rows without an id differ too
    model = quick().fit(X, y, weights)
    assert model.feature_types_[2] == kind
    assert b"customer" not in pickle.dumps(model)


def test_the_defaults_ignore_ids_under_integer_weights():
    X, y, weights = beside_two_flags([f"customer{i}" for i in range(400)])
    model = OverparamTransformerClassifier(random_state=0).fit(X, y, weights)
    assert model.feature_types_.tolist() == ["categorical", "categorical", "ignored"]
    assert b"customer" not in pickle.dumps(model)


def test_integer_weights_do_not_make_levels_of_sentences():
    sentences = pd.Categorical([f"the crew of flight {i} was late" for i in range(400)])
    assert quick().fit(*beside_two_flags(sentences)).feature_types_[2] == "text"


@pytest.mark.parametrize(("n_levels", "declared"), [(20, "from_dtype"), (60, ["odd"])])
def test_a_table_of_counts_keeps_few_or_declared_levels(n_levels, declared):
    X = beside_a_number([f"shop{i}" for i in N])[:n_levels]
    model = quick(categorical_features=declared).fit(X, Y[:n_levels], np.full(n_levels, 9))
    assert model.feature_types_[1] == "categorical"


@pytest.mark.parametrize("cap", [10_000, 9999])
@pytest.mark.parametrize("in_lists", [False, True])
def test_a_common_large_amount_is_no_gap(cap, in_lists):
    def frame(amounts):
        return pd.DataFrame({"amount": [[a] for a in amounts] if in_lists else amounts})

    amounts = np.where(np.arange(200) < 30, cap, np.linspace(1, 10, 200))
    model = small().fit(frame(amounts), amounts > 5000)
    assert model.predict(frame([5.0, cap - 1, cap, 2 * cap])).tolist() == [False, True, True, True]


def test_a_channel_that_is_constant_but_for_rounding_has_no_effect():
    X = np.random.default_rng(0).normal(size=(60, 20, 2)) + Y[:, None, None]
    X[:, :, 1] = np.diff(np.arange(1201) * 0.02).reshape(60, 20)
    model = quick().fit(X, Y)
    assert_allclose(model.predict_proba(X.astype(np.float32)), model.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (0.3, 7.0),
        (True, False),
        ("north", None),
        (pd.Timestamp("2024-01-01"), pd.Timestamp("2020-06-05 13:00")),
        (pd.Timedelta("1h"), pd.Timedelta("9h")),
        (["north"], ["south"]),
        ([0.3], [7.0]),
    ],
    ids=str,
)
def test_a_column_that_never_varied_has_no_effect(then, now):
    model = quick().fit(X := beside_a_number([then] * 60), Y)
    assert_array_equal(model.predict_proba(beside_a_number([now] * 60)), model.predict_proba(X))


def test_long_decimals_are_distinct_levels_and_groups():
    codes = [Decimal(10**17 + int(k)) for k in N % 4]
    for X in pd.DataFrame({"code": codes}), pd.DataFrame({"code": [c / 10 for c in codes]}):
        assert small(categorical_features=[0]).fit(X, Y).score(X, Y) == 1
    X = beside_a_number(N)
    assert_same_model(quick().fit(X, Y, groups=codes), quick().fit(X, Y, groups=10**17 + N % 4))


class ZoneFile(dt.tzinfo):
    """A zone that, as in dateutil 2, has its name only in the path that it prints."""

    def __init__(self, path):
        self.path = path

    def __repr__(self):
        return f"tzfile({self.path!r})"

    def utcoffset(self, time):
        return ZoneInfo("Europe/Berlin").utcoffset(time)

    def dst(self, time):
        return ZoneInfo("Europe/Berlin").dst(time)


def test_a_zone_keeps_its_clock_in_a_season_that_fit_has_not_seen():
    def frame(month, zone):
        times = [dt.datetime(2024, month, 1 + i % 28, i % 24, tzinfo=zone) for i in N]
        return beside_a_number(pd.Series(times, dtype=object))

    zones = None, ZoneFile("/usr/share/zoneinfo/Europe/Berlin"), ZoneInfo("Europe/Berlin")
    naive, *others = (quick().fit(frame(1, z), Y) for z in zones)
    naive.set_params(time_feature=None)
    for model, zone in zip(others, zones[1:], strict=True):
        found = model.set_params(time_feature=None).predict_proba(frame(7, zone))
        assert_array_equal(found, naive.predict_proba(frame(7, None)))
    quick().fit(frame(1, ZoneFile("/etc/localtime")), Y)  # which names no zone


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ"])
def test_iso_strings_are_dates(form):
    strings = pd.Series(pd.date_range("2024", periods=60, freq="31h").strftime(form)).mask(N == 3)
    X, dates = beside_a_number(strings), beside_a_number(pd.to_datetime(strings))
    model = quick().fit(X, Y)
    assert_same_model(model, quick().fit(dates, Y))
    assert_array_equal(model.predict_proba(dates), model.predict_proba(X))
    with pytest.raises(ValueError, match=r"'odd' of X has the cell 'soon', which is not a date"):
        model.predict(beside_a_number("soon"))


@pytest.mark.parametrize(
    ("form", "kind"),
    [
        ("25Mar20{:02}", "datetime"),
        ("March 19{:02}", "datetime"),
        ("Rs. 63{}", "numeric"),
        ("EUR{}.50", "numeric"),
        ("1h{}m", None),
        ("{}/100 (est.)", None),
        ("{}-99", None),
        ("['call', 'order', 'item {}']", None),
    ],
)
def test_a_column_that_is_no_plain_id_is_read_or_named(form, kind):
    X = beside_a_number([form.format(i) for i in N])
    if kind:
        assert quick().fit(X, Y).feature_types_[1] == kind
    else:
        with pytest.raises(ValueError, match=r"'odd' of X .*such as"):
            quick().fit(X, Y)


def test_a_dask_frame_is_refused():
    dd = pytest.importorskip("dask.dataframe", exc_type=ImportError)
    with pytest.raises(TypeError, match=r"lazy frame.*X\.compute\(\)"):
        quick().fit(dd.from_pandas(beside_a_number(N)), Y)


def test_the_remedy_for_mixed_zones_works():
    zones = [None, dt.UTC, ZoneInfo("Asia/Tokyo")]
    times = pd.Series([dt.datetime(2024, 1, 1 + i % 28, tzinfo=zones[i % 3]) for i in N])
    with pytest.raises(ValueError, match=r"to_datetime\(column, utc=True, format='mixed'\)"):
        quick().fit(beside_a_number(times), Y)
    model = quick().fit(beside_a_number(pd.to_datetime(times, utc=True, format="mixed")), Y)
    assert model.feature_types_[1] == "datetime"


@pytest.mark.parametrize("in_pandas", [False, True])
def test_arrows_views_and_runs_are_read(in_pandas):
    pa = pytest.importorskip("pyarrow")
    words = np.array(["no", "yes"])[Y].tolist()
    columns = {
        "string": pa.array(words, pa.string_view()),
        "binary": pa.array([word.encode() for word in words], pa.binary_view()),
        "runs": pytest.importorskip("pyarrow.compute").run_end_encode(pa.array(N // 9)),
    }
    X = pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype) if in_pandas else pa.table(columns)
    model = quick().fit(X, Y)
    assert model.feature_types_.tolist() == ["categorical", "categorical", "numeric"]
    assert len(feature_importances(model, X, Y, n_repeats=1).importances_mean) == 3


def test_polars_longest_integers_are_numbers():
    X = pl.DataFrame({"n": N, "word": np.array(["no", "yes"])[Y]})
    assert_same_model(quick().fit(X.cast({"n": pl.Int128}), Y), quick().fit(X, Y))


@pytest.mark.parametrize("library", ["objects", "pandas", "polars"])
def test_the_end_of_time_in_another_zone_is_read_or_named(library):
    times = [dt.datetime(2024, 1, 1 + i % 28, tzinfo=ZoneInfo("Asia/Tokyo")) for i in N[1:]]
    times.append(dt.datetime(9999, 12, 31, 23, tzinfo=dt.UTC))
    X = pd.DataFrame({"odd": pd.Series(times, dtype=object)})
    if library != "objects":
        seconds = np.array([int(time.timestamp()) for time in times]).astype("M8[s]")
        naive = pl.Series(seconds.astype("M8[us]"))
        X = pd.DataFrame({"odd": pd.DatetimeIndex(seconds, tz="UTC").tz_convert("Asia/Tokyo")})
        X = (
            X
            if library == "pandas"
            else pl.DataFrame({"odd": naive.dt.convert_time_zone("Asia/Tokyo")})
        )
    try:
        assert quick().fit(X, Y).feature_types_[0] == "datetime"
    except ValueError as error:
        assert "'odd' of X" in str(error) and "9999" in str(error)


def test_memory_is_linear_in_the_number_of_text_columns():
    def peak(n_columns):
        words = np.random.default_rng(0).integers(50, size=(n_columns, 60, 12)).astype(str)
        X = pd.DataFrame({f"t{j}": list(map(" w".join, own)) for j, own in enumerate(words)})
        model = small(n_networks=1, n_steps=1, kinds=["phrases"]).fit(X, Y)
        tracemalloc.start()
        model.predict(X)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(8) < 5 * peak(2)


def test_a_small_frame_is_never_sliced_for_a_prediction(monkeypatch):
    X = pd.DataFrame({f"c{j}": np.array(["a", "b"])[Y] for j in range(20)})
    model, row = quick().fit(X, Y), X[:1]
    monkeypatch.delattr(pd.core.indexing.IndexingMixin, "iloc")  # it costs time for each column
    assert model.predict(row).shape == (1,)
