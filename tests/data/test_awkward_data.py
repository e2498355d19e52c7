"""Data and step sizes on which a classifier can go quietly wrong."""

import warnings

import numpy as np
import pytest
from helpers import assert_valid_probabilities, both_presets, make_overlapping, make_table, small
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("preset", "n_steps"), [("practical", 300), ("paper", 200)])
def test_noisy_binary_columns_come_close_to_bayes(preset, n_steps):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(10_000, 3))
    truth = np.array([0.1, 0.8, 0.7, 0.2, 0.9, 0.3, 0.25, 0.75])[X @ [1, 2, 4]]
    y = rng.random(10_000) < truth
    model = small(preset, n_networks=4, n_steps=n_steps).fit(X[:5000], y[:5000])
    X, y, truth = X[5000:], y[5000:], truth[5000:]
    assert model.score(X, y) == np.mean((truth > 0.5) == y)
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, truth) + 0.02


@both_presets
def test_overlapping_classes_get_graded_probabilities(preset):
    model = small(preset, n_networks=4, n_steps=100).fit(*make_overlapping(300))
    X, y = make_overlapping(2000, seed=1)
    proba = model.predict_proba(X)[:, 1]
    assert np.histogram(proba, bins=5, range=(0, 1))[0].min() > 50
    assert log_loss(y, proba) < 0.55  # the prior's is 0.69, and the best possible 0.48


@pytest.mark.parametrize(
    ("n_rows", "batch_size"), [(6, "auto"), (6, 200), (33, 32), (37, 32), (17, 16), (20, 1)]
)
def test_rows_need_not_fill_the_batches(n_rows, batch_size):
    X, y = make_table(n_rows)
    assert small(batch_size=batch_size, n_steps=60).fit(X, y).score(X, y) > 0.9


def wild_outlier(X):
    X[0, 0] = 1e300
    return X


def constant_column(X):
    X[:, 3] = 7
    return X


DISTORTIONS = {
    "huge": lambda X: X * 1e30,
    "huge_float32": lambda X: (X * 1e30).astype(np.float32),
    "tiny": lambda X: X * 1e-30,
    "offset": lambda X: X + 1e9,
    "mixed_units": lambda X: X * [1e-6, 1e-3, 1e6, 1],
    "wild_outlier": wild_outlier,
    "constant_column": constant_column,
}


@both_presets
@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_standardising_copes_with_any_scale(preset, distortion):
    (X, y), (X_test, y_test) = make_table(), make_table(seed=1)
    X, X_test = DISTORTIONS[distortion](X), DISTORTIONS[distortion](X_test)
    model = small(preset).fit(X, y)
    assert model.score(X_test, y_test) > 0.9
    assert_valid_probabilities(model, np.vstack([X_test, np.diag([1e308, -1e308, 1e-308, 1e308])]))


@both_presets
def test_columns_of_a_wide_table_may_differ_in_units(preset):
    (X, y), (X_test, y_test) = make_table(200, 20), make_table(200, 20, seed=1)
    units = np.r_[0.01, 0.01, np.ones(18)]  # the useful columns are the small ones
    assert small(preset, n_networks=1).fit(X * units, y).score(X_test * units, y_test) > 0.9


def assert_works_or_says_why(model, X, y):
    """Never NaN, and never a constant model without a word."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            model.fit(X, y)
        except (ValueError, ConvergenceWarning) as complaint:
            assert "diverged" in str(complaint) or "too large" in str(complaint)
            assert "standardize=True" in str(complaint)
        else:
            assert np.ptp(assert_valid_probabilities(model, X)[:, 0]) > 0


@both_presets
def test_raw_input_of_ordinary_size_works(preset):
    X, y = make_table()
    assert small(preset, standardize=False).fit(constant_column(X), y).score(X, y) > 0.9


@both_presets
@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_raw_input_works_or_says_why(preset, distortion):
    X, y = make_table()
    assert_works_or_says_why(small(preset, standardize=False), DISTORTIONS[distortion](X), y)


@both_presets
@pytest.mark.parametrize("engine", ["auto", "numpy"])
@pytest.mark.parametrize("radius", ["auto", np.inf])
@pytest.mark.parametrize("params", [{"learning_rate": 1e6}, {"init_scale": 1e6}], ids=str)
def test_a_wild_step_or_start_works_or_says_why(preset, engine, radius, params):
    model = small(preset, n_steps=20, engine=engine, radius=radius, **params)
    assert_works_or_says_why(model, *make_table())


@both_presets
def test_a_constant_model_is_reported_however_rare_the_other_class(preset):
    X, y = make_table(1000)[0], np.arange(1000) < 3
    assert_works_or_says_why(small(preset, n_steps=10, learning_rate=1e6, radius=np.inf), X, y)


@both_presets
def test_raw_input_that_overflows_at_predict_time_gives_no_nan(preset):
    X, y = make_table()
    model = small(preset, standardize=False).fit(X, y)
    try:
        assert_valid_probabilities(model, X * 1e300)
    except ValueError as error:
        assert "standardize=True" in str(error)


@both_presets
@pytest.mark.parametrize("value", [0, np.nan])
def test_equal_rows_give_a_warning_and_the_prior(preset, value):
    X, y = np.full((200, 3), value), np.arange(200) % 4 == 0
    with pytest.warns(ConvergenceWarning, match="same prediction"):
        model = small(preset, n_networks=4, n_steps=100).fit(X, y)
    assert model.predict_proba(X)[0, 1] == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize(("preset", "learning_rate"), [("practical", 0.01), ("paper", 0.5)])
def test_a_sound_step_is_not_blamed_for_a_constant_model(preset, learning_rate):
    with pytest.warns(ConvergenceWarning, match="same prediction"):
        small(preset, learning_rate=learning_rate).fit(np.ones((20, 3)), np.arange(20) % 2)
    X, y = np.random.default_rng(0).normal(size=(300, 1)), np.arange(300) % 20 == 0
    with warnings.catch_warnings():  # here the best model sits at -beta everywhere
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = small(preset, learning_rate=learning_rate, beta=0.1).fit(X, y)
    assert model.predict(X).mean() < 0.01  # attention over rows may recall a training row
