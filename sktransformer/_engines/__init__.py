"""Engines run the model's passes: `numpy` as they are written, and `numba` compiled."""

from collections.abc import Callable
from typing import Protocol, cast

from .._model.member import Forward
from .._optional import import_extra
from . import fallback, numpy


class Engine(Forward, Protocol):
    """A module of this package. `numpy` documents each member."""

    PASS_FLOATS: int
    RELEASES_GIL: bool
    mixture_gradient: Callable
    adam_steps: Callable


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
    """Like `load`, but it never waits for the compiler: NumPy runs whatever is not yet compiled."""
    compiled = fallback.numba_engine() if name == "numba" and fallback.has_tried() else None
    return cast(Forward, compiled.without_compiling if compiled else numpy)
