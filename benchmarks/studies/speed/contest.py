"""Checking that the libraries compute the same thing, and timing them against each other."""

import math
import time
from functools import partial
from importlib import import_module

import numpy as np

from . import in_sktransformer
from .cases import Task

CHECKED_STEPS = 3  # after more, rounding may have changed a hard-max winner
TOLERANCE = 5e-5  # rounding gives about 1e-7; a step that is 10% too long gives 2e-4 or more
SETUP_REPEATS = 2  # choosing among a library's set-ups needs only a rough time


def contest(case, task, libraries, repeats):
    """For each library: its quickest set-up, and the seconds for a step or a prediction."""
    entrants = _entrants(case, task, libraries)
    seconds = best_times({library: timed for library, (_, timed) in entrants.items()}, repeats)
    n_steps = case.recipe.n_steps if task == "train" else 1
    return {
        library: (str(setup), seconds[library] / n_steps)
        for library, (setup, _) in entrants.items()
    }


def _entrants(case, task, libraries):
    """For each library: its quickest set-up, and the `Task` of that."""
    reference = getattr(in_sktransformer, task)(case, "numpy")
    enter = partial(_quickest, case, task, reference.run(reference.start()))
    entrants = {}
    for engine in ("numba", "numpy"):
        if engine in libraries:
            entrants[engine] = enter(engine, in_sktransformer, [engine])
    if "fit" in libraries and task == "train" and case.batches is not None:
        entrants["fit"] = ("numpy", in_sktransformer.fit(case))
    if "torch" in libraries or "torch.compile" in libraries:
        from . import in_torch

        entrants["torch"] = enter("torch", in_torch, in_torch.setups(case))
    if "torch.compile" in libraries:
        from torch._dynamo.exc import BackendCompilerFailed

        eager_setup, _ = entrants["torch"]
        compiled_setup = eager_setup._replace(compiled=True)
        try:
            entrants["torch.compile"] = enter("torch.compile", in_torch, [compiled_setup])
        except BackendCompilerFailed as error:
            print(f"  torch.compile does not run here: {str(error).splitlines()[0]}")
    if "jax" in libraries:
        from . import in_jax

        entrants["jax"] = enter("jax", in_jax, in_jax.setups(case))
    return entrants


def _quickest(case, task, expected, library, module, setups):
    """Check each of a library's set-ups, and return the quickest with its `Task`."""
    candidates = {setup: getattr(module, task)(case, setup) for setup in setups}
    for setup, candidate in candidates.items():  # this also compiles and warms up
        _check(f"{library} ({setup})", task, candidate.run(candidate.start()), expected)
    best = setups[0]
    if len(setups) > 1:
        seconds = best_times(candidates, SETUP_REPEATS)
        best = min(seconds, key=seconds.get)
        tried = "; ".join(f"{setup}: {1e3 * seconds[setup]:.0f} ms" for setup in setups)
        print(f"  {library} tried {tried}", flush=True)
    return best, candidates[best]


def best_times(tasks, repeats):
    """The tasks take turns, so that a slow spell of the machine falls on all of them."""
    best = dict.fromkeys(tasks, math.inf)
    for _ in range(repeats):
        for name, task in tasks.items():
            state = task.start()
            started = time.process_time()
            task.run(state)
            best[name] = min(best[name], (time.process_time() - started) * task.scale)
    return best


def matrix_product_peaks(peers, size=1024):
    """Each library's GFLOP/s in a large float32 product."""
    x, y = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    products = {"numpy": partial(np.matmul, x, y)}
    for name in peers:
        library = import_module("jax.numpy" if name == "jax" else name)
        products[name] = partial(library.matmul, library.asarray(x), library.asarray(y))
    tasks = {name: Task(lambda _, f=f: np.asarray(f())) for name, f in products.items()}
    return {name: 2e-9 * size**3 / seconds for name, seconds in best_times(tasks, 10).items()}


def _check(who, task, actual, expected):
    """Later losses depend on the gradients and the update, so these are checked too.

    Rounding can change a hard-max winner, and then one row's output or one network's whole course.
    Hence the first few steps, and a quantile in place of the largest error.
    """
    errors = np.abs(actual - expected)
    if task == "train":
        error = np.median(errors[:CHECKED_STEPS], axis=1).max()
    else:
        error = np.quantile(errors, 0.95)
    assert error < TOLERANCE, f"{who} differs from engine='numpy' by {error:.1e} in '{task}'."
