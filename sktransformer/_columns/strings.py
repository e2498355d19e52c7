"""What a training column of strings holds: numbers or dates in some spelling, or other strings."""

import re
from dataclasses import replace
from typing import NamedTuple

from .cells import Cells
from .date_spelling import find_date_spelling
from .levels import FEW_LEVELS
from .number_spelling import find_number_spelling
from .spelling import (
    IF_LABELS,
    SAMPLE_STRINGS,
    Ambiguous,
    Spelling,
    Unreadable,
    mostly_match,
    values_and_gap_words,
)

# These are not read. A column of them is refused, with the remedy.
_REFUSED = {
    # As Python prints one, but not a word in brackets.
    re.compile(r"\[(.*[,\s].*|[-\d'\"].*|)\]", re.S): (
        "lists",
        "CSV loses lists: save the frame as Parquet, or save the events as rows.",
    ),
    # "6h 30m", "5ft 11in", "0 days 03:10:40"
    re.compile(r"(\d+ ?(d|h|m|s|hrs?|mins?|secs?|days?|hours?|ft|in)[ ,]*){1,4}[\d:.+]*", re.I): (
        "quantities in several units",
        "Convert them to one number, as with pandas.to_timedelta.",
    ),
}


class StringSurvey(NamedTuple):
    """A look at the different strings of a training column."""

    n_distinct: int
    sample: list[str]  # evenly spaced among them, in sorted order


def survey_strings(cells: Cells, sort: str) -> StringSurvey | None:
    """None unless the cells are strings or categories, with more than `FEW_LEVELS` levels."""
    if sort not in ("string", "category"):
        return None
    distinct = _distinct_strings(cells)
    if len(distinct) <= FEW_LEVELS:
        return None
    return StringSurvey(len(distinct), distinct[:: len(distinct) // SAMPLE_STRINGS + 1])


def find_spelling(cells: Cells) -> Spelling | None:
    """For a column of strings whose type nothing declares. None if they are levels or text."""
    strings = _distinct_strings(cells)
    is_many = len(strings) > FEW_LEVELS
    if not is_many and all(map(str.isdigit, strings)):  # so few are as good as levels
        return None
    try:
        spelling = _spelling_of(strings, len(cells))
    except Unreadable as error:
        if not is_many and not isinstance(error, Ambiguous):
            return None
        raise ValueError(
            f"{cells.name} {error}. Convert it first: see read_csv's decimal and thousands, and "
            f"pandas.to_datetime's format. {IF_LABELS}"
        ) from None
    if spelling is None:
        if is_many:
            _check_not_refused(strings, cells.name)
        return None
    try:
        spelling.read(cells.objects, cells.name)
    except Unreadable as error:
        if is_many:
            raise ValueError(f"{error} {IF_LABELS}") from None
        return None
    return spelling


def _distinct_strings(cells: Cells) -> list[str]:
    """Any other cell is spelled as Python would."""
    names, _ = cells.levels
    return [name[1:].strip() for name in names if name]


def _spelling_of(strings: list[str], n_cells: int) -> Spelling | None:
    found = values_and_gap_words(strings)
    if found is None:
        return None
    values, gap_words = found
    spelling = find_date_spelling(values) or find_number_spelling(values, n_cells)
    return spelling and replace(spelling, gap_words=gap_words)


def _check_not_refused(strings: list[str], name: str) -> None:
    for pattern, (what, remedy) in _REFUSED.items():
        if mostly_match(pattern, strings):
            example = next(string for string in strings if pattern.fullmatch(string))
            raise ValueError(
                f"{name} holds {what} as strings, such as {example[:40]!r}. {remedy} {IF_LABELS}"
            )
