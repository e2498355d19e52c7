"""``n_jobs`` and joblib's backends: the same model, on no more cores than were asked for."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_same_model, blas_threads, both_presets, make_sequences, make_table, small
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from sktransformer import OverparamTransformerClassifier
from sktransformer._paper import full_batch


class Listener:
    """Stands in for standard error, so that the progress bar calls ``react`` in mid-fit."""

    def __init__(self, react):
        self.write = lambda text: "%" in text and react()

    def flush(self):
        pass


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("solver", ["adam", "pgd"])
@pytest.mark.parametrize("engine", ["auto", "numpy"])
@pytest.mark.parametrize(
    "backend", ["threading", pytest.param("loky", marks=pytest.mark.slow), "multiprocessing"]
)
def test_the_model_is_bit_identical_on_every_backend(solver, engine, backend, monkeypatch):
    monkeypatch.setattr(full_batch, "BLOCK_TOKENS", 20)  # so that workers share out the rows
    rows, y = make_sequences(lengths=(2, 14))
    params = {"n_networks": 5, "n_steps": 4, "solver": solver, "engine": engine}
    expected = small(**params).fit(rows, y)
    for n_jobs in (2, 3) if backend == "threading" else (2,):
        # Arrays reach other processes as read-only memory maps, as large ones would.
        with parallel_config(backend, max_nbytes=1000):
            model = small(n_jobs=n_jobs, **params).fit(rows, y)
            assert_array_equal(model.predict_proba(rows), expected.predict_proba(rows))
        assert_same_model(model, expected)
        assert_array_equal(model.loss_curve_, expected.loss_curve_)


def test_more_networks_than_tasks_are_summed_in_one_order():
    X, y = make_table()
    one, three = (small("paper", n_networks=19, n_steps=3, n_jobs=n).fit(X, y) for n in (1, 3))
    assert_same_model(one, three)


def test_prediction_in_threads_is_bit_identical():
    X, y = make_table(3000, n_columns=128)
    model = small(n_steps=2).fit(X[:50], y[:50])
    expected = model.predict_proba(X)
    assert_array_equal(model.set_params(n_jobs=-1).predict_proba(X), expected)


@both_presets
def test_blas_is_held_to_one_thread_and_then_released(preset, monkeypatch):
    X, y = make_table()
    seen = []
    listener = Listener(lambda: seen.append((threading.current_thread(), blas_threads())))
    monkeypatch.setattr(sys, "stderr", listener)
    expected = small(preset, engine="numpy").fit(X, y)
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        model = small(preset, engine="numpy", n_jobs=1, verbose=1).fit(X, y)
        model.predict(X)
        with pytest.raises(ValueError, match="one class"):
            small(preset).fit(X, 0 * y)
        assert blas_threads() == before
    assert seen and all(thread is threading.current_thread() for thread, _ in seen)
    assert all(counts <= {1} for _, counts in seen)
    assert_same_model(model, expected)


@both_presets
def test_two_fits_in_two_threads(preset):
    X, y = make_table()
    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(2) as pool:
        before = blas_threads()
        models = list(pool.map(lambda seed: small(preset, random_state=seed).fit(X, y), [0, 1]))
        assert blas_threads() == before
    for seed, model in enumerate(models):
        assert_same_model(model, small(preset, random_state=seed).fit(X, y))


@pytest.mark.slow
def test_a_parallel_search_is_not_oversubscribed():
    class CountsThreads(OverparamTransformerClassifier):
        def fit(self, X, y):
            self.threads_, has_company = set(), threading.Event()

            def note(frame, event, argument):
                if frame.f_globals.get("__name__", "").startswith("sktransformer"):
                    self.threads_.add(threading.get_ident())
                    if len(self.threads_) == 1:  # else it might do all tasks by itself
                        has_company.wait(20)
                    has_company.set()

            threading.setprofile(note)
            try:
                return super().fit(X, y)
            finally:
                threading.setprofile(None)

    X, y = make_table()
    params = small(n_networks=6, n_steps=3, n_jobs=2, engine="numpy").get_params()
    scoring = {"loss": "neg_log_loss", "threads": lambda model, X, y: len(model.threads_)}
    search = GridSearchCV(CountsThreads(**params), {"beta": [1, 2]}, scoring=scoring, cv=2)
    with parallel_config("loky", inner_max_num_threads=1):
        nested = search.set_params(n_jobs=2, refit=False, error_score="raise").fit(X, y).cv_results_
    assert nested["mean_test_threads"].max() <= 1
    with parallel_config("threading"):
        alone = search.set_params(n_jobs=1).fit(X, y).cv_results_
    assert alone["mean_test_threads"].min() >= 2  # so the count can tell
    assert_array_equal(nested["mean_test_loss"], alone["mean_test_loss"])


@pytest.mark.skipif(os.name != "posix", reason="needs pthread_kill")
@both_presets
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_fit_and_its_threads(preset, n_jobs, monkeypatch):
    X, y = make_table()
    fitted = small(preset).fit(X, y)
    before, threads = fitted.predict_proba(X), set(threading.enumerate())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for model in (unfitted := small(preset), fitted):
            presses = iter([signal.SIGINT])

            def press_once(presses=presses):
                for key in presses:
                    signal.pthread_kill(threading.main_thread().ident, key)

            monkeypatch.setattr(sys, "stderr", Listener(press_once))
            # Far too many steps to finish.
            model.set_params(n_steps=10**6, early_stopping=False, verbose=1, n_jobs=n_jobs)
            with parallel_config("threading"), pytest.raises(KeyboardInterrupt):
                model.fit(X[:, :2], y)
    finally:
        signal.signal(signal.SIGINT, handler)
    # The key may have come while a thread was being started, and such a one cannot be joined yet.
    deadline = time.monotonic() + 60
    while set(threading.enumerate()) - threads and time.monotonic() < deadline:
        time.sleep(0.01)
    assert set(threading.enumerate()) <= threads
    with pytest.raises(NotFittedError):
        unfitted.predict(X)
    assert not [name for name in vars(unfitted) if name.endswith("_")]
    assert np.array_equal(fitted.predict_proba(X), before)
