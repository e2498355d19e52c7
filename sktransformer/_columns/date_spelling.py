"""Dates as people write them: "31.01.2024", "1 Apr 2024", "1/31/24". dateutil reads them."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from typing import ClassVar

from dateutil import parser

from .spelling import Ambiguous, Spelling, Unreadable, mostly_match

YEARS_AHEAD = 10  # of the fit, at most, that a year of two digits may mean
_DEFAULT = dt.datetime(2000, 1, 1)  # gives what a string leaves out, such as a month's day

_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH = rf"(\d\d?|{_MONTH_NAME})"
_DAY = r"\d\d?(st|nd|rd|th)?"
_FORMS = [
    rf"\d{{4}}[-/. ]{_MONTH}[-/. ]\d\d?",  # 2024/01/31
    r"\d\d?[-/.]\d\d?[-/.](\d\d){1,2}",  # 31.01.2024
    rf"{_DAY}[-/. ]* ?{_MONTH_NAME}[-/., ]* ?(\d\d){{1,2}}",  # 1 Apr 2024, 25Mar2024
    rf"{_MONTH_NAME}[-/ ]{_DAY}([-/, ]+\d{{4}}|(?= \d\d:))",  # March 3, 1999
    rf"{_MONTH_NAME}[-/, ]+\d{{4}}|\d{{4}}[-/](0[1-9]|1[0-2])|(0[1-9]|1[0-2])/\d{{4}}",  # a month
    r"\d{8}(?=T)",  # 20240131T210000
    r"\d\d?:\d\d",  # 21:00
]
# Perhaps a weekday; the day; and perhaps a time with its zone.
_DATE = re.compile(
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_FORMS)})"
    r"([T :,][-+\d:.,Z ]*([a-z]{2,4} ?)*[-+\d:]*)?",
    re.I,
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")  # `fromisoformat` would also take codes of 8 digits
_THREE_NUMBERS = re.compile(r"(?:[a-z]+,? )?(\d\d?)[-/.](\d\d?)[-/.](\d+)", re.I)


@dataclass(frozen=True, kw_only=True)
class DateSpelling(Spelling):
    remedy: ClassVar[str] = "pandas.to_datetime and its format"

    day_first: bool | None = None  # None if no date in fit began with its day or month as a number
    first_year: int = 1950  # of the hundred that two digits may mean

    def parse(self, string: str) -> dt.datetime:
        numbers = _THREE_NUMBERS.match(string)
        if numbers and self.day_first is None:
            raise ValueError("is spelled unlike the dates in fit, so its order is not known")
        try:
            time = self._parse(string, day_first=bool(numbers and self.day_first))
        except ValueError:
            raise ValueError("is not a date") from None
        if numbers and time.day != int(numbers[1 if self.day_first else 2]):  # dateutil swaps them
            first = "day" if self.day_first else "month"
            raise ValueError(f"does not have the {first} first, as the column's other dates do")
        return time

    def _parse(self, string: str, day_first: bool) -> dt.datetime:
        if _ISO_DATE.match(string) and not string[-1].isalpha():  # fifty times as quick
            return dt.datetime.fromisoformat(string)
        if not _DATE.fullmatch(string):  # dateutil would make a date of any number
            raise ValueError(string)
        # A zone that is only named, such as EST, leaves the clock as it is written.
        time = parser.parse(
            string, default=_DEFAULT, dayfirst=day_first, tzinfos=lambda _, offset: offset
        )
        if str(time.year) in string or ":" in string[:3]:
            return time
        return time.replace(year=self.first_year + (time.year - self.first_year) % 100)


def find_date_spelling(strings: list[str]) -> DateSpelling | None:
    """From a column's distinct strings that have digits. None if they are no dates."""
    if not mostly_match(_DATE, strings):
        return None
    spelling = DateSpelling(first_year=dt.date.today().year + YEARS_AHEAD - 99)
    matches = list(filter(None, map(_THREE_NUMBERS.match, strings)))
    return replace(spelling, day_first=_is_day_first(matches)) if matches else spelling


def _is_day_first(matches: list[re.Match]) -> bool:
    days_first = [match.string for match in matches if int(match[1]) > 12]
    months_first = [match.string for match in matches if int(match[2]) > 12]
    example = matches[0].string
    if days_first and months_first:
        raise Unreadable(
            f"has dates in two orders, such as {days_first[0]!r} and {months_first[0]!r}"
        )
    has_short_years = all(len(match[3]) <= 2 for match in matches)
    # Days take more values than years do, which shows where the year is.
    n_firsts = len({match[1] for match in matches})
    n_lasts = len({match[3] for match in matches})
    may_end_in_days = n_lasts >= n_firsts and all(1 <= int(match[3]) <= 31 for match in matches)
    if has_short_years and may_end_in_days and not months_first:
        raise Unreadable(f"has dates such as {example!r}, and no cell shows which is the year")
    if not days_first and not months_first:
        raise (Unreadable if has_short_years else Ambiguous)(
            f"has dates such as {example!r}, and no cell shows whether day or month comes first"
        )
    return bool(days_first)
