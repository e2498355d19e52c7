"""Columns that are not read."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy import ndarray as Array

from .base import Column, TrainingCells
from .cells import Cells


@dataclass(frozen=True)
class IgnoredColumn(Column):
    """No values, and nothing of its cells is stored.

    It recognises blank columns. Other types return one from their ``fit`` if they find nothing
    to learn from, as a category does for ids.
    """

    kind: ClassVar[str] = "ignored"

    @classmethod
    def recognises(cls, training: TrainingCells) -> bool:
        return training.sort == "blank"

    @property
    def width(self) -> int:
        return 0

    def values(self, cells: Cells) -> Array:
        return np.empty((len(cells), 0))
