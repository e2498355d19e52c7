"""The range of a table on which a network was fitted, and how its output goes on beyond that."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from .views import TABLE, Sequences, Views


@dataclass(frozen=True)
class Domain:
    """A network sees each column clipped to its range. A range of one point hides the column."""

    low: Array  # (columns,)
    high: Array
    slopes: Array  # (2, columns, C): of the output below the range, and above it
    key: int  # equal for equal domains
    is_timed: bool = False  # it was chosen for ``time_feature``, and not only read off the data

    def apply(self, rows: Views) -> tuple[Views, Array]:
        """The rows that the network sees, packed, and the (n, C) trend to add to its outputs."""
        table = rows[TABLE].take(slice(None)).values.reshape(-1, len(self.low))
        inside = table.clip(self.low, self.high).astype(table.dtype, copy=False)
        excess = np.nan_to_num(table - inside)
        trend = np.minimum(excess, 0) @ self.slopes[0] + np.maximum(excess, 0) @ self.slopes[1]
        return Views(rows | {TABLE: Sequences.of_table(inside)}), trend
