"""The range of a table on which a network was fitted, and how its output goes on beyond that."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .views import TABLE, Sequences, Views

MAX_LOG_EXCESS = 15.0  # the most by which a compressed value exceeds its tail


class LevelTrends(NamedTuple):
    """A slope in time for each level of a category, on top of the common one."""

    time: int  # places in the table
    category: int
    slopes: Array  # (codes, C)


@dataclass(frozen=True)
class Domain:
    """A network sees each column clipped to its range. A range of one point hides the column."""

    low: Array  # (columns,)
    high: Array
    slopes: Array  # (2, columns, C): of the output below the range, and above it
    key: int  # equal for equal domains
    tail: float = np.inf  # as in `uncompressed`; the slopes are in the columns' own units
    level_trends: LevelTrends | None = None

    def apply(self, rows: Views) -> tuple[Views, Array]:
        """The rows that the network sees, packed, and the (n, C) trend to add to its outputs."""
        table = rows[TABLE].take(slice(None)).values.reshape(-1, len(self.low))
        inside = table.clip(self.low, self.high).astype(table.dtype, copy=False)
        sloped = np.asarray(self.slopes.any(axis=(0, 2)))
        if self.level_trends:
            sloped[self.level_trends.time] = True
        excess = uncompressed(table[:, sloped], self.tail)
        excess = np.nan_to_num(excess - uncompressed(inside[:, sloped], self.tail))
        below, above = self.slopes[:, sloped]
        trend = np.minimum(excess, 0) @ below + np.maximum(excess, 0) @ above
        if self.level_trends:
            time, category, slopes = self.level_trends
            elapsed = excess[:, [np.count_nonzero(sloped[:time])]]
            trend += elapsed * slopes[np.nan_to_num(table[:, category]).astype(np.intp)]
        return Views(rows | {TABLE: Sequences.of_table(inside)}), trend


def uncompressed(values: Array, tail: float) -> Array:
    """Standardised values grow only logarithmically beyond ``tail``. This undoes that."""
    excess = np.clip(np.abs(values, dtype=np.float64) - tail, 0, MAX_LOG_EXCESS)
    return values + np.sign(values) * (np.expm1(excess) - excess)


def uncompressed_definition(xp: Any, values: Any, tail: float) -> Any:
    """`uncompressed` as dense array code."""
    if tail == np.inf:
        return values
    excess = xp.clip(xp.abs(values) - tail, 0, MAX_LOG_EXCESS)
    growth = xp.exp(excess) - 1 - excess
    return values + xp.where(values < 0, -growth, growth)
