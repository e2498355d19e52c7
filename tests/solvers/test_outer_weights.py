"""Which kinds get weight. One that clearly adds nothing gets none, and costs no time."""

import numpy as np
import pytest
from helpers import assert_same_model, small, small_regressor
from sklearn.metrics import log_loss

from sktransformer._data.examples import Examples
from sktransformer._model.losses import Squared
from sktransformer._model.views import TABLE, Sequences, Views
from sktransformer._selection.outer_weights import Evidence, n_needed, pruned, weigh

N = 4000


def evidence_of(outputs, targets, unseen=True):
    rows, ones = Views({TABLE: Sequences.of_table(np.zeros((N, 1)))}), np.ones(N)
    numbers = np.arange(N)
    examples = Examples(rows, targets[:, None], ones, 0 * numbers, numbers, ones, numbers)
    unseen, count = np.broadcast_to(unseen, (len(outputs), N)), len(outputs)
    outputs = (np.array(outputs) * unseen)[:, :, None]
    return Evidence(examples, outputs, unseen, np.zeros(count), np.ones(count, bool))


def test_a_near_copy_of_the_rest_goes_and_a_lighter_but_useful_member_stays():
    a, b, noise, jitter = np.random.default_rng(0).normal(size=(4, N))
    evidence = evidence_of([a, (truth := 0.8 * a + 0.2 * b) + 0.01 * jitter, b], truth + noise)
    w = pruned(Squared(1), evidence, np.array([0.56, 0.3, 0.14]))
    assert w[1] == 0 < w[2] and w.sum() == pytest.approx(1)


def test_a_member_that_held_out_one_fold_cannot_pass_for_the_whole_mixture():
    """On the other folds, the rest of the mixture stands in for it, and would seem needless."""
    truth, noise, *errors = np.random.default_rng(0).normal(size=(4, N))
    unseen = [np.arange(N) < N // 16, np.ones(N, bool)]
    evidence = evidence_of([truth + 0.3 * own for own in errors], truth + noise, unseen)
    assert pruned(Squared(1), evidence, np.array([0.55, 0.45])).all()


def test_a_member_pays_for_its_optimism_only_on_the_rows_that_it_held_out():
    truth, noise, error = np.random.default_rng(0).normal(size=(3, N))
    unseen = [np.arange(N) < N // 8, np.ones(N, bool)]
    evidence = evidence_of([truth, truth + 0.5 * error], truth + 0.3 * noise, unseen)
    w = weigh(Squared(1), evidence._replace(optimism=np.array([0.08, 0])))
    assert w[0] > w[1]  # it is better by 0.25, and 8 times its optimism would hide that


@pytest.mark.parametrize(("weight", "expected"), [(0.01, 1), (0.2, 3), (0.9, 13)])
def test_a_lighter_member_needs_fewer_networks(weight, expected):
    """One network's error costs (0.5 * weight)**2, and the m-th saves 1 / (m (m - 1)) of that."""
    truth, noise, error = np.random.default_rng(0).normal(size=(3, N))
    evidence, w = evidence_of([truth, truth + 0.5 * error], truth + noise), [1 - weight, weight]
    assert n_needed(Squared(1), evidence, np.array(w), 1, least_gain=0.001) == expected


@pytest.mark.parametrize(("n_held_out", "weight"), [(50, 0.01), (N, 1.0)])
def test_without_rows_or_other_members_to_compare_with_no_network_is_spared(n_held_out, weight):
    truth, noise = np.random.default_rng(0).normal(size=(2, N))
    unseen = [np.ones(N, bool), np.arange(N) < n_held_out]
    evidence, w = evidence_of([truth, truth], truth + noise, unseen), [1 - weight, weight]
    assert n_needed(Squared(1), evidence, np.array(w), 1, least_gain=0.001) > 10**6


def test_networks_that_would_add_nothing_are_not_trained_even_after_a_warm_start():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y, params = X.sum(axis=1) + 2 * rng.normal(size=1000), {"kinds": ["bins", "linear"]}
    whole = small_regressor(n_networks=16, n_steps="auto", **params).fit(X, y)
    assert sum(not network.is_spare for network in whole._fitted.mixture.networks) < 8
    resumed = small_regressor(n_networks=3, n_steps="auto", warm_start=True, **params).fit(X, y)
    assert_same_model(resumed.fit(X, y).set_params(n_networks=16).fit(X, y), whole)


def test_the_linear_kind_gives_each_of_many_levels_an_effect_of_its_own():
    rng = np.random.default_rng(0)
    levels, effects = rng.integers(100, size=(4000, 1)), rng.normal(0, 2, 100)
    y = effects[levels[:, 0]] + rng.logistic(size=4000) > 0
    model = small(n_networks=1, kinds=["linear"], categorical_features=[0])
    proba = model.fit(levels[:3000], y[:3000]).predict_proba(levels[3000:])
    best = log_loss(y[3000:], 1 / (1 + np.exp(-effects[levels[3000:, 0]])))
    assert log_loss(y[3000:], proba) < best + 0.04
