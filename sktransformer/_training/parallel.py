"""Running tasks through joblib, with the same result on every backend."""

import asyncio
import os
import pickle
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from .examples import Data
from .progress import Progress

# run(task, jobs) gives task(data, progress, *job) for each job, in order.
Run = Callable[[Callable, Iterable[tuple]], Iterable]


class _SingleThreadedBlas:
    """Holds BLAS to one thread, since float32 products differ with the thread count.

    The limit is global, so it is lifted only when the last of several threads leaves.
    """

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _controller().limit(limits=1, user_api="blas")
            self._holders += 1

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds
single_threaded_blas = _SingleThreadedBlas()


@contextmanager
def workers(data: Data, progress: Progress, n_jobs: int | None, prefer: str) -> Iterator[Run]:
    """Workers that share ``data``. ``prefer`` yields to a backend from ``parallel_config``."""
    backend, _ = get_active_backend(prefer=prefer)
    if hasattr(backend, "client"):
        with _dask_workers(backend, data) as run_on_dask:
            yield run_on_dask
        return
    parallel = Parallel(
        _within_parent_share(n_jobs, backend),
        prefer=prefer,
        batch_size=1,
        return_as="generator" if backend.supports_return_generator else "list",
    )

    def run(task: Callable, jobs: Iterable[tuple]) -> Iterable:
        return parallel(delayed(_call)(task, data, progress, job) for job in jobs)

    with parallel:
        yield run


def _call(task: Callable, data: Data, progress: Progress, job: tuple) -> Any:
    with single_threaded_blas:
        return task(data, progress, *job)


@contextmanager
def _dask_workers(backend: Any, data: Data) -> Iterator[Run]:
    """Hand the tasks straight to the client of joblib's Dask backend.

    ``Parallel`` would scatter the data anew for each call, and would run the tasks in this process
    whenever the cluster is down to one core. Nor is the data a future: Dask drops a worker's copy
    of that between rounds. It stays on the scheduler, where it outlives any worker.
    """
    client, name = backend.client, f"sktransformer-{uuid.uuid4().hex}"
    options = {"pure": False} | backend.submit_kwargs

    def run(task: Callable, jobs: Iterable[tuple]) -> Iterable:
        futures = deque(client.submit(_call_on_dask, task, name, job, **options) for job in jobs)
        try:
            with backend.retrieval_context():  # inside a worker, free its thread while waiting
                while futures:
                    yield futures[0].result()
                    futures.popleft()
        finally:
            for future in futures:  # after an error or an interruption
                future.release()

    client.publish_dataset(pickle.dumps(data, protocol=5), name=name)
    try:
        yield run
    finally:
        client.unpublish_dataset(name)
        client.run(_forget, name, on_error="ignore")


# In a Dask worker: the data of each fit under way, fetched by its first task there.
_fetched: dict[str, Data] = {}
_fetching = threading.Lock()


def _call_on_dask(task: Callable, name: str, job: tuple) -> Any:
    from distributed import get_client

    with _fetching:
        if name not in _fetched:
            _fetched[name] = pickle.loads(get_client().get_dataset(name))
        data = _fetched[name]
    return _call(task, data, Progress(), job)


async def _forget(name: str) -> None:
    """Runs in the worker's event loop, which a fetch needs, so it waits for the lock elsewhere."""

    def drop() -> None:
        with _fetching:
            _fetched.pop(name, None)

    await asyncio.to_thread(drop)


def _within_parent_share(n_jobs: int | None, backend: Any) -> int | None:
    """Inside a joblib worker process, use no more threads than joblib allotted to it."""
    allotted = os.environ.get("OMP_NUM_THREADS", "")
    nested = backend.nesting_level and getattr(backend, "uses_threads", False)
    if n_jobs is None or not nested or not allotted.isdigit():
        return n_jobs
    return max(min(backend.effective_n_jobs(n_jobs), int(allotted)), 1)
