"""A table's sequences, as summaries among its columns and as a view of their own.

Evenly sampled numbers become a view like any other series. Other events become tokens that hold
their fields, their timing and the row's static columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray as Array
from scipy.stats import norm, rankdata

from .._model.views import EVENTS, SERIES, Sequences, Views
from .._segments import ranks, row_numbers
from .aggregates import ages, count_later, from_end, gaps, of_number, statistics
from .column_types import Needs
from .columns import TIME_PARTS, Column, Summary, time_parts
from .reading import Layout, Reader
from .scaling import Scaling, fit_scaling, standardise, without_constants

MAX_TOKENS = 128  # attention sees a row's latest events; the summaries cover them all
MAX_LEVELS = 48  # of a field, that get summaries of their own; beyond half as many, fewer each
MAX_STATIC = 24  # of the table's values, that each event's token repeats
LAST_LEVELS = 3  # of a field, that join the table as categories
SAMPLE_EVENTS = 200_000
MEASURES = 0.5  # a level says what a number measures, if it explains this much of its ranks
KNOTS = 65  # of the map from such a number to its normal score

Named = list[tuple[str, Array]]  # a name, and a value for each row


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
    scores: list[list[Array]]  # ... at each common level, some of its values and their scores
    static: Array  # places in the table
    has_codes: bool  # the table's networks can read them
    code_counts: Sequence[int] = ()  # in each channel of the tokens, unless they are a series
    scalings: Sequence[Scaling] = ()  # of the summaries, and of the tokens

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
        return np.lexsort((times, row_numbers(events.lengths)))

    def expand(self, parsed: Views, table: Array) -> tuple[Array, dict[str, Sequences]]:
        summaries, tokens = map(standardise, self.unscaled(parsed[self.view], table), self.scalings)
        return summaries.as_table(), {self.view: tokens}

    def unscaled(self, events: Sequences, table: Array) -> tuple[Sequences, Sequences]:
        """The summaries; and tokens of each field but the time, the static columns and timing."""
        summaries = Sequences.of_table(np.column_stack([v for _, v in self._summaries(events)]))
        channels = [self._comparable(events, j) for j in range(len(self.fields)) if j != self.time]
        if self.is_series:
            return summaries, events._replace(values=np.column_stack(channels))
        n_later = count_later(events.lengths)
        timing = [np.log1p(n_later), n_later == 0, n_later == 1]
        if self.time is not None:
            times = events.values[:, self.time]
            timing += [self._duration(f(times, events.lengths)) for f in (gaps, ages)]
            timing += list(time_parts(times).T[1:]) if self._has_dates else [times]
        kept, lengths = n_later < MAX_TOKENS, np.minimum(events.lengths, MAX_TOKENS)
        static = np.repeat(table[:, self.static], lengths, axis=0).T
        values = [*(own[kept] for own in channels), *static, *(own[kept] for own in timing)]
        return summaries, Sequences.packed(np.column_stack(values), lengths)

    @property
    def _has_dates(self) -> bool:
        return self.time is not None and self.fields[self.time].kind == "datetime"

    def _duration(self, differences: Array) -> Array:
        """Logarithmic, since gaps may be seconds or months."""
        return np.arcsinh(differences / self.time_unit)

    def _comparable(self, events: Sequences, j: int) -> Array:
        """A field in units that all events share. A further date counts from the event's own."""
        values, key = events.values[:, j], self.keys[j]
        if self.fields[j].kind == "datetime":
            return self._duration(values - events.values[:, self.time])
        if key is None:
            return values
        scores = np.full(len(values), np.nan)  # a rare level has no usual values to compare with
        for code, knots in zip(self.common[key], self.scores[j], strict=True):
            if knots.size and (at := events.values[:, key] == code).any():
                scores[at] = np.interp(values[at], *knots) + 0 * values[at]
        return scores

    def _by_level(self, values: Array, events: Sequences, j: int, absent: dict) -> Named:
        """Statistics at each common level of field j, with what stands in where a row has none."""
        codes, field = self.common[j], self.fields[j]
        places = np.full(field.n_codes, -1)
        places[codes] = np.arange(len(codes))
        places = places[np.nan_to_num(events.values[:, j]).astype(np.intp)]
        found = statistics(values, events.lengths, places, len(codes))
        found = {n: np.where(np.isnan(found[n]), own, found[n]) for n, own in absent.items()}
        levels = list(enumerate(field.levels[code - 1][1:] or "a gap" for code in codes))
        return [(f"{name} for {level}", found[name][i]) for i, level in levels for name in found]

    def _summaries(self, events: Sequences) -> Iterator[tuple[Summary, Array]]:
        lengths = events.lengths
        yield Summary(self.owners[0], "count"), np.log1p(lengths)
        when = np.log1p(count_later(lengths))
        if self.time is not None:  # the count of later events parts those of one time
            age = self._duration(ages(events.values[:, self.time], lengths))
            when = np.nan_to_num(age) + 0.1 * when
        for j, (field, owner) in enumerate(zip(self.fields, self.owners, strict=True)):
            values, prefix = events.values[:, j], f"{field.name} " if field.name else ""
            if j == self.time:
                found = self._of_time(values, lengths)
            elif field.n_codes:
                # A level that never came is older than any event, and first comes after the last.
                absent = {"count": 0, "last": statistics(when, lengths)["greatest"] + 1}
                absent |= {"first": -1} if field.n_codes <= MAX_LEVELS // 2 else {}
                found = self._by_level(when, events, j, absent)
                for count in range(LAST_LEVELS * self.has_codes):  # a further code is for no event
                    last = Summary(owner, f"{prefix}{count} before the last", field.n_codes + 1)
                    yield last, np.nan_to_num(from_end(values, lengths, count), nan=field.n_codes)
            elif (key := self.keys[j]) is not None:
                absent = dict.fromkeys(["first", "last", "mean", "least", "greatest"], np.nan)
                found = self._by_level(self._comparable(events, j), events, key, absent)
                found.append(("total", of_number(values, lengths)["total"]))
            else:
                found = list(of_number(self._comparable(events, j), lengths).items())
            yield from ((Summary(owner, prefix + name), own) for name, own in found)

    def _of_time(self, times: Array, lengths: Array) -> Named:
        ends, steps = (of_number(t, lengths) for t in (times, self._duration(gaps(times, lengths))))
        latest = time_parts(ends["greatest"]).T if self._has_dates else [ends["greatest"]]
        return [
            ("span", self._duration(ends["greatest"] - ends["least"])),
            *((f"last {part}", own) for part, own in zip(TIME_PARTS, latest, strict=False)),
            *((f"{own} gap", steps[own]) for own in ("last", "last but one", "mean", "greatest")),
        ]


def fit_histories(X: Reader, rows: Array, table: Array, needs: Needs) -> Iterator[History]:
    """Columns with equal lengths in each of these ``rows`` are the fields of one sequence."""
    sequences: dict[tuple, list[int]] = {}
    for number, (column, cells) in enumerate(X.cells(rows)):
        if column.kind == "sequence":
            sequences.setdefault(tuple(map(len, cells.lists())), []).append(number)
    for lengths, numbers in sequences.items():
        some = slice(max(int(SAMPLE_EVENTS / max(np.mean(lengths), 1)), 256))
        yield _fit(X.layout, numbers, X.events(numbers, rows[some]), table[some], needs)


def _fit(layout: Layout, numbers: list, events: Sequences, table: Array, needs: Needs) -> History:
    """``table`` holds the standardised static columns of the rows of these events."""
    fields = [field for number in numbers for field in layout.columns[number].fields]
    owners = [number for number in numbers for _ in layout.columns[number].fields]
    time, steps = _time_field(events, fields), np.ones(1)
    if time is not None:  # the lists need not be in order
        times = events.values[:, time]
        steps = gaps(times[np.lexsort((times, row_numbers(events.lengths)))], events.lengths)
        steps = steps[~np.isnan(steps)]
    unit = float(np.quantile(steps[steps > 0], 0.1)) if steps.any() else 1.0
    others = [field for j, field in enumerate(fields) if j != time]
    is_even = steps.size and np.allclose(steps, unit, rtol=0.01) and events.lengths.mean() >= 6
    is_series = bool(is_even) and {field.kind for field in others} == {"numeric"}
    common = list(map(_common_codes, events.values.T, fields))
    keys = [None if j == time else _key_field(events, fields, j) for j in range(len(fields))]
    scores = [
        [] if k is None else [_normal_scores(own[events.values[:, k] == c]) for c in common[k]]
        for own, k in zip(events.values.T, keys, strict=True)
    ]
    # A wide series is left out, and each column's first value comes before any date's cycles.
    places = np.argsort(ranks(layout.widths), kind="stable")
    in_series = [place for _, start, stop in layout.series for place in range(start, stop)]
    static = np.sort(places[~np.isin(places, in_series)][:MAX_STATIC])
    reading = time, unit, is_series, common, keys, scores, static
    found = History(numbers, fields, owners, *reading, has_codes=not needs.one_hot)

    events = events._replace(values=events.values[found.order(events)])
    summaries, tokens = found.unscaled(events, table)
    counts = [field.n_codes for field in others] + layout.code_counts[static].tolist()
    counts += [0] * (tokens.values.shape[1] - len(counts))  # the timing
    # Codes are not scaled. Nor are cycles in a stream, whose first batch may show only a part.
    cycles = TIME_PARTS[1:] * (found._has_dates and not needs.is_whole)
    in_table = [[own.n_codes or own.name.endswith(cycles)] for own in found.summaries]
    in_tokens = [counts[: len(counts) - len(cycles)] + [1] * len(cycles)] * (not is_series)
    scalings = [_scaling(summaries, in_table, needs), _scaling(tokens, in_tokens, needs)]
    return replace(found, code_counts=counts * (not is_series), scalings=scalings)


def _scaling(rows: Sequences, as_is: list, needs: Needs) -> Scaling:
    """``as_is`` is (l, 1) for summaries and (1, d) for events. Only a series has fill values."""
    scaling = fit_scaling(rows, per_position=len(as_is) > 1)
    if needs.is_whole:
        scaling = without_constants(scaling, rows.values.reshape(-1, *scaling.centre.shape))
    return replace(scaling, fill=None, is_code=np.array(as_is, bool)) if as_is else scaling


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
    counts = np.bincount(codes.astype(np.intp) if field.n_codes else [0], minlength=field.n_codes)
    return np.sort(1 + np.argsort(-counts[1:], kind="stable")[:MAX_LEVELS])


def _normal_scores(values: Array) -> Array:
    """(2, knots): some of the values, and where their ranks lie in a normal distribution."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    knots = np.array([distinct, norm.ppf((counts.cumsum() - counts / 2) / counts.sum())])
    return knots[:, np.linspace(0, len(counts) - 1, min(len(counts), KNOTS)).astype(np.intp)]
