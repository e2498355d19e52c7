"""Columns whose cells are lists of events. `_data.histories` turns those into tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy import ndarray as Array

from .._model.views import Sequences
from .._segments import row_numbers
from .base import MIN_CELLS_TO_CHECK, Column, TrainingCells
from .categorical import CategoricalColumn
from .cells import Cells
from .ignored import IgnoredColumn
from .strings import find_spelling, survey_strings


@dataclass(frozen=True)
class SequenceColumn(Column):
    """No values of its own. Each field of its events is read as a column is."""

    kind: ClassVar[str] = "sequence"
    has_tokens: ClassVar[bool] = True
    onnx_refusal: ClassVar[str | None] = "a history"

    fields: Sequence[Column] = ()

    @classmethod
    def recognises(cls, training: TrainingCells) -> bool:
        return training.sort == "sequence" and not training.is_field

    @classmethod
    def fit(cls, training: TrainingCells) -> Column:
        lengths, cells_by_field = training.cells.events()
        fields = []
        for name, cells in cells_by_field.items():
            field = _fit_field(training, cells, row_numbers(lengths))
            if not isinstance(field, IgnoredColumn):
                fields.append(replace(field, name=name))
        if fields:
            return cls(fields)
        if lengths.any():  # the number of events may still matter
            return cls([CategoricalColumn(name=next(iter(cells_by_field), ""))])
        training.check_not_blank_in_stream()
        return IgnoredColumn()

    @property
    def width(self) -> int:
        return 0

    def values(self, cells: Cells) -> Array:
        return np.empty((len(cells), 0))

    def check(self, cells: Cells) -> None:
        # Parting the events into fields is slow, and only a category has anything to check.
        if len(cells) < MIN_CELLS_TO_CHECK or not any(field.levels for field in self.fields):
            return
        _, cells_by_field = cells.events()
        for field in self.fields:
            if field.name in cells_by_field:
                field.check(cells_by_field[field.name])


def _fit_field(sequence: TrainingCells, cells: Cells, rows: Array) -> Column:
    """A field is one number for each event, so it is never text and never one-hot."""
    if sequence.is_declared_categorical:
        sort = "category"
        survey = None
        spelling = None
    else:
        sort = cells.sort
        spelling = find_spelling(cells) if sort == "string" else None
        survey = survey_strings(cells, sort)
    training = replace(
        sequence,
        cells=cells,
        sort=sort,
        survey=survey,
        spelling=spelling,
        copies=sequence.copies[rows],
        rows=rows,
        detects_text=False,
        one_hot=False,
        is_field=True,
    )
    return training.recognise().fit(training)


def event_values(columns: Iterable[tuple[Column, Cells]]) -> Sequences:
    """Columns that share their events as one sequence, with a channel for each of their fields."""
    channels = []
    first_name = ""
    first_lengths = None
    for column, cells in columns:
        lengths, cells_by_field = cells.events()
        if first_lengths is None:
            first_name = cells.name
            first_lengths = lengths
        _check_same_lengths(first_name, first_lengths, cells.name, lengths)
        _check_same_fields(column, cells.name, cells_by_field)
        for field in column.fields:
            field_cells = cells_by_field.get(field.name)
            if field_cells is None:  # no event of these rows has it
                field_cells = Cells(np.full(lengths.sum(), np.nan), cells.name)
            channels.append(field.field_values(field_cells))
    return Sequences.packed(np.column_stack(channels).astype(np.float64), lengths)


def _check_same_lengths(first_name: str, first_lengths: Array, name: str, lengths: Array) -> None:
    unequal_rows = np.flatnonzero(lengths != first_lengths)
    if unequal_rows.size:
        row = unequal_rows[0]
        raise ValueError(
            f"{first_name} has {first_lengths[row]} values in a row, and {name} has "
            f"{lengths[row]}, but in fit they were fields of the same events. Give each event "
            "a value in both, if only None."
        )


def _check_same_fields(column: Column, name: str, cells_by_field: dict[str, Cells]) -> None:
    """Some fields may be absent, but not all while others are filled."""
    if any(field.name in cells_by_field for field in column.fields):
        return
    if any(cells.sort != "blank" for cells in cells_by_field.values()):
        raise ValueError(f"{name} has other fields than in fit. Pass it as in fit.")
