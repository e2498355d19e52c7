"""Log links, lists of quantiles, prediction intervals, and targets with gaps."""

import pickle

import numpy as np
import pytest
from helpers import both_presets, make_sequences, small, small_regressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_poisson_deviance

from sktransformer._model import losses


def make_counts(n, seed=0):
    rng = np.random.default_rng(seed)
    mean = np.exp(rng.normal(size=(n, 1)) - 1)
    return np.c_[np.log(mean), rng.normal(size=n)], rng.poisson(mean[:, 0]), mean[:, 0]


def make_fanning(n, seed=0):
    """The noise grows with the second column."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 1, (n, 2))
    return X, 10 * X[:, 0] + (0.2 + 2 * X[:, 1]) * rng.normal(size=n)


def test_a_coverage_that_the_rows_cannot_support_says_how_many_it_takes():
    X = np.random.default_rng(0).normal(size=(30, 2))
    model = small_regressor().fit(X[:, :1], X.sum(axis=1))
    widths = [
        np.diff(model.predict_interval(X[:1, :1], share)).item() for share in (0.5, 0.9, 0.96)
    ]
    assert widths[0] < widths[1] < widths[2]
    with pytest.raises(ValueError, match=r"at least 99 independent.*worth 30.*at most 0\.967"):
        model.predict_interval(X[:, :1], 0.99)


def test_the_correction_counts_groups_and_weights():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1))
    groups = np.arange(400) % 10
    y = rng.normal(size=10)[groups] + rng.normal(0, 0.1, 400)
    small_regressor().fit(X, y).predict_interval(X, 0.98)
    for arguments in {"groups": groups}, {"sample_weight": np.where(np.arange(400) < 20, 99.5, 1)}:
        with pytest.raises(ValueError, match="at least 49 independent"):
            small_regressor().fit(X, y, **arguments).predict_interval(X, 0.98)


@pytest.mark.parametrize("loss", [losses.Softmax(3), losses.Logistic(3), losses.Poisson(3)])
def test_imitation_has_the_right_slopes_and_is_least_at_the_teachers_scores(loss):
    teacher, student, direction = np.random.default_rng(0).normal(size=(3, 5, 3))
    loss = loss.imitation()
    targets = loss.mean_of(teacher)
    up, down = (loss.values(student + step * direction, targets) for step in (1e-6, -1e-6))
    slopes = loss.evaluate(student, targets)[1]
    np.testing.assert_allclose((slopes * direction).sum(axis=1), (up - down) / 2e-6, atol=1e-6)
    np.testing.assert_allclose(loss.evaluate(teacher, targets)[1], 0, atol=1e-12)


@pytest.mark.parametrize("loss", losses.REGRESSION_LOSSES.values())
def test_a_loss_has_the_slopes_of_its_values(loss):
    loss, rng = loss(2, (0.2, 0.7)), np.random.default_rng(0)
    scores, targets, step = rng.normal(size=(9, 2)), rng.lognormal(size=(9, 2)), [1e-6, 0]
    targets[0, 0] = np.nan
    change = loss.values(scores + step, targets) - loss.values(scores - step, targets)
    assert_allclose(loss.evaluate(scores, targets)[1][:, 0], change / 2e-6, atol=1e-6)


@pytest.mark.parametrize("kind", ["columns", "neighbours", "levels", "prototypes", "linear"])
@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_every_family_fits_the_mean_through_a_log_link(kind, loss):
    (X, y, mean), (X_new, _, expected) = make_counts(1000), make_counts(500, seed=1)
    y = y if loss == "poisson" else np.random.default_rng(0).gamma(2, mean / 2)
    predicted = small_regressor(loss=loss, kinds=[kind]).fit(X.round(1), y).predict(X_new.round(1))
    assert predicted.min() > 0
    assert predicted.mean() == pytest.approx(expected.mean(), rel=0.25)
    assert mean_poisson_deviance(expected, predicted) < 0.15  # a constant has 0.6


def test_exposure_goes_through_the_weights():
    X, _, rate = make_counts(1500)
    years = np.random.default_rng(1).uniform(0.1, 3, 1500)
    claims = np.random.default_rng(2).poisson(rate * years)
    model = small_regressor(n_networks=4, loss="poisson").fit(X, claims / years, years)
    assert model.predict(X) @ years == pytest.approx(claims.sum(), rel=0.1)


@pytest.mark.parametrize(("loss", "value"), [("poisson", -1), ("gamma", 0)])
def test_a_target_out_of_range_is_named_with_the_remedy(loss, value):
    X, y, _ = make_counts(40)
    with pytest.raises(ValueError, match=f"holds {value}, but loss='{loss}' needs.*use loss="):
        small_regressor(loss=loss).fit(X, np.r_[value, y[1:] + 1])


@both_presets
def test_quantiles_come_in_the_order_given_and_never_cross(preset):
    (X, y), (X_new, y_new) = make_fanning(600), make_fanning(2000, seed=1)
    model = small_regressor(preset, n_steps=150, loss="quantile", quantile=[0.9, 0.1, 0.5])
    predicted = model.fit(X, y).predict(X_new)
    assert (np.diff(model.predict(50 * X_new)[:, [1, 2, 0]]) >= 0).all()
    assert_allclose((y_new[:, None] < predicted).mean(axis=0), [0.9, 0.1, 0.5], atol=0.08)
    assert model.score(X_new, y_new) > 0.7


def test_quantiles_of_several_targets_in_a_stream():
    X, y = make_fanning(300)
    model = small_regressor(loss="quantile", quantile=[0.1, 0.5, 0.9])
    for _ in range(3):
        model.partial_fit(X, np.c_[y, -y])
    model = pickle.loads(pickle.dumps(model))
    assert model.predict(X).shape == (300, 2, 3)
    assert model.predict_interval(X).shape == (300, 2, 2)
    assert model.score(X, np.c_[y, -y]) > 0.6


@pytest.mark.parametrize(
    "params",
    [{"n_networks": 8}, {"preset": "paper"}, {"loss": "absolute_error", "n_networks": 8}],
    ids=str,
)
def test_an_interval_covers_and_is_wider_where_the_noise_is(params):
    (X, y), (X_new, y_new) = make_fanning(1000), make_fanning(3000, seed=1)
    model = small_regressor(**params).fit(X, y)
    for coverage in 0.5, 0.9:
        low, high = model.predict_interval(X_new, coverage).T
        assert np.mean((low <= y_new) & (y_new <= high)) == pytest.approx(coverage, abs=0.06)
    assert (high - low)[X_new[:, 1] > 0.8].mean() > 1.5 * (high - low)[X_new[:, 1] < 0.2].mean()
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_interval(X_new).T, [low, high])


def test_an_interval_respects_groups():
    rng, people = np.random.default_rng(0), np.arange(300).repeat(5)
    X = rng.normal(size=(300, 5))[people] + rng.normal(0, 0.01, (1500, 5))
    y = X[:, 0] + rng.normal(size=300)[people]
    model = small_regressor(n_networks=8).fit(X[:500], y[:500], groups=people[:500])
    low, high = model.predict_interval(X[500:]).T
    assert np.mean((low <= y[500:]) & (y[500:] <= high)) > 0.8


def test_intervals_of_counts_are_not_negative_and_sequences_have_them_too():
    X, y, _ = make_counts(300)
    assert small_regressor(loss="poisson").fit(X, y).predict_interval(X).min() >= 0
    rows, y = make_sequences()
    model = small_regressor().fit(rows, y)
    assert (np.diff(model.predict_interval(rows)) > 0).all()
    with pytest.raises(ValueError, match="coverage=90"):
        model.predict_interval(rows, 90)


@pytest.mark.parametrize("make", [small, small_regressor])
def test_unmeasured_cells_are_left_out(make):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    y = (X > 0).astype(float) if make is small else X
    model = make(n_networks=6).fit(X, np.where(rng.random(y.shape) < 0.3, np.nan, y))
    assert np.abs(model.predict(X) - y).mean() < 0.12
    with pytest.raises(ValueError, match="Column 0 of y is all NaN"):
        model.fit(X, y * [np.nan, 1, 1, 1])
