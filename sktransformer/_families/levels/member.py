"""Hard-max attention over rows: to those that share a level, a pair of levels, or every value.

Every row that matches ties for the maximum, so the result is a table with an entry for each value.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from ..._model.member import Forward, Member
from ..._model.views import Sequences
from ..._splitmix import mix
from ..transformer.network import Composite

# Standardised values count as equal within 1 / RESOLUTION, so that rounding errors change no key.
# The shift keeps whole numbers off an edge. Saved models rely on these numbers.
RESOLUTION, SHIFT, GAP, LARGEST = 1024, 0.318, -30_001, 2**34


def multipliers(n_columns: int, subsets: list[tuple[int, ...]]) -> Array:
    """(columns + 1, subsets): a key is a random sum of a subset's integers and of a final 1."""
    out = np.zeros((n_columns + 1, len(subsets)), np.int64)
    draws = mix(np.arange(1, out.size + 1, dtype=np.uint64)).view(np.int64).reshape(out.shape)
    for number, subset in enumerate(subsets):
        out[[*subset, -1], number] = draws[[*subset, -1], number]
    return out


def keys_of(table: Array, factors: Array) -> Array:
    """(n, subsets). The sums wrap around at 64 bits."""
    with np.errstate(over="ignore"):
        coarse = np.floor(table.astype(np.float64) * RESOLUTION + SHIFT).clip(-LARGEST, LARGEST)
    return np.where(np.isnan(coarse), GAP, coarse).astype(np.int64) @ factors[:-1] + factors[-1]


def look_up(keys: Array, known: Array, values: Array) -> Array:
    """The values of these keys among the sorted ``known`` ones; the last row is for all others."""
    places = np.searchsorted(known, keys)
    is_known = known.take(places, mode="clip") == keys if len(known) else False
    return values.take(np.where(is_known, places, len(known)), axis=0)


def level_features(table: Array, kept: Array, found: Array, n_plain: int) -> Array:
    """The table that a `LevelAttention`'s read-out sees, from (n, subsets, 2 C + 1) entries.

    An entry is the mean of the targets, the level's effect in an additive model, and the count.
    """
    n_targets = found.shape[2] // 2
    means = found[:, n_plain:, :n_targets]
    total = found[:, :, n_targets:-1].sum(axis=1, dtype=table.dtype)
    parts = table[:, kept], total, means.reshape(len(table), -1), found[:, n_plain:, -1]
    return np.hstack(parts, dtype=table.dtype)


@dataclass(frozen=True, kw_only=True, eq=False)
class LevelAttention(Composite):
    """Target statistics of a table's levels and pairs of levels, read out beside its columns."""

    family = "levels"

    factors: Array  # from `multipliers`
    keys: Array
    entries: Array  # (keys + 1, 2 C + 1), as in `level_features`
    n_plain: int  # the first subsets are columns of few values, which count only in the total
    kept: Array  # the columns that the read-out sees as they are

    def features(self, rows: Sequences) -> Sequences:
        found = look_up(keys_of(table := rows.as_table(), self.factors), self.keys, self.entries)
        return Sequences.of_table(level_features(table, self.kept, found, self.n_plain))

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        n_floats = len(self.factors) + self.factors.shape[1] * self.entries.shape[1]
        for part, chunk in rows.chunks(n_floats):
            pieces = self.encoder.outputs(self.features(chunk), forward)
            yield part, np.concatenate([out for _, out in pieces])

    def stored(self) -> dict[str, Array]:
        return {"level_keys": self.keys, "level_entries": self.entries}


@dataclass(frozen=True, kw_only=True, eq=False)
class Repeats(Member):
    """Speaks only for a row that it has seen, and then corrects the rest of the mixture."""

    family, is_correction = "repeats", True

    factors: Array  # from `multipliers`, for one subset
    keys: Array
    corrections: Array  # (keys + 1, C); the last is 0

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        for part, chunk in rows.chunks(4 * len(self.factors) + self.corrections.shape[1]):
            keys = keys_of(chunk.as_table(), self.factors)[:, 0]
            yield part, look_up(keys, self.keys, self.corrections).astype(np.float64)

    def arrays(self, initial: bool) -> dict[str, Array]:
        stored = {"row_keys": self.keys, "row_corrections": self.corrections}
        return {} if initial else {name: array.copy() for name, array in stored.items()}

    def _description(self) -> dict[str, Any]:
        return {"n_stored": len(self.keys)}
