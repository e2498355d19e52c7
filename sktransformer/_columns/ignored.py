"""Columns that are not read."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .base import LOST_IN_STREAM, Column, TrainingCells
from .cells import Cells
from .strings import warn_if_misparsed


@dataclass(frozen=True)
class IgnoredColumn(Column):
    """No values, and nothing of its cells is stored.

    It recognises blank columns and dates that cannot be parsed. Other types return one from
    their ``fit`` if they find nothing to learn from, as a category does for ids.
    """

    kind: ClassVar[str] = "ignored"

    @classmethod
    def recognises(cls, training: TrainingCells) -> bool:
        return training.sort == "blank" or training.misparsed_as == "dates"

    @classmethod
    def fit(cls, training: TrainingCells) -> Column:
        if training.sort == "blank" and training.in_stream:
            warn(f"{training.cells.name} is blank {LOST_IN_STREAM}")
        warn_if_misparsed(training.survey)
        return cls()

    @property
    def width(self) -> int:
        return 0

    def values(self, cells: Cells) -> Array:
        return np.empty((len(cells), 0))
