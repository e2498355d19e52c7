"""Choosing an engine: a module with the three functions of `passes`."""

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
        import_extra("numba", "fast", "engine='numba'")
    except ImportError:
        if requested == "numba":
            raise
        return "numpy"
    return "numba"


def load(name: str) -> ModuleType:
    """The engine of this name. A machine without numba gets NumPy, so saved models still run."""
    # Each pass frees and reallocates the same temporaries. Until it has seen a large block freed,
    # glibc hands them back to the system every time, and the page faults halve the speed.
    np.empty(30 << 20, np.uint8)
    if name == "numpy" or choose("auto") == "numpy":
        return passes
    return import_module(".compiled", __package__)
