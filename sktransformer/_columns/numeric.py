"""Numbers, truth values, durations and times of day."""

from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
from numpy import ndarray as Array

from .base import Column, TrainingCells
from .cells import Cells
from .number_spelling import NumberSpelling


@dataclass(frozen=True)
class NumericColumn(Column):
    """One value for each cell, which is NaN for a gap."""

    kind: ClassVar[str] = "numeric"

    spelling: NumberSpelling | None = None  # if it held strings in fit

    @classmethod
    def recognises(cls, training: TrainingCells) -> bool:
        return training.sort == "number" or isinstance(training.spelling, NumberSpelling)

    @classmethod
    def fit(cls, training: TrainingCells) -> Column:
        return cls(cast(NumberSpelling | None, training.spelling))

    def values(self, cells: Cells) -> Array:
        return (cells.read_as(self.spelling) if self.spelling else cells).numbers()[:, None]

    def trace(self, xp: Any, cells: Any) -> Any:
        return cells


def check_duration_unit(cells: Cells, was_duration: bool) -> None:
    """Raise if plain numbers have taken the place of durations, or the reverse.

    This is no method, since a table of numbers alone has no `Column` objects.
    """
    if was_duration:
        has_changed = cells.is_numeric
        change = "held durations in fit, but now holds plain numbers"
    else:
        has_changed = cells.is_duration
        change = "held plain numbers in fit, but now holds durations"
    if has_changed and np.nan_to_num(cells.numbers()).any():  # gaps and zeros have no unit
        raise ValueError(
            f"{cells.name} {change}, whose unit is not known. Pass it as in fit: see "
            "pandas.to_timedelta and its unit."
        )
