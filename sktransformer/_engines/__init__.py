"""Engines run the model's passes: `numpy` as they are written, and `numba` compiled.

The compiled engine is an optimisation: whatever goes wrong with it, NumPy takes over.
"""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from .._checks import warn
from .._locks import fork_safe_lock
from .._model.member import Forward
from .._optional import import_extra
from . import numpy

Engine = ModuleType  # one of this package's two; `numpy` documents what both offer

MAX_CAUSE_LENGTH = 300  # characters of an error to quote: numba's messages can run to pages

_compiling = fork_safe_lock()  # a child would wait for ever for numba's own lock
# What "numba" stands for. Empty until it has been tried; then that engine, or NumPy if it failed.
_found: list[Engine] = []


def choose(requested: str | None) -> str:
    """The engine that ``engine=requested`` means here; None is "auto"."""
    if requested == "numba":
        # A submodule, since any folder named numba in the working directory would import.
        import_extra("numba.extending", "fast", "engine='numba'")
    engine = load(requested or "numba")
    return "numpy" if engine is numpy else "numba"


def load(name: str) -> Engine:
    """The engine of this name. A machine without numba gets NumPy, so saved models still run."""
    if name != "numba":
        return numpy
    if not _found:
        with _compiling:
            if not _found:  # another thread may have tried while this one waited
                _found[:] = [attempt(_import_numba) or numpy]
    return _found[0]


def forward_to_predict(name: str) -> Forward:
    """Like `load`, but it never waits for the compiler: NumPy runs whatever is not yet compiled."""
    if not _found:
        return numpy
    return getattr(load(name), "without_compiling", numpy)


def attempt(compile_something: Callable[[], Any]) -> Any:
    """Its result, or None. After the first failure, which warns, nothing more is compiled."""
    with _compiling, _garbage_collection_paused():
        if _found == [numpy]:
            return None
        try:
            return compile_something()
        except Exception as error:
            _found[:] = [numpy]
            message = _fallback_message(error)
    warn(message, RuntimeWarning)
    return None


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Collecting would take a tenth of the time: the compiler makes millions of objects."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            # Now, while a fork must wait for `_compiling`: freeing LLVM's objects takes its lock.
            gc.collect(0)
            gc.enable()


def _fallback_message(error: Exception) -> str:
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
        cause = "NUMBA_DISABLE_JIT is set"
        remedy = "Unset that variable"
    else:
        cause = f"{type(error).__name__}: {str(error).strip()[:MAX_CAUSE_LENGTH]}"
        remedy = "Install another version of numba"
    return (
        f"The numba engine cannot run here, so the slower NumPy engine takes over ({cause}). "
        f"{remedy}, or set engine='numpy'."
    )


def _import_numba() -> Engine | None:
    """The numba engine, or None if numba is not installed."""
    try:
        import_extra("numba.extending", "fast", "The numba engine")
    except ImportError:
        return None
    return import_module(".numba", __package__)
