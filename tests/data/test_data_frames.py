"""pandas and polars input."""

import numpy as np
import pytest
from helpers import (
    assert_same_model,
    assert_valid_probabilities,
    both_presets,
    make_sequences,
    make_table,
    small,
)
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("error")
both_libraries = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


def as_frame(library, X):
    return library.DataFrame(dict(zip("abcd", X.T, strict=True)))


def with_colours(library, colours, categories=("red", "green", "blue", "pink")):
    """A column of noise, and a categorical column."""
    noise = np.random.default_rng(0).normal(size=len(colours))
    if library is pd:
        return pd.DataFrame({"noise": noise, "colour": pd.Categorical(colours, categories)})
    return pl.DataFrame({"noise": noise, "colour": pl.Series(colours, dtype=pl.Enum(categories))})


@both_presets
@both_libraries
def test_a_frame_is_its_array_with_names(preset, library):
    X, y = make_table()
    frame = as_frame(library, X)
    model = small(preset, early_stopping=True).fit(frame, library.Series(y))
    expected = small(preset, early_stopping=True).fit(X, y)
    assert model.feature_names_in_.tolist() == list("abcd")
    assert_array_equal(model.predict_proba(frame), expected.predict_proba(X))
    for method in (model.predict, model.network_outputs):
        with pytest.raises(ValueError, match="same order"):
            method(frame[list("bacd")])
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X)


@both_libraries
def test_validation_columns_are_checked(library):
    X, y = make_table()
    frame = as_frame(library, X)
    small().fit(frame, y, X_val=frame, y_val=y)
    with pytest.raises(ValueError, match="same order"):
        small().fit(frame, y, X_val=frame[list("bacd")], y_val=y)


def test_the_index_is_ignored():
    X, y = make_table()
    weights, index = np.linspace(1, 2, 90), np.arange(90)[::-1] // 2
    model = small().fit(pd.DataFrame(X, index), pd.Series(y), pd.Series(weights, index + 7))
    assert_same_model(model, small().fit(X, y, weights))


@both_presets
def test_nulls_of_every_dtype_are_missing_values(preset):
    X, y = make_table()
    X[:, 1], X[:, 2] = X[:, 1].round(), X[:, 2] > 0
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    nullable = as_frame(pd, X).astype({"a": "Float64", "b": "Int64", "c": "boolean"})
    frames = [
        nullable,
        nullable.astype(object),
        as_frame(pd, X).astype("Float64"),
        as_frame(pl, X).fill_nan(None).cast({"b": pl.Int64, "c": pl.Boolean}),
    ]
    expected = small(preset, n_steps=5).fit(X, y)
    for frame in frames:
        before = repr(frame.to_numpy().tolist())
        model = small(preset, n_steps=5).fit(frame, y)
        assert_array_equal(model.predict_proba(frame), expected.predict_proba(X))
        assert repr(frame.to_numpy().tolist()) == before


@both_presets
@both_libraries
def test_categories_are_known_by_name(preset, library):
    colours = ["red", "green", "blue", None] * 20
    y = np.array([colour == "green" for colour in colours])
    model = small(preset, n_steps=100).fit(with_colours(library, colours), y)
    assert model.n_features_in_ == 2
    assert model.score(with_colours(library, colours), y) == 1
    expected = model.predict_proba(with_colours(library, colours))
    recoded = with_colours(pd, colours, ["blue", "grey", "red", "green"])
    strings = pl.DataFrame({"noise": recoded["noise"].to_numpy(), "colour": colours})
    for frame in (recoded, strings, strings.cast({"colour": pl.Categorical})):
        assert_array_equal(model.predict_proba(frame), expected)
    unseen = ("pink" if library is pd else "teal"), "grey"  # an Enum gives its pink a rank
    first, second = (with_colours(library, [colour], [colour]) for colour in unseen)
    assert_array_equal(model.predict_proba(first), model.predict_proba(second))


def test_numeric_categories_survive_a_missing_value():
    codes = np.arange(60) % 3 * 10
    model = small().fit(pd.DataFrame({"code": pd.Categorical(codes)}), codes == 10)
    with_gap = pd.DataFrame({"code": pd.Categorical([0.0, 10.0, 20.0, np.nan])})
    assert model.predict(with_gap)[:3].tolist() == [False, True, False]


def test_intervals_booleans_and_empty_categories():
    X, y = make_table()
    frame = pd.DataFrame({"binned": pd.cut(X[:, 0], 5), "flag": X[:, 1] > 2})
    frame["empty"] = pd.Categorical([None] * 90)
    model = small().fit(frame, y)
    assert_valid_probabilities(model, frame)
    assert model.score(frame, y) > 0.9


@both_libraries
def test_a_column_of_sequences(library):
    rows, y = make_sequences()
    column = pd.Series(rows) if library is pd else pl.Series([row.tolist() for row in rows])
    assert_same_model(small().fit(column, y), small().fit(rows, y))
    assert cross_val_score(small(), column, y, cv=2).min() > 0.8


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"a;b": ["1;2", "3;4"]}), "'a;b'.*whole lines.*sep=';'"),
        (pd.DataFrame({"a;b;c": ["5;x", "25;y"]}), "'a;b;c'.*whole lines.*sep=';'"),  # of 1;2,5;x
        (pl.DataFrame({"a,b": ["1,x", "3,y"]}), "'a,b'.*whole lines.*sep=','"),
        (pd.DataFrame({"x": [1, np.inf]}), "'x'.*infinity"),
        (pd.DataFrame({"vector": [[1.0], 2.0]}), "'vector'.*sequences, but one cell is 2.0"),
        (pl.DataFrame({"record": [{"a": 1}, {"a": 2}]}), "'record'.*several values"),
        (pd.Series(["good film", "bad film"]), "strings.*TextEmbedder"),
        (pl.Series(["good film", "bad film"]), "strings.*TextEmbedder"),
        (pd.DataFrame({"id": pd.Categorical(range(1001))}), "No column.*'id'"),
    ],
)
def test_unusable_columns_are_named(frame, message):
    with pytest.raises((ValueError, TypeError), match=message):
        small().fit(frame, np.arange(len(frame)) % 2)


def test_categories_cannot_be_cut_into_tokens():
    with pytest.raises(ValueError, match=r"token_dim=2.*'colour'"):
        small(token_dim=2).fit(with_colours(pd, ["red", "blue"]), [0, 1])
