"""Threads, forks and joblib's settings work, and leave the process as they found it."""

import os
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import (
    assert_same_model,
    blas_threads,
    both_presets,
    make_mixed_frame,
    make_sequences,
    make_table,
    run_python,
    small,
    small_regressor,
)
from joblib import parallel_config
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

from sktransformer._runtime.blas import single_threaded_blas
from sktransformer._runtime.parallel import workers
from sktransformer._runtime.progress import Progress


def test_the_limit_holds_in_any_thread_and_stays_the_users_to_set():
    """This fails if threadpoolctl moves the private method that `_runtime.blas` uses."""

    def look():
        with single_threaded_blas():
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        for limit in (2, 3):
            with threadpool_limits(limit, user_api="blas"):
                assert pool.submit(look).result() == {1}
                assert blas_threads() == {limit}


@both_presets
def test_work_in_threads_gives_the_same_bits_and_changes_no_setting(preset):
    X, y = make_table()

    def work(task):
        with np.errstate(divide="raise", over="warn"):
            before = np.geterr()
            model = (small_regressor if task % 2 else small)(preset, n_steps=5).fit(X, y)
            predicted = model.partial_fit(X, y).predict(X)
            assert np.geterr() == before
            return predicted

    expected = [work(0), work(1)]
    filters, limits = list(warnings.filters), blas_threads()
    with ThreadPoolExecutor(4) as pool:
        for task, found in enumerate(pool.map(work, range(8))):
            assert_array_equal(found, expected[task % 2])
    assert (warnings.filters, blas_threads()) == (filters, limits)


@pytest.mark.parametrize("engine", ["auto", "numpy"])
@pytest.mark.parametrize(
    "config", [{"prefer": "processes"}, {"prefer": "threads"}, {"require": "sharedmem"}, {}]
)
def test_every_parallel_config(config, engine, monkeypatch):
    monkeypatch.setattr("sktransformer._data.reading.CHUNK_VALUES", 100)
    X, y = make_table()
    expected = small(engine=engine, n_steps=3).fit(X, y)
    with parallel_config(n_jobs=2, **config):
        model = small(engine=engine, n_steps=3).fit(X, y)
        found = model.predict_proba(X)
    assert_same_model(model, expected)
    assert_array_equal(found, expected.predict_proba(X))


def test_the_configured_number_of_jobs_holds_for_threads_too():
    both = threading.Barrier(2, timeout=20)
    with parallel_config(n_jobs=2), workers(None, Progress(), None, threads=True) as run:
        assert sorted(run(lambda *_: both.wait(), [(), ()])) == [0, 1]


def test_a_first_prediction_takes_no_lock_that_a_fork_could_inherit(tmp_path):
    """A module that is being imported is locked, and so is ``cached_property`` in Python 3.11."""
    pl = pytest.importorskip("polars")
    (frame, score), (series, y) = make_mixed_frame(), make_sequences(lengths=(40, 40))
    frame = frame.assign(note=[f"a note on row {i % 7}" for i in frame.index])
    models = [small_regressor(n_networks=6, n_steps=2), small(n_networks=6, n_steps=2)]
    cases = [(models[0].fit(frame, score), frame), (models[1].fit(series, y), series)]
    plain = frame[["price", "shop"]].dropna()
    cases += [
        (small(n_steps=2).fit(plain, plain["price"] > 1), pl.DataFrame(plain.to_dict("list")))
    ]
    (tmp_path / "saved").write_bytes(pickle.dumps(cases))
    code = """
        import functools, pathlib, pickle, sys
        import pandas
        from sktransformer._optional import importing

        cases, unguarded = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes()), []
        pandas.Series(["a"]).to_numpy()  # pyarrow loads parts of itself when it first meets pandas

        def watch(frame, event, _):
            is_import = frame.f_code.co_name == "_find_and_load_unlocked"
            if is_import or frame.f_code is functools.cached_property.__get__.__code__:
                if event == "call" and not importing._is_owned():
                    unguarded.append(frame.f_locals.get("name") or frame.f_locals["self"].func)

        sys.setprofile(watch)
        for model, X in cases:
            model.network_outputs(X), model.predict(X)
        assert not unguarded, unguarded
    """
    run_python(code, tmp_path / "saved")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.slow
def test_a_fork_while_another_thread_fits_and_predicts():
    code = """
        import os, signal, threading, time
        from helpers import make_table, small
        from threadpoolctl import threadpool_info

        limits = [pool["num_threads"] for pool in threadpool_info()]
        X, y = make_table()
        model, done = small(n_steps=2, engine="numpy").fit(X, y), threading.Event()
        expected = model.predict_proba(X)

        def keep_busy():
            small(n_steps=2).fit(X, y)  # imports numba, and loads or compiles
            while not done.is_set():
                model.predict(X[:1])

        threading.Thread(target=keep_busy, daemon=True).start()
        for turn in range(12):
            time.sleep(0.03)
            if not (child := os.fork()):
                signal.alarm(120)
                if turn < 2:
                    small(n_steps=2).fit(X, y)
                is_right = (model.predict_proba(X) == expected).all()
                now = [pool["num_threads"] for pool in threadpool_info()]
                os._exit(0 if is_right and now[: len(limits)] == limits else 1)
            assert os.waitpid(child, 0)[1] == 0
        done.set()
    """
    run_python(code)
