"""Running tasks through joblib, with the same result on every backend."""

import os
import pickle
import threading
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
    shared = _send_to_cluster(backend.client, data) if hasattr(backend, "client") else data
    parallel = Parallel(
        _within_parent_share(n_jobs, backend),
        prefer=prefer,
        batch_size=1,
        return_as="generator" if backend.supports_return_generator else "list",
    )

    def run(task: Callable, jobs: Iterable[tuple]) -> Iterable:
        # A job travels as one tuple: the Dask backend would scatter large arguments, and
        # scattered data dies with its worker.
        return parallel(delayed(_call)(task, shared, progress, job) for job in jobs)

    with parallel:
        yield run


def _call(task: Callable, data: Data, progress: Progress, job: tuple) -> Any:
    with single_threaded_blas:
        return task(data, progress, *job)


def _send_to_cluster(client: Any, data: Data) -> Any:
    """A Dask future for the data: each worker fetches it once, and the scheduler can restore it."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(pickle.loads, pickle.dumps(data, protocol=5), pure=False)


def _within_parent_share(n_jobs: int | None, backend: Any) -> int | None:
    """Inside a joblib worker process, use no more threads than joblib allotted to it."""
    allotted = os.environ.get("OMP_NUM_THREADS", "")
    nested = backend.nesting_level and getattr(backend, "uses_threads", False)
    if n_jobs is None or not nested or not allotted.isdigit():
        return n_jobs
    return max(min(backend.effective_n_jobs(n_jobs), int(allotted)), 1)
