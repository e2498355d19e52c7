"""Columns whose cells are lists: each subject's events, beside its static columns."""

import pickle
import tracemalloc

import numpy as np
import pytest
from helpers import assert_same_model, assert_valid_probabilities, small, small_regressor
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer.inspection import feature_importances

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("error")

FIELDS = ["step", "amount", "at"]


def make_tables(n=80, seed=0):
    """Subjects, their events with gaps in every field, and whether they have had a refund."""
    rng = np.random.default_rng(seed)
    ids = np.repeat(np.arange(n), rng.integers(7, size=n))  # some have no events
    hours = rng.exponential(30, len(ids)).cumsum().round()
    events = pd.DataFrame(
        {
            "step": rng.choice(["order", "call", "visit", "refund"], len(ids)),
            "amount": rng.lognormal(size=len(ids)),
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
        }
    )
    events = events.mask(rng.random(events.shape) < 0.05).assign(id=ids)
    subjects = pd.DataFrame({"age": rng.normal(40, 9, n), "plan": rng.choice(["a", "b"], n)})
    return subjects, events, np.isin(np.arange(n), ids[events["step"] == "refund"])


def make_histories(n=80, seed=0):
    subjects, events, y = make_tables(n, seed)
    return subjects.join(events.groupby("id").agg(list)), y


def as_polars(frame):
    cells = frame.astype(object).where(frame.notna(), None)
    return pl.DataFrame({name: cells[name].tolist() for name in frame})


def in_polars(*expressions):
    subjects, events, _ = make_tables()
    lists = as_polars(events).group_by("id").agg(*expressions)
    joined = as_polars(subjects.assign(id=subjects.index)).join(lists, on="id", how="left")
    return joined.sort("id").drop("id")


def quick(**params):
    return small(**{"n_networks": 2, "n_steps": 5} | params)


@pytest.fixture(scope="module")
def fitted():
    return quick().fit(*make_histories())


def test_histories_are_learned_and_their_fields_are_named():
    model, (X, y) = quick(n_steps=60).fit(*make_histories(200)), make_histories(seed=1)
    assert model.feature_types_.tolist() == ["numeric", "categorical"] + ["sequence"] * 3
    assert list(model.kinds_) == ["columns", "events", "selected"]
    assert model.score(X, y) > 0.9
    found = feature_importances(model, X, y, n_repeats=1, random_state=0)
    assert found.feature_names[found.importances_mean.argmax()] == "step"


def assert_read_alike(other, fitted):
    X, y = make_histories()
    assert_same_model(model := quick().fit(other, y), fitted)
    assert_allclose(model.predict_proba(other), fitted.predict_proba(X), atol=1e-12)


def test_polars_lists_and_structs_are_read_as_pandas_lists_are(fitted):
    assert_read_alike(in_polars(FIELDS), fitted)
    assert_read_alike(in_polars(pl.struct(FIELDS)), fitted)
    assert_read_alike(in_polars(pl.col("step").cast(pl.Categorical), "amount", "at"), fitted)


def test_arrow_lists_and_arrays_are_read_as_pandas_lists_are(fitted):
    pytest.importorskip("pyarrow")
    table = in_polars(FIELDS).to_arrow()
    for other in table, table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype):
        assert_read_alike(other, fitted)
    assert_read_alike(in_polars(pl.struct(FIELDS)).to_arrow().to_pandas(), fitted)


def test_a_row_does_not_depend_on_its_batch_and_survives_saving(fitted):
    X = make_histories(12, seed=2)[0]
    assert X["step"].isna().any()
    alone = [fitted.decision_function(X[i : i + 1].infer_objects())[0] for i in range(12)]
    assert_allclose(alone, pickle.loads(pickle.dumps(fitted)).decision_function(X), atol=1e-9)


def test_events_are_put_in_the_order_of_their_dates(fitted):
    subjects, events, _ = make_tables()
    events = events.dropna().drop_duplicates("at")
    X, mixed = (subjects.join(e.groupby("id").agg(list)) for e in (events, events[::-1]))
    assert_array_equal(fitted.predict_proba(mixed), fitted.predict_proba(X))


def test_weights_equal_repeats_in_any_order():
    X, y = make_histories()
    counts = np.random.default_rng(0).integers(3, size=len(y))
    copies = np.random.default_rng(1).permutation(np.repeat(np.arange(len(y)), counts))
    assert_same_model(quick().fit(X, y, counts), quick().fit(X.iloc[copies], y[copies]))


def test_the_order_of_two_events_counts_together_with_a_static_column():
    rng = np.random.default_rng(0)
    steps = [rng.permutation(["a", "b", *rng.choice(["c", "d"], 4)]).tolist() for _ in range(500)]
    X = pd.DataFrame({"plan": rng.choice(["x", "y"], 500), "step": steps})
    y = np.array([own.index("a") < own.index("b") for own in steps]) ^ (X["plan"] == "x")
    assert small(n_steps=300).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9


def test_the_gaps_between_events_count():
    rng, y = np.random.default_rng(0), np.arange(160) % 2
    gaps = [np.append(rng.uniform(1, 9, 4), 0.2 if label else 5) for label in y]
    start = np.datetime64("2024-01-01") + rng.integers(9000, size=160).astype("m8[h]")
    times = [own + (3600 * g.cumsum()).astype("m8[s]") for own, g in zip(start, gaps, strict=True)]
    X = pd.DataFrame({"at": times})
    assert small(n_steps=80).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.95


def test_lists_of_other_lengths_are_separate_sequences():
    X, y = make_histories()
    X["tags"] = [["new", "vip"][: i % 3] for i in range(len(X))]
    model = quick(n_networks=3).partial_fit(X, y, [0, 1])  # which keeps a network of each kind
    views = {record["view"] for record in model.architectures_}
    assert views == {"table", "events 2", "events 5"}


def test_groups_time_validation_streams_and_warm_starts():
    (X, y), (later, y_later) = make_histories(), make_histories(seed=1)
    X["joined"] = later["joined"] = pd.date_range("2023", periods=len(y))
    stream = quick().partial_fit(X, y, classes=[False, True])
    models = [
        quick().fit(X, y, groups=np.arange(len(y)) // 4),
        quick(time_feature="joined").fit(X, y),
        quick().fit(X, y, X_val=later, y_val=y_later),
        quick(warm_start=True).fit(X, y).set_params(n_networks=3).fit(later, y_later),
        pickle.loads(pickle.dumps(stream)).partial_fit(later, y_later),
        quick(preset="paper").fit(X, y),
    ]
    for model in models:
        assert np.ptp(assert_valid_probabilities(model, later)[:, 1]) > 0
    assert np.ptp(small_regressor(n_steps=5).fit(X, y + X["age"]).predict(later)) > 0


def test_a_list_of_frames_is_a_table_of_lists():
    _, events, y = make_tables()
    frames = [events.loc[events["id"] == i, FIELDS] for i in range(len(y))]
    model, X = quick().fit(frames, y), make_histories()[0][FIELDS]
    assert_same_model(model, quick().fit(X, y))
    others = [as_polars(frame[FIELDS[::-1]]) for frame in frames]
    assert_array_equal(model.predict_proba(others), model.predict_proba(frames))
    with pytest.raises(ValueError, match=r"Row 0 of X has the channels \['step'\]"):
        model.predict([frames[0][["step"]]])


@pytest.mark.parametrize("form", ["lists", "wide"])
def test_a_series_beside_a_column_gets_the_kinds_for_series(form):
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    phases = rng.uniform(0, 2 * np.pi, (100, 1))
    series = np.sin(np.arange(48) * (0.4 + 0.1 * y[:, None]) + phases)
    series += rng.normal(0, 0.1, series.shape)
    X = pd.DataFrame({"pulse": list(series)} if form == "lists" else series).add_prefix("t")
    X["site"] = rng.choice(["north", "south"], 100)
    model = small(n_networks=1, kinds=["shares"]).fit(X[:50], y[:50])
    assert model.architectures_[0]["view"] == "series 0"
    assert pickle.loads(pickle.dumps(model)).score(X[50:], y[50:]) > 0.95


def test_memory_is_linear_in_a_long_history(fitted):
    X = make_histories()[0].dropna()[:1]
    long = X.assign(**{name: [X[name].iloc[0][:1] * 20_000] for name in FIELDS})
    tracemalloc.start()
    assert_valid_probabilities(fitted, long)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 1000


@pytest.mark.parametrize(
    ("amounts", "message"),
    [
        ([1.0] * 9, "'amount' of X has 9, but in fit they were fields of the same events"),
        (1.0, "'amount' of X holds sequences, but one cell is 1.0"),
        (["a lot"], "'amount' of X has the cell 'a lot'"),
        ([{"euros": 1.0}], "'amount' of X has other fields than in fit"),
        ([np.inf], "'amount' of X contains infinity"),
    ],
)
def test_a_field_that_is_not_as_in_fit_is_named(fitted, amounts, message):
    cells = {"age": 30, "plan": "a", "step": ["call"], "amount": amounts, "at": [None]}
    with pytest.raises(ValueError, match=message):
        fitted.predict(pd.DataFrame([cells]))


def test_events_that_hold_only_ids_still_count():
    y = np.arange(60) % 2
    X = pd.DataFrame({"calls": [[f"call-{i}-{j}" for j in range(1 + 3 * y[i])] for i in range(60)]})
    assert small().fit(X, y).score(X, y) == 1


def test_a_field_whose_levels_are_all_unseen_is_named(fitted):
    X = make_histories()[0].dropna()
    with pytest.warns(UserWarning, match="'step' of X is 100% unseen levels, such as 'Anruf'"):
        fitted.predict(X.assign(step=[["Anruf"] * len(own) for own in X["step"]]))


def test_a_number_is_compared_with_others_that_measure_the_same():
    rng, units = np.random.default_rng(0), {"pH": 0.01, "pulse": 1, "platelets": 1000}
    tests = [rng.permutation(list(units)).tolist() for _ in range(200)]
    z = pd.DataFrame(rng.normal(size=(200, 3)), columns=list(units))
    values = [[units[t] * (9 + z.at[i, t]) for t in own] for i, own in enumerate(tests)]
    X, y = pd.DataFrame({"test": tests, "value": values}), z["pH"] > 0
    for kind in "events", "linear":
        model = small(n_networks=1, n_steps=150, kinds=[kind]).fit(X[:150], y[:150])
        assert model.score(X[150:], y[150:]) > 0.85, kind


def test_a_stream_in_time_order_learns_the_weekday_of_events():
    hours = np.datetime64("2024-01-01T00") + np.arange(14 * 24 * 2).astype("m8[h]") // 2
    X = pd.DataFrame({"at": [[hour - 1, hour] for hour in hours.astype("M8[s]")]})
    y, model = pd.DatetimeIndex(hours.astype("M8[s]")).day_of_week >= 5, small(n_networks=1)
    model.partial_fit(X[:20], y[:20], classes=[False, True])  # one Monday
    for _ in range(8):
        model.partial_fit(X, y)
    assert model.score(X, y) > 0.95


def test_a_stream_names_a_sequence_that_is_empty_in_its_first_batch():
    X, y = make_histories()
    with pytest.raises(ValueError, match="'refunds' of X is blank in the first batch"):
        quick().partial_fit(X.assign(refunds=[[]] * len(y)), y, classes=[False, True])
