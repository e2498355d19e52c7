"""A fitted model as a value. The estimators and `inspection` use it through these methods."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from ._data.folds import Cuts
from ._data.reading import Reader
from ._data.targets import Task
from ._data.transform import InputTransform
from ._engines import forward_to_predict, load
from ._intervals import Errors
from ._model.mixture import Mixture
from ._model.views import Views
from ._runtime.blas import single_threaded_blas
from ._runtime.parallel import run_in_threads
from ._stream import Stream

CHUNK_OUTPUTS = 1 << 20
WORTH_COMPILING = 10.0  # seconds that the rest of a call would take in NumPy


@dataclass(frozen=True)
class Origin:
    """What a later call must know about the first."""

    seed: int
    settings: dict[str, Any]
    cuts: Cuts | None  # None if it is not known which rows each network has held out
    has_validation: bool
    temperature: float  # at which its networks are trained
    digest: int = 0  # of the rows of the latest ``fit`` ...
    n_earlier: int = 0  # ... and how many of the first networks were fitted on others


@dataclass(frozen=True)
class FittedModel:
    transform: InputTransform
    mixture: Mixture
    task: Task
    engine: str
    origin: Origin
    stream: Stream | None = None  # after ``partial_fit``
    errors: Errors | None = None  # of a regressor, on held-out rows

    def scores(self, rows: Views, truncate: Callable[[Array], Array] | None = None) -> Array:
        """f, as (n, C), for transformed rows."""
        scores = self.mixture.scores(rows, forward_to_predict(self.engine), truncate)
        if np.isnan(scores).any():
            raise ValueError(
                "The networks overflowed: X has far larger values than the training data. Clip X, "
                "or fit with standardize=True."
            )
        return scores

    def network_outputs(self, rows: Views) -> Array:
        """(n, K, C), for transformed rows."""
        return self.mixture.network_outputs(rows, forward_to_predict(self.engine))

    def network_attributes(self) -> dict[str, Any]:
        """What an estimator shows of its networks."""
        networks = self.mixture.networks
        radii = np.array([network.radius for network in networks], float)
        return {"architectures_": [network.describe() for network in networks], "radius_": radii}

    def map_rows(
        self,
        X: Reader,
        function: Callable[[Views, slice], Array],
        n_jobs: int | None = None,
        parsed: bool = False,
        width: int = 0,
    ) -> Array:
        """Apply ``function`` to each chunk of transformed, or only parsed, rows, and its slice."""
        dates = []

        def apply(part: slice) -> Array:
            rows = self.transform.parse(X, part)
            if self.transform.latest is not None:
                dates.append(np.fmin.reduce(self.transform.dates(rows)))
            return function(rows if parsed else self.transform.expand(rows), part)

        first, *rest = X.parts(max(CHUNK_OUTPUTS // (width or self.mixture.n_outputs), 1))
        with single_threaded_blas():
            started, head = time.perf_counter(), apply(first)
            if (time.perf_counter() - started) * len(rest) > WORTH_COMPILING:  # one row does it
                self.mixture.scores(self.transform.rows(X, slice(0, 1)), load(self.engine))
            out = np.empty((len(X), *head.shape[1:]), head.dtype)
            out[first] = head
            run_in_threads(lambda part: np.copyto(out[part], apply(part)), rest, n_jobs)
        if dates:
            self.transform.warn_if_later(np.fmin.reduce(dates))
        return out
