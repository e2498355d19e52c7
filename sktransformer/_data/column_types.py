"""Deciding how each column of a training table is read."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .._model.views import Sequences
from .._settings import Settings
from .._splitmix import mix
from .cells import Cells, cells_by_column
from .columns import Column
from .frames import is_plain, labels_of, take_rows
from .hashing import hash_rows

MAX_ONE_HOT = 1000
FEW_LEVELS = 20  # so few make a good category, whatever they look like
SENTENCE_WORDS = 5
ID_REPEATS = 5  # the most rows that one id has on average, in a resampled table

# A currency or a comparison, such as "<", "USD " and "Rs. ".
_SIGN = r"([^\w\s]{1,2}|[a-z]{1,2}\$|(?-i:[A-Z]{3}) |[a-z]{2,3}\. ?|(rs|kr) )"
_AMOUNT = r"[-+]?[\d.,]*\d([\d.,'\s]*|e[-+]?\d+)(\s?[^\d\s]{1,5}| [^\d\s]{1,9}\d?)?"
_DURATION = r"(\d+ ?(d|h|m|s|hrs?|mins?|secs?|days?|hours?|ft|in)[ ,]*){1,4}"
_NUMBER = re.compile(rf"{_SIGN}?\s?{_AMOUNT}|{_DURATION}", re.I)
_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MONTH = rf"(\d\d?|{_NAME})"
_DAY = (
    rf"\d{{4}}[-/. ]{_MONTH}[-/. ]\d\d?|\d\d?[-/. ]{_MONTH}[-/. ](\d\d){{1,2}}"
    rf"|{_MONTH} \d\d?(, \d{{4}}| \d{{4}}|(?= \d\d:))"
    r"|\d\d?[a-z]{3}(\d\d){1,2}|\d{4}-\d\d|\d{8}(?=T)|\d+ days?(?=,? \d)|\d\d?:\d\d"
)
_DATE = re.compile(rf"([a-z]+,? )?({_DAY})([T :,][-+\d:.,Z ]*([a-z]{{2,4}})?)?", re.I)
_LIST = re.compile(r"\[(.*[,\s].*|[-\d'\"].*|)\]", re.S)
# A hash, a name, or "order 17"; but not "March 2020" or "EUR9.50".
_ID = re.compile(rf"(?!{_NAME}\W?\d|.*\d\.\d+$)([\da-f-]{{8,}}|#?\d+|[^\W\d]+ ?[\w@.#:/-]*)", re.I)
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\S+")  # some scripts have no spaces
_FIRST_BATCH = (
    "in the first batch, so partial_fit will always ignore it. If it matters, start with a batch "
    "that shows its usual values several times; else drop it."
)


class Needs(NamedTuple):
    """What the networks need of the input, which the preset knows."""

    one_hot: bool  # a value for each level of a category, since they cannot look up a code
    flags_gaps: bool  # they can tell a missing value from a typical one
    is_whole: bool = True  # False if more rows will follow, as under ``partial_fit``
    series: Sequence[list[int]] = ()  # the runs of columns that they read as series; see `Layout`


def find_columns(table: Any, settings: Settings, needs: Needs, copies: Array) -> list[Column]:
    """One for each column, or none if all are numbers. A row counts ``copies`` times."""
    codes = chosen_columns("categorical_features", settings.categorical_features, table)
    text = chosen_columns("text_features", settings.text_features, table)
    if both := codes & text:
        raise ValueError(
            f"Column {labels_of(table)[min(both)]!r} is in both categorical_features and "
            "text_features. Remove it from one."
        )
    _check_separator(table)
    if is_plain(table) and not codes | text:
        return []
    if not copies.all():
        table, copies = take_rows(table, np.flatnonzero(copies)), copies[copies > 0]
    cells, sorts, hashes = list(cells_by_column(table, "X")), [], []
    for j, own in enumerate(cells):
        sort = "text" if j in text else own.sort
        sort = "category" if j in codes and sort != "sequence" else sort
        sorts.append(_sort_of_blank(own, settings, needs.is_whole) if sort == "blank" else sort)
        hashes.append(mix(hash_rows(Sequences.of_table(_identity(own, sort)[:, None])) + j))
    if set(sorts) <= {"number", "blank"}:  # read as an array is
        return []

    n_rows, suspects = len(np.unique(sum(hashes))), set()
    for j in (
        j for j, sort in enumerate(sorts) if sort in ("string", "category") and j not in codes
    ):
        sort = _sort_of_strings(cells[j], sorts[j], copies, n_rows)
        sorts[j] = "labels" if sort == "text" and settings.text_features is not None else sort
        # A column may be an id if it has a level for nearly every distinct row ...
        least = max(0.9 * n_rows, (FEW_LEVELS + 1) * (not needs.is_whole))
        if sorts[j] not in ("text", "ignored") and len(cells[j].levels[0]) >= least:
            suspects.add(j)
    # ... and is one if its levels are seen once, or other columns tell the same rows apart.
    n_others = len(np.unique(sum(own for j, own in enumerate(hashes) if j not in suspects)))
    are_told_apart = max(n_rows / 2, FEW_LEVELS) < n_others and len(table) < ID_REPEATS * n_rows
    columns = []
    for j, (own, sort) in enumerate(zip(cells, sorts, strict=True)):
        is_id = j in suspects and (copies.sum() < 2 * len(own.levels[0]) or are_told_apart)
        if sort == "sequence":
            columns.append(_sequence(own, copies, j in codes, needs._replace(one_hot=False)))
        else:
            columns.append(_column(own, sort, copies * (not is_id), needs))
    if any(column.width or column.fields for column in columns):
        return columns
    if len(table) <= FEW_LEVELS and sorts[0] == "category":  # too few to tell
        return [Column("categorical", one_hot=needs.one_hot, rare_share=1.0)] * len(columns)
    raise ValueError(
        f"No column of X is usable: each, such as {labels_of(table)[0]!r}, is blank or has "
        "another value in nearly every row, as ids do. Convert numbers and dates from "
        "strings, and name sentences in text_features."
    )


def _identity(cells: Cells, sort: str) -> Array:
    """Numbers that are equal where the cells are. Events are not compared."""
    if sort in ("sequence", "blank"):
        return np.zeros(len(cells.column))
    if sort == "time":
        return cells.clock_seconds(cells.zone)
    return cells.numbers() if sort == "number" else cells.levels[1]


def _sort_of_blank(cells: Cells, settings: Settings, is_whole: bool) -> str:
    """Later rows may fill it: with numbers, unless its dtype says otherwise."""
    needs_numbers = settings.structure == "sequence" or (settings.token_dim or 1) > 1
    is_other = is_whole or cells.is_typed("str", "large_str", "date", "timestamp")
    if cells.is_numeric or needs_numbers or not is_other:
        return "blank" if is_whole else "number"
    if not is_whole:
        warn(f"{cells.name} is blank {_FIRST_BATCH}")
    return "ignored"


def _sort_of_strings(cells: Cells, sort: str, copies: Array, n_rows: int) -> str:
    """It may become "text", "ignored", or "labels": a category that needs no further warning."""
    names, places = cells.levels
    distinct = [name[1:].strip() for name in names if name]
    if len(distinct) <= FEW_LEVELS:
        return sort
    some = distinct[:: len(distinct) // 500 + 1]
    found = (list(filter(p.fullmatch, some * (sort == "string"))) for p in (_DATE, _LIST, _NUMBER))
    dates, lists, numbers = (own if len(own) >= 0.9 * len(some) else [] for own in found)
    declare = "If these are labels, name the column in categorical_features."
    if dates:
        warn(
            f"{cells.name} holds dates as strings, such as {dates[0]!r}, and is ignored. Convert "
            f"it with pandas.to_datetime or to_timedelta, with errors='coerce' for gaps. {declare}"
        )
        return "ignored"
    if lists:
        warn(
            f"{cells.name} holds lists as strings, such as {lists[0][:40]!r}, which are not read "
            "as events. CSV loses lists: save the frame as Parquet, or save the events as rows."
        )
    elif numbers:
        example = min(numbers, key=lambda value: bool(re.fullmatch(r"-?\d+\.?\d*", value)))
        other = next((f", beside {s!r:.40}" for s in distinct if not _NUMBER.fullmatch(s)), "")
        warn(
            f"{cells.name} holds numbers as strings, such as {example!r}{other}, so it is read as "
            f"{len(distinct)} unrelated levels, of which rare ones are ignored. Strip any units "
            "and use pandas.to_numeric, or to_timedelta, or read_csv's decimal, thousands and "
            f"na_values. {declare}"
        )
        return "labels"
    # Long labels, such as the names of places, are few, or else short of a sentence and repeated.
    n_words = np.mean([len(_WORD.findall(string)) for string in some])
    are_names = n_words < SENTENCE_WORDS and FEW_LEVELS**2 < 3 * len(names) < n_rows
    is_text = n_words >= 3 and n_words**2 * len(distinct) > FEW_LEVELS**2 and not are_names
    # Sentences of a categorical dtype are text too, if as levels they would be lost.
    if is_text and (sort == "string" or np.mean(np.bincount(places, copies) == 1) > 0.5):
        return "text"
    return "labels" if lists else sort


def _column(cells: Cells, sort: str, copies: Array, needs: Needs) -> Column:
    """A category keeps the levels that recur. In a stream, a level seen once is not yet rare."""
    if sort == "time":
        return Column("datetime", zone=cells.zone)
    if sort in ("number", "blank", "ignored"):
        return Column("numeric" if sort == "number" else "ignored")
    names, places = cells.levels
    given = [name[1:] for name in names if name]
    if sort == "text":
        if not any(map(str.strip, given)):
            raise ValueError(f"{cells.name} holds no words. Remove it from text_features.")
        return Column("text" if len(names) > 1 else "ignored")
    counts, is_given = np.bincount(places, copies), np.array(names, object) != ""
    kept = (counts > needs.is_whole) & (is_given | (not needs.one_hot))
    if not any(levels := list(compress(names, kept))):
        if len(given) > FEW_LEVELS and sort != "labels":
            if not needs.is_whole:
                warn(f"{cells.name} looks like an id {_FIRST_BATCH}")
            elif np.mean([not _ID.fullmatch(level) for level in given[:500]]) > 0.5:
                warn(
                    f"{cells.name} has values that hardly ever recur, such as {given[0][:40]!r}, "
                    "and is ignored. If it holds numbers or dates, convert it; if words, make it "
                    "a column in text_features; else drop it."
                )
        return Column("ignored")
    if needs.one_hot and len(levels) > MAX_ONE_HOT:
        raise ValueError(
            f"{cells.name} has {len(levels)} levels. The paper preset and the 'fixed' and 'window' "
            f"encodings give each a token, and take at most {MAX_ONE_HOT}. Use the defaults, or "
            "put sklearn.preprocessing.TargetEncoder in front."
        )
    rare = float(counts[is_given & ~kept].sum() / counts[is_given].sum())
    is_constant = needs.is_whole and len(counts) == 1
    return Column("categorical", levels, needs.one_hot, rare_share=rare, is_constant=is_constant)


def _sequence(cells: Cells, copies: Array, are_codes: bool, needs: Needs) -> Column:
    """Each field of the events is read as a column is, but never as text or as an id."""
    lengths, found = cells.events()
    copies, fields = np.repeat(copies, lengths), []
    for name, own in found.items():
        if (sort := "category" if are_codes else own.sort) == "blank" and not needs.is_whole:
            warn(f"{own.name} is blank {_FIRST_BATCH}")
        sort = _sort_of_strings(own, sort, copies, 0) if sort == "string" else sort
        field = _column(own, "string" if sort == "text" else sort, copies, needs)
        fields += [replace(field, name=name)] * (field.kind != "ignored")
    if not fields and lengths.any():  # the number of events may still matter
        fields = [Column("categorical", name=next(iter(found), ""))]
    return Column("sequence" if fields else "ignored", fields=fields)


def chosen_columns(parameter: str, chosen: Sequence | None, table: Any) -> set[int]:
    """The numbers of the columns that a parameter names."""
    width, chosen, names = table.shape[1], list(chosen or ()), list(getattr(table, "columns", ()))
    if chosen and all(isinstance(item, bool) for item in chosen):
        if len(chosen) != width:
            raise ValueError(
                f"{parameter} is a mask of length {len(chosen)}, but X has {width} columns. Give "
                "one truth value for each column, or a list of names or indices."
            )
        return set(np.flatnonzero(chosen).tolist())
    for item in chosen:
        if not (item in range(-width, width) if type(item) is int else item in names):
            known = f"its names, such as {names[:5]}, or " * bool(names)
            raise ValueError(
                f"{parameter} has {item!r}, which is not a column of X. Use {known}indices from 0 "
                f"to {width - 1}."
            )
    return {item % width if type(item) is int else names.index(item) for item in chosen}


def _check_separator(table: Any) -> None:
    label = str(labels_of(table)[0])
    if re.fullmatch(r"sep=.?", label):
        raise ValueError(
            f"The first column of X is named {label!r}: the file begins with Excel's line for its "
            "separator. Read it again, as with pandas.read_csv(..., skiprows=1, sep=...)."
        )
    for sep in (sep for sep in ";\t|," if table.shape[1] == 1 and sep in label):
        (cells,) = cells_by_column(take_rows(table, slice(100)), "X")
        lines = [c for c in cells.objects if isinstance(c, str)] if cells.sort == "string" else []
        least = label.count(sep) if sep == "," else 1  # pandas has cut lines at decimal commas
        if sum(line.count(sep) >= least for line in lines) > 0.9 * len(lines):
            raise ValueError(
                f"{cells.name} holds whole lines of a file, such as {lines[0]!r:.60}. Read the "
                f"file again, as with pandas.read_csv(..., sep={sep!r})."
            )
