"""The parts of the scaling benchmark. Each yields its cases, with their measurements by name."""

import itertools
import os
import pickle
import tempfile
import time
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn.datasets import load_breast_cancer
from threadpoolctl import threadpool_limits

from ...data import suites
from .measuring import (
    classifier,
    first_fit_overhead,
    fit_seconds,
    in_new_process,
    seconds_of,
    synthetic,
    time_and_memory,
    time_and_memory_on_dask,
)

ENGINES = ("numba", "numpy")
ONE_ROW_REPEATS = 21  # one row is quick and its time noisy, so the median of many counts


class Sizes(NamedTuple):
    repeats: int
    tiny: bool

    def of(self, full, least=2):
        """A count of rows or steps: a hundredth of the full one, in a tiny run."""
        return max(full // 100, least) if self.tiny else full


def jobs(sizes):
    """A whole fit on digits, with one job and with two.

    Where two jobs are processes, a program's first fit also starts them, so it is given apart.
    """
    digits = suites.load(None, "digits")
    presets = {"practical": {}, "paper": {"n_steps": sizes.of(40)}}
    for engine, preset in itertools.product(ENGINES, presets):
        settings = {"engine": engine, "preset": preset} | presets[preset]
        if sizes.tiny:
            settings["n_steps"] = 2
        timed = partial(fit_seconds, digits.X_train, digits.y_train, time.perf_counter, **settings)
        get_reusable_executor().shutdown()
        first_fit = timed(n_jobs=2)
        runs = [[timed(n_jobs=1), timed(n_jobs=2)] for _ in range(sizes.repeats)]
        one_job, two_jobs = np.min(runs, axis=0)
        figures = {
            "n_jobs=1, s": one_job,
            "n_jobs=2, s": two_jobs,
            "speed-up": one_job / two_jobs,
            "speed-up of the first fit": one_job / first_fit,
        }
        yield ", ".join(f"{name}={value}" for name, value in settings.items()), figures


def start_up(sizes):
    """What a process's first fit takes beyond its second, with engine="numba"."""
    compiling = []
    loading = []
    for _ in range(sizes.repeats):
        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache),
        ):
            compiling.append(in_new_process(first_fit_overhead))
            loading.append(in_new_process(first_fit_overhead))
    yield "empty cache: compiling", {"fit, s": min(compiling), "slowest fit, s": max(compiling)}
    yield "a later process: loading", {"fit, s": min(loading), "slowest fit, s": max(loading)}


def frame(sizes):
    """Predicting a pandas frame of a number and six string columns, after a fit on 3,000 rows."""
    import pandas as pd

    rng = np.random.default_rng(0)
    n_train = sizes.of(3000, 100)
    n_rows = 2 * n_train
    X = pd.DataFrame({"x": rng.normal(size=n_rows)})
    score = X["x"].to_numpy().copy()
    for n_levels in (3, 5, 10, 20, 50, 200):
        codes = rng.integers(n_levels, size=n_rows)
        X[f"of {n_levels}"] = [f"level {code}" for code in codes]
        score += 0.6 * rng.normal(size=n_levels)[codes]
    y = score + rng.logistic(size=n_rows) > 0
    peer = _catboost(X[:n_train], y[:n_train], cat_features=list(X.columns[1:]))
    yield from _predictions(sizes, X[:n_train], y[:n_train], X[n_train:], "CatBoost", peer)


def array(sizes):
    """Predicting five copies of the breast cancer data: an array of 2,845 rows and 30 numbers."""
    X, y = load_breast_cancer(return_X_y=True)
    yield from _predictions(sizes, X, y, np.tile(X, (5, 1)), "CatBoost", _catboost(X, y))


def columns(sizes):
    """Predicting one row of 100 string columns, and one of 1,000."""
    import pandas as pd

    for width in 100, sizes.of(1000):
        X = pd.DataFrame(np.random.default_rng(0).choice(list("abcde"), (200, width)))
        predict_one = partial(classifier(n_steps=20).fit(X, X[0] == "a").predict_proba, X[:1])
        seconds = np.median([seconds_of(predict_one) for _ in range(ONE_ROW_REPEATS)])
        yield f"{width:,} string columns", {"one row, ms": 1e3 * seconds}


def growth(sizes):
    """Ten times the rows, columns, length, channels or classes, with 4 networks of 300 steps."""

    def timed(shape, n_classes):
        X, y = synthetic((sizes.of(shape[0], 500), *shape[1:]), n_classes)
        return fit_seconds(X, y, n_networks=4, n_steps=sizes.of(300))

    # The shape of X and the number of classes, for a small problem and for a large one.
    cases = {
        "rows, from 10,000": [((n, 16), 2) for n in (10_000, 100_000)],
        "columns, from 50": [((2000, n), 2) for n in (50, 500)],
        "length, from 200": [((200, n, 1), 2) for n in (200, 2000)],
        "channels, from 3": [((200, 100, n), 2) for n in (3, 30)],
        "classes, from 20": [((4000, 16), n) for n in (20, 200)],
    }
    for name, (small_problem, large_problem) in cases.items():
        small = timed(*small_problem)
        large = timed(*large_problem)
        yield name, {"s": small, "at ten times, s": large, "ratio": large / small}


def memory(sizes):
    """Large tables, with 4 networks of 1,000 steps."""
    settings = {"n_networks": 4, "n_steps": sizes.of(1000)}
    shape = (sizes.of(500_000), 50)
    yield "500,000 x 50", in_new_process(time_and_memory, shape, 0, settings)
    shape = (sizes.of(130_000), 10)
    yield "130,000 x 10 of 1,000 levels", in_new_process(time_and_memory, shape, 1000, settings)


def dask(sizes):
    """The first of those on two Dask workers, with the client's memory."""
    settings = {"n_networks": 4, "n_steps": sizes.of(1000)}
    shape = (sizes.of(500_000), 50)
    yield "500,000 x 50", in_new_process(time_and_memory_on_dask, shape, settings)


def budget(sizes):
    """`max_time` on 30,000 rows of 20 columns, and on 500 series of 1,000 steps."""
    for shape, max_time in itertools.product([(30_000, 20), (500, 1000, 1)], [3, 10]):
        X, y = synthetic((sizes.of(shape[0], 50), *shape[1:]))
        seconds = fit_seconds(X, y, time.perf_counter, max_time=max_time)
        yield f"{shape}, max_time={max_time}", {"fit, s": seconds}


# The first line of a part's docstring is the title of its table.
PARTS = {
    part.__name__: part
    for part in (jobs, start_up, frame, array, columns, growth, memory, dask, budget)
}


def _catboost(X, y, **settings):
    """The `predict_proba` of a fitted CatBoost, on one thread."""
    from catboost import CatBoostClassifier

    peer = CatBoostClassifier(thread_count=1, verbose=0, allow_writing_files=False, **settings)
    return partial(peer.fit(X, y).predict_proba, thread_count=1)


def _predictions(sizes, X, y, X_new, peer_name, peer):
    """A process that has only loaded a model predicts with NumPy, so both engines are timed."""
    model = classifier(n_steps=2) if sizes.tiny else classifier()
    model.fit(X, y)
    saved = pickle.dumps(model)
    loaded = pickle.loads(saved).set_params(engine="numpy")
    predictors = {"numba": model.predict_proba, "NumPy": loaded.predict_proba, peer_name: peer}
    for name, (one_row, all_rows) in _least_milliseconds(predictors, X_new, sizes.repeats).items():
        figures = {"one row, ms": one_row, "all rows, ms": all_rows}
        if name != peer_name:
            figures["networks with weight"] = np.count_nonzero(model.outer_weights_)
            figures["saved, MB"] = len(saved) / 1e6
        yield name, figures


def _least_milliseconds(predictors, X, repeats):
    """For one row and for all. The predictors take turns, so that a slow spell falls on all."""
    runs = {name: [] for name in predictors}
    with threadpool_limits(1):
        for _ in range(repeats):
            for name, predict in predictors.items():
                predict_one = partial(predict, X[:1])
                one_row = np.median([seconds_of(predict_one) for _ in range(ONE_ROW_REPEATS)])
                all_rows = seconds_of(partial(predict, X))
                runs[name].append([one_row, all_rows])
    return {name: 1e3 * np.min(seconds, axis=0) for name, seconds in runs.items()}
