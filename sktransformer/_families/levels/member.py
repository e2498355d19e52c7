"""Hard-max attention over rows: to those that share a level, or a pair of levels.

Every row that matches ties for the maximum, so the result is a table with an entry for each value.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array

from ..._data import lookup
from ..._model.member import Forward
from ..._model.views import Sequences
from ..transformer.definition import definition as transformer
from ..transformer.network import Composite

LEAST_TO_TEACH = 1.5  # rows of average weight that share a level


@dataclass(frozen=True, kw_only=True, eq=False)
class LevelAttention(Composite):
    """Target statistics of a table's levels and pairs of levels, read out beside its columns."""

    family = "levels"

    factors: Array  # from `lookup.multipliers`
    keys: Array
    entries: Array  # (keys + 1, 2 C + 1), as in `level_features`
    n_plain: int  # the first subsets are columns of few values, which count only in the total
    kept: Array  # the columns that the read-out sees as they are

    @property
    def stores(self) -> str:
        return "the mean target of each level, and of pairs of levels"

    def as_teacher(self) -> Self:
        """The entry of a value that one row has would hand that row's label to the student."""
        is_common = self.entries[:, -1:] >= np.log1p(LEAST_TO_TEACH) / 2
        return replace(self, entries=self.entries * is_common)

    def features(self, rows: Sequences) -> Sequences:
        table = rows.as_table()
        entries = lookup.look_up(lookup.keys_of(table, self.factors), self.keys, self.entries)
        return Sequences.of_table(level_features(table, self.kept, entries, self.n_plain))

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        n_floats = len(self.factors) + self.factors.shape[1] * self.entries.shape[1]
        for part, chunk in rows.chunks(n_floats):
            pieces = self.encoder.outputs(self.features(chunk), forward)
            yield part, np.concatenate([outputs for _, outputs in pieces])

    def stored(self) -> dict[str, Array]:
        return {"level_keys": self.keys, "level_entries": self.entries}


def level_features(table: Array, kept: Array, entries: Array, n_plain: int) -> Array:
    """The table that the read-out sees, from each row's (n, subsets, 2 C + 1) entries.

    An entry is the mean of the targets, the level's effect in an additive model, and the count.
    """
    n_targets = entries.shape[2] // 2
    total_effect = entries[:, :, n_targets:-1].sum(axis=1, dtype=table.dtype)
    means = entries[:, n_plain:, :n_targets].reshape(len(table), -1)
    counts = entries[:, n_plain:, -1]
    return np.hstack([table[:, kept], total_effect, means, counts], dtype=table.dtype)


def definition(xp: Any, member: LevelAttention, x: Any, real: Any) -> Any:
    """As dense array code. See `Family.definition`."""
    entries = lookup.definition(xp, x, member.factors, member.keys, member.entries)
    n_targets = member.entries.shape[1] // 2
    n_subsets = member.factors.shape[1] - member.n_plain
    total_effect = xp.sum(entries[..., n_targets:-1], axis=1)
    means = xp.reshape(entries[:, member.n_plain :, :n_targets], (-1, n_subsets * n_targets))
    counts = entries[:, member.n_plain :, -1]
    table = xp.concat([xp.columns(x[..., 0], member.kept), total_effect, means, counts], axis=1)
    return transformer(xp, member.encoder, table[..., None], real)
