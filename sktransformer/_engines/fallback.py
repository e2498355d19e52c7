"""The compiled engine is an optimisation: whatever goes wrong with it, NumPy takes over."""

import gc
import os
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from .._checks import warn
from .._locks import fork_safe_lock
from .._optional import import_extra

_compiling = fork_safe_lock()  # a child would wait for ever for numba's own lock
_found: list[ModuleType | None] = []  # the outcome, once numba has been tried


def has_tried() -> bool:
    return bool(_found)


def numba_engine() -> ModuleType | None:
    """None if numba is absent, or has failed."""
    if not _found:
        with _compiling:
            _found[:] = _found or [attempt(_import_engine)]
    return _found[0]


def attempt(compile_something: Callable[[], Any]) -> Any:
    """Its result, or None. After the first failure, which warns, nothing more is compiled."""
    with _compiling:
        was_collecting = gc.isenabled()
        gc.disable()  # it would take a tenth of the time: the compiler makes millions of objects
        try:
            return None if _found == [None] else compile_something()
        except Exception as error:
            _found[:] = [None]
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


def _import_engine() -> ModuleType | None:
    try:
        import_extra("numba.extending", "fast", "The numba engine")
    except ImportError:
        return None
    return import_module(".numba", __package__)
