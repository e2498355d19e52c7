"""Holding BLAS to one thread, since products differ in their last bits with the thread count."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from .._locks import fork_safe_lock

Limits = list[tuple[Any, int]]  # libraries, and the numbers of threads that they had

_lock = fork_safe_lock()
_holders: set[int] = set()  # threads
_shared: Limits = []


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """A limit on the whole process is lifted only when the last of several threads leaves."""
    thread = threading.get_ident()
    if thread in _holders:
        yield
        return
    own: Limits = []
    try:
        with _lock:
            _holders.add(thread)
            for library in _libraries():
                if (count := library.num_threads or 1) > 1:
                    layer = getattr(library, "threading_layer", "")
                    is_per_thread = library.internal_api == "mkl" or layer == "openmp"
                    (own if is_per_thread else _shared).append((library, count))
                    _set(library, 1)
        yield
    finally:
        with _lock:
            _restore(own)
            _leave({thread})


@cache  # finding them takes milliseconds
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set(library: Any, count: int) -> None:
    # From threadpoolctl 3.8, the public method belongs to the first thread that calls it, and
    # ignores the rest. We must neither be ignored, nor take it from the user's thread.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


def _restore(limits: Limits) -> None:
    while limits:
        library, count = limits.pop()
        if library.num_threads == 1:  # else the user has set another limit meanwhile
            _set(library, count)


def _leave(threads: set[int]) -> None:
    _holders.difference_update(threads)
    if not _holders:
        _restore(_shared)


if hasattr(os, "register_at_fork"):  # a child has only the thread that forked
    os.register_at_fork(after_in_child=lambda: _leave(_holders - {threading.get_ident()}))
