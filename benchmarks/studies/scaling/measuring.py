"""The clocks, processes and made-up data with which the parts of the scaling study measure."""

import multiprocessing
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from joblib import parallel_config
from scipy.special import ndtr

from sktransformer import OverparamTransformerClassifier

from ... import memory

SMALL_SHAPE = (40, 4, 2)  # so small that a fit costs nothing but starting up


def classifier(**settings):
    return OverparamTransformerClassifier(random_state=0, **settings)


def synthetic(shape, n_classes=2):
    """Gaussian rows, in equally large classes by the sum of their first eight values."""
    X = np.random.default_rng(0).standard_normal(shape, np.float32)
    score = X.reshape(len(X), -1)[:, :8].sum(axis=1)
    rank = score.argsort().argsort()
    return X, rank * n_classes // len(X)


def warm_up():
    """Load the compiled engine, or compile it into the cache that later processes will read."""
    X, y = synthetic(SMALL_SHAPE)
    classifier(n_networks=1, n_steps=2, engine="numba").fit(X, y).predict(X.astype(np.float64))


def seconds_of(call, clock=time.process_time):
    return timeit.timeit(call, timer=clock, number=1)


def fit_seconds(X, y, clock=time.process_time, **settings):
    return seconds_of(partial(classifier(**settings).fit, X, y), clock)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def first_fit_overhead():
    """Importing numba counts, and so does compiling for the predictions that follow."""
    X, y = synthetic(SMALL_SHAPE)
    fit = partial(classifier(n_networks=1, n_steps=2, engine="numba").fit, X, y)
    first = seconds_of(fit)
    second = seconds_of(fit)
    return first - second


def time_and_memory(shape, n_levels, settings, clock=time.process_time):
    """Of one fit, in a new process. With `n_levels` above 0, all columns are categorical."""
    warm_up()
    X, y = synthetic(shape)
    if n_levels > 0:
        X = np.floor(ndtr(X) * n_levels)
        settings = settings | {"categorical_features": list(range(shape[1]))}
    before = memory.resident_megabytes()
    seconds = fit_seconds(X, y, clock, **settings)
    extra = memory.peak_megabytes() - before
    return {"fit, s": seconds, "X, MB": X.nbytes / 1e6, "peak extra memory, MB": extra}


def time_and_memory_on_dask(shape, settings):
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None), parallel_config("dask"):
        return time_and_memory(shape, 0, settings, time.perf_counter)
