"""Deciding how each column of a training table is read.

Each type in `_columns` recognises and fits itself. This module adds what takes the whole table:
the parameters that name columns, and telling ids from categories.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._columns.base import Column, TrainingCells
from .._columns.categorical import CategoricalColumn
from .._columns.cells import Cells
from .._columns.levels import FEW_LEVELS
from .._columns.registry import COLUMN_TYPES
from .._columns.strings import find_spelling, survey_strings
from .._model.views import Sequences
from .._settings import Settings
from .._splitmix import mix
from .frames import cells_by_column, is_plain, labels_of, take_rows
from .hashing import hash_rows

ID_LEVEL_SHARE = 0.9  # an id has a level for at least this share of the distinct rows
ID_REPEATS = 5  # the most rows that one id has on average, in a resampled table
SEPARATORS = ";\t|,"  # those that CSV files commonly have
PROBED_LINES = 100  # enough to tell whether a column holds whole lines of a file


class Needs(NamedTuple):
    """What the networks need of the input, which the preset knows."""

    one_hot: bool  # a value for each level of a category, since they cannot look up a code
    flags_gaps: bool  # they can tell a missing value from a typical one
    is_stream: bool = False  # more rows will follow, as under ``partial_fit``
    series: Sequence[list[int]] = ()  # the runs of columns that they read as series; see `Layout`


def find_columns(table: Any, settings: Settings, needs: Needs, copies: Array) -> list[Column]:
    """One for each column, or none if all are numbers. A row counts ``copies`` times."""
    declared = _declared_sorts(table, settings)
    _check_separator(table)
    if is_plain(table) and not declared:
        return []
    if not copies.all():
        table = take_rows(table, np.flatnonzero(copies))
        copies = copies[copies > 0]

    in_stream = needs.is_stream
    table_cells = list(cells_by_column(table, "X"))
    sorts = []
    hashes = []
    are_all_numbers = True
    for number, cells in enumerate(table_cells):
        sort = _sort_of(cells, declared.get(number))
        hashes.append(_hash_cells(cells, sort, number))
        if sort == "blank" and _may_hold_numbers(cells, settings, in_stream):
            # Later batches may fill it. In a whole table it is ignored, unless among numbers.
            sort = "number" if in_stream else "blank"
        elif sort != "number":
            are_all_numbers = False
            if sort == "blank" and in_stream:
                sort = "time" if cells.is_typed("date", "timestamp") else "category"
        sorts.append(sort)
    if are_all_numbers:  # the table is read as an array is
        return []

    keys = chosen_columns("series_features", settings.series_features, table)
    n_distinct_rows = _count_distinct_rows(hashes)
    trainings = [
        TrainingCells(
            cells=cells,
            sort=sort,
            survey=None if number in declared else survey_strings(cells, sort),
            spelling=find_spelling(cells) if sort == "string" else None,
            copies=copies,
            types=COLUMN_TYPES,
            n_distinct_rows=n_distinct_rows,
            is_declared_categorical=declared.get(number) == "category",
            detects_text=settings.text_features is None,
            one_hot=needs.one_hot,
            in_stream=in_stream,
            hides_rows=not (settings.store_rows or number in keys),  # a series' name is kept
        )
        for number, (cells, sort) in enumerate(zip(table_cells, sorts, strict=True))
    ]
    columns = _fit_columns(trainings, hashes)
    if any(column.width or column.has_tokens for column in columns):
        return columns
    if len(table) <= FEW_LEVELS and sorts[0] == "category":  # too few rows to tell
        return [CategoricalColumn(one_hot=needs.one_hot, rare_share=1.0)] * len(columns)
    raise ValueError(
        f"No column of X is usable: each, such as {labels_of(table)[0]!r}, is blank or has "
        "another value in nearly every row, as ids do. Name any sentences in text_features, "
        "and convert any times with pandas.to_datetime."
    )


def _declared_sorts(table: Any, settings: Settings) -> dict[int, str]:
    """By the number of each column that a parameter names: "category" or "text"."""
    categories = chosen_columns("categorical_features", settings.categorical_features, table)
    texts = chosen_columns("text_features", settings.text_features, table)
    keys = chosen_columns("series_features", settings.series_features, table)
    if keys and keys & chosen_columns("time_feature", [settings.time_feature], table):
        raise ValueError(
            f"time_feature={settings.time_feature!r} is also in series_features. Remove it there."
        )
    categories |= keys - texts
    if categories & texts:
        label = labels_of(table)[min(categories & texts)]
        raise ValueError(
            f"Column {label!r} is in both categorical_features and text_features. Remove it from "
            "one."
        )
    return dict.fromkeys(categories, "category") | dict.fromkeys(texts, "text")


def _sort_of(cells: Cells, declared: str | None) -> str:
    """A declaration overrules the cells. But lists that are declared categorical hold codes."""
    if declared == "text":
        return declared
    sort = cells.sort
    return declared if declared and sort != "sequence" else sort


def _may_hold_numbers(blank: Cells, settings: Settings, in_stream: bool) -> bool:
    """Whether a blank column is one of numbers, as far as its dtype and the settings tell."""
    needs_numbers = settings.structure == "sequence" or (settings.token_dim or 1) > 1
    if blank.is_numeric or needs_numbers:
        return True
    return in_stream and not blank.is_typed("str", "large_str", "date", "timestamp")


def _hash_cells(cells: Cells, sort: str, number: int) -> Array:
    """(n,) hashes, which are equal where the cells of this column are. Events are not compared."""
    if sort in ("sequence", "blank"):
        values = np.zeros(len(cells))
    elif sort == "time":
        values = cells.clock_seconds(cells.zone)
    elif sort == "number":
        values = cells.numbers()
    else:
        _, values = cells.levels
    return mix(hash_rows(Sequences.of_table(values[:, None])) + number)


def _count_distinct_rows(hashes: list[Array]) -> int:
    """From the hashes of some columns. Without any column, all rows are alike."""
    return len(np.unique(sum(hashes)))


def _fit_columns(trainings: list[TrainingCells], hashes: list[Array]) -> list[Column]:
    types = [training.recognise() for training in trainings]
    suspects = {
        number
        for number, training in enumerate(trainings)
        if types[number] is CategoricalColumn and _may_be_id(training)
    }
    other_hashes = [hashes[number] for number in range(len(hashes)) if number not in suspects]
    n_told_apart = _count_distinct_rows(other_hashes)
    all_hashes = np.sum(hashes, axis=0)
    columns = []
    for number, training in enumerate(trainings):
        is_id = number in suspects and _is_id(training, n_told_apart)
        if training.has_many_levels and _has_plain_weights(training, all_hashes - hashes[number]):
            training = replace(training, copies=np.ones_like(training.copies))
        columns.append(types[number].fit(replace(training, is_id=is_id)))
    return columns


def _has_plain_weights(training: TrainingCells, other_hashes: Array) -> bool:
    """Where the other columns tell the rows apart, weights are no counts of equal rows."""
    if (training.copies == 1).all():
        return False
    return _count_distinct_rows([other_hashes]) > max(training.n_distinct_rows / 2, FEW_LEVELS)


def _may_be_id(training: TrainingCells) -> bool:
    """Whether a category has a level for nearly every distinct row."""
    if training.is_declared_categorical:
        return False
    names, _ = training.cells.levels
    if training.in_stream and len(names) <= FEW_LEVELS:  # the batch may just be small
        return False
    return len(names) >= ID_LEVEL_SHARE * training.n_distinct_rows


def _is_id(suspect: TrainingCells, n_told_apart: int) -> bool:
    """Whether its levels hardly recur, or recur only because whole rows do.

    The columns that cannot be ids tell ``n_told_apart`` rows apart.
    """
    names, _ = suspect.cells.levels
    n_rows = len(suspect.cells)
    # Many levels are judged on the rows as passed: taken as copies, weights would repeat any id.
    n_observations = n_rows if suspect.has_many_levels else suspect.copies.sum()
    if n_observations < 2 * len(names):
        return True
    others_tell_rows_apart = n_told_apart > max(suspect.n_distinct_rows / 2, FEW_LEVELS)
    return others_tell_rows_apart and n_rows < ID_REPEATS * suspect.n_distinct_rows


def chosen_columns(parameter: str, chosen: Sequence | None, table: Any) -> set[int]:
    """The numbers of the columns that a parameter gives by name, by index or as a mask."""
    items = list(chosen or ())
    n_columns = table.shape[1]
    if items and all(isinstance(item, bool) for item in items):
        if len(items) != n_columns:
            raise ValueError(
                f"{parameter} is a mask of length {len(items)}, but X has {n_columns} columns. "
                "Give one truth value for each column, or a list of names or indices."
            )
        return set(np.flatnonzero(items).tolist())
    names = list(getattr(table, "columns", ()))
    return {column_number(parameter, item, names, n_columns) for item in items}


def column_number(parameter: str, item: Any, names: list, n_columns: int) -> int:
    if type(item) is int:
        if -n_columns <= item < n_columns:
            return item % n_columns
    elif item in names:
        return names.index(item)
    by_name = f"its names, such as {names[:5]}, or " if names else ""
    raise ValueError(
        f"{parameter} has {item!r}, which is not a column of X. Use {by_name}indices from 0 to "
        f"{n_columns - 1}."
    )


def _check_separator(table: Any) -> None:
    """Raise if the table comes from a file that was read with the wrong separator."""
    label = str(labels_of(table)[0])
    if re.fullmatch(r"sep=.?", label):
        raise ValueError(
            f"The first column of X is named {label!r}: the file begins with Excel's line for its "
            "separator. Read it again, as with pandas.read_csv(..., skiprows=1, sep=...)."
        )
    separators = [separator for separator in SEPARATORS if separator in label]
    if table.shape[1] != 1 or not separators:
        return
    (cells,) = cells_by_column(take_rows(table, slice(PROBED_LINES)), "X")
    if cells.sort != "string":
        return
    lines = [cell for cell in cells.objects if isinstance(cell, str)]
    for separator in separators:
        # With another separator, pandas has cut the lines at their decimal commas.
        min_count = label.count(separator) if separator == "," else 1
        if sum(line.count(separator) >= min_count for line in lines) > 0.9 * len(lines):
            raise ValueError(
                f"{cells.name} holds whole lines of a file, such as {lines[0]!r:.60}. Read the "
                f"file again, as with pandas.read_csv(..., sep={separator!r})."
            )
