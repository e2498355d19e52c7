"""A table's sequences, as summaries among its columns and as a view of their own.

Evenly sampled numbers become a view like any other series. Other events become tokens that hold
their fields, their timing and the row's static columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray as Array
from scipy.stats import rankdata

from .._model.views import EVENTS, SERIES, TABLE, Sequences, Views
from .._segments import bounds, ranks
from . import aggregates
from .columns import TIME_PARTS, Column, time_parts
from .expansion import Summary
from .reading import Reader
from .scaling import Scaling, fit_scaling, fit_whole_scaling, standardise

MAX_TOKENS = 128  # attention sees a row's latest events; the summaries cover them all
MAX_LEVELS = 48  # of a field, that get summaries of their own
MAX_STATIC = 24  # of the table's values, that each event's token repeats
LAST_LEVELS = 3  # of a field, that join the table as categories
SAMPLE_EVENTS = 200_000
MEASURES = (
    0.5  # a level says what a number measures, if it explains this much of its ranks' variance
)


@dataclass(frozen=True)
class History:
    """An `Expansion`, for one sequence of events."""

    columns: list[int]
    fields: list[Column]
    owners: list[int]  # each field's column
    time: int | None  # the field that says when an event happened
    time_unit: float  # its usual step
    is_series: bool  # the other fields are numbers, and evenly sampled
    common: list[Array]  # each field's commonest codes
    keys: list[int | None]  # for each field, the one whose level says what it measures, and ...
    by_key: list[Array | None]  # ... its centre and scale at each of those levels, (2, codes)
    static: Array  # places in the table ...
    static_counts: Array  # ... and their numbers of codes
    has_codes: bool  # the table's networks can read them
    token_scaling: Scaling | None = None
    summary_scaling: Scaling | None = None

    @property
    def view(self) -> str:
        return f"{SERIES if self.is_series else EVENTS} {self.columns[0]}"

    @property
    def parts(self) -> dict[str, list[int]]:
        return {self.view: self.owners}

    @property
    def summaries(self) -> list[Summary]:
        one_empty_row = Sequences(np.empty((0, len(self.fields))), *np.zeros((2, 1), np.intp))
        return [summary for summary, _ in self._summaries(one_empty_row)]

    def code_counts(self, view: str) -> Array | None:
        if view != self.view or self.is_series:
            return None
        own = [field.n_codes for j, field in enumerate(self.fields) if j != self.time]
        n_others = len(self.token_scaling.centre.T) - len(own) - len(self.static)  # type: ignore[union-attr]
        return np.concatenate([own, self.static_counts, np.zeros(n_others)]).astype(np.intp)

    def parse(self, X: Reader, which: slice | Array) -> dict[str, Sequences]:
        events = X.events(self.columns, which)
        return {self.view: events._replace(values=events.values[self.order(events)])}

    def order(self, events: Sequences) -> Array:
        """By date, if there is one. An event without it keeps its place after the one before."""
        places = np.arange(len(events.values))
        if self.time is None or self.fields[self.time].kind != "datetime":
            return places
        times = events.values[:, self.time]
        dated = np.maximum.accumulate(
            np.where(np.isnan(times) & (ranks(events.lengths) > 0), 0, places)
        )
        return np.lexsort(
            (np.nan_to_num(times[dated], nan=-np.inf), aggregates.row_numbers(events))
        )

    def expand(self, parsed: Views) -> tuple[Array, dict[str, Sequences]]:
        events = parsed[self.view]
        table = Sequences.of_table(np.column_stack([own for _, own in self._summaries(events)]))
        tokens = standardise(self.tokens(events, parsed[TABLE]), self.token_scaling)
        return standardise(table, self.summary_scaling).as_table(), {self.view: tokens}

    def tokens(self, events: Sequences, table: Sequences) -> Sequences:
        """Channels: each field but the time, the static columns, and then the timing."""
        channels = [self._comparable(events, j) for j in range(len(self.fields)) if j != self.time]
        if self.is_series:
            return events._replace(values=np.column_stack(channels))
        n_later = np.repeat(events.lengths, events.lengths) - 1 - ranks(events.lengths)
        timing = [np.log1p(n_later), n_later == 0, n_later == 1]
        if self.time is not None:
            times = events.values[:, self.time]
            timing += [self._duration(f(events, times)) for f in (aggregates.gaps, aggregates.ages)]
            timing += list(time_parts(times).T[1:]) if self._has_dates else [times]
        kept, lengths = n_later < MAX_TOKENS, np.minimum(events.lengths, MAX_TOKENS)
        static = np.repeat(table.as_table()[:, self.static], lengths, axis=0).T
        values = [*(own[kept] for own in channels), *static, *(own[kept] for own in timing)]
        return Sequences(np.column_stack(values), bounds(lengths)[:-1], lengths)

    @property
    def _has_dates(self) -> bool:
        return self.time is not None and self.fields[self.time].kind == "datetime"

    def _duration(self, differences: Array) -> Array:
        """Logarithmic, since gaps may be seconds or months."""
        return np.arcsinh(differences / self.time_unit)

    def _comparable(self, events: Sequences, j: int) -> Array:
        """A field in units that all events share. A further date counts from the event's own."""
        values, key, by_key = events.values[:, j], self.keys[j], self.by_key[j]
        if self.fields[j].kind == "datetime":
            return self._duration(values - events.values[:, self.time])
        if key is None or by_key is None:
            return values
        centre, scale = by_key[:, np.nan_to_num(events.values[:, key]).astype(np.intp)]
        return (values - centre) / scale

    def _levels(self, events: Sequences, j: int) -> tuple[Array, list[str]]:
        """Each event's place among a field's common levels, or -1; and their names."""
        field, places = self.fields[j], np.full(self.fields[j].n_codes, -1)
        places[self.common[j]] = np.arange(len(self.common[j]))
        names = [field.levels[code - 1][1:] for code in self.common[j]]
        return places[np.nan_to_num(events.values[:, j]).astype(np.intp)], names

    def _summaries(self, events: Sequences) -> Iterator[tuple[Summary, Array]]:
        yield Summary(self.columns[0], "count"), np.log1p(events.lengths)
        n_later = np.repeat(events.lengths, events.lengths) - 1.0 - ranks(events.lengths)
        ages = np.log1p(n_later)
        if self.time is not None:  # the count of later events parts those of one time
            ages = self._duration(aggregates.ages(events, events.values[:, self.time])) + 0.1 * ages
        for j, (field, owner) in enumerate(zip(self.fields, self.owners, strict=True)):
            values, key, prefix = (
                events.values[:, j],
                self.keys[j],
                f"{field.name} " * bool(field.name),
            )
            if j == self.time:
                found = self._of_time(events, values)
            elif field.n_codes:
                found = aggregates.of_levels(events, *self._levels(events, j), ages)
                for count in range(LAST_LEVELS * self.has_codes):
                    codes = np.nan_to_num(
                        aggregates.from_end(events, values, count), nan=field.n_codes
                    )
                    yield (
                        Summary(owner, f"{prefix}{count} before the last", field.n_codes + 1),
                        codes,
                    )
            elif key is not None:
                found = aggregates.of_number_by_level(events, values, *self._levels(events, key))
            else:
                found = aggregates.of_number(events, self._comparable(events, j))
            yield from ((Summary(owner, prefix + name), own) for name, own in found)

    def _of_time(self, events: Sequences, times: Array) -> aggregates.Named:
        found = dict(aggregates.of_number(events, times))
        yield "span", self._duration(found["greatest"] - found["least"])
        latest = time_parts(found["greatest"]).T if self._has_dates else [found["greatest"]]
        yield from zip((f"last {part}" for part in TIME_PARTS), latest, strict=False)
        gaps = dict(aggregates.of_number(events, self._duration(aggregates.gaps(events, times))))
        yield from (
            (f"{name} gap", gaps[name]) for name in ("last", "last but one", "mean", "greatest")
        )


@dataclass(frozen=True)
class WideSeries:
    """An `Expansion`, for a run of a table's columns that are the steps of one series."""

    first_column: int
    start: int  # the run's places in the table
    stop: int
    parts = property(lambda self: {})
    summaries = property(lambda self: [])

    def parse(self, X: Reader, which: slice | Array) -> dict[str, Sequences]:
        return {}

    def expand(self, parsed: Views) -> tuple[Array, dict[str, Sequences]]:
        table = parsed[TABLE].as_table()
        steps = np.ascontiguousarray(table[:, self.start : self.stop])
        return table[:, :0], {f"{SERIES} {self.first_column}": Sequences.of_table(steps)}

    def code_counts(self, view: str) -> None:
        return None


def fit_history(
    X: Reader, numbers: list[int], rows: Array, table: Sequences, has_codes: bool
) -> History:
    """From the first of these rows of X, whose standardised and packed ``table`` is given."""
    columns, counts = X.layout.columns, X.layout.code_counts
    fields = [field for number in numbers for field in columns[number].fields]
    events = X.events(numbers, rows[:256])
    n_rows = max(int(SAMPLE_EVENTS / max(events.lengths.mean(), 1)), 256)
    events = X.events(numbers, rows[:n_rows])
    time = _time_field(events, fields)
    steps = (
        np.abs(aggregates.gaps(events, events.values[:, time])) if time is not None else np.ones(1)
    )
    steps = steps[~np.isnan(steps)]
    unit = float(np.quantile(steps[steps > 0], 0.1)) if steps.any() else 1.0
    others = [field.kind for j, field in enumerate(fields) if j != time]
    is_even = bool(steps.size) and np.allclose(steps, unit, rtol=0.01)
    keys = [None if j == time else _key_field(events, fields, j) for j in range(len(fields))]
    history = History(
        columns=numbers,
        fields=fields,
        owners=[number for number in numbers for _ in columns[number].fields],
        time=time,
        time_unit=unit,
        is_series=is_even and set(others) == {"numeric"} and events.lengths.mean() >= 6,
        common=[_common_codes(events.values[:, j], field) for j, field in enumerate(fields)],
        keys=keys,
        by_key=[
            None if k is None else _by_key(events, j, k, fields[k]) for j, k in enumerate(keys)
        ],
        static=np.arange(len(counts))[:MAX_STATIC],
        static_counts=counts[:MAX_STATIC],
        has_codes=has_codes,
    )
    events = events._replace(values=events.values[history.order(events)])
    tokens = history.tokens(events, table.take(slice(n_rows)))
    summaries = Sequences.of_table(np.column_stack([own for _, own in history._summaries(events)]))
    is_code = np.array([[summary.n_codes > 0] for summary in history.summaries])
    history = replace(
        history,
        token_scaling=fit_whole_scaling(tokens),
        summary_scaling=replace(fit_whole_scaling(summaries, per_position=True), is_code=is_code),
    )
    if (channels := history.code_counts(history.view)) is None or history.token_scaling is None:
        return history
    return replace(
        history, token_scaling=replace(history.token_scaling, is_code=channels[None] > 0)
    )


def _time_field(events: Sequences, fields: Sequence[Column]) -> int | None:
    """The date that is most often in order; else, beside other fields, a number that never falls."""
    steps = [aggregates.gaps(events, own) for own in events.values.T]
    if dates := [j for j, field in enumerate(fields) if field.kind == "datetime"]:
        return min(dates, key=lambda j: np.sum(steps[j] < 0))
    numbers = [j for j, field in enumerate(fields) if field.kind == "numeric" and len(fields) > 1]
    return next((j for j in numbers if (steps[j] > 0).any() and not (steps[j] < 0).any()), None)


def _key_field(events: Sequences, fields: Sequence[Column], j: int) -> int | None:
    known = events.values[~np.isnan(events.values[:, j])]
    if fields[j].kind != "numeric" or not len(known):
        return None
    centred = rankdata(known[:, j]) - (len(known) + 1) / 2

    def explained(key: int) -> float:
        codes = known[:, key].astype(np.intp)
        return float(np.sum(np.bincount(codes, centred) ** 2 / (np.bincount(codes) + 5)))

    key = max((k for k, field in enumerate(fields) if field.n_codes), key=explained, default=None)
    return key if key is not None and explained(key) > MEASURES * centred @ centred else None


def _common_codes(codes: Array, field: Column) -> Array:
    counts = (
        np.bincount(codes.astype(np.intp), minlength=field.n_codes)[1:]
        if field.n_codes
        else codes[:0]
    )
    return np.sort(1 + np.argsort(-counts, kind="stable")[:MAX_LEVELS])


def _by_key(events: Sequences, j: int, key: int, field: Column) -> Array:
    """A level that is not common has no usual value, and so gives none."""
    out = np.full((2, field.n_codes), np.nan)
    for code in _common_codes(events.values[:, key], field):
        if len(own := events.values[events.values[:, key] == code, j : j + 1]):
            scaling = fit_scaling(Sequences.of_table(own), np.ones(len(own)))
            out[:, code] = scaling.centre.item(), scaling.scale.item()
    return out
