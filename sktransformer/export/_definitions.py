"""The mixture's output as short, dense array code, in float64.

On NumPy this is what the tests hold the engines to, and ndonnx traces the same code into a graph.
Rows ``x`` are (n, l, d), and ``real`` is (n, l, 1): 0 on padding. Each family has its own part.
"""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._families.registry import FAMILIES
from .._model.domain import Domain, uncompressed_definition
from .._model.mixture import Mixture
from .._model.period import N_PERIODS
from .._optional import import_extra


def _operators() -> Any:
    return import_extra("spox.opset.ai.onnx.v21", "onnx", "to_onnx")


class Namespace:
    """NumPy or ndonnx, as an array API namespace with a few further operations."""

    def __init__(self, library: Any) -> None:
        self._library = library
        self._results: dict[Hashable, tuple[Any, Any]] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._library, name)

    def once(self, key: Hashable, function: Callable[[Any], Any], x: Any) -> Any:
        """``function(x)``, shared by all the networks that ask with this key and this very x."""
        if (key, id(x)) not in self._results:
            self._results[key, id(x)] = x, function(x)  # while x is held, no other takes its id
        return self._results[key, id(x)][1]

    def _operator(self, name: str, *arrays: Any) -> Any:
        """One of ONNX. The versions of ndonnx would guard against empty arrays, and be slow."""
        operator = getattr(_operators(), name)
        arguments = [self._argument(array) for array in arrays]
        return self.asarray(operator(*arguments))

    def _argument(self, array: Any) -> Any:
        """Weights are trained in float32, so the graph stores them in that, at half the size."""
        is_constant = isinstance(array, np.ndarray) and array.dtype == np.float64
        if is_constant and np.array_equal(array, array.astype(np.float32)):
            singles = self.asarray(array.astype(np.float32)).unwrap_spox()
            return _operators().cast(singles, to=np.float64)
        return self.asarray(array).unwrap_spox()

    def dot(self, a: Any, b: Any) -> Any:
        return a @ b if self._library is np else self._operator("matmul", a, b)

    def modulo(self, integers: Any, modulus: int) -> Any:
        if self._library is np:
            return integers % modulus
        return self._operator("mod", integers, np.array(modulus, np.int64))

    def rows(self, table: Array, places: Any) -> Any:
        """``table[places]``."""
        table = table.astype(float)
        places = self.astype(places, self.int64)
        if self._library is np:
            return np.take(table, places, axis=0)
        return self._operator("gather", table, places)

    def columns(self, x: Any, places: Array) -> Any:
        return self.take(x, self.asarray(places.astype(np.int64)), axis=1)

    def pick(self, x: Any, places: Any) -> Any:
        """From (n, l, width) and (n, m) places among the l, to (n, m, width)."""
        if self._library is np:
            return np.take_along_axis(x, places[..., None], axis=1)
        indices = places[..., None].unwrap_spox()
        return self.asarray(_operators().gather_nd(x.unwrap_spox(), indices, batch_dims=1))

    def transposed(self, x: Any) -> Any:
        """Unless it is reshaped, older runtimes fuse it into a product that lacks doubles."""
        return self.reshape(x.mT, (-1, *x.mT.shape[1:]))

    def swap(self, x: Any, shape: tuple[int, ...]) -> Any:
        """The first two of three axes. Reshaping keeps ONNX Runtime from fusing this away."""
        return self.reshape(self.permute_dims(x, (1, 0, 2)), shape)

    def place_among(self, values: Any, known: list) -> Any:
        """``len(known)`` for any other value."""
        places = {value: place for place, value in enumerate(known)}
        if self._library is np:
            return np.vectorize(lambda value: places.get(value, len(known)))(values)
        return self.extensions.static_map(values, places or {0: 0}, len(known))

    def clip(self, x: Any, low: Any, high: Any) -> Any:
        """NaN stays NaN."""
        low = self.asarray(np.asarray(low, float))
        high = self.asarray(np.asarray(high, float))
        return self.where(x < low, low, self.where(x > high, high, x))

    def relu(self, x: Any) -> Any:
        return self.maximum(x, self.asarray(0.0))

    def greatest(self, x: Any, axis: int) -> Any:
        """It keeps the axis."""
        if self._library is np:
            return x.max(axis=axis, keepdims=True)
        return self._operator("reduce_max", x, np.array([axis], np.int64))

    def softmax(self, scores: Any) -> Any:
        weights = self.exp(scores - self.greatest(scores, axis=-1))
        return weights / self.sum(weights, axis=-1, keepdims=True)

    def gaps(self, x: Any) -> Any:
        return self.astype(self.isnan(x), self.float64)

    def filled(self, x: Any, value: float = 0) -> Any:
        return self.where(self.isnan(x), float(value), x)

    def ramps(self, x: Any, ramps: Any) -> Any:
        """They are 0 at a gap."""
        low, high, centre, slope = (self.asarray(np.asarray(part, float)) for part in ramps)
        inside = self.minimum(self.maximum(self.filled(x), low), high)
        return (inside - centre) * slope * (1 - self.gaps(x))


def mixture(xp: Namespace, model: Mixture, x: Any, real: Any) -> Any:
    """f, as (n, C)."""
    total = 0 * xp.filled(x[:, 0, :1]) + np.zeros(model.n_outputs)  # zeros, for each row
    for k in np.flatnonzero(model.weights).tolist():
        member = model.networks[k].materialised()
        seen = x
        trend = 0.0
        if member.domain:
            seen, trend = xp.once(member.domain.key, partial(_within, xp, member.domain), x)
        outputs = FAMILIES[member.family].definition(xp, member, seen, real) + trend
        if member.period:
            outputs = member.period.definition(xp, x, N_PERIODS * outputs, 0.0)
        total = total + float(model.weights[k]) * xp.clip(outputs, -model.beta, model.beta)
    return total


def _within(xp: Namespace, domain: Domain, x: Any) -> tuple[Any, Any]:
    """As `Domain.apply`."""
    inside = xp.clip(x, domain.low[:, None], domain.high[:, None])
    excess = uncompressed_definition(xp, x, domain.tail)
    excess = xp.filled(excess - uncompressed_definition(xp, inside, domain.tail))[..., 0]
    below, above = domain.slopes
    trend = xp.dot(xp.relu(excess), above) - xp.dot(xp.relu(-excess), below)
    if domain.level_trends:
        time, category, slopes = domain.level_trends
        trend = trend + excess[:, time : time + 1] * xp.rows(slopes, xp.filled(x[:, category, 0]))
    return inside, trend
