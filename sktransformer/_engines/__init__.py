"""Engines run the model's passes: `numpy` as they are written, and `numba` compiled.

The compiled engine is an optimisation: whatever goes wrong with it, NumPy takes over.
"""

import gc
import os
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from .._checks import warn
from .._locks import fork_safe_lock
from .._model.member import Forward
from .._optional import import_extra
from . import numpy

Engine = ModuleType  # one of this package's two; `numpy` documents what both offer

_compiling = fork_safe_lock()  # a child would wait for ever for numba's own lock
_found: list[Engine] = []  # what "numba" stands for, once it has been tried


def choose(requested: str | None) -> str:
    """The engine that ``engine=requested`` means here; None is "auto"."""
    if requested == "numba":
        # A submodule, since any folder named numba in the working directory would import.
        import_extra("numba.extending", "fast", "engine='numba'")
    return "numpy" if load(requested or "numba") is numpy else "numba"


def load(name: str) -> Engine:
    """The engine of this name. A machine without numba gets NumPy, so saved models still run."""
    if name == "numba" and not _found:
        with _compiling:
            _found[:] = _found or [attempt(_import_numba) or numpy]
    return _found[0] if name == "numba" else numpy


def forward_to_predict(name: str) -> Forward:
    """Like `load`, but it never waits for the compiler: NumPy runs whatever is not yet compiled."""
    return getattr(load(name), "without_compiling", numpy) if _found else numpy


def attempt(compile_something: Callable[[], Any]) -> Any:
    """Its result, or None. After the first failure, which warns, nothing more is compiled."""
    with _compiling:
        was_collecting = gc.isenabled()
        gc.disable()  # it would take a tenth of the time: the compiler makes millions of objects
        try:
            return None if _found == [numpy] else compile_something()
        except Exception as error:
            _found[:] = [numpy]
            cause = f"{type(error).__name__}: {str(error).strip()[:300]}"
            remedy = "Install another version of numba"
        finally:
            if was_collecting:
                gc.collect(0)  # here, where a fork waits: freeing LLVM's objects takes its lock
                gc.enable()
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
        cause, remedy = "NUMBA_DISABLE_JIT is set", "Unset that variable"
    message = f"The numba engine cannot run here, so the slower NumPy engine takes over ({cause})."
    warn(f"{message} {remedy}, or set engine='numpy'.", RuntimeWarning)
    return None


def _import_numba() -> Engine | None:
    try:
        import_extra("numba.extending", "fast", "The numba engine")
    except ImportError:
        return None
    return import_module(".numba", __package__)
