"""A table's sequences, as summaries among its columns and as a view of their own.

Evenly sampled numbers become a view like any other series. Other events become tokens that hold
their fields, their timing and the row's static columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray as Array
from scipy.stats import rankdata

from .._model.views import EVENTS, SERIES, Sequences, Views
from .._segments import ranks
from . import aggregates
from .aggregates import ages, count_later, gaps
from .cells import cells_by_column
from .columns import TIME_PARTS, Column, Summary, time_parts
from .reading import Reader
from .scaling import Scaling, fit_scaling, fit_whole_scaling, standardise

MAX_TOKENS = 128  # attention sees a row's latest events; the summaries cover them all
MAX_LEVELS = 48  # of a field, that get summaries of their own
MAX_STATIC = 24  # of the table's values, that each event's token repeats
LAST_LEVELS = 3  # of a field, that join the table as categories
SAMPLE_EVENTS = 200_000
MEASURES = 0.5  # a level says what a number measures, if it explains this much of its ranks


@dataclass(frozen=True)
class History:
    """One sequence of events; an `Expansion` of the `InputTransform`."""

    columns: list[int]
    fields: list[Column]
    owners: list[int]  # each field's column
    time: int | None  # the field that says when an event happened
    time_unit: float  # its usual step
    is_series: bool  # the other fields are numbers, and evenly sampled
    common: list[Array]  # each field's commonest codes
    keys: list[int | None]  # for each field, the one whose level says what it measures, and ...
    by_key: list[Array | None]  # ... its centre and scale at each of those levels, (2, codes)
    static: Array  # places in the table
    has_codes: bool  # the table's networks can read them
    code_counts: Array | None = None  # in each channel of the tokens, unless they are a series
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
        one_empty_row = Sequences.packed(np.empty((0, len(self.fields))), np.zeros(1, np.intp))
        return [summary for summary, _ in self._summaries(one_empty_row)]

    def parse(self, X: Reader, which: slice | Array) -> dict[str, Sequences]:
        events = X.events(self.columns, which)
        return {self.view: events._replace(values=events.values[self.order(events)])}

    def order(self, events: Sequences) -> Array:
        """By date, if there is one. An event without it keeps its place after the one before."""
        places = np.arange(len(events.values))
        if not self._has_dates:
            return places
        times = events.values[:, self.time]
        dated = np.where(np.isnan(times) & (ranks(events.lengths) > 0), 0, places)
        times = np.nan_to_num(times[np.maximum.accumulate(dated)], nan=-np.inf)
        return np.lexsort((times, aggregates.row_numbers(events.lengths)))

    def expand(self, parsed: Views, table: Array) -> tuple[Array, dict[str, Sequences]]:
        summaries = standardise(self._summary_rows(parsed[self.view]), self.summary_scaling)
        tokens = standardise(self._tokens(parsed[self.view], table), self.token_scaling)
        return summaries.as_table(), {self.view: tokens}

    def with_scalings(self, events: Sequences, table: Array, static_counts: Array) -> "History":
        """From parsed training rows. Only a series may have a value that stands for a gap."""
        tokens = fit_whole_scaling(self._tokens(events, table))
        summaries = fit_whole_scaling(self._summary_rows(events), per_position=True)
        is_code = np.array([[summary.n_codes > 0] for summary in self.summaries])
        history = replace(self, summary_scaling=replace(summaries, fill=None, is_code=is_code))
        if self.is_series:
            return replace(history, token_scaling=tokens)
        counts = [field.n_codes for j, field in enumerate(self.fields) if j != self.time]
        n_timing = tokens.centre.size - len(counts) - len(static_counts)
        codes = np.array([*counts, *static_counts, *[0] * n_timing], np.intp)
        tokens = replace(tokens, fill=None, is_code=codes[None] > 0)
        return replace(history, code_counts=codes, token_scaling=tokens)

    def _tokens(self, events: Sequences, table: Array) -> Sequences:
        """Channels: each field but the time, the static columns, and then the timing."""
        channels = [self._comparable(events, j) for j in range(len(self.fields)) if j != self.time]
        if self.is_series:
            return events._replace(values=np.column_stack(channels))
        n_later = count_later(events.lengths)
        timing = [np.log1p(n_later), n_later == 0, n_later == 1]
        if self.time is not None:
            times = events.values[:, self.time]
            timing += [self._duration(f(times, events.lengths)) for f in (gaps, ages)]
            timing += list(time_parts(times).T[1:]) if self._has_dates else [times]
        kept, lengths = n_later < MAX_TOKENS, np.minimum(events.lengths, MAX_TOKENS)
        static = np.repeat(table[:, self.static], lengths, axis=0).T
        values = [*(own[kept] for own in channels), *static, *(own[kept] for own in timing)]
        return Sequences.packed(np.column_stack(values), lengths)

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
        names = [field.levels[code - 1][1:] or "a gap" for code in self.common[j]]
        return places[np.nan_to_num(events.values[:, j]).astype(np.intp)], names

    def _summary_rows(self, events: Sequences) -> Sequences:
        return Sequences.of_table(np.column_stack([own for _, own in self._summaries(events)]))

    def _summaries(self, events: Sequences) -> Iterator[tuple[Summary, Array]]:
        lengths = events.lengths
        yield Summary(self.columns[0], "count"), np.log1p(lengths)
        when = np.log1p(count_later(lengths))
        if self.time is not None:  # the count of later events parts those of one time
            when = self._duration(ages(events.values[:, self.time], lengths)) + 0.1 * when
        for j, (field, owner) in enumerate(zip(self.fields, self.owners, strict=True)):
            values, prefix = events.values[:, j], f"{field.name} " if field.name else ""
            if j == self.time:
                found = self._of_time(values, lengths)
            elif field.n_codes:
                found = aggregates.of_levels(when, lengths, *self._levels(events, j))
                for count in range(LAST_LEVELS * self.has_codes):  # a further code is for no event
                    last = Summary(owner, f"{prefix}{count} before the last", field.n_codes + 1)
                    codes = aggregates.from_end(values, lengths, count)
                    yield last, np.nan_to_num(codes, nan=field.n_codes)
            elif (key := self.keys[j]) is not None:
                found = aggregates.of_number_by_level(values, lengths, *self._levels(events, key))
            else:
                found = aggregates.of_number(self._comparable(events, j), lengths)
            yield from ((Summary(owner, prefix + name), own) for name, own in found)

    def _of_time(self, times: Array, lengths: Array) -> aggregates.Named:
        found = dict(aggregates.of_number(times, lengths))
        yield "span", self._duration(found["greatest"] - found["least"])
        latest = time_parts(found["greatest"]).T if self._has_dates else [found["greatest"]]
        yield from zip((f"last {part}" for part in TIME_PARTS), latest, strict=False)
        found = dict(aggregates.of_number(self._duration(gaps(times, lengths)), lengths))
        for name in "last", "last but one", "mean", "greatest":
            yield f"{name} gap", found[name]


def fit_histories(X: Reader, rows: Array, table: Array, has_codes: bool) -> list[History]:
    """Columns with equal lengths in every row are the fields of one sequence.

    ``table`` holds the standardised static columns of these ``rows`` of X.
    """
    sequences: dict[tuple, list[int]] = {}
    for number, cells in enumerate(cells_by_column(X.source, X.name)):
        if X.layout.columns[number].kind == "sequence":
            lengths = np.fromiter(map(len, cells.lists()), np.intp)
            sequences.setdefault(tuple(lengths[rows].tolist()), []).append(number)
    histories = []
    for own_lengths, numbers in sequences.items():
        n_rows = max(int(SAMPLE_EVENTS / max(np.mean(own_lengths), 1)), 256)
        histories.append(_fit_history(X, numbers, rows[:n_rows], table[:n_rows], has_codes))
    return histories


def _fit_history(
    X: Reader, numbers: list[int], rows: Array, table: Array, has_codes: bool
) -> History:
    columns, events = X.layout.columns, X.events(numbers, rows)
    fields = [field for number in numbers for field in columns[number].fields]
    time, steps = _time_field(events, fields), np.ones(1)
    if time is not None:  # the lists need not be in order
        times, owners = events.values[:, time], aggregates.row_numbers(events.lengths)
        steps = gaps(times[np.lexsort((times, owners))], events.lengths)
        steps = steps[~np.isnan(steps)]
    unit = float(np.quantile(steps[steps > 0], 0.1)) if steps.any() else 1.0
    are_numbers = {field.kind for j, field in enumerate(fields) if j != time} == {"numeric"}
    is_even = bool(steps.size) and np.allclose(steps, unit, rtol=0.01)
    common = [_common_codes(own, field) for own, field in zip(events.values.T, fields, strict=True)]
    keys = [None if j == time else _key_field(events, fields, j) for j in range(len(fields))]
    # A wide series is left out, and each column's first value comes before any date's cycles.
    places = np.argsort(ranks(X.layout.widths), kind="stable")
    in_series = [place for run in X.layout.series for place in range(run.start, run.stop)]
    static = np.sort(places[~np.isin(places, in_series)][:MAX_STATIC])
    history = History(
        columns=numbers,
        fields=fields,
        owners=[number for number in numbers for _ in columns[number].fields],
        time=time,
        time_unit=unit,
        is_series=bool(is_even and are_numbers and events.lengths.mean() >= 6),
        common=common,
        keys=keys,
        by_key=[None if k is None else _by_key(events, j, k, fields) for j, k in enumerate(keys)],
        static=static,
        has_codes=has_codes,
    )
    events = events._replace(values=events.values[history.order(events)])
    return history.with_scalings(events, table, X.layout.code_counts[static])


def _time_field(events: Sequences, fields: Sequence[Column]) -> int | None:
    """The date that is most often in order; else, beside other fields, a number that only rises."""
    steps = [gaps(own, events.lengths) for own in events.values.T]
    if dates := [j for j, field in enumerate(fields) if field.kind == "datetime"]:
        return min(dates, key=lambda j: np.sum(steps[j] < 0))
    numbers = [j for j, field in enumerate(fields) if field.kind == "numeric" and len(fields) > 1]
    return next((j for j in numbers if (steps[j] > 0).any() and not (steps[j] < 0).any()), None)


def _key_field(events: Sequences, fields: Sequence[Column], j: int) -> int | None:
    """The category that says what the number in field j measures, if any does."""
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
    codes = codes if field.n_codes else codes[:0]
    counts = np.bincount(codes.astype(np.intp), minlength=field.n_codes)[1:]
    return np.sort(1 + np.argsort(-counts, kind="stable")[:MAX_LEVELS])


def _by_key(events: Sequences, j: int, key: int, fields: Sequence[Column]) -> Array:
    """A level that is not common has no usual value, and so gives none."""
    out = np.full((2, fields[key].n_codes), np.nan)
    for code in _common_codes(events.values[:, key], fields[key]):
        if len(own := events.values[events.values[:, key] == code, j : j + 1]):
            scaling = fit_scaling(Sequences.of_table(own))
            out[:, code] = scaling.centre.item(), scaling.scale.item()
    return out
