"""A table's columns as ``fit`` found them, and the values that each becomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .cells import Cells, Zone, as_floats
from .frames import duration_columns, is_plain, take_rows
from .levels import FALLBACK, Coder, factorise, format_1_name

DAY = 86_400
YEAR = 365.2425 * DAY
# What a date becomes. The cycles of the day, week and year each give a sine and a cosine.
TIME_PARTS = ("time", "hour", "hour", "weekday", "weekday", "season", "season", "day of month")
PERIODS = (np.inf, DAY, DAY, 7 * DAY, 7 * DAY, YEAR, YEAR, YEAR / 12)  # in seconds
CHECKED_ROWS = 1000  # for levels that are mostly unseen


@dataclass(frozen=True)
class Column:
    """Saved models store these fields by name."""

    kind: str = "numeric"  # or "categorical", "datetime", "text", "sequence" or "ignored"
    levels: Sequence[str] = ()
    one_hot: bool = False  # a value for each level, in place of one code
    format_1: bool = False  # its levels are named, and matched, as that format did
    rare_share: float = 0.0  # of the filled training cells, whose levels got no code of their own
    is_constant: bool = False  # it had one level throughout, so no other can have an effect
    zone: Zone = None
    n_time_parts: int = len(TIME_PARTS)  # format 2 had fewer
    fields: Sequence["Column"] = ()  # of a sequence's events ...
    name: str = ""  # ... each of which has a name, unless it is the only one

    @property
    def width(self) -> int:
        if self.one_hot:
            return max(len(self.levels), 1)
        return {"datetime": self.n_time_parts, "sequence": 0, "ignored": 0}.get(self.kind, 1)

    @property
    def n_codes(self) -> int:
        """0 unless the column's value is a code."""
        return len(self.levels) + 1 if self.kind == "categorical" and not self.one_hot else 0

    def values(self, cells: Cells) -> Array:
        """(n, width). Of a text, only its length: its words go through an embedder."""
        if self.kind == "categorical":
            names, places = self.factorise(cells)
            codes = np.array([self.is_constant or self.coder.code(name) for name in names], int)
            codes = codes[places, None]
            return codes == np.arange(1, self.width + 1) if self.one_hot else codes
        if self.kind == "datetime":
            return time_parts(cells.clock_seconds(self.zone))[:, : self.n_time_parts]
        if self.kind == "text":
            return np.log1p([[len(text)] for text in as_texts(cells)])
        return cells.numbers()[:, None]

    def factorise(self, cells: Cells) -> tuple[list[str], Array]:
        if self.format_1:
            return factorise(cells.as_array().tolist(), format_1_name)
        return factorise(cells.objects)

    @property
    def coder(self) -> Coder:
        if "_coder" not in self.__dict__:  # cached_property would take a lock, which forks inherit
            self.__dict__["_coder"] = Coder(self.levels, self.format_1)
        return self.__dict__["_coder"]


def time_parts(seconds: Array) -> Array:
    """(n, `TIME_PARTS`). The time is in years from 2020, and a month runs from -1 to 1."""
    turns = seconds % DAY / DAY, seconds // DAY % 7 / 7, seconds / YEAR % 1
    waves = [wave(2 * np.pi * turn) for turn in turns for wave in (np.sin, np.cos)]
    days = np.nan_to_num(seconds // DAY).astype("M8[D]")
    first, following = ((days.astype("M8[M]") + k).astype("M8[D]") for k in (0, 1))
    in_month = 2 * ((days - first) / (following - 1 - first)) - 1 + 0 * seconds
    return np.column_stack([seconds / YEAR - 50, *np.round([*waves, in_month], 9)])


def as_texts(cells: Cells) -> list[str]:
    return ["" if cell is None else str(cell) for cell in cells.objects]


def table_as_floats(table: Any, columns: Sequence[Column], name: str) -> Array:
    """(n, the columns' widths). No ``columns`` means that all are numbers."""
    if not columns and is_plain(table):
        if isinstance(table, np.ndarray):
            return as_floats(table, name)
        if not np.isinf(values := table.to_numpy()).any():  # else name the column, below
            return as_floats(values, name)
    parts = [
        column.values(Cells(table, number, name))
        for number, column in enumerate(columns or [Column()] * table.shape[1])
        if column.width
    ]
    return np.hstack([np.empty((len(table), 0)), *parts], dtype=np.float64)


def check_durations(table: Any, fitted: Sequence[int], name: str) -> None:
    """A duration is read in seconds, and a plain number in its place may have any unit."""
    for number in sorted(set(fitted) ^ set(duration_columns(table))):
        cells = Cells(take_rows(table, slice(0, CHECKED_ROWS)), number, name)
        if cells.sort == "number" and (number not in fitted or cells.is_numeric):
            then, now = ("durations", "plain numbers")[:: 1 if number in fitted else -1]
            warn(
                f"{cells.name} held {then} in fit, but now holds {now}, so the numbers are taken "
                "for seconds. Pass it as in fit."
            )


def check_levels(table: Any, columns: Sequence[Column], name: str) -> None:
    """Unseen levels are usual, but a column full of them was passed wrongly."""
    table = take_rows(table, slice(0, CHECKED_ROWS)) if columns else table
    for number, column in enumerate(columns):
        if column.kind == "text" and len(table) >= 5:
            cells = Cells(table, number, name)
            if cells.sort in ("number", "time"):
                warn(f"{cells.name} held text in fit, but not now. Pass it as in fit.")
        if column.kind != "categorical" or not (fitted := list(filter(None, column.levels[:2]))):
            continue
        cells = Cells(table, number, name)
        names, places = column.factorise(cells)
        if not names[0]:  # the missing cells
            names, places = names[1:], places[places > 0] - 1
        is_unseen = np.array([column.coder.code(level) == FALLBACK for level in names], bool)
        if not is_unseen.any():
            continue
        example, share = names[is_unseen.argmax()], is_unseen[places].mean()
        sorts = fitted[0][0], column.levels[-1][0]
        if is_unseen.all() and not any(level[0] in sorts for level in names):
            message = (
                f"{cells.name} has values such as {example[1:]!r}, but in fit its levels "
                f"were of another type, such as {fitted[0][1:]!r}. Pass it as in fit."
            )
            if len(places) >= 5 or not column.rare_share:
                raise ValueError(message)
            warn(message)  # they may be among the rare ones
        elif len(places) >= 5 and share > 0.5 + column.rare_share:
            warn(
                f"{cells.name} is {share:.0%} unseen levels, such as {example[1:]!r}; in fit it "
                f"had levels such as {fitted[0][1:]!r}. All unseen levels are read alike. Spell "
                "them as in fit, or fit again."
            )
