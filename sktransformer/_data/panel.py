"""``series_features``: which series a row belongs to, and where in it the row stands.

The view `PAST` has one token for each row: its `Place`, and then the values of its columns. It
holds no target. A network looks those up in its own memory of the series.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._columns.cells import Cells
from .._columns.datetime import DAY, DatetimeColumn
from .._columns.levels import FALLBACK, Coder
from .._model.views import PAST, Sequences, Views
from .._segments import changes
from .._splitmix import mix
from . import seasons
from .aggregates import Summary
from .examples import Examples
from .frames import cells_by_column, take_rows
from .reading import Reader

N_PLACE = 3  # values of a token, before the table's
NEW_SERIES = -1
LEAST_SIZE = 3e-6  # of a series; standardised targets have six decimals
SEASON_SHARE = 0.75  # of the span, whose targets may show a season; the rest is for judging


class Place(NamedTuple):
    """The parts of the tokens of `PAST`."""

    series: Array  # (n,) numbers, or NEW_SERIES
    times: Array  # (n,) in steps
    distances: Array  # (n,) it may see the rows that are at least so many steps earlier
    table: Array  # (n, columns)

    @classmethod
    def of(cls, rows: Sequences) -> "Place":
        tokens = rows.values[rows.starts]
        return cls(tokens[:, 0].astype(np.intp), tokens[:, 1], tokens[:, 2], tokens[:, N_PLACE:])

    def subset(self, which: Array | slice) -> "Place":
        return Place(*(part[which] for part in self))

    def as_rows(self) -> Sequences:
        return Sequences.of_block(np.column_stack(self)[:, None])


@dataclass(frozen=True)
class Panel:
    """An `Expansion` of the `InputTransform`."""

    keys: list[int]  # the columns that name a series
    time: int  # the column of the time
    levels: list[list[str]]  # of each key
    hashes: Array  # sorted; that of each series' levels
    origin: float  # the first time, in seconds or in the column's own unit
    step: float  # likewise
    seasons: list[float]  # in steps
    horizon: int
    period: str = ""  # a unit of NumPy's dates, such as "3M"; any stamp within one is its start

    view = PAST

    @property
    def columns(self) -> list[int]:
        return [*self.keys, self.time]

    @property
    def parts(self) -> dict[str, list[int]]:
        return {PAST: self.columns}

    @property
    def summaries(self) -> list[Summary]:
        return []

    @cached_property
    def _coders(self) -> list[Coder]:
        return [Coder(levels, is_strict=False) for levels in self.levels]

    def parse(self, X: Reader, which: slice | Array) -> dict[str, Sequences]:
        """A token for each row: the code of each key, and the time in steps."""
        cells = list(cells_by_column(take_rows(X.source, which), X.name))
        values = []
        for number, coder in zip(self.keys, self._coders, strict=True):
            names, places = cells[number].levels
            values.append(np.array([coder.code(name) for name in names])[places])
        times = _start_of(self.period, _times(X, self.time, cells[self.time]))
        values.append((times - self.origin) / self.step)
        return {PAST: Sequences.of_block(np.column_stack(values)[:, None])}

    def expand(self, parsed: Views, table: Array) -> tuple[Array, dict[str, Sequences]]:
        """An explanation may have taken a row's key or time away. It is then a new series."""
        rows = parsed[PAST]
        tokens = np.full((len(table), len(self.columns)), np.nan)
        tokens[rows.lengths > 0] = rows.values[rows.starts[rows.lengths > 0]]
        hashes = _hash_codes(np.nan_to_num(tokens[:, :-1], nan=FALLBACK))
        series = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        is_known = (self.hashes[series] == hashes) & ~np.isnan(tokens[:, -1])
        series = np.where(is_known, series, NEW_SERIES)
        place = Place(series, np.nan_to_num(tokens[:, -1]), np.ones(len(table)), table)
        return table[:, :0], {PAST: place.as_rows()}

    def at_every_distance(self, examples: Examples) -> Examples:
        """The rows in turn are 1 to `horizon` steps ahead. Their order is that of their hashes."""
        place = Place.of(examples.rows[PAST])
        place = place._replace(distances=1.0 + np.arange(examples.n_rows) % self.horizon)
        return examples._replace(rows=Views(examples.rows | {PAST: place.as_rows()}))


def fit_panel(
    X: Reader,
    keys: list[int],
    time: int,
    rows: Array,
    targets: Array,
    sizes: Array,
    horizon: int | None,
) -> Panel:
    """From the ``rows`` of X that have weight.

    Each has a target that shows the seasons, and the ``sizes`` of its y over the scale of all.
    """
    cells = list(cells_by_column(take_rows(X.source, rows), X.name))
    key_levels = [cells[number].levels for number in keys]
    codes = np.array([places + 1 for _, places in key_levels]).reshape(len(keys), len(rows)).T
    hashes, series = np.unique(_hash_codes(codes), return_inverse=True)
    times = _times(X, time, cells[time])
    has_dates = _has_dates(X, time)
    if not has_dates:
        _check_is_no_calendar(times, cells[time])
    _check_pairs(cells, keys, time, series, _instants(X, time, cells[time]))

    _check_sizes(cells, keys, series, sizes)

    order = np.lexsort((times, series))
    starts = changes(series[order])
    gaps = np.diff(times[order])[~starts[1:]]
    if not gaps.any():
        raise ValueError(
            "series_features gives each row a series of its own, so no row has a past. Name only "
            "the columns that stay the same along a series, such as the shop and the item."
        )
    step = seasons.find_step(gaps[gaps > 0], has_dates)
    period = _period(step, times[order], starts) if has_dates else ""
    times = _start_of(period, times)
    steps = (times - times.min()) / step
    span = float(steps.max())
    found = seasons.calendar_seasons(step, span) if has_dates else []
    early = order[steps[order] <= SEASON_SHARE * span]
    by_series = np.split(early, np.flatnonzero(changes(series[early]))[1:])
    found = seasons.with_own_seasons(found, [(steps[one], targets[one]) for one in by_series])
    panel = Panel(
        keys=keys,
        time=time,
        levels=[names for names, _ in key_levels],
        hashes=hashes,
        origin=float(times.min()),
        step=step,
        seasons=found,
        horizon=seasons.usual_horizon(found, span),
        period=period,
    )
    if horizon is None:
        return panel
    if horizon > span:
        raise ValueError(
            f"horizon={horizon} is more than the {span:.0f} steps that the rows span, so no row "
            "could be learned from that far ahead. Lower it, or leave it at 'auto'."
        )
    return replace(panel, horizon=horizon)


def _period(step: float, times: Array, starts: Array) -> str:
    """The calendar's unit that a row stands for, unless a series has two rows in one."""
    period = ""
    months = round(step / seasons.MONTH, 6)
    if months in (1, 3, 6, 12):
        period = f"{months:.0f}M"
    elif step % DAY == 0:
        period = "D"
    return period if np.diff(_start_of(period, times))[~starts[1:]].all() else ""


def _start_of(period: str, seconds: Array) -> Array:
    if not period:
        return seconds
    stamps = np.floor(seconds).astype("datetime64[s]")
    return stamps.astype(f"datetime64[{period}]").astype(stamps.dtype).astype(np.float64)


def _check_is_no_calendar(times: Array, cells: Cells) -> None:
    """202412 and 202501 are one step apart, but 89 as numbers."""
    leading, last = np.divmod(times, 100)
    years = np.where(times < 1e7, leading, leading // 100)
    spells_dates = (years >= 1800) & (years <= 2200) & np.isin(last, np.arange(1, 54))
    if spells_dates.all() and np.ptp(leading) and np.ptp(last):
        raise ValueError(
            f"{cells.name} has numbers such as {times[-1]:.0f} that spell dates, so their "
            "differences are no steps. Convert it with pandas.to_datetime(..., format=...)."
        )


def _hash_codes(codes: Array) -> Array:
    """From (n, keys)."""
    hashes = np.zeros(len(codes), np.uint64)
    for column in codes.T.astype(np.uint64):
        hashes = mix(hashes + column)
    return hashes


def _has_dates(X: Reader, time: int) -> bool:
    return X.layout.kinds[time] == DatetimeColumn.kind


def _times(X: Reader, time: int, cells: Cells) -> Array:
    """On the wall clock, which the seasons of a day and a week follow."""
    column = X.layout.columns[time] if X.layout.columns else None
    if isinstance(column, DatetimeColumn):
        times = column.seconds(cells)
    else:
        times = (column.values(cells) if column else cells.numbers()).ravel()
    is_blank = ~np.isfinite(times)
    if is_blank.any():
        raise ValueError(
            f"{cells.name} has no time in {is_blank.sum()} row(s), but series_features needs each "
            "row's place in its series. Fill in the times, or drop those rows."
        )
    return times.astype(np.float64)


def _instants(X: Reader, time: int, cells: Cells) -> Array:
    """Like `_times`, but the hour that a clock repeats in autumn is two hours."""
    column = X.layout.columns[time] if X.layout.columns else None
    if isinstance(column, DatetimeColumn) and column.zone is not None:
        return cells.read_as(column.spelling).clock_seconds(0)
    return _times(X, time, cells)


def _check_sizes(cells: Sequence[Cells], keys: list[int], series: Array, sizes: Array) -> None:
    greatest = np.zeros((series.max() + 1, sizes.shape[1]))
    np.fmax.at(greatest, series, sizes)
    is_lost = np.asarray(((greatest > 0) & (greatest < LEAST_SIZE)).any(axis=1))
    if is_lost.any():
        row = is_lost[series].argmax()
        names = ", ".join(repr(cells[number].objects[row]) for number in keys)
        raise ValueError(
            f"In the series {names}, y is under {LEAST_SIZE:g} of its spread over all series, and "
            "would be lost in rounding. Fit on np.log1p(y), or fit the small series apart."
        )


def _check_pairs(
    cells: Sequence[Cells], keys: list[int], time: int, series: Array, times: Array
) -> None:
    order = np.lexsort((times, series))
    is_repeat = ~changes(series[order]) & ~changes(times[order])
    if not is_repeat.any():
        return
    row = order[is_repeat.argmax()]
    names = ", ".join(repr(cells[number].objects[row]) for number in keys)
    whose = f"the series {names}" if keys else "the one series"
    raise ValueError(
        f"X has several rows for {whose} at the time {cells[time].objects[row]}, and "
        f"{is_repeat.sum()} such repeats in all. Add the column that tells them apart to "
        "series_features, or merge them, as with groupby(...).sum()."
    )
