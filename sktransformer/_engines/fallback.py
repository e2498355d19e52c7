"""The compiled engine is an optimisation: whatever goes wrong with it, NumPy takes over."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
            if not _found:
                _found[:] = [
                    attempt(lambda: import_module(".numba", __package__)) if _exists() else None
                ]
    return _found[0]


def attempt(compile_something: Callable[[], Any]) -> Any:
    """Its result, or None. After the first failure, which warns, nothing more is compiled."""
    with _compiling, _collector_paused():
        if _found == [None]:
            return None
        try:
            return compile_something()
        except Exception as error:
            _found[:] = [None]
            reason = f"{type(error).__name__}: {str(error).strip()[:300]}"
    warn(
        f"The numba engine cannot run here, so the slower NumPy engine takes over ({reason}). "
        "Install another version of numba, or set engine='numpy'.",
        RuntimeWarning,
    )
    return None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """It would take a tenth of the time, since the compiler makes millions of objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _exists() -> bool:
    try:
        return bool(import_extra("numba.extending", "fast", "The numba engine"))
    except ImportError:
        return False
    except Exception:  # it is there but broken, which `attempt` will report
        return True
