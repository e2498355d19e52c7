"""Columns whose cells are lists, as sequences of events with a value for each field."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._model.views import Sequences
from .._segments import bounds
from .cells import Cells
from .columns import Column


def read_events(
    table: Any, columns: Sequence[Column], numbers: Sequence[int], name: str
) -> Sequences:
    """Packed, with the fields of these columns: numbers, codes, and times in seconds."""
    parts, lengths = [], np.empty(0, np.intp)
    for number in numbers:
        own, found = (cells := Cells(table, number, name)).events()
        if parts and (own != lengths).any():
            row = int((own != lengths).argmax())
            raise ValueError(
                f"{cells.name} has {own[row]} values in a row where column "
                f"{Cells(table, numbers[0], name).label!r} has {lengths[row]}, but in fit they were "
                "fields of the same events. Give each event a value in both, if only None."
            )
        lengths = own
        for field in columns[number].fields:
            if field.name not in found and own.any() and ("" in found or not field.name):
                raise ValueError(f"{cells.name} has other fields than in fit. Pass it as in fit.")
            parts.append(
                _values(field, found.get(field.name) or Cells.of_list([None] * own.sum(), ""))
            )
    return Sequences(np.column_stack(parts).astype(np.float64), bounds(lengths)[:-1], lengths)


def _values(field: Column, cells: Cells) -> Array:
    return (
        cells.clock_seconds(field.zone) if field.kind == "datetime" else field.values(cells)[:, 0]
    )


def group_by_length(table: Any, numbers: Sequence[int]) -> list[list[int]]:
    """Columns with equal lengths in every row are the fields of one sequence."""
    groups: dict[bytes, list[int]] = {}
    for number in numbers:
        groups.setdefault(Cells(table, number, "X").events()[0].tobytes(), []).append(number)
    return list(groups.values())
