"""Numbers, truth values, durations and times of day."""

from dataclasses import dataclass
from typing import Any, ClassVar

from numpy import ndarray as Array

from .._checks import warn
from .base import Column, TrainingCells
from .cells import Cells


@dataclass(frozen=True)
class NumericColumn(Column):
    """One value for each cell, which is NaN for a gap."""

    kind: ClassVar[str] = "numeric"

    @classmethod
    def recognises(cls, training: TrainingCells) -> bool:
        return training.sort == "number"

    def values(self, cells: Cells) -> Array:
        return cells.numbers()[:, None]

    def trace(self, xp: Any, cells: Any) -> Any:
        return cells


def check_duration_unit(cells: Cells, was_duration: bool) -> None:
    """Warn if plain numbers have taken the place of durations, or the reverse.

    This is no method, since a table of numbers alone has no `Column` objects.
    """
    if was_duration:
        has_changed = cells.is_numeric
        change = "held durations in fit, but now holds plain numbers"
    else:
        has_changed = cells.is_duration
        change = "held plain numbers in fit, but now holds durations"
    if has_changed and cells.sort == "number":  # a blank column has no unit
        warn(f"{cells.name} {change}, so the numbers are taken for seconds. Pass it as in fit.")
