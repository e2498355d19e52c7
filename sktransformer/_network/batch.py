"""Rows of tokens without their padding: as stored, and as a network reads them."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array


class Sequences(NamedTuple):
    """Row r is ``values[starts[r]:starts[r] + lengths[r]]``; whatever lies between is padding."""

    values: Array  # (any, d)
    starts: Array  # (n,)
    lengths: Array  # (n,)

    def take(self, rows: Array | slice) -> "Sequences":
        """A packed copy of these rows."""
        starts, lengths = self.starts[rows], self.lengths[rows]
        tokens = np.repeat(starts, lengths) + ranks(lengths)
        return Sequences(self.values.take(tokens, axis=0), bounds(lengths)[:-1], lengths)


class Batch(NamedTuple):
    """Encoded rows. Each ``*_bounds`` array holds the edges of consecutive segments, from 0."""

    features: Array  # (T, F); with filters, several feature rows for each token
    token_bounds: Array  # (T + 1,) into the features; empty without filters
    positions: Array  # (T,) which position embedding each token gets
    row_bounds: Array  # (rows + 1,) into the tokens
    slot_bounds: Array  # (rows * n_slots + 1,) into the tokens

    def rows(self, start: int, stop: int) -> "Batch":
        """Rows ``start`` to ``stop``, sharing this batch's features."""
        n_slots = (len(self.slot_bounds) - 1) // (len(self.row_bounds) - 1)
        first, last = self.row_bounds[start], self.row_bounds[stop]
        edges = self.token_bounds[first : last + 1]
        return Batch(
            self.features[edges[0] : edges[-1]] if len(edges) else self.features[first:last],
            edges - edges[0] if len(edges) else edges,
            self.positions[first:last],
            self.row_bounds[start : stop + 1] - first,
            self.slot_bounds[start * n_slots : stop * n_slots + 1] - first,
        )


def bounds(sizes: Array) -> Array:
    """The edges of consecutive segments of these sizes."""
    edges = np.zeros(len(sizes) + 1, np.intp)
    np.cumsum(sizes, out=edges[1:])
    return edges


def ranks(sizes: Array) -> Array:
    """Each element's place within its segment: sizes (2, 3) give 0, 1, 0, 1, 2."""
    edges = bounds(sizes)
    return np.arange(edges[-1]) - np.repeat(edges[:-1], sizes)


def chunks(costs: Array, budget: int) -> list[slice]:
    """Consecutive rows, in runs that exceed ``budget`` by one row at most."""
    spent = bounds(np.maximum(costs, 1))
    edges = np.unique(np.searchsorted(spent, np.r_[0 : spent[-1] : budget, spent[-1]]))
    return [slice(start, stop) for start, stop in itertools.pairwise(edges.tolist())]
