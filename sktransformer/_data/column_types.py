"""Deciding how each column of a training table is read."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .._settings import Settings
from .._splitmix import mix
from .cells import Cells
from .columns import Column
from .frames import is_plain, take_rows
from .hashing import hash_numbers, hash_segments, hash_strings
from .levels import factorise

MAX_ONE_HOT = 1000
FEW_LEVELS = 20  # so few make a good category, whatever they look like
SENTENCE_WORDS = 5

_SIGN = (
    r"([^\w\s]{1,2}|[a-z]{1,2}\$|(?-i:[A-Z]{3}) |[a-z]{2,3}\. ?|(rs|kr) )"  # "<", "USD ", "Rs. "
)
_NUMBER = re.compile(
    rf"{_SIGN}?\s?[-+]?[\d.,]*\d([\d.,'\s]*|e[-+]?\d+)(\s?[^\d\s]{{1,5}}| [^\d\s]{{1,9}}\d?)?", re.I
)
_DURATION = re.compile(r"(\d+ ?(d|h|m|s|hrs?|mins?|secs?|days?|hours?|ft|in)\b[ ,]*){1,4}", re.I)
_MONTH = r"(\d\d?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_DAY = (
    rf"\d{{4}}[-/. ]{_MONTH}[-/. ]\d\d?|\d\d?[-/. ]{_MONTH}[-/. ](\d\d){{1,2}}"
    rf"|{_MONTH} \d\d?(, \d{{4}}| \d{{4}}|(?= \d\d:))"
    r"|\d\d?[a-z]{3}(\d\d){1,2}|\d{4}-\d\d|\d{8}(?=T)|\d+ days?(?=,? \d)|\d\d?:\d\d"
)
_DATE = re.compile(rf"([a-z]+,? )?({_DAY})([T :,][-+\d:.,Z ]*([a-z]{{2,4}})?)?", re.I)
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\S+")  # some scripts have no spaces


class Needs(NamedTuple):
    """What the networks need of the input, which the preset knows."""

    one_hot: bool  # a value for each level of a category, since they cannot look up a code
    flags_gaps: bool  # they can tell a missing value from a typical one
    is_whole: bool = True  # False if more rows will follow, as under ``partial_fit``


class _Found(NamedTuple):
    column: Column
    hashes: Array  # of each row's cell
    counts: Array  # of each level


def find_columns(table: Any, settings: Settings, needs: Needs, copies: Array) -> list[Column]:
    """One for each column, or none if all are numbers. A row counts ``copies`` times.

    Unless the table ``is_whole``, more rows will follow, and a level seen once is not yet rare.
    """
    one_hot, _, is_whole = needs
    categorical = chosen_columns("categorical_features", settings.categorical_features, table)
    text = chosen_columns("text_features", settings.text_features, table)
    if both := categorical & text:
        raise ValueError(
            f"Column {Cells(table, min(both), 'X').label!r} is in both categorical_features and "
            "text_features. Remove it from one."
        )
    _check_header(table)
    if is_plain(table) and not categorical and not text:
        return []
    if not copies.all():
        table, copies = take_rows(table, np.flatnonzero(copies)), copies[copies > 0]
    found = []
    for number in range(table.shape[1]):
        cells = Cells(table, number, "X")
        sort = "text" if number in text else "category" if number in categorical else cells.sort
        if number in categorical and cells.sort == "sequence":
            found.append(_read_sequences(cells, copies, are_codes=True))
            continue
        sort = _sort_of_blank(cells, settings, is_whole) if sort == "blank" else sort
        may_be_text = settings.text_features is None and number not in categorical
        found.append(_read(cells, sort, copies, may_be_text))
        if table.shape[1] == 1 and sort == "string":
            _check_not_whole_lines(cells)
    if all(column.kind in ("numeric", "blank") for column, _, _ in found):  # read as an array is
        return []

    terms = [mix(hashes + np.uint64(j)) for j, (_, hashes, _) in enumerate(found)]
    n_rows = len(np.unique(np.sum(terms, axis=0)))
    for j, (column, hashes, counts) in enumerate(found):
        # Names of a few words are levels, if each stands in several different rows.
        if column.kind == "text" and j not in text and FEW_LEVELS**2 < 3 * len(counts) < n_rows:
            names = factorise(Cells(table, j, "X").objects)[0]
            if _mean_words(names) < SENTENCE_WORDS:
                found[j] = _Found(Column("categorical", names), hashes, counts)
    # A column may be an id if it has a level for nearly every distinct row ...
    least = max(0.9 * n_rows, (FEW_LEVELS + 1) * (not is_whole))
    suspects = {j for j, own in enumerate(found) if len(own.column.levels) >= least} - categorical
    n_others = len(np.unique(sum(term for j, term in enumerate(terms) if j not in suspects)))
    columns = []
    for j, (column, _, counts) in enumerate(found):
        if column.kind == "categorical":
            # ... and is one if its levels are seen once, or other columns tell the same rows apart.
            is_id = counts.mean() < 2 or n_others > max(len(counts) / 2, FEW_LEVELS)
            kept = (counts > is_whole) & (j not in suspects or not is_id)
            is_misparsed = bool(_quantities([name[1:] for name in column.levels]))  # has warned
            if FEW_LEVELS < len(counts) < n_rows and not kept.any() and not is_misparsed:
                _warn_of_lost_column(Cells(table, j, "X"), "looks like an id", is_whole)
            column = _with_levels(column, counts, kept, one_hot)
            column = replace(column, is_constant=is_whole and len(counts) == 1)
            _check_width(column, Cells(table, j, "X"))
        is_empty = column.kind == "categorical" and not any(column.levels)
        columns.append(Column("ignored") if is_empty or column.kind == "blank" else column)
    if not any(column.width or column.fields for column in columns):
        if len(table) <= FEW_LEVELS and Cells(table, 0, "X").sort == "category":  # too few to tell
            return [Column("categorical", one_hot=one_hot, rare_share=1.0)] * len(columns)
        raise ValueError(
            f"No column of X is usable: each, such as {Cells(table, 0, 'X').label!r}, is blank or "
            "has another value in nearly every row, as ids do. Convert numbers and dates from "
            "strings, and name sentences in text_features."
        )
    return columns


def _sort_of_blank(cells: Cells, settings: Settings, is_whole: bool) -> str:
    """Later rows may fill it: with numbers, unless its dtype says otherwise."""
    needs_numbers = settings.structure == "sequence" or (settings.token_dim or 1) > 1
    if cells.is_numeric or needs_numbers or not (is_whole or cells.is_typed_as_words_or_dates):
        return "blank" if is_whole else "number"
    if not is_whole:
        _warn_of_lost_column(cells, "is blank", is_whole)
    return "ignored"


def _warn_of_lost_column(cells: Cells, reason: str, is_whole: bool) -> None:
    if is_whole:
        example = next(cell for cell in cells.objects if cell is not None)
        return warn(
            f"{cells.name} has another value in nearly every row, such as {example!r:.40}, and is "
            "ignored. If it holds numbers or dates, convert it; if words, name it in text_features; "
            "else drop it."
        )
    warn(
        f"{cells.name} {reason} in the first batch, so partial_fit will always ignore it. If it "
        "matters, start with a batch that shows its usual values several times; else drop it."
    )


def _read(cells: Cells, sort: str, copies: Array, may_be_text: bool) -> _Found:
    if sort == "sequence":
        return _read_sequences(cells, copies)
    if sort in ("number", "blank", "ignored", "time"):
        kind = {"number": "numeric", "time": "datetime"}.get(sort, sort)
        column = Column(kind, zone=cells.zone if sort == "time" else None)
        return _Found(column, hash_numbers(column.values(cells)[:, 0]), copies[:0])
    names, places = factorise(cells.objects)
    kind = "text" if sort == "text" else "categorical"
    if sort == "string":
        kind = _kind_of_strings(cells, [name[1:].strip() for name in names if name], may_be_text)
    counts = np.bincount(places, copies)
    if sort == "category" and may_be_text and np.mean(counts == 1) > 0.5 and _are_sentences(names):
        kind = "text"  # as levels, they would be lost
    kind = "ignored" if kind == "text" and len(names) == 1 and names[0][1:].strip() else kind
    column = Column(kind, names if kind == "categorical" else ())
    return _Found(column, hash_strings(names)[places], counts)


def _kind_of_strings(cells: Cells, distinct: list[str], may_be_text: bool) -> str:
    some = distinct[:: len(distinct) // 500 + 1]
    if len(distinct) > FEW_LEVELS:
        declare = "If these are labels, name the column in categorical_features."
        dates = list(filter(_DATE.fullmatch, some))
        if len(dates) >= 0.9 * len(some):
            warn(
                f"{cells.name} holds dates as strings, such as {dates[0]!r}, and is ignored. "
                f"Convert it with pandas.to_datetime, or read_csv's parse_dates. {declare}"
            )
            return "ignored"
        if numbers := _quantities(distinct):
            example = min(numbers, key=lambda value: bool(re.fullmatch(r"-?\d+\.?\d*", value)))
            others = [f", beside {value!r:.40}" for value in distinct if not _quantities([value])]
            warn(
                f"{cells.name} holds numbers as strings, such as {example!r}{''.join(others[:1])}, so it is "
                f"read as {len(distinct)} unrelated levels, of which rare ones are ignored. "
                "Convert it with pandas.to_numeric, or read_csv's decimal, thousands and "
                f"na_values. {declare}"
            )
            return "categorical"
    return "text" if may_be_text and _are_sentences(distinct) else "categorical"


def _quantities(distinct: list[str]) -> list[str]:
    """Some of the strings that spell a number or a duration, if nearly all do."""
    some = distinct[:: len(distinct) // 500 + 1]
    found = [value for value in some if _NUMBER.fullmatch(value) or _DURATION.fullmatch(value)]
    return found if len(found) >= 0.9 * len(some) else []


def _are_sentences(distinct: list[str]) -> bool:
    """Long labels, such as the names of places, are few and short of a sentence."""
    n_words = _mean_words(distinct)
    return n_words >= 3 and len(distinct) > FEW_LEVELS and n_words**2 * len(distinct) > 400


def _mean_words(distinct: list[str]) -> float:
    return float(np.mean([len(_WORD.findall(s)) for s in distinct[:: len(distinct) // 500 + 1]]))


def _with_levels(column: Column, counts: Array, kept: Array, one_hot: bool) -> Column:
    is_given = np.array(column.levels) != ""
    kept = kept & (is_given | (not one_hot))
    levels = [level for level, keep in zip(column.levels, kept, strict=True) if keep]
    rare_share = float(counts[is_given & ~kept].sum() / (counts[is_given].sum() or 1))
    return replace(column, levels=levels, one_hot=one_hot, rare_share=rare_share)


def _read_sequences(cells: Cells, copies: Array, are_codes: bool = False) -> _Found:
    """Each field of the events is read as a column is, but never as text or as an id."""
    lengths, all_fields = cells.events()
    copies, fields, hashes = np.repeat(copies, lengths), [], hash_numbers(lengths)
    for name, own in all_fields.items():
        sort = "category" if are_codes else own.sort
        field, of_event, counts = _read(
            own, "string" if sort == "sequence" else sort, copies, False
        )
        if field.kind == "categorical":
            field = _with_levels(field, counts, counts > 1, one_hot=False)
        if field.kind in ("numeric", "datetime") or any(field.levels):
            fields.append(replace(field, name=name))
            hashes = mix(hashes + hash_segments(of_event, lengths))
    return _Found(Column("sequence" if fields else "ignored", fields=fields), hashes, copies[:0])


def chosen_columns(parameter: str, chosen: Sequence | None, table: Any) -> set[int]:
    """The numbers of the columns that a parameter names."""
    width, chosen = table.shape[1], list(chosen or ())
    if chosen and all(isinstance(item, bool) for item in chosen):
        if len(chosen) != width:
            raise ValueError(
                f"{parameter} is a mask of length {len(chosen)}, but X has {width} columns. Give "
                "one truth value for each column, or a list of names or indices."
            )
        return set(np.flatnonzero(chosen).tolist())
    names, numbers = list(getattr(table, "columns", ())), set()
    for item in chosen:
        if isinstance(item, str) and item in names:
            numbers.add(names.index(item))
        elif type(item) is int and -width <= item < width:
            numbers.add(item % width)
        else:
            known = f"its names, such as {names[:5]}, or " * bool(names)
            raise ValueError(
                f"{parameter} has {item!r}, which is not a column of X. Use {known}indices from 0 "
                f"to {width - 1}."
            )
    return numbers


def _check_header(table: Any) -> None:
    label = next(iter(getattr(table, "columns", ())), None)
    if isinstance(label, str) and re.fullmatch(r"sep=.?", label):
        raise ValueError(
            f"The first column of X is named {label!r}: the file begins with Excel's line for its "
            "separator. Read it again, as with pandas.read_csv(..., skiprows=1, sep=...)."
        )


def _check_not_whole_lines(cells: Cells) -> None:
    lines = [cell for cell in cells.objects[:100] if isinstance(cell, str)]
    for separator in ";\t|,":
        count = str(cells.label).count(separator)
        if count and sum(line.count(separator) >= count for line in lines) > 0.9 * len(lines):
            raise ValueError(
                f"{cells.name} holds whole lines of a file, such as {lines[0]!r:.60}. Read the "
                f"file again, as with pandas.read_csv(..., sep={separator!r})."
            )


def _check_width(column: Column, cells: Cells) -> None:
    if column.width > MAX_ONE_HOT:
        raise ValueError(
            f"{cells.name} has {column.width} levels. The paper preset and the 'fixed' and "
            f"'window' encodings give each a token, and take at most {MAX_ONE_HOT}. "
            "Use the defaults, or "
            "put sklearn.preprocessing.TargetEncoder in front."
        )
