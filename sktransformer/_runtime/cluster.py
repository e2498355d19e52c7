"""Running tasks on a Dask cluster."""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .blas import single_threaded_blas
from .progress import Progress

# In a Dask worker: for each fit under way, a lock and the data, which its first task fetches.
_fetched: dict[str, tuple[Any, list]] = {}


def dask_workers(backend: Any, data: Any) -> Iterator[Callable]:
    """`parallel.workers`, handing the tasks straight to the client of joblib's Dask backend.

    ``Parallel`` would scatter the data anew for each call, and would run the tasks in this process
    whenever the cluster is down to one core. Nor is the data a future: Dask drops a worker's copy
    of that between rounds. It stays on the scheduler, where it outlives any worker.
    """
    client, name = backend.client, f"sktransformer-{uuid.uuid4().hex}"
    options = {"pure": False} | backend.submit_kwargs

    def run(task: Callable, jobs: Iterable[tuple]) -> Iterable:
        futures = [client.submit(_call_on_dask, task, name, job, **options) for job in jobs]
        try:
            with backend.retrieval_context():  # inside a worker, free its thread while waiting
                yield from (future.result() for future in futures)
        finally:
            for future in futures:
                future.release()

    client.publish_dataset(pickle.dumps(data, protocol=5), name=name)
    try:
        yield run
    finally:
        client.unpublish_dataset(name)
        client.run(_forget, name, on_error="ignore")


def _call_on_dask(task: Callable, name: str, job: tuple) -> Any:
    from distributed import get_client

    lock, data = _fetched.setdefault(name, (threading.Lock(), []))
    with lock:
        data[:] = data or [pickle.loads(get_client().get_dataset(name))]
    with single_threaded_blas():
        return task(data[0], Progress(), *job)


def _forget(name: str) -> None:
    _fetched.pop(name, None)
