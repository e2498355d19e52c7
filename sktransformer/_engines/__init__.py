"""Engines run the model's passes: `numpy` as they are written, and `numba` compiled."""

import time
from collections.abc import Callable
from typing import Protocol, cast

from numpy import ndarray as Array

from .._model.member import Forward
from .._model.transformer.batch import Batch
from .._model.transformer.layers import Wiring
from .._optional import import_extra
from . import fallback, numpy

PATIENCE = 2.0  # seconds that a process predicts with NumPy before it turns to the compiler
_seconds_in_numpy = 0.0


class Engine(Protocol):
    """A module of this package. `numpy` documents each member."""

    PASS_FLOATS: int
    RELEASES_GIL: bool
    outputs: Forward
    mixture_gradient: Callable
    adam_steps: Callable
    pool_filters: Callable


def choose(requested: str | None) -> str:
    """The engine that ``engine=requested`` means here; None is "auto"."""
    if requested == "numba":
        # A submodule, since any folder named numba in the working directory would import.
        import_extra("numba.extending", "fast", "engine='numba'")
    return "numpy" if requested == "numpy" or fallback.numba_engine() is None else "numba"


def load(name: str) -> Engine:
    """The engine of this name. A machine without numba gets NumPy, so saved models still run."""
    return cast(Engine, (name == "numba" and fallback.numba_engine()) or numpy)


def forward_to_predict(name: str) -> Forward:
    """Like ``load(name).outputs``, but a process with little to predict never compiles."""
    return load(name).outputs if name == "numpy" or fallback.has_tried() else _numpy_for_a_while


def _numpy_for_a_while(wiring: Wiring, weights: Array, batch: Batch) -> Array:
    global _seconds_in_numpy
    if _seconds_in_numpy > PATIENCE:
        return load("numba").outputs(wiring, weights, batch)
    started = time.perf_counter()
    out = numpy.outputs(wiring, weights, batch)
    _seconds_in_numpy += time.perf_counter() - started
    return out
