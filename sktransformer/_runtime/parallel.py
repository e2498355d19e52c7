"""Running tasks through joblib, with the same result on every backend."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend

from .blas import single_threaded_blas
from .cluster import dask_workers
from .progress import Progress

# run(task, jobs) gives task(data, progress, *job) for each job, in order.
Run = Callable[[Callable, Iterable[tuple]], Iterable]
count_workers = effective_n_jobs  # so that no other part of the package imports joblib


@contextmanager
def workers(data: Any, progress: Progress, n_jobs: int | None, threads: bool) -> Iterator[Run]:
    """Workers that share ``data``. A backend from ``parallel_config`` overrides the choice."""
    preference = {"prefer": "threads"} if threads else {}
    backend, _ = get_active_backend(**preference)
    if _is_dask(backend):
        yield from dask_workers(backend, data)
        return
    n_jobs = _within_parent_share(_configured(n_jobs), backend)
    if type(backend) is ThreadingBackend and backend.effective_n_jobs(n_jobs) > 1:
        yield from _thread_workers(data, progress, backend.effective_n_jobs(n_jobs))
        return
    return_as = "generator" if backend.supports_return_generator else "list"
    with Parallel(n_jobs, **preference, batch_size=1, return_as=return_as) as parallel:

        def run(task: Callable, jobs: Iterable[tuple]) -> Iterable:
            return parallel(delayed(_call)(task, data, progress, job) for job in jobs)

        yield run


def _is_dask(backend: Any) -> bool:
    """Told by the attributes that `dask_workers` uses, so that Dask need not be imported."""
    return hasattr(backend, "client") and hasattr(backend, "submit_kwargs")


def _thread_workers(data: Any, progress: Progress, n_threads: int) -> Iterator[Run]:
    """A plain pool: `Parallel` looks for results only every 10 ms, and a step may take less."""
    pool = ThreadPoolExecutor(n_threads)

    def run(task: Callable, jobs: Iterable[tuple]) -> Iterable:
        return pool.map(partial(_call, task, data, progress), jobs)

    try:
        yield run
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # tasks stop when progress closes


def count_threads() -> int:
    """This process's share of the cores, which joblib tells its workers in OMP_NUM_THREADS."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() else cpu_count(only_physical_cores=True)


def run_in_threads(function: Callable, items: list, n_jobs: int | None) -> None:
    """Call a function that writes into shared memory, once for each item."""
    if not items:
        return
    task = delayed(single_threaded_blas()(function))  # the context manager, as a decorator
    parallel = Parallel(_configured(n_jobs), prefer="threads", require="sharedmem")
    parallel(task(item) for item in items)


def _configured(n_jobs: int | None) -> int | None:
    """joblib forgets ``parallel_config(n_jobs=...)`` when a preference turns it to threads."""
    if n_jobs is None:
        _, n_jobs = get_active_backend(prefer=None, require=None)
    return n_jobs


def _call(task: Callable, data: Any, progress: Progress, job: tuple) -> Any:
    with single_threaded_blas():
        return task(data, progress, *job)


def _within_parent_share(n_jobs: int | None, backend: Any) -> int | None:
    """Inside a joblib worker process, use no more threads than joblib allotted to it."""
    if n_jobs and backend.nesting_level and getattr(backend, "uses_threads", False):
        return max(min(backend.effective_n_jobs(n_jobs), count_threads()), 1)
    return n_jobs
