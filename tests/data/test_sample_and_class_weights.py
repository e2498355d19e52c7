"""``sample_weight`` and ``class_weight``."""

import numpy as np
import pytest
from helpers import (
    assert_same_model,
    assert_valid_probabilities,
    both_presets,
    make_overlapping,
    make_sequences,
    make_table,
    small,
)
from sklearn.metrics import log_loss, recall_score

pytestmark = pytest.mark.filterwarnings("error")


def make_discrete():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(200, 2))
    return X, X[:, 0] ^ (rng.random(200) < 0.2)


@both_presets
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("make", [make_table, make_sequences, make_discrete])
def test_integer_weights_equal_repeated_rows_in_any_order(preset, class_weight, make):
    X, y = make()
    rng = np.random.default_rng(0)
    weights = rng.integers(4, size=len(y)) * (1 + y)
    copies = rng.permutation(np.repeat(np.arange(len(y)), weights))
    weighted = small(preset, class_weight=class_weight).fit(X, y, weights)
    repeated = small(preset, class_weight=class_weight).fit([X[i] for i in copies], y[copies])
    assert_same_model(weighted, repeated)


@both_presets
@pytest.mark.parametrize("make", [lambda: make_overlapping(200), make_discrete])
def test_the_scale_of_the_weights_does_not_matter(preset, make):
    X, y = make()

    def loss(weight):
        model = small(preset, n_steps=60).fit(X, y, np.full(len(y), weight))
        return log_loss(y, model.predict_proba(X))

    expected = loss(1)
    assert expected < 0.6
    for weight in (100, 1 / len(y), 1e-30, 1e30):
        assert loss(weight) == pytest.approx(expected, abs=0.03), weight


@both_presets
def test_rows_of_zero_weight_have_no_effect(preset):
    X, y = make_table()
    X[60:], y[60:] = 1e9, 1
    weighted = small(preset).fit(X, y, np.arange(90) < 60)
    assert_same_model(weighted, small(preset).fit(X[:60], y[:60]))


@both_presets
def test_weights_decide_between_labels_that_contradict(preset):
    X, y = make_table()
    for trusted in (y, 1 - y):
        labels = np.r_[y, 1 - y]
        weights = np.where(labels == np.tile(trusted, 2), 0.9, 0.1)
        assert small(preset).fit(np.r_[X, X], labels, weights).score(X, trusted) > 0.9


@both_presets
def test_balanced_weights_find_the_rare_class(preset):
    X, y = make_overlapping(1000)
    kept = (y == 0) | (np.arange(1000) < 100)
    plain, balanced = (
        small(preset, class_weight=weights).fit(X[kept], y[kept]) for weights in (None, "balanced")
    )
    assert recall_score(y, plain.predict(X)) < 0.5
    assert recall_score(y, balanced.predict(X)) > 0.6


@both_presets
@pytest.mark.parametrize("factor", [9, 0.3])
def test_class_weights_equal_sample_weights(preset, factor):
    X, y = make_overlapping(100)
    X, y = np.r_[X, X[:30]], np.r_[y, y[:30]]
    by_class = small(preset, n_networks=4, class_weight={1: factor}).fit(X, y)
    by_row = small(preset, n_networks=4).fit(X, y, np.where(y, factor, 1))
    assert_same_model(by_class, by_row)


def test_weights_too_far_apart_to_balance_are_refused():
    X, y = make_table()
    with pytest.raises(ValueError, match=r"'balanced' cannot balance.*sample_weight"):
        small(class_weight="balanced").fit(X, y, np.where(y, 1e100, 1e-300))
    weights = np.where(np.arange(90) < 60, 1e100, 1e-300)
    assert small(class_weight="balanced").fit(X, y, weights).score(X, y) > 0.9


@both_presets
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0}])
def test_a_class_of_zero_weight_is_kept_but_not_predicted(preset, n_classes, class_weight):
    X, y = make_table(n_classes=n_classes)
    weights = None if isinstance(class_weight, dict) else y > 0
    model = small(preset, class_weight=class_weight).fit(X, y, weights)
    assert len(model.classes_) == n_classes
    assert_valid_probabilities(model, X)
    assert (model.predict(X[y > 0]) == y[y > 0]).mean() > 0.9


def test_class_weight_may_name_a_class_that_a_fold_lacks():
    X, y = make_table()
    with_extra = small(class_weight={0: 1, 1: 2, 2: 5}).fit(X, y)
    assert_same_model(with_extra, small(class_weight={0: 1, 1: 2}).fit(X, y))


@pytest.mark.parametrize(
    "weights",
    [[1, 1], np.ones((4, 1)), [0] * 4, ["a"] * 4, [1e308] * 4]
    + [[1, 1, 1, bad] for bad in (-1, np.nan, np.inf, None)],
)
def test_unusable_sample_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        small().fit(np.eye(4), [0, 1, 0, 1], weights)


@pytest.mark.parametrize(
    "class_weight", [{"0": 1, "1": 2}, {0: -1}, {0: np.nan}, {0: 0, 1: 0}, {0: "a"}, {0: [1, 2]}]
)
def test_unusable_class_weights_are_refused(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        small(class_weight=class_weight).fit(np.eye(4), [0, 1, 0, 1])
