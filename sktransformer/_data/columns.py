"""A table's columns as ``fit`` found them, and the values that each becomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .._model.views import Sequences
from .cells import Cells, Zone, as_floats, cells_by_column
from .frames import is_plain
from .levels import Coder, factorise, format_1_name

DAY = 86_400
YEAR = 365.2425 * DAY
# What a date becomes. The cycles of the day, week and year each give a sine and a cosine.
TIME_PARTS = ("time", "hour", "hour", "weekday", "weekday", "season", "season", "day of month")
PERIODS = (np.inf, DAY, DAY, 7 * DAY, 7 * DAY, YEAR, YEAR, YEAR / 12)  # in seconds


class Summary(NamedTuple):
    """A value that sums up a column's words or events, and is appended to the table."""

    owner: int  # the number of that column
    name: str
    n_codes: int = 0  # 0 for a quantity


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

    @property
    def coder(self) -> Coder:
        if "_coder" not in self.__dict__:  # cached_property would take a lock, which forks inherit
            self.__dict__["_coder"] = Coder(self.levels, self.format_1)
        return self.__dict__["_coder"]

    def values(self, cells: Cells) -> Array:
        """(n, width). Of a text, only its length: its words go through an embedder."""
        if self.kind == "categorical":
            names, places = self._factorise(cells)
            codes = np.array([self.is_constant or self.coder.code(name) for name in names], int)
            codes = codes[places, None]
            return codes == np.arange(1, self.width + 1) if self.one_hot else codes
        if self.kind == "datetime":
            return time_parts(cells.clock_seconds(self.zone))[:, : self.n_time_parts]
        if self.kind == "text":
            return np.log1p([[len(text)] for text in as_texts(cells)])
        return cells.numbers()[:, None] if self.width else np.empty((len(cells.column), 0))

    def _factorise(self, cells: Cells) -> tuple[list[str], Array]:
        if self.format_1:
            return factorise(cells.as_array().tolist(), format_1_name)
        return cells.levels

    def check(self, cells: Cells, was_duration: bool = False) -> None:
        """Unseen levels are usual, but a column full of them was passed wrongly."""
        is_other_unit = cells.is_numeric if was_duration else cells.is_duration
        if is_other_unit and cells.sort == "number":
            then, now = ("durations", "plain numbers")[:: 1 if was_duration else -1]
            warn(
                f"{cells.name} held {then} in fit, but now holds {now}, so the numbers are taken "
                "for seconds. Pass it as in fit."
            )
        if self.kind == "text" and len(cells.column) >= 5 and cells.sort in ("number", "time"):
            warn(f"{cells.name} held text in fit, but not now. Pass it as in fit.")
        if len(cells.column) >= 5 and any(field.levels for field in self.fields):
            found = cells.events()[1]
            for field in (field for field in self.fields if field.name in found):
                field.check(found[field.name])
        if self.is_constant or not (known := next(filter(None, self.levels), "")):
            return
        names, places = self._factorise(cells)
        if not (unseen := [j for j, own in enumerate(names) if own and not self.coder.code(own)]):
            return
        counts = np.bincount(places)
        n_given = counts.sum() - (0 if names[0] else counts[0])  # the missing cells come first
        share, sorts = counts[unseen].sum() / n_given, (known[0], self.levels[-1][0])
        is_alien = share == 1 and not any(name.startswith(sorts) for name in names)
        message = (
            f"{cells.name} is {share:.0%} unseen levels, such as {names[unseen[0]][1:]!r}; in fit "
            f"it had levels {'of another type, ' * bool(is_alien)}such as {known[1:]!r}. All "
            "unseen levels are read alike. Spell them as in fit, or fit again."
        )
        if is_alien and (n_given >= 5 or not self.rare_share):  # else they may be rare ones
            raise ValueError(message)
        if is_alien or (n_given >= 5 and share > 0.5 + self.rare_share):
            warn(message)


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


def numbers_as_floats(table: Any, name: str) -> Array:
    """A frame or array of numbers alone. An error names the column, if there is one."""
    if isinstance(table, np.ndarray) and (table.ndim == 3 or is_plain(table)):
        return as_floats(table, name)
    if is_plain(table) and not np.isinf(values := table.to_numpy()).any():
        return as_floats(values, name)
    return np.stack([cells.numbers() for cells in cells_by_column(table, name)], 1, dtype=float)


def event_values(pairs: Iterable[tuple[Column, Cells]]) -> Sequences:
    """One sequence, with a channel for each field: its numbers, codes or seconds."""
    parts, first = [], None
    for column, cells in pairs:
        lengths, found = cells.events()
        first = first or (cells.name, lengths)
        for row in np.flatnonzero(lengths != first[1])[:1]:
            raise ValueError(
                f"{first[0]} has {first[1][row]} values in a row, and {cells.name} has "
                f"{lengths[row]}, but in fit they were fields of the same events. Give each event "
                "a value in both, if only None."
            )
        names = [field.name for field in column.fields]
        if found.keys().isdisjoint(names) and any(own.sort != "blank" for own in found.values()):
            raise ValueError(f"{cells.name} has other fields than in fit. Pass it as in fit.")
        for field in column.fields:
            own = found.get(field.name) or Cells(np.full(lengths.sum(), np.nan), cells.name)
            is_time = field.kind == "datetime"
            parts.append(own.clock_seconds(field.zone) if is_time else field.values(own))
    return Sequences.packed(np.column_stack(parts).astype(np.float64), lengths)
