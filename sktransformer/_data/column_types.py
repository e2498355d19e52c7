"""Deciding how each column of a training table is read."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .._settings import Settings
from .._splitmix import mix
from .cells import Cells, cells_by_column
from .columns import Column
from .frames import is_plain, labels_of, take_rows
from .hashing import hash_numbers, hash_segments, hash_strings
from .levels import factorise

MAX_ONE_HOT = 1000
FEW_LEVELS = 20  # so few make a good category, whatever they look like
SENTENCE_WORDS = 5
ID_REPEATS = 5  # the most rows that one id has on average, in a resampled table

# A currency or a comparison, such as "<", "USD " and "Rs. ".
_SIGN = r"([^\w\s]{1,2}|[a-z]{1,2}\$|(?-i:[A-Z]{3}) |[a-z]{2,3}\. ?|(rs|kr) )"
_AMOUNT = r"[-+]?[\d.,]*\d([\d.,'\s]*|e[-+]?\d+)(\s?[^\d\s]{1,5}| [^\d\s]{1,9}\d?)?"
_DURATION = r"(\d+ ?(d|h|m|s|hrs?|mins?|secs?|days?|hours?|ft|in)[ ,]*){1,4}"
_NUMBER = re.compile(rf"{_SIGN}?\s?{_AMOUNT}|{_DURATION}", re.I)
_MONTH = r"(\d\d?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_DAY = (
    rf"\d{{4}}[-/. ]{_MONTH}[-/. ]\d\d?|\d\d?[-/. ]{_MONTH}[-/. ](\d\d){{1,2}}"
    rf"|{_MONTH} \d\d?(, \d{{4}}| \d{{4}}|(?= \d\d:))"
    r"|\d\d?[a-z]{3}(\d\d){1,2}|\d{4}-\d\d|\d{8}(?=T)|\d+ days?(?=,? \d)|\d\d?:\d\d"
)
_DATE = re.compile(rf"([a-z]+,? )?({_DAY})([T :,][-+\d:.,Z ]*([a-z]{{2,4}})?)?", re.I)
_ID = re.compile(r"[\da-f-]+|#?\d+|[^\W\d]+ ?[\w@.#:/-]*", re.I)  # a hash, a name, or "order 17"
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\S+")  # some scripts have no spaces


class Needs(NamedTuple):
    """What the networks need of the input, which the preset knows."""

    one_hot: bool  # a value for each level of a category, since they cannot look up a code
    flags_gaps: bool  # they can tell a missing value from a typical one
    is_whole: bool = True  # False if more rows will follow, as under ``partial_fit``


class _Found(NamedTuple):
    column: Column  # with all its levels, even if it is text
    hashes: Array  # of each row's cell
    counts: Array  # of each level
    name: str
    is_misparsed: bool = False  # and a warning has said so


def find_columns(table: Any, settings: Settings, needs: Needs, copies: Array) -> list[Column]:
    """One for each column, or none if all are numbers. A row counts ``copies`` times."""
    categorical = chosen_columns("categorical_features", settings.categorical_features, table)
    text = chosen_columns("text_features", settings.text_features, table)
    if both := categorical & text:
        raise ValueError(
            f"Column {labels_of(table)[min(both)]!r} is in both categorical_features and "
            "text_features. Remove it from one."
        )
    _check_separator(table)
    if is_plain(table) and not categorical and not text:
        return []
    if not copies.all():
        table, copies = take_rows(table, np.flatnonzero(copies)), copies[copies > 0]
    found, sorts = [], []
    for j, cells in enumerate(cells_by_column(table, "X")):
        sorts.append(sort := "text" if j in text else cells.sort)
        if sort == "sequence":
            found.append(_read_sequences(cells, copies, j in categorical, needs.is_whole))
            continue
        sort = "category" if j in categorical else sort
        sort = _sort_of_blank(cells, settings, needs.is_whole) if sort == "blank" else sort
        may_be_text = settings.text_features is None and j not in categorical
        found.append(_read(cells, sort, copies, may_be_text))
    if all(own.column.kind in ("numeric", "blank") for own in found):  # read as an array is
        return []

    terms = [mix(own.hashes + np.uint64(j)) for j, own in enumerate(found)]
    n_rows = len(np.unique(np.sum(terms, axis=0)))
    found = [own if j in text else _text_or_names(own, n_rows) for j, own in enumerate(found)]
    # A column may be an id if it has a level for nearly every distinct row ...
    least = max(0.9 * n_rows, (FEW_LEVELS + 1) * (not needs.is_whole))
    suspects = {j for j, own in enumerate(found) if len(own.counts) >= least} - categorical
    suspects = {j for j in suspects if found[j].column.kind == "categorical"}
    n_others = len(np.unique(sum(term for j, term in enumerate(terms) if j not in suspects)))
    # ... and is one if its levels are seen once, or other columns tell the same rows apart.
    are_told_apart = max(n_rows / 2, FEW_LEVELS) < n_others and len(table) < ID_REPEATS * n_rows
    columns = []
    for j, own in enumerate(found):
        is_id = j in suspects and (own.counts.mean() < 2 or are_told_apart)
        columns.append(_settled(own, is_id, needs, settings.text_features is None))
    if not any(column.width or column.fields for column in columns):
        if len(table) <= FEW_LEVELS and sorts[0] == "category":  # too few to tell
            return [Column("categorical", one_hot=needs.one_hot, rare_share=1.0)] * len(columns)
        raise ValueError(
            f"No column of X is usable: each, such as {labels_of(table)[0]!r}, is blank or has "
            "another value in nearly every row, as ids do. Convert numbers and dates from "
            "strings, and name sentences in text_features."
        )
    return columns


def _sort_of_blank(cells: Cells, settings: Settings, is_whole: bool) -> str:
    """Later rows may fill it: with numbers, unless its dtype says otherwise."""
    needs_numbers = settings.structure == "sequence" or (settings.token_dim or 1) > 1
    if cells.is_numeric or needs_numbers or not (is_whole or cells.is_typed_as_words_or_dates):
        return "blank" if is_whole else "number"
    if not is_whole:
        _warn_of_first_batch(cells.name, "is blank")
    return "ignored"


def _warn_of_first_batch(name: str, reason: str) -> None:
    warn(
        f"{name} {reason} in the first batch, so partial_fit will always ignore it. If it matters, "
        "start with a batch that shows its usual values several times; else drop it."
    )


def _read(cells: Cells, sort: str, copies: Array, may_be_text: bool) -> _Found:
    if sort in ("number", "blank", "ignored", "time"):
        kind = {"number": "numeric", "time": "datetime"}.get(sort, sort)
        column = Column(kind, zone=cells.zone if sort == "time" else None)
        return _Found(column, hash_numbers(column.values(cells)[:, 0]), copies[:0], cells.name)
    names, places = factorise(cells.objects)
    counts, distinct = np.bincount(places, copies), [name[1:].strip() for name in names if name]
    misparsed = _misparsed_kind(cells.name, distinct) if sort == "string" else None
    # Sentences of a categorical dtype are text too, if as levels they would be lost.
    may_be_text = may_be_text and (sort == "string" or np.mean(counts == 1) > 0.5)
    is_text = sort == "text" or (may_be_text and _are_sentences(distinct))
    kind = misparsed or ("text" if is_text else "categorical")
    if kind == "text" and len(names) == 1 and any(distinct):  # it never varies
        kind = "ignored"
    hashes = hash_strings(names)[places]
    return _Found(Column(kind, names), hashes, counts, cells.name, bool(misparsed))


def _misparsed_kind(name: str, distinct: list[str]) -> str | None:
    """If nearly all these strings spell dates or numbers, warn, and say how they are read."""
    if len(distinct) <= FEW_LEVELS:
        return None
    declare = "If these are labels, name the column in categorical_features."
    if dates := _matching(distinct, _DATE):
        warn(
            f"{name} holds dates as strings, such as {dates[0]!r}, and is ignored. Convert it with "
            f"pandas.to_datetime or to_timedelta, with errors='coerce' for gaps. {declare}"
        )
        return "ignored"
    if numbers := _matching(distinct, _NUMBER):
        example = min(numbers, key=lambda value: bool(re.fullmatch(r"-?\d+\.?\d*", value)))
        other = next((f", beside {s!r:.40}" for s in distinct if not _NUMBER.fullmatch(s)), "")
        warn(
            f"{name} holds numbers as strings, such as {example!r}{other}, so it is read as "
            f"{len(distinct)} unrelated levels, of which rare ones are ignored. Strip any units "
            "and use pandas.to_numeric, or to_timedelta, or read_csv's decimal, thousands and "
            f"na_values. {declare}"
        )
    return "categorical" if numbers else None


def _matching(distinct: Sequence[str], pattern: re.Pattern, share: float = 0.9) -> list[str]:
    """Some of the strings that match, if at least that share of them do."""
    some = distinct[:: len(distinct) // 500 + 1]
    found = list(filter(pattern.fullmatch, some))
    return found if len(found) >= share * len(some) else []


def _are_sentences(distinct: Sequence[str]) -> bool:
    """Long labels, such as the names of places, are few and short of a sentence."""
    n_words = _mean_words(distinct) if len(distinct) > FEW_LEVELS else 0
    return n_words >= 3 and n_words**2 * len(distinct) > 400


def _mean_words(distinct: Sequence[str]) -> float:
    return float(np.mean([len(_WORD.findall(s)) for s in distinct[:: len(distinct) // 500 + 1]]))


def _text_or_names(found: _Found, n_rows: int) -> _Found:
    """Names of a few words are levels, if each stands in several of the distinct rows."""
    names = found.column.levels
    is_repeated_text = found.column.kind == "text" and FEW_LEVELS**2 < 3 * len(names) < n_rows
    if is_repeated_text and _mean_words(names) < SENTENCE_WORDS:
        return found._replace(column=Column("categorical", names))
    return found


def _settled(found: _Found, is_id: bool, needs: Needs, seeks_text: bool = True) -> Column:
    """A category keeps the levels that recur. In a stream, a level seen once is not yet rare."""
    column, counts, name = found.column, found.counts, found.name
    if column.kind != "categorical":
        return replace(column, kind="ignored" if column.kind == "blank" else column.kind, levels=())
    is_given = np.array(column.levels, object) != ""
    kept = (counts > needs.is_whole) & (not is_id) & (is_given | (not needs.one_hot))
    levels = list(compress(column.levels, kept))
    if not any(levels):
        given = [level[1:] for level in column.levels if level]
        is_expected = _matching(given, _ID, 0.5) or (not seeks_text and _are_sentences(given))
        if len(given) > FEW_LEVELS and not found.is_misparsed:
            if not needs.is_whole:
                _warn_of_first_batch(name, "looks like an id")
            elif not is_expected:
                warn(
                    f"{name} has values that hardly ever recur, such as {given[0]!r:.40}, and is "
                    "ignored. If it holds numbers or dates, convert it; if words, make it a "
                    "column in text_features; else drop it."
                )
        return Column("ignored")
    if needs.one_hot and len(levels) > MAX_ONE_HOT:
        raise ValueError(
            f"{name} has {len(levels)} levels. The paper preset and the 'fixed' and 'window' "
            f"encodings give each a token, and take at most {MAX_ONE_HOT}. Use the defaults, or "
            "put sklearn.preprocessing.TargetEncoder in front."
        )
    rare = float(counts[is_given & ~kept].sum() / counts[is_given].sum())
    is_constant = needs.is_whole and len(counts) == 1
    return Column("categorical", levels, needs.one_hot, rare_share=rare, is_constant=is_constant)


def _read_sequences(cells: Cells, copies: Array, are_codes: bool, is_whole: bool) -> _Found:
    """Each field of the events is read as a column is, but never as text or as an id."""
    lengths, all_fields = cells.events()
    copies, fields, hashes = np.repeat(copies, lengths), [], hash_numbers(lengths)
    for name, own in all_fields.items():
        found = _read(own, "category" if are_codes else own.sort, copies, may_be_text=False)
        field = _settled(found, False, Needs(one_hot=False, flags_gaps=True, is_whole=is_whole))
        if field.kind != "ignored":
            fields.append(replace(field, name=name))
            hashes = mix(hashes + hash_segments(found.hashes, lengths))
    if not fields and lengths.any():  # the number of events may still matter
        fields = [Column("categorical", name=next(iter(all_fields), ""))]
    column = Column("sequence" if fields else "ignored", fields=fields)
    return _Found(column, hashes, copies[:0], cells.name)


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


def _check_separator(table: Any) -> None:
    label = next(iter(getattr(table, "columns", ())), None)
    if isinstance(label, str) and re.fullmatch(r"sep=.?", label):
        raise ValueError(
            f"The first column of X is named {label!r}: the file begins with Excel's line for its "
            "separator. Read it again, as with pandas.read_csv(..., skiprows=1, sep=...)."
        )
    for separator in (s for s in ";\t|," if table.shape[1] == 1 and s in str(label)):
        (cells,) = cells_by_column(take_rows(table, slice(100)), "X")
        lines = [c for c in cells.objects if isinstance(c, str)] if cells.sort == "string" else []
        count = str(label).count(separator)
        if sum(line.count(separator) >= count for line in lines) > 0.9 * len(lines):
            raise ValueError(
                f"{cells.name} holds whole lines of a file, such as {lines[0]!r:.60}. Read the "
                f"file again, as with pandas.read_csv(..., sep={separator!r})."
            )
