"""Columns that are added for relations among a table's own: differences and combinations."""

import pickle

import numpy as np
import pytest
from helpers import small
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from sktransformer import OverparamTransformerClassifier
from sktransformer.inspection import attention_maps, shap_values, summary

pd = pytest.importorskip("pandas")


def make_bills(n, seed=0):
    """Amounts over four orders of magnitude. The label says whether a bill is not quite paid."""
    rng = np.random.default_rng(seed)
    bill = np.exp(rng.normal(6, 1.5, n)).round(2)
    is_short = rng.random(n) < 0.4
    paid = bill * (1 - is_short * rng.uniform(0.001, 0.02, n))
    return pd.DataFrame({"age": rng.normal(size=n), "bill": bill, "paid": paid}), is_short


def make_survey(n_people=150, n_answers=10, seed=0):
    """Each person repeats eight traits, none of which says anything about their own leaning."""
    rng = np.random.default_rng(seed)
    traits = rng.choice(list("abcde"), (n_people, 8))
    people = rng.permutation(np.arange(n_people).repeat(n_answers))
    X = pd.DataFrame(traits[people]).add_prefix("trait ")
    X["question"] = rng.integers(12, size=len(X))
    X["seconds"] = rng.lognormal(size=len(X))
    return X, rng.random(len(X)) < rng.choice([0.1, 0.9], n_people)[people]


def added(model):
    return [line.strip() for line in str(summary(model)).splitlines() if "  added " in line]


def test_a_small_difference_between_large_amounts_is_learned():
    model = OverparamTransformerClassifier(random_state=0).fit(*make_bills(400))
    assert added(model) == ["added difference: bill, paid"]
    assert model.score(*make_bills(1000, seed=1)) > 0.97


def test_a_difference_depends_on_no_unit_precision_or_batch():
    X, y = make_bills(400)
    new = make_bills(50, seed=1)[0]
    model = small().fit(X, y)
    expected = model.predict_proba(new)
    in_cents = small().fit(X.assign(paid=100 * X["paid"] + 7), y)
    found = in_cents.predict_proba(new.assign(paid=100 * new["paid"] + 7))
    assert_allclose(found, expected, atol=0.02)
    assert_allclose(model.predict_proba(new.astype("float32")), expected, atol=0.02)
    assert_allclose(model.predict_proba(new[7:8]), expected[7:8])


@pytest.mark.slow
def test_traits_that_name_a_person_become_one_level():
    X, y = make_survey()
    model = OverparamTransformerClassifier(random_state=0).fit(X[:1100], y[:1100])
    assert added(model) == [f"added combination: {', '.join(X.columns[:8])}"]
    assert roc_auc_score(y[1100:], model.predict_proba(X[1100:])[:, 1]) > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_loosely_related_columns_and_plain_copies_add_nothing(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(1000, 1)) + 0.2 * rng.normal(size=(1000, 10))
    with_zeros = np.maximum(numbers[:, :4], 0)[::-1]
    X = np.column_stack([numbers, 3 * numbers[:, 0], with_zeros, rng.integers(4, size=(1000, 10))])
    assert not added(small(n_steps=2, structure="table").fit(X, X[:, 0] > 0))


@pytest.mark.parametrize("make", [lambda: make_bills(300), make_survey])
def test_they_are_saved_and_explained_by_the_users_columns(make):
    X, y = make()
    model = small().fit(X, y, X_val=X[:50], y_val=y[:50])
    scores = model.decision_function(X[:4])
    assert_allclose(pickle.loads(pickle.dumps(model)).decision_function(X[:4]), scores)
    found = shap_values(model, X[:4], max_evals=64)
    assert found.values.shape == X[:4].shape
    assert_allclose(found.values.sum(axis=1) + found.base_values, scores, atol=1e-6)
    assert attention_maps(model, X[:4])[0].shape[-1] == X.shape[1] + 1


def test_a_stream_keeps_them():
    X, y = make_bills(300)
    model = small(n_steps=200).fit(X, y).partial_fit(*make_bills(100, seed=2))
    assert model.score(*make_bills(200, seed=1)) > 0.95
