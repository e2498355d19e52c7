"""Choosing an engine: a module with the functions of `passes`."""

from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np

from .._optional import import_extra
from . import passes


def choose(requested: str) -> str:
    """The engine that ``engine=requested`` means here."""
    if requested == "numpy":
        return requested
    try:
        # A submodule, since any folder named numba in the working directory would import.
        import_extra("numba.extending", "fast", "engine='numba'")
    except ImportError:
        if requested == "numba":
            raise
        return "numpy"
    return "numba"


def load(name: str) -> ModuleType:
    """The engine of this name. A machine without numba gets NumPy, so saved models still run."""
    _keep_freed_memory()
    if name == "numpy" or choose("auto") == "numpy":
        return passes
    return import_module(".compiled", __package__)


@cache
def _keep_freed_memory() -> None:
    """Free one large block, after which glibc stops handing smaller ones back to the system.

    Each pass frees and reallocates the same temporaries, and page faults would halve its speed.
    """
    np.empty(30 << 20, np.uint8)
