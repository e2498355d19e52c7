"""Dates and times."""

import datetime as dt
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, cast
from zoneinfo import ZoneInfo

import numpy as np
from numpy import ndarray as Array

from .base import Column, TrainingCells
from .cells import Cells, Zone
from .date_spelling import DateSpelling

DAY = 86_400  # in seconds, as all times here are
YEAR = 365.2425 * DAY  # the mean of the Gregorian calendar
# What a date becomes. The cycles of the day, week and year each give a sine and a cosine.
TIME_PARTS = ("time", "hour", "hour", "weekday", "weekday", "season", "season", "day of month")
PERIODS = (np.inf, DAY, DAY, 7 * DAY, 7 * DAY, YEAR, YEAR, YEAR / 12)  # of each of those parts
ORIGIN_YEARS = 50  # from 1970 to 2020, so that the times of usual dates are small numbers
CYCLE_DECIMALS = 9  # without rounding, a cycle that is constant would vary in its last bits

CALENDAR_DAYS = 146_097  # in 400 years, after which the calendar repeats
# The day on which each month of those years starts, from December 1969, with one to spare.
MONTH_STARTS = np.arange(-1, 4802).astype("M8[M]").astype("M8[D]").astype(float)
# A graph knows the changes of a zone's clock on these days, from about 1900 to 2100.
ZONE_DAYS = range(-70 * 366 * DAY, 131 * 365 * DAY, DAY)


@dataclass(frozen=True)
class DatetimeColumn(Column):
    """The `TIME_PARTS` of each cell, on the wall clock of the zone that it had in ``fit``."""

    kind: ClassVar[str] = "datetime"

    zone: Zone = None
    n_time_parts: int = len(TIME_PARTS)  # format 2 had fewer
    offsets: Sequence[int] = ()  # from UTC, of times that name no zone; see `Cells.clock_seconds`
    spelling: DateSpelling = field(default_factory=DateSpelling)

    @classmethod
    def recognises(cls, training: TrainingCells) -> bool:
        return training.sort == "time" or isinstance(training.spelling, DateSpelling)

    @classmethod
    def fit(cls, training: TrainingCells) -> Column:
        spelling = cast(DateSpelling, training.spelling or DateSpelling())
        cells = training.cells.read_as(spelling)
        zone = cells.zone
        return cls(zone=zone, offsets=[] if zone is None else cells.offsets, spelling=spelling)

    @property
    def width(self) -> int:
        return self.n_time_parts

    def values(self, cells: Cells) -> Array:
        return time_parts(self.seconds(cells))[:, : self.width]

    def seconds(self, cells: Cells) -> Array:
        """Since 1970, on the wall clock."""
        return cells.read_as(self.spelling).clock_seconds(self.zone, self.offsets)

    def field_values(self, cells: Cells) -> Array:
        """Seconds, from which a history finds the order of its events and their gaps."""
        return cells.read_as(self.spelling).clock_seconds(self.zone)

    def value_names(self, label: str) -> list[str]:
        return [f"{label}: {part}" for part in TIME_PARTS[: self.width]]

    def trace(self, xp: Any, cells: Any) -> Any:
        """The input is in seconds since 1970, and in UTC if the column has one zone or offset."""
        if isinstance(self.zone, str):
            seconds = cells + _trace_utc_offsets(xp, cells, ZoneInfo(self.zone))
        elif len(self.offsets) > 1:
            seconds = cells
        else:
            seconds = cells + float(self.zone or 0)
        return _trace_time_parts(xp, seconds)[:, : self.width]


def time_parts(seconds: Array) -> Array:
    """(n, `TIME_PARTS`). The time is in years from 2020, and a month runs from -1 to 1."""
    days = seconds // DAY
    cycles = []
    for phase in (seconds % DAY / DAY, days % 7 / 7, seconds / YEAR % 1):
        angle = 2 * np.pi * phase
        cycles += [np.sin(angle), np.cos(angle)]
    cycles.append(_place_in_month(days))
    return np.column_stack([seconds / YEAR - ORIGIN_YEARS, *np.round(cycles, CYCLE_DECIMALS)])


def _place_in_month(days: Array) -> Array:
    """From -1 on a month's first day to 1 on its last, given the days since 1970."""
    is_missing = np.isnan(days)
    dates = np.where(is_missing, 0, days).astype("M8[D]")
    months = dates.astype("M8[M]")
    first_day = months.astype("M8[D]")
    last_day = (months + 1).astype("M8[D]") - 1
    return np.where(is_missing, np.nan, 2 * ((dates - first_day) / (last_day - first_day)) - 1)


def _trace_time_parts(xp: Any, seconds: Any) -> Any:
    """As `time_parts`, from (n, 1) seconds."""
    days = xp.floor(seconds / DAY)
    cycles = []
    for phase in (seconds / DAY - days, days / 7 - xp.floor(days / 7), seconds / YEAR):
        # The cosine is the sine a quarter of a cycle later.
        cycles += [xp.sin(2 * np.pi * (phase + shift)) for shift in (0, 0.25)]
    cycles.append(_trace_place_in_month(xp, days))
    precision = 10.0**CYCLE_DECIMALS
    rounded = xp.round(xp.concat(cycles, axis=1) * precision) / precision
    return xp.concat([seconds / YEAR - ORIGIN_YEARS, rounded], axis=1)


def _trace_place_in_month(xp: Any, days: Any) -> Any:
    """As `_place_in_month`. ONNX has no calendar, so the month is looked up in `MONTH_STARTS`."""
    days = days - CALENDAR_DAYS * xp.floor(days / CALENDAR_DAYS)
    guess = xp.filled(xp.floor(days * (12 * DAY / YEAR) + 0.5))  # the month, or the one before
    month = xp.where(days < xp.rows(MONTH_STARTS, guess + 1), guess, guess + 1)
    first_day = xp.rows(MONTH_STARTS, month)
    last_day = xp.rows(MONTH_STARTS, month + 1) - 1
    return 2 * (days - first_day) / (last_day - first_day) - 1


def _trace_utc_offsets(xp: Any, seconds: Any, zone: ZoneInfo) -> Any:
    """The (n, 1) seconds by which the zone is ahead of UTC: the sum of its changes so far."""
    changes = _clock_changes(zone)
    offsets = [_utc_offset(zone, time) for time in [ZONE_DAYS[0], *changes]]
    steps = np.diff(offsets, prepend=0)[:, None]
    has_passed = seconds >= np.r_[-np.inf, changes]
    return xp.dot(xp.astype(has_passed, xp.float64), steps)


def _clock_changes(zone: ZoneInfo) -> list[int]:
    """The times at which the zone's offset changes. `zoneinfo` does not list them."""
    changes = []
    offset = _utc_offset(zone, ZONE_DAYS[0])
    for day in ZONE_DAYS:
        next_offset = _utc_offset(zone, day + DAY)
        if next_offset != offset:
            changes.append(_first_second_with(next_offset, zone, day))
            offset = next_offset
    return changes


def _first_second_with(offset: float, zone: ZoneInfo, day: int) -> int:
    """By bisection, within the 24 hours from the time ``day``."""
    seconds = range(day, day + DAY)
    return day + bisect(seconds, False, key=lambda time: _utc_offset(zone, time) == offset)


def _utc_offset(zone: ZoneInfo, seconds: int) -> float:
    time = dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=seconds)
    offset = time.astimezone(zone).utcoffset()
    return offset.total_seconds() if offset else 0.0
