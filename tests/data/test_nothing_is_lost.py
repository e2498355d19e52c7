"""Orders, short and long texts, sparse matrices, and what a stream shows only later."""

import pickle
import tracemalloc

import numpy as np
import pytest
from helpers import assert_same_model, classifier, make_table, regressor, small
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sktransformer.inspection import feature_importances, shap_values

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error")


def test_a_declared_order_places_rare_and_unseen_grades():
    rng = np.random.default_rng(0)
    grades = rng.permutation([f"grade {letter}{j}" for letter in "ABCDEFG" for j in range(5)])
    ranks = rng.binomial(34, rng.beta(2, 2, 200))
    ranks[ranks == 17] = 16

    def frame(ranks):
        return pd.DataFrame({"grade": pd.Categorical.from_codes(ranks, grades, ordered=True)})

    model = regressor().fit(frame(ranks), ranks / 5 + rng.normal(0, 0.3, 200))
    everyone = np.arange(ranks.min(), ranks.max() + 1)
    found = model.predict(frame(everyone))
    assert np.abs(found - everyone / 5).max() < 0.6
    assert_array_equal(model.predict(frame(everyone).astype(str)), found)


def test_titles_of_two_words_are_text():
    y = np.arange(300) % 2
    X = pd.DataFrame({"title": [f"{['poor', 'fine'][c]} item{i}" for i, c in enumerate(y)]})
    assert classifier().fit(X[:200], y[:200]).score(X[200:], y[200:]) == 1


def test_the_end_of_a_long_text_is_read():
    y = np.arange(80) % 2
    words = np.random.default_rng(0).choice([f"w{j}" for j in range(30)], (80, 300))
    texts = [" ".join([*row, *[["poor", "fine"][c]] * 3]) for row, c in zip(words, y, strict=True)]
    X = pd.DataFrame({"note": texts})
    assert small(kinds=["linear"]).fit(X[:60], y[:60]).score(X[60:], y[60:]) == 1


def test_events_with_a_numeric_time_may_come_in_any_order():
    rng = np.random.default_rng(0)
    times = rng.random((100, 4)).cumsum(axis=1)
    values = rng.normal(size=(100, 4))
    X = pd.DataFrame({"t": times.tolist(), "value": values.tolist()})
    model = small().fit(X, values[:, -1] > 0)
    assert_array_equal(model.predict_proba(X.map(lambda row: row[::-1])), model.predict_proba(X))


@pytest.mark.slow
def test_a_list_keeps_its_own_order_beside_unrelated_dates():
    rng = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + rng.integers(300, size=(400, 3))
    scores = rng.normal(size=(400, 3))
    X = pd.DataFrame({"scores": scores.tolist(), "visits": days.tolist()})
    y = scores[:, 0] > 0
    model = classifier().fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.9
    found = shap_values(model, X[:2])
    assert_allclose(found.values.sum(axis=1) + found.base_values, model.decision_function(X[:2]))


def test_an_unseen_level_gets_one_answer_alone_or_in_a_batch():
    X = pd.DataFrame({"code": pd.Categorical(["1", "2", "x"] * 20)})
    model = small().fit(X, X["code"] == "x")
    batch = pd.DataFrame({"code": [7, "1", "2", "x", "1", "2"]})
    assert_allclose(model.predict_proba(batch[:1]), model.predict_proba(batch)[:1])


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_matrix])
def test_a_sparse_matrix_is_the_same_table(container):
    X, y = make_table()
    X = np.maximum(X, 0)
    model = small().fit(container(X), y)
    assert_same_model(model, small().fit(X, y))
    assert_array_equal(model.predict_proba(container(X)), model.predict_proba(X))
    assert_array_equal(
        shap_values(model, container(X[:2])).values, shap_values(model, X[:2]).values
    )
    assert feature_importances(model, container(X), y).importances_mean.argmax() < 2


@pytest.mark.slow
def test_scikit_learns_sparse_encoders_work_in_front():
    rng = np.random.default_rng(0)
    codes = rng.integers(20, size=(500, 3))
    y = codes[:, 0] % 2
    texts = [f"a{a} b{b} c{c}" for a, b, c in codes]
    for encoder, X in (OneHotEncoder(), codes), (TfidfVectorizer(), texts):
        model = make_pipeline(encoder, classifier()).fit(X[:400], y[:400])
        assert model.score(X[400:], y[400:]) > 0.97


def test_a_sparse_batch_is_never_dense_as_a_whole():
    X = sparse.random(
        20_000, 500, density=0.002, format="csr", random_state=np.random.default_rng(0)
    )
    model = small(kinds=["linear"]).fit(X[:300], np.arange(300) % 2)
    tracemalloc.start()
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000 * 500 / 2


@pytest.mark.parametrize("shape", [(10, 2**20), (10**5, 40_000)])
def test_too_large_a_sparse_matrix_is_refused(shape):
    with pytest.raises(ValueError, match=r"X is sparse.*TruncatedSVD"):
        classifier().fit(sparse.csr_array(shape), np.arange(shape[0]) % 2)


@pytest.mark.parametrize("first", [["a", "b"], [None], [f"rare {i}" for i in range(200)]])
def test_a_stream_learns_levels_that_come_later(first):
    rng = np.random.default_rng(0)

    def batch(levels):
        X = pd.DataFrame({"shop": pd.array(rng.choice(levels, 200), "string")})
        return X.assign(x=rng.normal(size=200)), X["shop"].isin(["a", "c", "e"])

    model = classifier(n_networks=2).partial_fit(*batch(first), classes=[False, True])
    for _ in range(10):
        model = pickle.loads(pickle.dumps(model)).partial_fit(*batch(list("cdef")))
    assert model.score(*batch(list("cdef"))) == 1


def test_a_stream_of_single_rows_keeps_a_level_from_its_third_row():
    def row(shop):
        return pd.DataFrame({"shop": [shop], "x": [0.5]}), [0]

    model = small().partial_fit(*row("first"), classes=[0, 1])
    is_kept = [b"second" in pickle.dumps(model.partial_fit(*row("second"))) for _ in range(3)]
    assert is_kept == [False, False, True]


@pytest.mark.parametrize("first", [0.0, 5000.0, np.nan])
def test_a_stream_learns_a_column_that_first_varies_later(first):
    rng = np.random.default_rng(0)

    centre = 1e6 if np.isnan(first) else first

    def batch(spread):
        X = rng.normal(size=(200, 2)) * [1, spread]
        return X + np.array([0, centre if spread else first]), X[:, 0] + X[:, 1] / 20

    model = regressor(n_networks=2).partial_fit(*batch(spread=0))
    for _ in range(20):
        model.partial_fit(*batch(spread=20))
    assert model.score(*batch(spread=20)) > 0.9


@pytest.mark.parametrize(
    ("column", "cells", "fault"),
    [("rate", np.nan, "blank"), ("shop", None, "blank"), ("rate", 45.0, "wholly outside")],
)
def test_a_batch_that_is_unlike_training_gets_one_warning(column, cells, fault):
    X = pd.DataFrame({"rate": np.linspace(0.1, 0.9, 60), "shop": ["a", "b"] * 30})
    model = small().fit(X, X["rate"] > 0.5)
    with pytest.warns(UserWarning, match=f"'{column}' of X is {fault}") as caught:
        model.predict(X.assign(**{column: cells}))
    assert len(caught) == 1
    model.predict(X.assign(**{column: cells})[:1])


def test_advice_names_the_real_cause():
    X = pd.DataFrame({"rate": np.linspace(0.1, 0.9, 60), "shop": ["a", "b"] * 30})
    with pytest.raises(ValueError, match=r"is a Series.*iloc\[\[0\]\]"):
        small().fit(X, X["rate"] > 0.5).predict(X.iloc[0])
    with pytest.raises(ValueError, match="dropping those rows would bias"):
        regressor().fit(X, X["rate"].replace(0.9, np.inf))
