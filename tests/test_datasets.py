import math
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit

from sktransformer.datasets import _random_function, make_hierarchical_classification

sample = partial(make_hierarchical_classification, return_posterior=True, random_state=0)


class GivenRows(np.random.RandomState):
    """A random state whose first draw is `rows`, to read the posterior at chosen points."""

    def __init__(self, rows):
        super().__init__(0)
        self.pending = [rows]

    def uniform(self, *args, **kwargs):
        return self.pending.pop() if self.pending else super().uniform(*args, **kwargs)


def log_odds(rows, **problem):
    X, _, posterior = sample(len(rows), noise=1, random_state=GivenRows(rows), **problem)
    assert_array_equal(X, rows)
    return logit(posterior)


def test_shapes_and_ranges():
    X, y = make_hierarchical_classification(50, n_tokens=5, token_dim=3, random_state=0)
    assert X.shape == (50, 15)
    assert np.abs(X).max() <= 1
    assert y.shape == (50,)
    assert set(y) == {0, 1}


@pytest.mark.parametrize("problem_seed", range(2))
@pytest.mark.parametrize(
    ("smoothness", "order", "depth"), [(0.5, 1, 3), (2, 2, 2), (3.5, 3, 2), (np.inf, 5, 1)]
)
def test_classes_are_balanced(smoothness, order, depth, problem_seed):
    problem = dict(smoothness=smoothness, order=order, depth=depth, problem_seed=problem_seed)
    _, y, _ = sample(3000, n_tokens=5, **problem)
    assert y.mean() == pytest.approx(0.5, abs=0.06)


def test_labels_follow_the_posterior():
    _, y, posterior = sample(10_000)
    for low in np.arange(0, 1, 0.2):
        rows = (low <= posterior) & (posterior < low + 0.2)
        assert y[rows].mean() == pytest.approx(posterior[rows].mean(), abs=0.04)


def test_noise_scales_the_log_odds_and_keeps_the_boundary():
    (_, _, noisy), (_, _, sharper), (_, y, exact) = (sample(2000, noise=v) for v in (2, 0.5, 0))
    assert logit(noisy).std() == pytest.approx(1 / 2, rel=0.1)
    assert_allclose(logit(sharper), 4 * logit(noisy), atol=1e-9)
    assert_array_equal(exact, noisy >= 0.5)
    assert_array_equal(y, exact)


def test_the_problem_depends_on_its_seed_and_not_on_the_sample():
    X, _, posterior = sample(200, n_tokens=2, noise=1, random_state=5)
    assert_allclose(log_odds(X[7:10], n_tokens=2), logit(posterior[7:10]), atol=1e-12)
    assert not np.allclose(log_odds(X, n_tokens=2, problem_seed=1), logit(posterior), atol=0.1)
    assert not np.allclose(sample(200, n_tokens=2, random_state=6)[0], X)


@pytest.mark.parametrize("n_tokens", [2, 3])
def test_irrelevant_tokens_change_nothing_else(n_tokens):
    X, y, posterior = sample(100, n_tokens=n_tokens)
    longer_X, longer_y, longer_posterior = sample(100, n_tokens=9)
    assert_array_equal(longer_X[:, : X.shape[1]], X)
    assert_array_equal(longer_y, y)
    assert_array_equal(longer_posterior, posterior)


@pytest.mark.parametrize(
    ("order", "depth", "n_tokens", "n_columns"),
    [(1, 3, 1, 1), (3, 1, 3, 3), (2, 2, 4, 4), (2, 2, 2, 4), (3, 2, 2, 6)],
)
def test_each_leaf_and_each_informative_token_matters(order, depth, n_tokens, n_columns):
    problem = dict(order=order, depth=depth, n_informative_tokens=n_tokens, n_tokens=n_tokens)
    width = 3 * n_tokens
    rows = np.random.default_rng(0).uniform(-1, 1, (50, width))
    one_column_flipped = rows * (1 - 2 * np.eye(width))[:, None, :]
    stacked = np.vstack([rows, *one_column_flipped])
    scores = log_odds(stacked, token_dim=3, **problem).reshape(width + 1, -1)
    effect = np.abs(scores[1:] - scores[0]).mean(axis=1).reshape(n_tokens, 3)
    assert (effect > 0.05).sum() == (effect > 1e-12).sum() == n_columns
    assert (effect > 0.05).any(axis=1).all()


def test_each_level_may_have_its_own_smoothness_and_order():
    assert_array_equal(sample(50, smoothness=[2, 2], order=[2, 2])[2], sample(50)[2])
    rows = np.random.default_rng(0).uniform(-1, 1, (50, 6))
    flipped = np.vstack([rows, *(rows * (1 - 2 * np.eye(6))[:, None, :])])
    scores = log_odds(flipped, n_tokens=3, order=[3, 2]).reshape(7, -1)
    assert (np.abs(scores[1:] - scores[0]).mean(axis=1) > 0.01).all()  # six leaves

    def roughness(smoothness):
        line = np.linspace(0, 0.01, 200)[:, None] * np.ones(4)
        return np.abs(np.diff(log_odds(line, n_tokens=2, smoothness=smoothness), 2)).mean()

    assert min(roughness([0.5, 3]), roughness([3, 0.5])) > 100 * roughness([3, 3])


def differences(smoothness, n_differences, step, axis):
    """Finite differences of one function of two arguments, at random points."""
    points = np.random.default_rng(0).uniform(-0.9, 0.9, (2000, 2))
    stencil = points + step * np.arange(n_differences + 1)[:, None, None] * np.eye(2)[axis]
    values = _random_function(stencil.reshape(-1, 2), float(smoothness), np.random.RandomState(0))
    return np.abs(np.diff(values.reshape(n_differences + 1, -1), n_differences, axis=0))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("smoothness", [0.5, 1, 1.5, 2, 2.5])
def test_functions_are_as_smooth_as_stated_and_no_smoother(smoothness, axis):
    # Differences of an order above p shrink as step^p: at the worst point and at a typical one.
    coarse, fine = (
        differences(smoothness, math.floor(smoothness) + 2, step, axis) for step in (2**-8, 2**-16)
    )
    slack = 0.25 if smoothness == int(smoothness) else 0.05  # whole p: a logarithmic factor
    for statistic in (np.max, np.median):
        exponent = np.log2(statistic(coarse) / statistic(fine)) / 8
        assert smoothness - 0.05 < exponent < smoothness + slack


def test_smoothness_one_is_lipschitz():
    coarse, fine = (differences(1, 1, step, axis=0).max() / step for step in (2**-8, 2**-36))
    assert fine < 1.3 * coarse


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (dict(n_samples=0), "'n_samples'.*an integer >= 1; got n_samples=0"),
        (dict(token_dim=1.5), "'token_dim'.*an integer"),
        (dict(depth=0), "'depth'.*an integer"),
        (dict(problem_seed=None), "'problem_seed'.*an integer"),
        (dict(smoothness=0), "'smoothness'.*a number > 0"),
        (dict(smoothness=np.nan), "'smoothness'.*a number > 0"),
        (dict(smoothness=[1, 2, 3]), "'smoothness'.*a list of depth=2"),
        (dict(order=[2, 0]), "'order'.*a list of depth=2"),
        (dict(noise=-1), "'noise'.*a finite number"),
        (dict(n_tokens=1), "n_tokens=1 is less than the problem's 2 informative tokens"),
        (dict(n_tokens=9, n_informative_tokens=5), "n_informative_tokens must be from 1 to 4"),
        (dict(order=3, n_informative_tokens=1), "n_informative_tokens must be from 2 to 9"),
        (dict(depth=50), "more than 1024 leaves"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        make_hierarchical_classification(**{"n_samples": 10} | parameters)
