"""``X_val`` and early stopping."""

import warnings

import numpy as np
import pytest
from helpers import (
    assert_same_model,
    assert_valid_probabilities,
    both_presets,
    make_sequences,
    make_table,
    pad,
    small,
)
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

pytestmark = pytest.mark.filterwarnings("error")


def make_noisy(n, seed):
    """Few enough rows in enough columns to learn by heart; a third of the labels are flipped."""
    X, y = make_table(n, n_columns=8, seed=seed)
    return X, y ^ (np.random.default_rng(seed).random(n) < 1 / 3)


def network_loss(model, X, y):
    """The loss of the first network alone, since its outer weight could hide overfitting."""
    return log_loss(y, expit(model.network_outputs(X)[:, 0]))


@pytest.mark.parametrize(("preset", "n_steps"), [("practical", 800), ("paper", 120)])
def test_the_best_weights_are_restored_on_noisy_labels(preset, n_steps):
    (X, y), (X_val, y_val) = make_noisy(60, 0), make_noisy(400, 1)
    stopped, unstopped = (
        small(preset, n_networks=1, n_steps=n_steps, early_stopping=early_stopping)
        for early_stopping in ("auto", False)
    )
    stopped.fit(X, y, X_val=X_val, y_val=y_val)
    unstopped.fit(X, y, X_val=X_val, y_val=y_val)
    assert unstopped.n_iter_ == n_steps
    assert network_loss(stopped, X_val, y_val) < 0.9 * network_loss(unstopped, X_val, y_val)


@both_presets
@pytest.mark.parametrize(("n_steps", "runs_out"), [(2, True), (100, False)])
def test_the_best_weights_are_restored_however_the_run_ends(preset, n_steps, runs_out):
    X, y = make_table()
    stopped, unstopped = (
        small(preset, n_networks=1, n_steps=n_steps, learning_rate=0.01, early_stopping=stopping)
        for stopping in (True, False)
    )
    with warnings.catch_warnings():  # the outer weight may rightly go to 0
        warnings.simplefilter("ignore", ConvergenceWarning)
        stopped.fit(X, y, X_val=X, y_val=1 - y)  # every step makes these worse
        unstopped.fit(X, y, X_val=X, y_val=1 - y)
    assert (stopped.n_iter_ == n_steps) == runs_out
    assert network_loss(stopped, X, 1 - y) < network_loss(unstopped, X, 1 - y)


@both_presets
def test_validation_weights_equal_repeated_rows(preset):
    (X, y), (X_val, y_val) = make_table(60), make_table(30, seed=1)
    weights = np.arange(30) % 3
    copies = np.repeat(np.arange(30), weights)
    weighted = small(preset).fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights)
    assert_same_model(weighted, small(preset).fit(X, y, X_val=X_val[copies], y_val=y_val[copies]))


@both_presets
def test_validation_rows_may_be_longer_and_in_another_form(preset):
    (rows, y), (longer, y_val) = make_sequences(), make_sequences(20, lengths=(0, 12), seed=1)
    model = small(preset).fit(rows, y, X_val=longer, y_val=y_val)
    assert_same_model(model, small(preset).fit(rows, y, X_val=pad(longer), y_val=y_val))
    assert model.score(rows, y) > 0.9


@both_presets
def test_one_validation_row_is_enough(preset):
    X, y = make_table(n_classes=3)
    assert_valid_probabilities(small(preset).fit(X[1:], y[1:], X_val=X[:1], y_val=y[:1]), X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X_val": np.eye(4)}, "X_val and y_val together"),
        ({"y_val": [0, 1]}, "X_val and y_val together"),
        ({"sample_weight_val": [1, 1]}, "sample_weight_val only with both"),
        ({"X_val": np.eye(2), "y_val": [0, 1]}, "X_val has 2 features"),
        ({"X_val": np.empty((0, 4)), "y_val": []}, "X_val with 0 sample"),
        ({"X_val": np.full((2, 4), np.inf), "y_val": [0, 1]}, "X_val contains infinity"),
        ({"X_val": np.eye(4), "y_val": [0, 1]}, "4 rows, but 2 in y_val"),
        (
            {"X_val": np.eye(4), "y_val": [0, 1, 2, 0]},
            r"y_val has labels that are not among the model's classes: \[2\]",
        ),
        (
            {"X_val": np.eye(4), "y_val": list("0101")},
            "y_val has labels that are not among the model's classes",
        ),
        ({"X_val": np.eye(4), "y_val": [0] * 4, "sample_weight_val": [1]}, "sample_weight_val"),
    ],
)
def test_unusable_validation_data_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        small().fit(*make_table(), **arguments)
