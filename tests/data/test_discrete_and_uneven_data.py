"""Data on which holding rows out, pooling scales or grouping tokens could do harm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from sktransformer import OverparamTransformerClassifier


def classifier(n_networks=3, **params):
    return OverparamTransformerClassifier(n_networks, n_steps=200, random_state=0, **params)


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.slow
def test_a_balanced_truth_table_is_learned(repeats):
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    clf = classifier().fit(np.tile(X, (repeats, 1)), np.tile(y, repeats))
    assert log_loss(y, clf.predict_proba(X)) < 0.2


@pytest.mark.parametrize("factor", [1, 0.5, 1 / 800])
@pytest.mark.slow
def test_counts_of_aggregated_rows_may_be_rescaled(factor):
    patterns = np.indices((2, 2, 2)).reshape(3, -1).T
    X, y = np.repeat(patterns, 2, axis=0), np.tile([0, 1], 8)
    counts = np.where(X.sum(axis=1) % 2 == y, 89, 11)
    clf = classifier().fit(X, y, sample_weight=factor * counts)
    assert log_loss(y, clf.predict_proba(X), sample_weight=counts) < 0.38  # at best 0.347


def test_indicators_beside_large_columns_keep_their_own_scale():
    rng = np.random.default_rng(0)
    X = np.hstack([40 * rng.normal(size=(600, 18)), rng.random((600, 2)) < 0.25])
    clf = classifier(1, encoding="linear").fit(X[:300], X[:300, -1])
    assert clf.score(X[300:], X[300:, -1]) > 0.97


def test_training_noise_follows_the_scale_of_unstandardised_data():
    X = 0.03 * np.random.default_rng(0).normal(size=(600, 2))
    clf = classifier(1, encoding="linear", standardize=False).fit(X[:300], X[:300, 0] > 0)
    assert clf.score(X[300:], X[300:, 0] > 0) > 0.9
    assert clf.loss_curve_[-20:].mean() < 0.4


def test_one_very_long_row_does_not_merge_the_others_into_single_tokens():
    rng = np.random.default_rng(0)
    rows = [rng.normal(size=(length, 2)) for length in [400, *rng.integers(16, 24, 99)]]
    clf = classifier(6).set_params(n_steps=2).fit(rows, np.arange(100) % 2)
    assert max(record["group"] for record in clf.architectures_ if record["n_layers"]) < 16


def test_series_of_one_length_by_chance_still_admit_other_lengths():
    X = np.random.default_rng(0).normal(size=(40, 10))
    y = X.sum(axis=1) > 0
    from_list = classifier(6).fit(list(X), y)
    longer = [np.ones(12), -np.ones(12)]
    assert_array_equal(from_list.predict(longer), [True, False])


def test_empty_rows_may_come_first_or_alone():
    rows = [[], *np.random.default_rng(0).normal(size=(19, 4, 3))]
    clf = classifier(1).fit(rows, np.arange(20) % 2)
    assert_allclose(clf.predict_proba(np.empty((1, 0, 3))), clf.predict_proba(rows)[:1])


def test_categories_survive_a_change_of_precision_but_codes_are_refused():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"size": [0.1, 0.2] * 10, "name": list("abcd") * 5}, dtype="category")
    clf = classifier(1).fit(frame, np.arange(20) % 2)
    narrow = frame.astype({"size": "float32"})
    assert_array_equal(clf.predict_proba(narrow), clf.predict_proba(frame))
    with pytest.raises(ValueError, match=r"'name'.*another type"):
        clf.predict(frame.assign(name=frame["name"].cat.codes))
