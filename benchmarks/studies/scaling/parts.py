"""The parts of the scaling benchmark. Each yields its cases, with their measurements by name."""

import itertools
import math
import multiprocessing
import os
import pickle
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from joblib import parallel_config
from joblib.externals.loky import get_reusable_executor
from scipy.special import ndtr
from sklearn.datasets import load_breast_cancer
from threadpoolctl import threadpool_limits

from sktransformer import OverparamTransformerClassifier

from ...data import suites
from ...peers.series import hydra

ENGINES = ("numba", "numpy")


class Sizes(NamedTuple):
    repeats: int
    tiny: bool

    def of(self, full, least=2):
        """A count of rows or steps."""
        return max(full // 100, least) if self.tiny else full


def jobs(sizes):
    """A whole fit on digits, with one job and with two.

    Where two jobs are processes, a program's first fit also starts them, so it is given apart.
    """
    X, y = _digits()
    presets = {"practical": {}, "paper": {"n_steps": sizes.of(40)}}
    for engine, (preset, steps) in itertools.product(ENGINES, presets.items()):
        settings = {"engine": engine, "preset": preset} | steps
        if sizes.tiny:
            settings["n_steps"] = 2
        get_reusable_executor().shutdown()
        first = _fit_seconds(X, y, time.perf_counter, n_jobs=2, **settings)
        turns = [
            [_fit_seconds(X, y, time.perf_counter, n_jobs=n, **settings) for n in (1, 2)]
            for _ in range(sizes.repeats)
        ]
        one, two = np.min(turns, axis=0)
        times = {"n_jobs=1, s": one, "n_jobs=2, s": two, "speed-up": one / two}
        yield _describe(settings), times | {"speed-up of the first fit": one / first}


def start_up(sizes):
    """What a process's first fit takes beyond its second, with engine="numba"."""
    runs = {"empty cache: compiling": [], "a later process: loading": []}
    for _ in range(sizes.repeats):
        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache),
        ):
            for own in runs.values():
                own.append(_in_new_process(_first_calls))
    for case, own in runs.items():
        best = {name: min(run[name] for run in own) for name in own[0]}
        yield case, best | {"slowest fit, s": max(run["fit, s"] for run in own)}


def frame(sizes):
    """Predicting a pandas frame of a number and six string columns, after a fit on 3,000 rows."""
    import pandas as pd

    rng, n = np.random.default_rng(0), sizes.of(3000, 100)
    X = pd.DataFrame({"x": rng.normal(size=2 * n)})
    score = X["x"].to_numpy().copy()
    for n_levels in 3, 5, 10, 20, 50, 200:
        codes = rng.integers(n_levels, size=2 * n)
        X[f"of {n_levels}"] = [f"level {code}" for code in codes]
        score += 0.6 * rng.normal(size=n_levels)[codes]
    y = score + rng.logistic(size=2 * n) > 0
    peer = _catboost(X[:n], y[:n], cat_features=list(X.columns[1:]))
    yield from _predictions(sizes, X[:n], y[:n], X[n:], "CatBoost", peer)


def array(sizes):
    """Predicting the breast cancer data, an array of 569 rows and 30 numbers."""
    X, y = load_breast_cancer(return_X_y=True)
    yield from _predictions(sizes, X, y, X, "CatBoost", _catboost(X, y))


def series(sizes):
    """Predicting 100 series of 400 steps, after a fit on 200 noisy waves of four frequencies."""
    rng, y = np.random.default_rng(0), np.arange(300) % 4
    waves = np.sin((0.1 + 0.01 * y)[:, None] * np.arange(400) + rng.uniform(0, 7, (300, 1)))
    X = (waves + 2 * rng.normal(size=waves.shape))[:, :, None]
    fitted_peer = hydra(None).fit(X[:200].swapaxes(1, 2), y[:200])

    def peer(rows):
        return fitted_peer.predict(rows.swapaxes(1, 2))

    yield from _predictions(sizes, X[:200], y[:200], X[200:], "MultiRocket-Hydra", peer)


def growth(sizes):
    """Ten times the rows, columns, length, channels or classes, with 4 networks of 300 steps."""
    cases = {
        "rows, from 10,000": [((n, 16), 2) for n in (10_000, 100_000)],
        "columns, from 50": [((2000, n), 2) for n in (50, 500)],
        "length, from 200": [((200, n, 1), 2) for n in (200, 2000)],
        "channels, from 3": [((200, 100, n), 2) for n in (3, 30)],
        "classes, from 20": [((4000, 16), n) for n in (20, 200)],
    }
    for name, pair in cases.items():
        small, large = (
            _fit_seconds(
                *_synthetic((sizes.of(n, 500), *rest), c), n_networks=4, n_steps=sizes.of(300)
            )
            for (n, *rest), c in pair
        )
        yield name, {"s": small, "at ten times, s": large, "ratio": large / small}


def memory(sizes):
    """Large tables, with 4 networks of 1,000 steps."""
    settings = {"n_networks": 4, "n_steps": sizes.of(1000)}
    shape = sizes.of(1_000_000), 50
    yield "1,000,000 x 50", _in_new_process(_time_and_memory, shape, 0, settings)
    shape = sizes.of(130_000), 10
    yield "130,000 x 10 of 1,000 levels", _in_new_process(_time_and_memory, shape, 1000, settings)


def dask(sizes):
    """The first of those on two Dask workers, with the client's memory."""
    shape, settings = (sizes.of(1_000_000), 50), {"n_networks": 4, "n_steps": sizes.of(1000)}
    yield "1,000,000 x 50", _in_new_process(_on_dask, shape, settings)


def budget(sizes):
    """`max_time` on 30,000 rows of 20 columns, and on 500 series of 1,000 steps."""
    for shape, seconds in itertools.product([(30_000, 20), (500, 1000, 1)], [3, 10]):
        X, y = _synthetic((sizes.of(shape[0], 50), *shape[1:]))
        spent = _fit_seconds(X, y, time.perf_counter, max_time=seconds)
        yield f"{shape}, max_time={seconds}", {"fit, s": spent}


PARTS = {
    p.__name__: p for p in (jobs, start_up, frame, array, series, growth, memory, dask, budget)
}


def warm_up():
    """Load the compiled engine, or compile it into the cache that later processes will read."""
    X, y = _synthetic((40, 4, 2))
    _classifier(n_networks=1, n_steps=2, engine="numba").fit(X, y).predict(X.astype(np.float64))


def _classifier(**settings):
    return OverparamTransformerClassifier(random_state=0, **settings)


def _describe(settings):
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _digits():
    digits = suites.load(None, "digits")
    return digits.X_train, digits.y_train


def _synthetic(shape, n_classes=2):
    X = np.random.default_rng(0).standard_normal(shape, np.float32)
    score = X.reshape(len(X), -1)[:, :8].sum(axis=1)
    return X, score.argsort().argsort() * n_classes // len(X)


def _seconds(call, clock=time.process_time):
    return timeit.timeit(call, timer=clock, number=1)


def _fit_seconds(X, y, clock=time.process_time, **settings):
    return _seconds(partial(_classifier(**settings).fit, X, y), clock)


def _catboost(X, y, **settings):
    from catboost import CatBoostClassifier

    peer = CatBoostClassifier(thread_count=1, verbose=0, allow_writing_files=False, **settings)
    return partial(peer.fit(X, y).predict_proba, thread_count=1)


def _predictions(sizes, X, y, X_new, peer_name, peer):
    """A process that has only loaded a model predicts with NumPy. The contenders take turns."""
    model = _classifier(**({"n_steps": 2} if sizes.tiny else {})).fit(X, y)
    saved = pickle.dumps(model)
    loaded = pickle.loads(saved).set_params(engine="numpy")
    calls = {"numba": model.predict_proba, "NumPy": loaded.predict_proba, peer_name: peer}
    times, row = {name: [] for name in calls}, X_new[:1]
    with threadpool_limits(1):
        for _, (name, call) in itertools.product(range(sizes.repeats), calls.items()):
            one = np.median([_seconds(partial(call, row)) for _ in range(21)])
            times[name].append([one, _seconds(partial(call, X_new))])
    shared = {"networks with weight": np.count_nonzero(model.outer_weights_)}
    shared["saved, MB"] = len(saved) / 1e6
    for name in calls:
        one, whole = 1e3 * np.min(times[name], axis=0)
        yield (
            name,
            {"one row, ms": one, "all rows, ms": whole} | ({} if name == peer_name else shared),
        )


def _in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _first_calls():
    """Importing numba counts, and so does compiling for the predictions that follow."""
    fit = partial(_classifier(n_networks=1, n_steps=2, engine="numba").fit, *_synthetic((40, 4, 2)))
    return {"fit, s": _seconds(fit) - _seconds(fit)}


def _megabytes(field):
    """This process's resident memory: "VmRSS" now, or "VmHWM" at its highest."""
    status = Path("/proc/self/status")
    if not status.exists():
        return math.nan
    return int(status.read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def _time_and_memory(shape, n_levels, settings, clock=time.process_time):
    warm_up()
    X, y = _synthetic(shape)
    if n_levels:
        X = np.floor(ndtr(X) * n_levels)
        settings = settings | {"categorical_features": list(range(shape[1]))}
    before = _megabytes("VmRSS")
    seconds = _fit_seconds(X, y, clock, **settings)
    extra = _megabytes("VmHWM") - before
    return {"fit, s": seconds, "X, MB": X.nbytes / 1e6, "peak extra memory, MB": extra}


def _on_dask(shape, settings):
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None), parallel_config("dask"):
        return _time_and_memory(shape, 0, settings, time.perf_counter)
