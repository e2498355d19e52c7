"""The convex problem that gives each kind its weight, and the networks that follow from that."""

import numpy as np
import pytest
from helpers import make_table, small
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn.metrics import log_loss

from sktransformer import OverparamTransformerClassifier
from sktransformer._data.examples import Examples
from sktransformer._model.losses import Logistic, Squared
from sktransformer._selection.outer_weights import solve_outer_weights

N = 20_000


def weigh(loss, answers, targets, most_kinds=16, is_timed=False):
    ones, numbers = np.ones(len(targets)), np.arange(len(targets))
    examples = Examples(None, targets[:, None], ones, numbers, ones, numbers)
    answers = np.array(answers)[:, :, None]
    varies = np.ptp(answers, axis=(1, 2)) > 0
    return solve_outer_weights(loss, answers, examples, varies, most_kinds, is_timed)


def test_with_many_rows_they_are_those_of_least_squares():
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, N))
    y = 0.5 * a + 0.3 * b - 0.2 * c + noise
    assert_allclose(weigh(Squared(1), [a, b, c], y), nnls(np.c_[a, b, c], y)[0], atol=0.01)


def test_with_few_rows_they_are_pulled_toward_equal_shares():
    a, b, noise = np.random.default_rng(0).normal(size=(3, N))
    many, few = (weigh(Squared(1), [a[:n], b[:n]], (a + noise)[:n]) for n in (N, 20))
    assert many[1] == 0
    assert 0.25 < few[1] < few[0]


def test_a_kind_that_is_exact_takes_all_however_few_the_rows():
    a, b = np.random.default_rng(0).normal(size=(2, 20))
    assert_allclose(weigh(Squared(1), [b, a], a), [0, 1], atol=0.005)


def test_overconfident_networks_are_softened():
    rng = np.random.default_rng(0)
    logit = rng.normal(size=N)
    labels = 1.0 * (rng.logistic(size=N) < logit)
    assert_allclose(
        weigh(Logistic(1), [4 * logit, rng.normal(size=N)], labels), [0.25, 0], atol=0.03
    )


def test_a_period_does_not_change_the_base_rate():
    rng = np.random.default_rng(0)
    labels, constant = 1.0 * (rng.random(300) < 0.5), np.full(300, -4.0)  # it was 12% before
    answers = [constant + rng.normal(0, 0.1, 300), constant]
    assert weigh(Logistic(1), answers, labels).sum() < 0.1
    assert weigh(Logistic(1), answers, labels, is_timed=True).sum() > 0.4


def test_the_lightest_kinds_make_room_but_the_first_keeps_its_place():
    a, b, c, d, noise = np.random.default_rng(0).normal(size=(5, N))
    w = weigh(Squared(1), [a, b, c, d], 0.2 * b + 0.4 * c + 0.3 * d + noise, most_kinds=3)
    assert_allclose(w, [0, 0, 0.4, 0.3], atol=0.03)


@pytest.mark.parametrize("n_networks", [1, 2, 5, 16])
def test_only_the_first_network_may_be_without_weight(n_networks):
    model = OverparamTransformerClassifier(n_networks, n_steps=20, random_state=0)
    w = model.fit(*make_table()).outer_weights_
    assert 1 <= len(w) <= n_networks
    assert w[1:].all()
    assert model.architectures_[0]["kind"] == "columns"
    assert sum(model.kinds_.values()) == pytest.approx(w.sum())


@pytest.mark.parametrize(("n_steps", "expected"), [("auto", 9), (20, 12)])
def test_set_steps_train_every_network(n_steps, expected):
    model = small(n_networks=12, n_steps=n_steps, kinds=["columns"]).fit(*make_table())
    assert len(model.outer_weights_) == expected


def test_the_linear_kind_gives_each_of_many_levels_an_effect_of_its_own():
    rng = np.random.default_rng(0)
    levels, effects = rng.integers(100, size=(4000, 1)), rng.normal(0, 2, 100)
    y = effects[levels[:, 0]] + rng.logistic(size=4000) > 0
    model = small(n_networks=1, kinds=["linear"], categorical_features=[0])
    proba = model.fit(levels[:3000], y[:3000]).predict_proba(levels[3000:])
    best = log_loss(y[3000:], 1 / (1 + np.exp(-effects[levels[3000:, 0]])))
    assert log_loss(y[3000:], proba) < best + 0.04
