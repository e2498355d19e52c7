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
_holders: set[int] = set()  # the threads that are inside `single_threaded_blas`
_process_limits: Limits = []  # of the libraries whose limit holds for every thread


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """A limit on the whole process is lifted only when the last of several threads leaves."""
    thread = threading.get_ident()
    if thread in _holders:
        yield
        return
    thread_limits: Limits = []
    try:
        with _lock:
            _holders.add(thread)
            _limit_libraries(thread_limits)
        yield
    finally:
        with _lock:
            _restore(thread_limits)
            _leave({thread})


def _limit_libraries(thread_limits: Limits) -> None:
    """Set each library to one thread, having noted what it had in the list that restores it."""
    for library in _libraries():
        count = library.num_threads or 1
        if count > 1:
            limits = thread_limits if _has_limit_per_thread(library) else _process_limits
            limits.append((library, count))
            _set(library, 1)


def _has_limit_per_thread(library: Any) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"


@cache  # finding them takes milliseconds
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set(library: Any, count: int) -> None:
    # From threadpoolctl 3.8, the public method belongs to the first thread that calls it, and
    # ignores the rest. We must neither be ignored, nor take it from the user's thread.
    set_num_threads = getattr(library, "_real_set_num_threads", library.set_num_threads)
    set_num_threads(count)


def _restore(limits: Limits) -> None:
    while limits:
        library, count = limits.pop()
        if library.num_threads == 1:  # else the user has set another limit meanwhile
            _set(library, count)


def _leave(threads: set[int]) -> None:
    _holders.difference_update(threads)
    if not _holders:
        _restore(_process_limits)


def _forget_other_threads() -> None:
    """A child has only the thread that forked, so the others will never leave."""
    _leave(_holders - {threading.get_ident()})


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
