"""Attention over rows: a row attends to embedded training rows, and returns their targets' mean.

The scores are minus the distances between embeddings, as in ModernNCA (Ye et al., 2024).
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from ..features import points as geometry
from ..losses import MEAN_LINKS
from ..member import Forward
from ..transformer.kernels import LOWEST_EXPONENT
from ..transformer.network import Composite
from ..views import Sequences

SOFTENING = 1e-3  # of a squared distance, whose root has no derivative at 0


class Tape(NamedTuple):
    distances: Array  # (queries, keys)
    attention: Array  # the same, before it is divided by ...
    totals: Array  # ... these, (queries, 1)
    means: Array  # (queries, C)


def as_keys(points: Array) -> Array:
    return geometry.as_keys(points, SOFTENING)


def attend(queries: Array, keys: Array, values: Array, hidden: Array | None = None) -> Tape:
    """``keys`` are from `as_keys`. ``values`` are (keys, C + 1): weighted targets, and the weights.

    ``hidden`` marks the (query, key) pairs that may not attend.
    """
    distances = geometry.as_queries(queries) @ keys.T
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

    @property
    def team(self) -> Hashable:
        return self.family, self.encoder.team

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        return ((part, values) for _, part, values in self.team_outputs([self], rows, forward))

    def team_outputs(
        self, team: Sequence[Self], rows: Sequences, forward: Forward
    ) -> Iterator[tuple[int, slice, Array]]:
        encoders = [member.encoder for member in team]
        for place, part, queries in self.encoder.team_outputs(encoders, rows, forward):
            yield place, part, team[place]._scores(queries)

    def _scores(self, queries: Array) -> Array:
        with np.errstate(all="ignore"):  # callers look for NaN
            sums = geometry.kernel_sums(queries, self._keys(), self.values)
            means = sums[:, :-1] / sums[:, -1:]
            # Far from every stored row the sums underflow, which the slower `attend` prevents.
            for row in np.flatnonzero(~(sums[:, -1] > 1e-200)):
                means[row] = attend(queries[row, None], self._keys(), self.values).means
            return self.gain * MEAN_LINKS[self.link](means)[0] + self.bias

    def _keys(self) -> Array:
        return self.cached("keys", lambda: as_keys(self.points.astype(float)))

    @property
    def sources(self) -> Array:
        return self.places

    def attention_to_rows(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        for part, queries in self.encoder.outputs(rows, forward):
            with np.errstate(all="ignore"):
                tape = attend(queries, self._keys(), self.values)
            yield part, tape.attention * self.values[:, -1] / tape.totals

    def stored(self) -> dict[str, Array]:
        return {"row_embeddings": self.points, "row_values": self.values, "row_bias": self.bias}
