"""The paper's solver takes the paper's steps."""

import numpy as np
import pytest
from helpers import assert_same_model, make_sequences
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from sktransformer import OverparamTransformerClassifier
from sktransformer._model import mixture
from sktransformer._model.projections import onto_sub_simplex
from sktransformer._paper import descent as pgd
from sktransformer._paper import full_batch
from sktransformer.paper import network


@pytest.fixture
def problem():
    X = np.random.default_rng(0).normal(size=(16, 2, 2))
    return X, X[:, 0, 0] > 0


def paper(n_networks=2, **params):
    return OverparamTransformerClassifier(
        n_networks, preset="paper", standardize=False, random_state=0, **params
    )


def test_a_given_learning_rate_takes_one_plain_gradient_step_on_the_mixtures_loss(problem):
    X, y = problem
    clf = paper(n_steps=1, learning_rate=0.1).fit(X, y)
    starts = [clf.network_weights(k, initial=True) for k in range(2)]
    starts = [{key: array.astype(float) for key, array in start.items()} for start in starts]
    w = np.full(2, 0.5)

    def loss():
        outputs = np.array([[network(x, start)[0] for start in starts] for x in X])
        return np.logaddexp(0, -(2 * y - 1) * (outputs.clip(-clf.beta_, clf.beta_) @ w)).mean()

    def slope(array, index):
        array[index] += 1e-6
        above = loss()
        array[index] -= 1e-6
        return (above - loss()) / 1e-6

    assert clf.loss_curve_[0] == pytest.approx(loss(), rel=1e-5)
    expected = onto_sub_simplex(w - 0.1 * np.array([slope(w, 0), slope(w, 1)]))
    assert_allclose(clf.outer_weights_path_, [w, expected], atol=1e-6)
    for key, after in clf.network_weights(1).items():
        moved = after - starts[1][key]
        index = np.unravel_index(np.abs(moved).argmax(), moved.shape)
        assert moved[index] != 0
        assert moved[index] == pytest.approx(-0.1 * slope(starts[1][key], index), rel=5e-3), key


def test_the_model_is_the_iterate_of_lowest_loss(problem):
    X, y = problem
    y = y ^ (np.arange(len(y)) % 3 == 0)
    clf = paper(n_steps=30, learning_rate=3.0).fit(X, y)
    best = clf.loss_curve_.argmin()
    assert 0 < best < 30
    assert log_loss(y, clf.predict_proba(X)) == pytest.approx(clf.loss_curve_[best], rel=1e-4)
    assert_array_equal(clf.outer_weights_, clf.outer_weights_path_[best])


@pytest.mark.parametrize("first_step", [0.003, 10])
def test_the_automatic_step_recovers_from_a_bad_first_guess(problem, first_step, monkeypatch):
    monkeypatch.setattr(pgd, "FIRST_STEP", first_step)
    assert paper(4, n_steps=120).fit(*problem).loss_curve_.min() < 0.15


def test_chunks_do_not_change_the_result(problem, monkeypatch):
    whole = paper(n_steps=3).fit(*problem).loss_curve_
    monkeypatch.setattr("sktransformer._model.views.CHUNK_FLOATS", 1000)
    assert_allclose(paper(n_steps=3).fit(*problem).loss_curve_, whole, rtol=1e-5)


@pytest.mark.parametrize("engine", ["auto", "numpy"])
@pytest.mark.parametrize(
    "params",
    [{"n_networks": 5}, {"n_networks": 300}, {"n_networks": 66, "learning_rate": 0.1}],
    ids=["one team", "many networks", "two teams"],
)
def test_sums_have_one_order_with_any_workers(engine, params, monkeypatch):
    monkeypatch.setattr(full_batch, "BLOCK_TOKENS", 16)  # eight blocks
    X, y = make_sequences(40)
    expected = paper(n_steps=2, engine=engine, **params).fit(X, y)
    for n_jobs in 3, 4:
        with parallel_config("threading"):
            found = paper(n_steps=2, engine=engine, n_jobs=n_jobs, **params).fit(X, y)
        assert_same_model(found, expected)


@pytest.mark.parametrize("engine", ["auto", "numpy"])
@pytest.mark.parametrize("team_size", [64, 2])
def test_a_step_is_the_same_whether_its_gradients_came_with_the_last(
    engine, team_size, monkeypatch
):
    """Steps so long that some networks lose their weight, and some regain it."""
    (X, y), (X_val, y_val) = make_sequences(40), make_sequences(20, seed=1)
    settings = {"n_steps": 8, "learning_rate": 1.0, "init_scale": 3, "early_stopping": False}

    def fit():
        model = paper(5, attention="softmax", engine=engine, **settings)
        return model.fit(X, y, X_val=X_val, y_val=y_val)

    never = property(lambda _: False, lambda *_: None)
    with monkeypatch.context() as patch:
        patch.setattr(pgd.Descent, "looks_ahead", never, raising=False)
        expected = fit()
    monkeypatch.setattr(mixture, "MAX_TEAM", team_size)
    monkeypatch.setattr(full_batch, "BLOCK_TOKENS", 40)
    found = fit()
    assert {-1, 1} <= set(np.diff(np.sign(found.outer_weights_path_), axis=0).flat)
    for name in "loss_curve_", "validation_loss_curve_", "outer_weights_path_":
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-4)


def test_numpys_error_state_is_left_as_it_was(problem):
    with np.errstate(divide="raise", over="warn", invalid="warn"):
        before = np.geterr()
        paper(n_steps=2, engine="numpy").fit(*problem)
        assert np.geterr() == before


def test_the_automatic_step_is_quicker_than_the_best_fixed_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 20, 1))  # the 20 constants in z_0 make one direction far steeper
    y = X[:, :5, 0].sum(axis=1) > 0
    fixed = [paper(1, n_steps=40, learning_rate=rate).fit(X, y) for rate in (0.03, 0.1, 0.3)]
    lowest = min(model.loss_curve_.min() for model in fixed)
    assert paper(1, n_steps=40).fit(X, y).loss_curve_.min() < 0.7 * lowest


def test_costly_networks_get_no_weight_unless_the_steps_are_set(problem, monkeypatch):
    monkeypatch.setattr(pgd, "FULL_BATCH_WORK", 1.0)
    model = paper(5).fit(*problem)
    assert model.outer_weights_path_[1:].any(axis=0).sum() == 2
    assert model.loss_curve_.min() < 0.15
    assert paper(5, n_steps=2).fit(*problem).outer_weights_path_.all()


def test_networks_that_go_one_at_a_time_take_the_same_steps(problem, monkeypatch):
    together = paper(3, n_steps=4).fit(*problem).loss_curve_
    monkeypatch.setattr(full_batch, "TEAM_FLOATS", 0)
    assert_allclose(paper(3, n_steps=4).fit(*problem).loss_curve_, together, rtol=1e-4)


@pytest.mark.parametrize("params", [{"radius": 0}, {"radius": 2}, {"n_networks": 70, "radius": 0}])
def test_a_random_start_depends_on_no_data(problem, params):
    def start(X, y, init):
        model = paper(n_steps=1, beta=3, init=init, **params).fit(X, y)
        return np.concatenate([w.ravel() for w in model.network_weights(1, initial=True).values()])

    X, y = problem
    other = 3 * X[:10] + 1, ~y[:10]
    assert_array_equal(start(X, y, "random"), start(*other, "random"))
    assert not np.allclose(start(X, y, "calibrated"), start(*other, "calibrated"))


def test_the_defaults_learn_digits():
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X.reshape(-1, 8, 8), y, stratify=y, random_state=0)
    model = OverparamTransformerClassifier(2, preset="paper", random_state=0).fit(X, y)
    assert log_loss(y_test, model.predict_proba(X_test)) < 0.16  # a ball of radius 2 is too small
