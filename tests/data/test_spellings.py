"""A column is read as its owner means it, or an error names the column, the cell and the remedy."""

import io
import pickle

import numpy as np
import pytest
from helpers import assert_same_model, small, small_regressor
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer import OverparamTransformerRegressor
from sktransformer._base import fitted_model

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error")

N = np.arange(90)
RNG = np.random.default_rng(0)
AMOUNTS = (RNG.lognormal(7, 2, 90) * RNG.choice([1, -1], 90, p=[0.8, 0.2])).round(2)
DAYS = pd.Series(pd.Timestamp("2021-11-03") + pd.to_timedelta(RNG.permutation(900)[:90], "D"))
TIMES = DAYS + pd.to_timedelta(RNG.integers(24 * 60, size=90), "min")


def frame(cells):
    return pd.DataFrame({"x": np.sin(N[: len(cells)]), "odd": cells})


def fit(cells, **params):
    return small(n_networks=1, n_steps=1, time_feature=None, **params).fit(frame(cells), N % 2)


def read(cells, model=None):
    """The values that the column becomes, before scaling."""
    transform = fitted_model(model or fit(cells)).transform
    return transform.read(frame(cells), "").take(slice(None)).as_table()[:, 1:]


def swapped(string):
    return string.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "spell",
    [
        str,
        " {} ".format,
        "{:,.2f}".format,
        "{:+.8e}".format,
        "${:,.2f}".format,
        "USD {:.2f}".format,
        "{:.2f} kg".format,
        "{:.2f}%".format,
        lambda v: swapped(f"{v:.2f}"),
        lambda v: swapped(f"{v:,.2f}") + "\N{NO-BREAK SPACE}€",
        lambda v: swapped(f"{v:,.2f}").replace(".", "\N{NARROW NO-BREAK SPACE}"),
        lambda v: f"{v:,.2f}".replace(",", "'"),
        lambda v: f"{v:.2f}".replace("-", "\N{MINUS SIGN}"),
        lambda v: f"(${-v:,.2f})" if v < 0 else f"${v:,.2f}",
        lambda v: f"-£{-v:,.2f}" if v < 0 else f"{v:,.2f}",
        lambda v: f"{-v:.2f}-" if v < 0 else f"{v:.2f}",
    ],
)
def test_amounts_in_their_usual_spellings(spell):
    assert_allclose(read([spell(value) for value in AMOUNTS.tolist()])[:, 0], AMOUNTS)


@pytest.mark.parametrize("spell", ["${:,}".format, lambda v: swapped(f"{v:,} EUR"), str])
def test_whole_amounts(spell):
    assert_array_equal(read([spell(37 * i) for i in range(90)])[:, 0], 37 * N)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%d-%m-%y", "%m/%d/%y", "%d %b %Y"),
        *("%d%b%Y", "%d-%b-%y", "%B %d, %Y", "%A, %B %d, %Y", "%Y.%m.%d"),
        *("%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y%m%dT%H%M%S", "%a %b %d %H:%M:%S %Y"),
    ],
)
def test_dates_in_their_usual_spellings(form):
    dates = TIMES if "%M" in form else DAYS
    assert_array_equal(read(dates.dt.strftime(form)), read(dates))


def test_a_year_of_two_digits_may_be_long_ago():
    born = DAYS - pd.to_timedelta(N * 300, "D")
    assert_array_equal(read(born.dt.strftime("%m/%d/%y")), read(born))


@pytest.mark.parametrize("marker", ["?", "-", "#DIV/0!", "unknown", "keine Angabe", "0000-00-00"])
@pytest.mark.parametrize("every", [90, 3])
@pytest.mark.parametrize("clean", [pd.Series(AMOUNTS), DAYS], ids=["numbers", "dates"])
@pytest.mark.parametrize("as_strings", [False, True])
def test_odd_cells_are_gaps(marker, every, clean, as_strings):
    is_odd = N % every == 1
    cells = (clean.astype(str) if as_strings else clean).astype(object).mask(is_odd, marker)
    assert_same_model(fit(cells), fit(clean.mask(is_odd)))


def test_and_so_are_usual_markers_that_fit_never_saw():
    for clean in pd.Series(AMOUNTS), DAYS:
        model = fit(clean)
        later = clean.astype(str).mask(N == 4, "n/a")
        expected = model.predict_proba(frame(clean.mask(N == 4)))
        assert_array_equal(model.predict_proba(frame(later)), expected)


def test_the_spelling_is_kept_and_saved():
    model = pickle.loads(pickle.dumps(fit(DAYS.dt.strftime("%d/%m/%Y"))))
    assert_array_equal(read(["02/01/2022"], model), read([pd.Timestamp("2022-01-02")], model))
    with pytest.raises(ValueError, match=r"'odd'.*'01/31/2022'.*not have the day first"):
        model.predict(frame(["01/31/2022"]))
    model = pickle.loads(pickle.dumps(fit([swapped(f"{v:,.2f} €") for v in AMOUNTS])))
    assert read(["1.234 €", 5.5], model).tolist() == [[1234], [5.5]]
    with pytest.raises(ValueError, match=r"'odd'.*'\$5'.*unit other than '€'"):
        model.predict(frame(["$5"]))


@pytest.mark.parametrize(
    ("clean", "cell", "message"),
    [
        (AMOUNTS, "north", "is not a number"),
        (AMOUNTS, "1,5", "is not written as"),
        (DAYS, "01/02/2022", "order is not known"),
        (DAYS, "2022-02-31", "is not a date"),
    ],
)
def test_a_later_cell_that_cannot_be_read_is_quoted(clean, cell, message):
    with pytest.raises(ValueError, match=f"'odd' of X has the cell '{cell}', which.*{message}"):
        fit(clean).predict(frame([str(clean[0]), cell]))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{1 + i % 12:02}/{1 + i // 12:02}/2024" for i in N], "whether day or month"),
        ([f"01/{1 + i % 12:02}/2024" for i in N], "whether day or month"),
        (DAYS.dt.strftime("%y/%m/%d"), "which is the year"),
        ([*DAYS[:45].dt.strftime("%d/%m/%Y"), *DAYS[45:].dt.strftime("%m/%d/%Y")], "two orders"),
        ([*DAYS[1:].dt.strftime("%d.%m.%Y"), "31.02.2022"], "'31.02.2022', which is not a date"),
        ([f"{1 + i},{100 + i}" for i in N], "thousands or decimals"),
        ([f"{i},5" if i % 2 else f"{i}.5" for i in N], "no one spelling"),
        ([f"{i} kg" if i % 2 else f"{i} g" for i in N], "different units"),
        ([f"{i}.5" if i else "<0.5" for i in N], "different units"),
        ([f"6h {i}m" for i in N], "several units.*to_timedelta"),
        ([f"0 days 03:{i % 60:02}:40" for i in N], "several units.*to_timedelta"),
        ([f"[{i}, 2.5]" for i in N], "lists as strings.*Parquet"),
        ([f"{i}°12\N{PRIME}N" for i in N], "hardly ever recur"),
        ([[f"the crew of flight {i} was late"] for i in N], "holds sentences.*Join"),
    ],
)
def test_what_has_no_one_reading_stops_the_fit(cells, message):
    with pytest.raises(ValueError, match=f"'odd' of X.*{message}"):
        fit(cells)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"{i % 30 * 700:05}" for i in N], "categorical"),
        ([f"{10_000 + i % 30 * 700}" for i in N], "categorical"),
        ([f"{1 + i % 6}{'ABCDE'[i % 5]}" for i in N], "categorical"),
        ([f"SKU {i % 30}" for i in N], "categorical"),
        ([f"{10 * (i % 9)}-{10 * (i % 9) + 9}" for i in N], "categorical"),
        (np.array(["1", "2", "x"])[N % 3], "categorical"),
        (np.array(["1d", "2h", "3h"])[N % 3], "categorical"),
        ([f"10.0.{i % 30}.1" for i in N], "categorical"),
        ([f"10.0.{i}.1" for i in N], "ignored"),
        ([f"+4915550{1000 + i}" for i in N], "ignored"),
        ([f"{i:06}" for i in N], "ignored"),
        ([f"order {i}" for i in N], "ignored"),
        ([f"(555) 010-{1000 + i}" for i in N], "ignored"),
        ([f"123-45-{6000 + i}" for i in N], "ignored"),
        ([f"https://example.org/?page={i}" for i in N], "ignored"),
        (np.array(["1", "2", "?"])[N % 3], "numeric"),
        ([f"{10_000 + i * 700}" for i in N], "numeric"),
        ([f"{i % 24}:{i % 60:02}" for i in N], "datetime"),
    ],
)
def test_codes_and_ids_only_look_like_numbers(cells, kind):
    assert fit(cells).feature_types_[1] == kind


def test_the_remedy_for_labels_works():
    cells = [f"{i % 30} kg" if i % 2 else f"{i % 30} g" for i in N]
    assert fit(cells, categorical_features=["odd"]).feature_types_[1] == "categorical"


def test_fields_of_events_are_spelled_too():
    def events(values):
        return [[value, values[0]] for value in values]

    assert_same_model(fit(events([f"${v:,.2f}" for v in AMOUNTS])), fit(events(AMOUNTS.tolist())))


@pytest.mark.parametrize(
    ("written", "reading"),
    [
        ({"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}, {"sep": ";"}),
        ({"na_rep": "?", "date_format": "%m/%d/%Y"}, {}),
        ({"na_rep": "N/A"}, {"dtype": str, "keep_default_na": False}),
    ],
)
def test_the_defaults_give_a_saved_table_the_clean_result(written, reading):
    X = pd.DataFrame({"amount": AMOUNTS, "day": DAYS, "shop": np.array(["a", "b", "c"])[N % 3]})
    X.loc[5, "amount"] = np.nan
    saved = pd.read_csv(io.StringIO(X.to_csv(index=False, **written)), **reading)
    y = np.arcsinh(AMOUNTS) + DAYS.dt.month
    models = [OverparamTransformerRegressor(random_state=0).fit(table, y) for table in (X, saved)]
    assert_array_equal(models[1].predict(saved), models[0].predict(X))


def test_local_times_keep_the_clock_as_written():
    local = TIMES.dt.floor("h").dt.tz_localize("Europe/Berlin", ambiguous=True, nonexistent="NaT")
    strings = local.map(lambda time: time.isoformat(), na_action="ignore")
    expected = read(local.dt.tz_localize(None))
    assert_array_equal(read(strings), expected)
    winter = strings.where(strings.str.endswith("+01:00"))
    assert_array_equal(read(strings, fit(winter)), expected)
    with pytest.raises(ValueError, match="local clock is not known"):
        read(local.dt.tz_convert("UTC"), fit(strings))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_nanoseconds_are_kept(library):
    X = pytest.importorskip(library).DataFrame({"wait": (100 + 5 * N).astype("m8[ns]")})
    assert small_regressor(n_steps=100).fit(X, N).score(X, N) > 0.95
