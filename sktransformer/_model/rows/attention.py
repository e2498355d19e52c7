"""Attention over rows: a row attends to embedded training rows, and returns their targets' mean.

The scores are minus the distances between embeddings, as in ModernNCA (Ye et al., 2024).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..losses import MEAN_LINKS
from ..member import Forward
from ..transformer.kernels import LOWEST_EXPONENT
from ..transformer.network import Composite
from ..views import Sequences

SOFTENING = 1e-3  # of a squared distance, whose root has no derivative at 0
CACHE_FLOATS = 1 << 16  # scores at once


class Tape(NamedTuple):
    distances: Array  # (queries, keys)
    attention: Array  # the same, before it is divided by ...
    totals: Array  # ... these, (queries, 1)
    means: Array  # (queries, C)


def as_keys(points: Array) -> Array:
    """With two more coordinates, squared distances are one matrix product."""
    squares = np.einsum("ij,ij->i", points, points)
    return np.vstack([-2 * points.T, squares + SOFTENING, np.ones_like(squares)])


def attend(queries: Array, keys: Array, values: Array, hidden: Array | None = None) -> Tape:
    """``keys`` are from `as_keys`. ``values`` are (keys, C + 1): weighted targets, and the weights.

    ``hidden`` marks the (query, key) pairs that may not attend.
    """
    squares = np.einsum("ij,ij->i", queries, queries)
    distances = np.column_stack([queries, np.ones_like(squares), squares]) @ keys
    np.sqrt(np.abs(distances, out=distances), out=distances)  # rounding may have left one below 0
    if hidden is not None:
        np.copyto(distances, 1e9, where=hidden)
    attention = distances.min(axis=1, keepdims=True) - distances
    np.exp(np.maximum(attention, LOWEST_EXPONENT, out=attention), out=attention)
    sums = attention @ values
    return Tape(distances, attention, sums[:, -1:], sums[:, :-1] / sums[:, -1:])


def attend_backward(
    d_means: Array, queries: Array, points: Array, values: Array, tape: Tape
) -> tuple[Array, Array]:
    """The gradients of the queries, and of the points from which the keys were made."""
    d_sums = np.column_stack([d_means, -(d_means * tape.means).sum(axis=1)]) / tape.totals
    pull = d_sums @ values.T  # of each key on each query, for each unit of their difference
    pull *= tape.attention
    pull /= tape.distances + 1e-6
    d_queries = pull @ points - pull.sum(axis=1, keepdims=True) * queries
    return d_queries, pull.T @ queries - pull.sum(axis=0)[:, None] * points


@dataclass(frozen=True, kw_only=True, eq=False)
class RowAttention(Composite):
    """The encoder's outputs are a row's embedding."""

    family = "rows"

    points: Array  # (m, width): the embeddings of the stored rows
    values: Array  # (m, C + 1), as in `attend`
    places: Array  # (m,) in the X of ``fit``
    link: str  # from a mean of targets to a score; one of `MEAN_LINKS`
    gain: float  # multiplies that score ...
    bias: Array  # ... and (C,) is added

    @property
    def n_outputs(self) -> int:
        return len(self.bias)

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        for part, tape in self._tapes(rows, forward):
            with np.errstate(all="ignore"):  # callers look for NaN
                out = (
                    self.gain * MEAN_LINKS[self.link](tape.means.astype(np.float64))[0] + self.bias
                )
            yield part, out

    @property
    def sources(self) -> Array:
        return self.places

    def attention_to_rows(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        for part, tape in self._tapes(rows, forward):
            yield part, tape.attention * self.values[:, -1] / tape.totals

    def _tapes(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Tape]]:
        dtype, size = rows.values.dtype, max(CACHE_FLOATS // len(self.points), 16)
        keys, values = self.cached(
            dtype.name, lambda: (as_keys(self.points.astype(dtype)), self.values.astype(dtype))
        )
        for part, queries in self.encoder.outputs(rows, forward):
            for start in range(0, len(queries), size):
                own = queries[start : start + size].astype(dtype)
                with np.errstate(all="ignore"):
                    tape = attend(own, keys, values)
                yield slice(part.start + start, part.start + start + len(own)), tape

    def stored(self) -> dict[str, Array]:
        return {"row_embeddings": self.points, "row_values": self.values, "row_bias": self.bias}
