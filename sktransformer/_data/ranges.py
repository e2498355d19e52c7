"""The range that each of a table's numbers had in training, to notice a batch that is unlike it."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .._columns.base import MIN_CELLS_TO_CHECK

GRID = 4  # the ends are rounded outward to so many steps in a deviation, so that they name no row
MAX_NAMED = 5  # columns in a warning


@dataclass(frozen=True)
class Ranges:
    """Of the columns that varied and are watched, in standardised values."""

    columns: Array  # the user's
    places: Array  # in the table
    low: Array
    high: Array
    had_gaps: Array

    @classmethod
    def of(cls, columns: Array, places: Array, extremes: Array, had_gaps: Array) -> "Ranges":
        """``extremes`` are (2, all places), and ``had_gaps`` has an entry for each too."""
        low, high = extremes[:, places]
        varies = low < high
        return cls(
            columns=columns[varies],
            places=places[varies],
            low=np.floor(GRID * low[varies] - 0.01) / GRID,
            high=np.ceil(GRID * high[varies] + 0.01) / GRID,
            had_gaps=had_gaps[places[varies]],
        )

    def counts(self, table: Array) -> Array:
        """(2, columns): the cells that are filled, and those of them that are within the range."""
        values = table[:, self.places]
        is_within = (self.low <= values) & (values <= self.high)
        return np.array([(~np.isnan(values)).sum(axis=0), is_within.sum(axis=0)])

    def warn_if_unlike(self, counts: Array, n_rows: int, names: list[str] | None) -> None:
        """From the `counts` of a whole batch."""
        n_filled, n_within = counts
        is_blank = (n_filled == 0) & ~self.had_gaps & (n_rows >= MIN_CELLS_TO_CHECK)
        is_outside = (n_within == 0) & (n_filled >= MIN_CELLS_TO_CHECK)
        faults = []
        for is_found, fault in (
            (is_blank, "is blank throughout, though it had no gap in fit"),
            (is_outside, "is wholly outside the range that it had in fit"),
        ):
            for column in self.columns[is_found].tolist():
                faults.append(f"Column {names[column] if names else column!r} of X {fault}.")
        if faults:
            warn(f"{' '.join(faults[:MAX_NAMED])} Check its source and its unit.")
