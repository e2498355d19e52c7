"""Running tasks on a Dask cluster."""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .blas import single_threaded_blas
from .progress import Progress

# In a Dask worker: for each fit under way, a lock, and a list that its first task puts the data in.
_fetched: dict[str, tuple[Any, list]] = {}


def dask_workers(backend: Any, data: Any) -> Iterator[Callable]:
    """`parallel.workers`, handing the tasks straight to the client of joblib's Dask backend.

    ``Parallel`` would scatter the data anew for each call, and would run the tasks in this process
    whenever the cluster is down to one core. Nor is the data a future: Dask drops a worker's copy
    of that between rounds. It stays on the scheduler, where it outlives any worker.
    """
    client = backend.client
    name = f"sktransformer-{uuid.uuid4().hex}"  # of this fit's data on the scheduler
    options = {"pure": False} | backend.submit_kwargs

    def run(task: Callable, jobs: Iterable[tuple]) -> Iterable:
        futures = [client.submit(_call_on_dask, task, name, job, **options) for job in jobs]
        try:
            with backend.retrieval_context():  # inside a worker, free its thread while waiting
                for future in futures:
                    yield future.result()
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
    data = _fetch(name)
    with single_threaded_blas():
        return task(data, Progress(), *job)


def _fetch(name: str) -> Any:
    """A fit's data, which each worker gets from the scheduler only once."""
    from distributed import get_client

    lock, holder = _fetched.setdefault(name, (threading.Lock(), []))
    with lock:
        if not holder:
            holder.append(pickle.loads(get_client().get_dataset(name)))
    return holder[0]


def _forget(name: str) -> None:
    _fetched.pop(name, None)
