"""What a column of many different strings spells: above all, values that a parser left unread."""

import re
from typing import NamedTuple

from .._checks import warn
from .cells import Cells
from .levels import FEW_LEVELS

SAMPLE_STRINGS = 500  # enough to tell what a column spells, and quick to match
MIN_MATCHING_SHARE = 0.9  # of the sample; the rest may be markers of gaps, such as "n/a"

# A currency or a comparison, such as "<", "USD " and "Rs. ".
_SIGN = r"([^\w\s]{1,2}|[a-z]{1,2}\$|(?-i:[A-Z]{3}) |[a-z]{2,3}\. ?|(rs|kr) )"
# Digits with any separators, and perhaps a unit: "1,234.50", "12 kg".
_AMOUNT = r"[-+]?[\d.,]*\d([\d.,'\s]*|e[-+]?\d+)(\s?[^\d\s]{1,5}| [^\d\s]{1,9}\d?)?"
# A quantity in several units: "6h 30m", "5ft 11in".
_DURATION = r"(\d+ ?(d|h|m|s|hrs?|mins?|secs?|days?|hours?|ft|in)[ ,]*){1,4}"
_NUMBER = re.compile(rf"{_SIGN}?\s?{_AMOUNT}|{_DURATION}", re.I)
_PLAIN_NUMBER = re.compile(r"-?\d+\.?\d*")

MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MONTH = rf"(\d\d?|{MONTH_NAME})"
_DAY = "|".join(
    [
        rf"\d{{4}}[-/. ]{_MONTH}[-/. ]\d\d?",  # 2024/01/31
        rf"\d\d?[-/. ]{_MONTH}[-/. ](\d\d){{1,2}}",  # 31.01.2024
        rf"{_MONTH} \d\d?(, \d{{4}}| \d{{4}}|(?= \d\d:))",  # March 3, 1999
        r"\d\d?[a-z]{3}(\d\d){1,2}",  # 25Mar2024
        r"\d{4}-\d\d",  # 2024-01
        r"\d{8}(?=T)",  # 20240131T210000
        r"\d+ days?(?=,? \d)",  # 0 days 03:10:40
        r"\d\d?:\d\d",  # 21:00
    ]
)
# Perhaps a weekday; the day; and perhaps a time with its zone.
_DATE = re.compile(rf"([a-z]+,? )?({_DAY})([T :,][-+\d:.,Z ]*([a-z]{{2,4}})?)?", re.I)
# A list as Python prints it, but not a word in brackets.
_LIST = re.compile(r"\[(.*[,\s].*|[-\d'\"].*|)\]", re.S)

_IF_LABELS = "If these are labels, name the column in categorical_features."


class StringSurvey(NamedTuple):
    """A look at the different strings of a training column."""

    n_distinct: int
    sample: list[str]  # evenly spaced among them, in sorted order
    misparsed_as: str | None = None  # "dates", "lists" or "numbers", if nearly all spell those
    warning: str | None = None  # which says so, and gives the remedy


def survey_strings(cells: Cells, sort: str) -> StringSurvey | None:
    """None unless the cells are strings or categories, with more than `FEW_LEVELS` levels."""
    if sort not in ("string", "category"):
        return None
    names, _ = cells.levels
    distinct = [name[1:].strip() for name in names if name]
    if len(distinct) <= FEW_LEVELS:
        return None
    sample = distinct[:: len(distinct) // SAMPLE_STRINGS + 1]
    if sort == "category":  # a categorical dtype was chosen, and so is no accident of parsing
        return StringSurvey(len(distinct), sample)
    for misparsed_as, pattern, describe in (
        ("dates", _DATE, _describe_dates),
        ("lists", _LIST, _describe_lists),
        ("numbers", _NUMBER, _describe_numbers),
    ):
        matches = list(filter(pattern.fullmatch, sample))
        if len(matches) >= MIN_MATCHING_SHARE * len(sample):
            warning = f"{cells.name} holds {describe(matches, distinct)}"
            return StringSurvey(len(distinct), sample, misparsed_as, warning)
    return StringSurvey(len(distinct), sample)


def warn_if_misparsed(survey: StringSurvey | None) -> None:
    """For the ``fit`` of a type that takes strings without reading what they spell."""
    if survey and survey.warning:
        warn(survey.warning)


def _describe_dates(matches: list[str], distinct: list[str]) -> str:
    return (
        f"dates as strings, such as {matches[0]!r}, and is ignored. Convert it with "
        f"pandas.to_datetime or to_timedelta, with errors='coerce' for gaps. {_IF_LABELS}"
    )


def _describe_lists(matches: list[str], distinct: list[str]) -> str:
    return (
        f"lists as strings, such as {matches[0][:40]!r}, which are not read as events. CSV loses "
        "lists: save the frame as Parquet, or save the events as rows."
    )


def _describe_numbers(matches: list[str], distinct: list[str]) -> str:
    """The examples show what stopped the parser: a unit or separator, or a cell of no number."""
    example = next((match for match in matches if not _PLAIN_NUMBER.fullmatch(match)), matches[0])
    odd_cell = next((string for string in distinct if not _NUMBER.fullmatch(string)), None)
    beside = "" if odd_cell is None else f", beside {odd_cell!r:.40}"
    return (
        f"numbers as strings, such as {example!r}{beside}, so it is read as {len(distinct)} "
        "unrelated levels, of which rare ones are ignored. Strip any units and use "
        "pandas.to_numeric, or to_timedelta, or read_csv's decimal, thousands and na_values. "
        f"{_IF_LABELS}"
    )
