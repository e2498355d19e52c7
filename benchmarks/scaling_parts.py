"""The parts of the scaling benchmark. Each yields its cases, with their measurements by name."""

import copy
import itertools
import math
import multiprocessing
import os
import pickle
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import data_sets
import numpy as np
from joblib import parallel_config
from joblib.externals.loky import get_reusable_executor
from scipy.special import ndtr
from sklearn.datasets import load_breast_cancer

from sktransformer import OverparamTransformerClassifier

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
        first = _fit_seconds(X, y, n_jobs=2, **settings)
        turns = [
            [_fit_seconds(X, y, n_jobs=n_jobs, **settings) for n_jobs in (1, 2)]
            for _ in range(sizes.repeats)
        ]
        one, two = np.min(turns, axis=0)
        times = {"n_jobs=1, s": one, "n_jobs=2, s": two, "speed-up": one / two}
        yield _describe(settings), times | {"speed-up of the first fit": one / first}


def start_up(sizes):
    """What a process's first fit and prediction take beyond its second, with engine="numba"."""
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


def serving(sizes):
    """The default model of the breast cancer data, beside CatBoost's on one thread."""
    from catboost import CatBoostClassifier

    X, y = load_breast_cancer(return_X_y=True)
    ours = _classifier(**({"n_steps": 2} if sizes.tiny else {})).fit(X, y)
    peer = CatBoostClassifier(thread_count=1, verbose=0, allow_writing_files=False).fit(X, y)
    everyone = copy.deepcopy(ours)  # the slowest that a model of this size can be
    everyone.outer_weights_ = np.full(ours.n_networks, 1 / ours.n_networks)
    calls = {"defaults": ours.predict_proba, "all 16 with weight": everyone.predict_proba}
    calls["CatBoost"] = partial(peer.predict_proba, thread_count=1)
    times = {name: [] for name in calls}
    for _, (name, call) in itertools.product(range(sizes.of(100)), calls.items()):
        pair = partial(call, X[:1]), partial(call, X)
        times[name].append([min(timeit.repeat(f, number=1, repeat=2)) for f in pair])
    for name, model in zip(calls, (ours, everyone, peer), strict=True):
        one, whole = 1e3 * np.median(times[name], axis=0)
        saved = pickle.dumps(model)
        values = {"one row, ms": one, "569 rows, ms": whole, "saved, MB": len(saved) / 1e6}
        yield (
            name,
            values | {"first prediction, s": _in_new_process(_open_and_predict, saved, X[:5])},
        )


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
    yield "the same on two Dask workers", _in_new_process(_on_dask, shape, settings)
    shape = sizes.of(130_000), 10
    yield "130,000 x 10 of 1,000 levels", _in_new_process(_time_and_memory, shape, 1000, settings)


def budget(sizes):
    """`max_time` on 30,000 rows of 20 columns, and on 500 series of 1,000 steps."""
    for shape, seconds in itertools.product([(30_000, 20), (500, 1000, 1)], [3, 10]):
        X, y = _synthetic((sizes.of(shape[0], 50), *shape[1:]))
        yield f"{shape}, max_time={seconds}", {"fit, s": _fit_seconds(X, y, max_time=seconds)}


PARTS = {part.__name__: part for part in (jobs, start_up, serving, growth, memory, budget)}


def warm_up():
    """Load the compiled engine, or compile it into the cache that later processes will read."""
    X, y = _synthetic((40, 4, 2))
    _classifier(n_networks=1, n_steps=2, engine="numba").fit(X, y).predict(X.astype(np.float64))


def _classifier(**settings):
    return OverparamTransformerClassifier(random_state=0, **settings)


def _describe(settings):
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _digits():
    digits = data_sets.load("digits", None)
    return digits.X_train, digits.y_train


def _synthetic(shape, n_classes=2):
    X = np.random.default_rng(0).standard_normal(shape, np.float32)
    score = X.reshape(len(X), -1)[:, :8].sum(axis=1)
    return X, score.argsort().argsort() * n_classes // len(X)


def _fit_seconds(X, y, **settings):
    return timeit.timeit(partial(_classifier(**settings).fit, X, y), number=1)


def _in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _first_calls():
    """Importing numba counts. Predicting float64 rows needs kernels of its own."""
    X, y = _synthetic((40, 4, 2))
    classifier = _classifier(n_networks=1, n_steps=2, engine="numba")
    calls = {
        "fit, s": partial(classifier.fit, X, y),
        "then predicting float64, s": partial(classifier.predict, X.astype(np.float64)),
    }
    return {name: np.subtract(*timeit.repeat(f, number=1, repeat=2)) for name, f in calls.items()}


def _megabytes(field):
    """This process's resident memory: "VmRSS" now, or "VmHWM" at its highest."""
    status = Path("/proc/self/status")
    if not status.exists():
        return math.nan
    return int(status.read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def _open_and_predict(saved, X):
    return timeit.timeit(lambda: pickle.loads(saved).predict_proba(X), number=1)


def _time_and_memory(shape, n_levels, settings):
    warm_up()
    X, y = _synthetic(shape)
    if n_levels:
        X = np.floor(ndtr(X) * n_levels)
        settings = settings | {"categorical_features": list(range(shape[1]))}
    before = _megabytes("VmRSS")
    seconds = _fit_seconds(X, y, **settings)
    extra = _megabytes("VmHWM") - before
    return {"fit, s": seconds, "X, MB": X.nbytes / 1e6, "peak extra memory, MB": extra}


def _on_dask(shape, settings):
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None), parallel_config("dask"):
        return _time_and_memory(shape, 0, settings)
