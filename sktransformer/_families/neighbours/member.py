"""Attention over rows: a row attends to embedded training rows, and returns their targets' mean.

The scores are minus the distances between embeddings, as in ModernNCA (Ye et al., 2024).
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from ..._model.losses import MEAN_LINKS
from ..._model.member import Forward
from ..._model.views import Sequences
from ..ridge import points as geometry
from ..transformer.kernels import LOWEST_EXPONENT
from ..transformer.network import Composite

SOFTENING = 1e-3  # of a squared distance, whose root has no derivative at 0
as_keys = partial(geometry.as_keys, softening=SOFTENING)


class Tape(NamedTuple):
    queries: Array  # from `geometry.as_queries`
    distances: Array  # (queries, keys)
    attention: Array  # the same, before it is divided by ...
    totals: Array  # ... these, (queries, 1)
    means: Array  # (queries, C)


def attend(
    points: Array, keys: Array, values: Array, forward: Forward, hidden: Array | None = None
) -> Tape:
    """``keys`` are from `as_keys`. ``values`` are (keys, C + 1): weighted targets, and the weights.

    ``hidden`` marks the (query, key) pairs that may not attend.
    """
    queries = geometry.as_queries(points)
    distances = queries @ keys.T  # squared, until `laplace`
    if hidden is not None:
        np.copyto(distances, 1e18, where=hidden)
    nearest = np.sqrt(distances.min(axis=1).clip(0))
    attention = np.empty_like(distances)
    forward.laplace(distances, nearest, -LOWEST_EXPONENT, attention)
    sums = attention @ values
    return Tape(queries, distances, attention, sums[:, -1:], sums[:, :-1] / sums[:, -1:])


def attend_backward(d_means: Array, keys: Array, values: Array, tape: Tape) -> tuple[Array, Array]:
    """The gradients of `attend`'s points and of its keys."""
    d_sums = np.column_stack([d_means, -(d_means * tape.means).sum(axis=1)]) / tape.totals
    d_squares = (-0.5 * d_sums) @ values.T
    d_squares *= tape.attention
    d_squares /= tape.distances
    d_queries = d_squares @ keys  # its last column belongs to the squared length
    d_points = d_queries[:, :-2] + 2 * d_queries[:, -1:] * tape.queries[:, :-2]
    return d_points, d_squares.T @ tape.queries


def as_keys_backward(d_keys: Array, points: Array) -> Array:
    return 2 * (d_keys[:, -2:-1] * points - d_keys[:, :-2])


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
    def team(self) -> Hashable:
        return self.family, self.encoder.team

    @property
    def stores(self) -> str:
        return "embedded training rows, and their targets"

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        return ((part, values) for _, part, values in self.team_outputs([self], rows, forward))

    def team_outputs(
        self, team: Sequence[Self], rows: Sequences, forward: Forward
    ) -> Iterator[tuple[int, slice, Array]]:
        encoders = [member.encoder for member in team]
        for place, part, queries in self.encoder.team_outputs(encoders, rows, forward):
            yield place, part, team[place]._scores(queries, forward)

    def _scores(self, queries: Array, forward: Forward) -> Array:
        keys, values = self._in_doubles()
        summed_keys = self.cached("summed keys", lambda: keys.astype(self.precision, copy=False))
        with np.errstate(all="ignore"):  # callers look for NaN
            sums = geometry.kernel_sums(queries, summed_keys, values, forward)
            means = sums[:, :-1] / sums[:, -1:]
            # Far from every stored row only the slower `attend` still tells them apart.
            for row in np.flatnonzero(sums[:, -1] < 1e-18):
                means[row] = attend(queries[row, None], keys, values, forward).means
            return self.gain * MEAN_LINKS[self.link](means)[0] + self.bias

    def _in_doubles(self) -> tuple[Array, Array]:
        """The keys and the values."""

        def convert() -> tuple[Array, Array]:
            return as_keys(self.points.astype(float)), self.values.astype(float)

        return self.cached("keys", convert)

    @property
    def sources(self) -> Array:
        return self.places

    def attention_to_rows(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        for part, queries in self.encoder.outputs(rows, forward):
            with np.errstate(all="ignore"):
                tape = attend(queries, *self._in_doubles(), forward)
            yield part, tape.attention * self.values[:, -1] / tape.totals

    def stored(self) -> dict[str, Array]:
        return {"row_embeddings": self.points, "row_values": self.values, "row_bias": self.bias}
