"""Groups, closed-form held-out outputs, and the losses that a fit reports."""

import numpy as np
import pytest
import sklearn
from helpers import assert_same_model, both_presets, make_overlapping, make_table, selecting
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_validate

from sktransformer._families import recipe as problem
from sktransformer._families.ridge import solver as ridge


def make_people(seed):
    """Rows reveal the person, whose label is a coin toss."""
    rng, people = np.random.default_rng(seed), np.repeat(np.arange(40), 10)
    X = rng.normal(size=(40, 6))[people] + rng.normal(0, 0.1, (400, 6))
    return X, rng.permutation(40)[people] % 2, people


def test_with_groups_confidence_is_honest_about_new_people():
    (X, y, people), X_new = make_people(0), make_people(1)[0]
    honest, fooled = (selecting(n_networks=6).fit(X, y, groups=groups) for groups in (people, None))
    assert honest.predict_proba(X_new).max(axis=1).mean() < 0.7
    assert fooled.predict_proba(X_new).max(axis=1).mean() > 0.8
    assert honest.held_out_loss_ > 0.55 > fooled.held_out_loss_


def test_groups_are_routed_beside_group_k_fold():
    X, y, people = make_people(0)
    with sklearn.config_context(enable_metadata_routing=True):
        model, params = selecting().set_fit_request(groups=True), {"groups": people}
        found = cross_validate(
            model, X, y, cv=GroupKFold(2), params=params, return_estimator=True, return_indices=True
        )
    rows = found["indices"]["train"][0]
    assert_same_model(found["estimator"][0], selecting().fit(X[rows], y[rows], groups=people[rows]))


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 2], "shape"), (["a"] * 90, "only the group 'a'"), ([None, 1] * 45, "missing")],
)
def test_unusable_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=f"groups.*{message}"):
        selecting().fit(*make_table(), groups=groups)


@pytest.mark.parametrize("blocks", [np.arange(12), np.arange(12) % 3, np.arange(12) % 5])
@pytest.mark.parametrize("as_features", [False, True])
def test_held_out_outputs_equal_a_fit_without_those_rows(blocks, as_features, monkeypatch):
    monkeypatch.setattr(ridge, "BLOCK", 5)  # two whole blocks and a part
    rng = np.random.default_rng(0)
    points, targets, weights = (
        rng.normal(size=(12, 5)),
        rng.normal(size=(12, 2)),
        rng.uniform(1, 2, 12),
    )
    kernel, mean = points @ points.T / 5, np.average(targets, axis=0, weights=weights)
    given = points / 5**0.5 if as_features else kernel
    solve = ridge.solve_features if as_features else ridge.solve_kernel
    found = solve(given, ridge.Sample(targets, weights, blocks), 0.3).held_out
    kernel += ridge.INTERCEPT
    for row in range(12):
        kept = blocks != blocks[row]
        system = kernel[kept][:, kept] + np.diag(0.3 / weights[kept])
        assert_allclose(
            found[row], mean + kernel[row, kept] @ np.linalg.solve(system, targets[kept] - mean)
        )


def test_the_held_out_loss_foretells_the_test_loss():
    model = selecting(n_networks=6, n_steps="auto").fit(*make_overlapping(600))
    X, y = make_overlapping(4000, seed=1)
    assert model.held_out_loss_ == pytest.approx(log_loss(y, model.predict_proba(X)), abs=0.06)
    assert model.validation_loss_curve_.shape == model.loss_curve_.shape


def test_the_paper_preset_has_a_held_out_loss_only_with_such_rows():
    (X, y), (X_val, y_val) = make_overlapping(100), make_overlapping(50, seed=1)
    model = selecting("paper").fit(X, y, X_val=X_val, y_val=y_val)
    assert model.held_out_loss_ == pytest.approx(log_loss(y_val, model.predict_proba(X_val)), 1e-4)
    assert model.held_out_loss_ == pytest.approx(model.validation_loss_curve_.min(), 1e-6)
    assert np.isnan(model.fit(X, y).held_out_loss_)
    assert not hasattr(model, "validation_loss_curve_")


@both_presets
def test_max_time_plans_the_work_by_the_clock(preset, monkeypatch):
    """On a clock that ticks whenever it is read."""
    ticks = iter(range(10**6))
    monkeypatch.setattr(problem.time, "time", lambda: 1e9 + next(ticks) / 100)
    X, y = make_table()
    model = selecting(preset, n_networks=8, n_steps=10**7, max_time=2, engine="numpy").fit(X, y)
    assert 160 < next(ticks) < 260
    assert model.score(X, y) > 0.95


@both_presets
@pytest.mark.slow
def test_max_time_compiles_on_rows_of_any_folds(preset):
    pytest.importorskip("numba")
    X = np.random.default_rng(0).normal(size=(5000, 2))
    model = selecting(preset, max_time=60, engine="numba").fit(X, X[:, 0] > 0)
    assert model.score(X, X[:, 0] > 0) > 0.9


@pytest.mark.filterwarnings("ignore:The fitted model gives every row")
def test_noise_is_not_flattered_by_few_rows_or_by_oversampling():
    X = np.random.default_rng(0).normal(size=(210, 5))
    assert selecting(n_networks=4).fit(X[:15], np.arange(15) % 2).held_out_loss_ > 0.6
    y = np.arange(210) < 10
    assert selecting(n_networks=4).fit(X, y, np.where(y, 20, 1)).held_out_loss_ > 0.5


def test_routed_groups_that_are_meant_for_the_splitter_alone():
    X, y = make_table()
    with sklearn.config_context(enable_metadata_routing=True):
        result = cross_validate(
            selecting(), X, y, cv=GroupKFold(2), params={"groups": np.arange(90) // 45}
        )
    assert result["test_score"].min() > 0.8
