"""A fitted model as a value. The estimators and `inspection` use it through these methods."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy import ndarray as Array

from ._checks import SHARE, check, warn
from ._columns.base import MIN_CELLS_TO_CHECK
from ._data.reading import Reader
from ._data.targets import Quantities, Task
from ._data.transform import InputTransform
from ._engines import forward_to_predict, load
from ._families.past.member import count_forgotten
from ._intervals import Errors
from ._model.mixture import Mixture
from ._model.views import Views
from ._runtime.blas import single_threaded_blas
from ._runtime.parallel import run_in_threads
from ._scores import Score
from ._stream import Stream

CHUNK_OUTPUTS = 1 << 20  # in one chunk of rows, which bounds the memory of a prediction
WORTH_COMPILING = 10.0  # seconds that the rest of a call would take in NumPy


@dataclass(frozen=True)
class Origin:
    """What a later call must know about the first."""

    seed: int
    settings: dict[str, Any]
    temperature: float  # at which its networks are trained
    kinds: list[str]  # that it tried
    teachers: dict[str, float] = field(default_factory=dict)  # as in `Solution`
    signs: Sequence[Sequence[int]] = ()  # each constrained column's number, and its sign
    time_column: int | None = None  # the date that the rows were found to change with


@dataclass(frozen=True)
class FittedModel:
    transform: InputTransform
    mixture: Mixture
    task: Task
    engine: str
    origin: Origin
    stream: Stream | None = None  # after ``partial_fit``
    errors: Errors | None = None  # of a regressor, on held-out rows
    score: Score | None = None  # after ``fit``, if it held rows out
    later_score: Score | None = None  # that of the networks for later rows, if it has any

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

    def errors_for(self, coverage: float) -> Errors:
        """Those from which an interval of this coverage can be made."""
        check("coverage", coverage, SHARE)
        if self.errors is None:
            raise ValueError(
                "This model has no held-out errors to make an interval from: it is no regressor, "
                "has seen only one batch, one distinct row or a few weighted means, or was saved "
                "by an earlier release. Call partial_fit with more rows, or fit again on single "
                "observations."
            )
        for errors in filter(None, [self.errors, self.errors.later]):
            errors.ends(float(coverage))  # which refuses a coverage that is too high
        return self.errors

    def interval(self, rows: Views, errors: Errors, coverage: float) -> Array:
        """In the units of y, for transformed rows."""
        task = self.task
        assert isinstance(task, Quantities)
        scores = self.scores(rows) + task.offset
        return task.decode_interval(errors.interval(task.loss, rows, scores, coverage), scores)

    def network_attributes(self) -> dict[str, Any]:
        """What an estimator shows of its networks."""
        networks = self.mixture.networks
        kinds = dict.fromkeys(self.origin.kinds, 0.0)
        for network, weight in zip(networks, self.mixture.weights.tolist(), strict=True):
            kinds[network.kind] = kinds.get(network.kind, 0.0) + weight
        return {
            "architectures_": [network.describe() for network in networks],
            "kinds_": kinds,
            "radius_": np.array([network.radius for network in networks], float),
        }

    def map_rows(
        self,
        X: Reader,
        function: Callable[[Views, slice], Array],
        n_jobs: int | None = None,
        parsed: bool = False,
        width: int = 0,
    ) -> Array:
        """Apply ``function`` to each chunk of transformed, or only parsed, rows, and its slice."""
        ranges = self.transform.ranges if len(X) >= MIN_CELLS_TO_CHECK else None
        range_counts = []
        n_forgotten: list[int] = []

        def apply(part: slice) -> Array:
            rows = self.transform.parse(X, part)
            if ranges:
                range_counts.append(ranges.counts(rows.main.as_table()))
            if parsed:
                return function(rows, part)
            rows = self.transform.expand(rows)
            if self.transform.panel:
                n_forgotten.append(count_forgotten(self.mixture.networks, rows))
            return function(rows, part)

        first, *rest = X.parts(max(CHUNK_OUTPUTS // (width or self.mixture.n_outputs), 1))
        with single_threaded_blas():
            started = time.perf_counter()
            head = apply(first)
            seconds_left = (time.perf_counter() - started) * len(rest)
            if seconds_left > WORTH_COMPILING:  # one row is enough to compile
                self.mixture.scores(self.transform.rows(X, slice(0, 1)), load(self.engine))
            out = np.empty((len(X), *head.shape[1:]), head.dtype)
            out[first] = head
            run_in_threads(lambda part: np.copyto(out[part], apply(part)), rest, n_jobs)
        if ranges:
            ranges.warn_if_unlike(np.sum(range_counts, axis=0), len(X), self.transform.names)
        if any(n_forgotten):
            warn(
                f"{sum(n_forgotten)} row(s) of X are older than the rows that the model keeps of "
                "their series, so they are predicted without a past, and poorly. Predict later "
                "rows, and split by time to judge the model."
            )
        return out
