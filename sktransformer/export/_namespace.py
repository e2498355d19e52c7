"""NumPy or ndonnx, as an array API namespace with the few further operations that models need."""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._optional import import_extra


class Namespace:
    def __init__(self, library: Any) -> None:
        self._library = library

    def __getattr__(self, name: str) -> Any:
        return getattr(self._library, name)

    def _operator(self, name: str, *arrays: Any) -> Any:
        """One of ONNX. The versions of ndonnx would guard against empty arrays, and be slow."""
        operator = getattr(import_extra("spox.opset.ai.onnx.v21", "onnx", "to_onnx"), name)
        return self.asarray(operator(*(self.asarray(own).unwrap_spox() for own in arrays)))

    def dot(self, a: Any, b: Any) -> Any:
        return a @ b if self._library is np else self._operator("matmul", a, b)

    def rows(self, table: Array, places: Any) -> Any:
        """``table[places]``."""
        pair = table.astype(float), self.astype(places, self.int64)
        return np.take(*pair, axis=0) if self._library is np else self._operator("gather", *pair)

    def columns(self, x: Any, places: Array) -> Any:
        return self.take(x, self.asarray(places.astype(np.int64)), axis=1)

    def place_among(self, values: Any, known: list) -> Any:
        """``len(known)`` for any other value."""
        places = {value: place for place, value in enumerate(known)}
        if self._library is np:
            return np.vectorize(lambda value: places.get(value, len(known)))(values)
        return self.extensions.static_map(values, places or {0: 0}, len(known))

    def clip(self, x: Any, low: Any, high: Any) -> Any:
        """NaN stays NaN."""
        low, high = (self.asarray(np.asarray(limit, float)) for limit in (low, high))
        return self.where(x < low, low, self.where(x > high, high, x))

    def relu(self, x: Any) -> Any:
        return self.maximum(x, self.asarray(0.0))

    def softmax(self, scores: Any) -> Any:
        weights = self.exp(scores - self.max(scores, axis=-1, keepdims=True))
        return weights / self.sum(weights, axis=-1, keepdims=True)

    def gaps(self, x: Any) -> Any:
        return self.astype(self.isnan(x), self.float64)

    def filled(self, x: Any, value: float = 0) -> Any:
        return self.where(self.isnan(x), float(value), x)
