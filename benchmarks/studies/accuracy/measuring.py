"""Fitting one contender, and measuring it."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from ... import memory


def measure(contender, data, seed=0):
    """The figures of one fit: those of `Contender.score`, and what the fit cost."""
    data = contender.prepare(data)
    model = contender.build(data)
    if seed != 0:  # every contender is built with the seed 0
        model.set_params(**{name: seed for name in model.get_params() if "random_state" in name})
    with threadpool_limits(1):
        costs = _fit_with_costs(contender, model, data)
        return contender.score(model, data) | costs


def _fit_with_costs(contender, model, data):
    """Processor seconds and, where the system tells, how far the fit raised resident memory."""
    knows_peak = memory.reset_peak()
    megabytes_before = memory.resident_megabytes()
    started = time.process_time()
    contender.fit(model, data)
    costs = {"seconds": time.process_time() - started}
    if knows_peak:
        costs["peak MB"] = memory.peak_megabytes() - megabytes_before
    return costs


def mean_figures(fits):
    """Each figure's mean over the fits, to six digits.

    A figure that a fit lacks counts as 0: it is the weight of a kind which that fit did not try.
    """
    names = dict.fromkeys(name for figures in fits for name in figures)
    means = {}
    for name in names:
        mean = np.mean([figures.get(name, 0) for figures in fits])
        means[name] = float(f"{mean:.6g}")
    return means
