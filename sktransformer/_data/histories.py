"""A table's sequences, as summaries among its columns and as a view of their own.

Evenly sampled numbers become a view like any other series. Other events become tokens that hold
their fields, their timing and the row's static columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray as Array
from scipy.stats import norm, rankdata

from .._columns.base import Column
from .._columns.datetime import TIME_PARTS, DatetimeColumn, time_parts
from .._columns.numeric import NumericColumn
from .._columns.sequence import SequenceColumn
from .._model.views import EVENTS, SERIES, Sequences, Views
from .._segments import ranks, row_numbers, segment_sums
from .aggregates import (
    Summary,
    ages,
    count_later,
    from_end,
    gaps,
    number_summaries,
    statistics,
    statistics_by_group,
    totals,
)
from .column_types import Needs
from .reading import Layout, Reader
from .scaling import Scaling, fit_scaling, standardise, without_constants

# Saved models rely on these four.
MAX_TOKENS = 128  # attention sees a row's latest events; the summaries cover them all
MAX_LEVELS = 48  # of a field, that get summaries of their own; beyond half as many, fewer each
LAST_LEVELS = 3  # of a field, that join the table as categories
TIE_BREAK = 0.1  # how much an event's place adds to its age, to part events of one time

MAX_STATIC = 24  # of the table's values, that each event's token repeats
SAMPLE_EVENTS = 200_000  # a history is fitted on about so many, which bounds time and memory ...
MIN_SAMPLE_ROWS = 256  # ... but on enough rows to scale their summaries
UNIT_QUANTILE = 0.1  # of the gaps between events: the unit of time is a short one
EVEN_TOLERANCE = 0.01  # the gaps of an evenly sampled series differ by no larger a share
MIN_SERIES_LENGTH = 6  # on average; shorter rows leave filters nothing to slide along
MIN_EXPLAINED = 0.5  # a level says what a number measures, if it explains this much of its ranks
PRIOR_EVENTS = 5  # added to each level's count there, so that rare levels explain little
MAX_KNOTS = 65  # of the map from such a number to its normal score

NamedValues = list[tuple[str, Array]]  # names, each with a value for each row


@dataclass(frozen=True)
class History:
    """One sequence of events; an `Expansion` of the `InputTransform`.

    Its methods take packed ``events``, whose values are (events, fields).
    """

    columns: list[int]
    fields: list[Column]
    owners: list[int]  # each field's column
    time: int | None  # the field that says when an event happened
    time_unit: float  # its usual step
    is_series: bool  # the other fields are numbers, and evenly sampled
    common: list[Array]  # each field's commonest codes
    keys: list[int | None]  # for each field, the one whose level says what it measures
    scores: list[list[Array]]  # for each field and common level of its key, `_normal_score_knots`
    static: Array  # the places in the table of the values that each token repeats
    has_codes: bool  # the table's networks can read them
    code_counts: Sequence[int] = ()  # in each channel of the tokens, unless they are a series
    scalings: Sequence[Scaling] = ()  # of the summaries, and of the tokens
    is_as_listed: bool = False  # a second reading of some columns, without the dates beside them
    # The column of the row's own date, if its events count back from that. Later ones are left
    # out, and the others get their age as a last value, after their fields.
    row_time: int | None = None
    later_share: float = 0.0  # of the events in training, that were left out

    @property
    def view(self) -> str:
        ending = " as listed" if self.is_as_listed else ""
        return f"{SERIES if self.is_series else EVENTS} {self.columns[0]}{ending}"

    @property
    def parts(self) -> dict[str, list[int]]:
        if self.row_time is None or self.time is None:
            return {self.view: self.owners}
        return {self.view: [*self.owners, self.owners[self.time]]}

    @property
    def summaries(self) -> list[Summary]:
        n_values = len(self.parts[self.view])
        one_empty_row = Sequences.packed(np.empty((0, n_values)), np.zeros(1, np.intp))
        return [summary for summary, _ in self._summarise(one_empty_row)]

    @property
    def has_dates(self) -> bool:
        return self.time is not None and isinstance(self.fields[self.time], DatetimeColumn)

    @property
    def untimed_fields(self) -> list[int]:
        """The numbers of all fields but the time."""
        return [number for number in range(len(self.fields)) if number != self.time]

    def parse(self, X: Reader, which: slice | Array) -> dict[str, Sequences]:
        return {self.view: self.in_order(self.read(X, which))}

    def read(self, X: Reader, which: slice | Array) -> Sequences:
        """The events that had happened by each row's time, as they are listed."""
        events = X.events(self.columns, which)
        if self.row_time is None:
            return events
        event_ages = self._row_times(X, which).repeat(events.lengths) - events.values[:, self.time]
        is_known = self.have_happened(X, which, events)
        lengths = segment_sums(is_known, events.lengths).astype(np.intp)
        return Sequences.packed(np.column_stack([events.values, event_ages])[is_known], lengths)

    def have_happened(self, X: Reader, which: slice | Array, events: Sequences) -> Array:
        """For each of these rows' events. One without a date is taken to have."""
        if self.row_time is None:
            return np.ones(len(events.values), bool)
        return ~(events.values[:, self.time] > self._row_times(X, which).repeat(events.lengths))

    def _row_times(self, X: Reader, which: slice | Array) -> Array:
        """On the clock of the events, if both have a zone."""
        assert self.row_time is not None
        assert self.time is not None
        column, cells = X.cells(which)[self.row_time]
        field = self.fields[self.time]
        assert isinstance(column, DatetimeColumn)
        assert isinstance(field, DatetimeColumn)
        if column.zone is not None and field.zone is not None:
            column = replace(column, zone=field.zone)
        return column.field_values(cells)

    def _ages(self, events: Sequences) -> Array:
        """The time from each event to its row's time; or without one, to its row's last event."""
        to_last = ages(events.values[:, self.time], events.lengths)
        if self.row_time is None:
            return to_last
        return np.where(np.isnan(events.values[:, -1]), to_last, events.values[:, -1])

    def in_order(self, events: Sequences) -> Sequences:
        return events._replace(values=events.values[self.order(events)])

    def order(self, events: Sequences) -> Array:
        """By time, if there is one. An event without it keeps its place after the one before."""
        places = np.arange(len(events.values))
        if self.time is None:
            return places
        times = events.values[:, self.time]
        borrows_date = np.isnan(times) & (ranks(events.lengths) > 0)
        last_dated = np.maximum.accumulate(np.where(borrows_date, 0, places))
        times = np.nan_to_num(times[last_dated], nan=-np.inf)
        return np.lexsort((times, row_numbers(events.lengths)))

    def expand(self, parsed: Views, table: Array) -> tuple[Array, dict[str, Sequences]]:
        events = parsed[self.view]
        summary_scaling, token_scaling = self.scalings
        summaries = standardise(self.unscaled_summaries(events), summary_scaling)
        tokens = standardise(self.unscaled_tokens(events, table), token_scaling)
        return summaries.as_table(), {self.view: tokens}

    def unscaled_summaries(self, events: Sequences) -> Sequences:
        """A table with a column for each of the `summaries`."""
        columns = [values for _, values in self._summarise(events)]
        return Sequences.of_table(np.column_stack(columns))

    def unscaled_tokens(self, events: Sequences, table: Array) -> Sequences:
        """Each field but the time; and unless in a series, the static columns and the timing."""
        fields = [self._comparable(events, number) for number in self.untimed_fields]
        if self.is_series:
            return events._replace(values=np.column_stack(fields))
        n_later = count_later(events.lengths)
        is_kept = n_later < MAX_TOKENS
        lengths = np.minimum(events.lengths, MAX_TOKENS)
        channels = [values[is_kept] for values in fields]
        channels.append(np.repeat(table[:, self.static], lengths, axis=0))
        channels += [values[is_kept] for values in self._timing(events, n_later)]
        return Sequences.packed(np.column_stack(channels), lengths)

    def _timing(self, events: Sequences, n_later: Array) -> list[Array]:
        """Channels that say when each event happened. The cycles of a date come last."""
        channels = [np.log1p(n_later), n_later == 0, n_later == 1]
        if self.time is None:
            return channels
        times = events.values[:, self.time]
        channels.append(self._log_duration(gaps(times, events.lengths)))
        channels.append(self._log_duration(self._ages(events)))
        if self.has_dates:
            channels.extend(time_parts(times).T[1:])
        else:
            channels.append(times)
        return channels

    def _log_duration(self, differences: Array) -> Array:
        """Logarithmic, since gaps may be seconds or months."""
        return np.arcsinh(differences / self.time_unit)

    def _comparable(self, events: Sequences, number: int) -> Array:
        """A field in units that all events share. A further date counts from the event's own."""
        values = events.values[:, number]
        if isinstance(self.fields[number], DatetimeColumn):
            return self._log_duration(values - events.values[:, self.time])
        key = self.keys[number]
        if key is None:
            return values
        scores = np.full(len(values), np.nan)  # a rare level has no usual values to compare with
        known_codes = np.where(np.isnan(values), np.nan, events.values[:, key])
        for code, knots in zip(self.common[key], self.scores[number], strict=True):
            at_level = known_codes == code
            if knots.size and at_level.any():
                scores[at_level] = np.interp(values[at_level], *knots)
        return scores

    def _summarise(self, events: Sequences) -> Iterator[tuple[Summary, Array]]:
        """Each summary, with its value for each row. Saved models rely on their order."""
        yield Summary(self.owners[0], "count"), np.log1p(events.lengths)
        event_ages = self._event_ages(events)
        for number, (field, owner) in enumerate(zip(self.fields, self.owners, strict=True)):
            prefix = f"{field.name} " if field.name else ""
            if number == self.time:
                named_values = self._time_summaries(events)
            elif field.n_codes:
                for name, codes in self._last_levels(events, number):
                    yield Summary(owner, prefix + name, field.n_codes + 1), codes
                named_values = self._level_summaries(events, number, event_ages)
            else:
                named_values = self._number_summaries(events, number)
            for name, values in named_values:
                yield Summary(owner, prefix + name), values

    def _event_ages(self, events: Sequences) -> Array:
        """How long ago each event was: by its time, or else by its place."""
        by_place = np.log1p(count_later(events.lengths))
        if self.time is None:
            return by_place
        by_time = self._log_duration(self._ages(events))
        return np.nan_to_num(by_time) + TIE_BREAK * by_place

    def _time_summaries(self, events: Sequences) -> NamedValues:
        times = events.values[:, self.time]
        of_times = statistics(times, events.lengths)
        of_gaps = number_summaries(self._log_duration(gaps(times, events.lengths)), events.lengths)
        latest = of_times["greatest"]
        summaries = [("span", self._log_duration(latest - of_times["least"]))]
        if self.row_time is not None:
            since_last = statistics(self._ages(events), events.lengths)["least"]
            summaries.append(("time since the last", self._log_duration(since_last)))
        if self.has_dates:
            for part, values in zip(TIME_PARTS, time_parts(latest).T, strict=True):
                summaries.append((f"last {part}", values))
        else:
            summaries.append(("last time", latest))
        for name in ("last", "last but one", "mean", "greatest"):
            summaries.append((f"{name} gap", of_gaps[name]))
        return summaries

    def _last_levels(self, events: Sequences, number: int) -> NamedValues:
        """The codes of a category in each row's last events, with a further code for no event."""
        if not self.has_codes:
            return []
        no_event = self.fields[number].n_codes
        summaries = []
        for count in range(LAST_LEVELS):
            codes = from_end(events.values[:, number], events.lengths, count)
            summaries.append((f"{count} before the last", np.nan_to_num(codes, nan=no_event)))
        return summaries

    def _level_summaries(self, events: Sequences, number: int, event_ages: Array) -> NamedValues:
        """How often each common level of a category occurred, and how long ago."""
        # A level that never came is older than any event, and first comes after the last.
        oldest = statistics(event_ages, events.lengths)["greatest"]
        defaults: dict[str, Array | float] = {"count": 0, "last": oldest + 1}
        if self.fields[number].n_codes <= MAX_LEVELS // 2:
            defaults["first"] = -1
        return self._by_level(event_ages, events, number, defaults)

    def _number_summaries(self, events: Sequences, number: int) -> NamedValues:
        """Of all a row's values; or if a category says what they measure, at each of its levels."""
        values = self._comparable(events, number)
        key = self.keys[number]
        if key is None:
            return list(number_summaries(values, events.lengths).items())
        names = ("first", "last", "mean", "least", "greatest")
        by_level = self._by_level(values, events, key, dict.fromkeys(names, np.nan))
        return [*by_level, ("total", totals(events.values[:, number], events.lengths))]

    def _by_level(
        self, values: Array, events: Sequences, number: int, defaults: dict[str, Array | float]
    ) -> NamedValues:
        """Statistics of the values at each common level of a field.

        ``defaults`` names the statistics, each with what stands in for a row without the level.
        """
        field = self.fields[number]
        common_codes = self.common[number]
        group_of_code = np.full(field.n_codes, -1)
        group_of_code[common_codes] = np.arange(len(common_codes))
        groups = group_of_code[np.nan_to_num(events.values[:, number]).astype(np.intp)]
        by_group = statistics_by_group(values, events.lengths, groups, len(common_codes))
        filled = {
            name: np.where(np.isnan(by_group[name]), default, by_group[name])
            for name, default in defaults.items()
        }
        summaries = []
        for group, code in enumerate(common_codes):
            level = field.levels[code - 1][1:] or "a gap"
            summaries += [(f"{name} for {level}", filled[name][group]) for name in filled]
        return summaries


def fit_histories(
    X: Reader, rows: Array, table: Array, needs: Needs, time_column: int | None
) -> Iterator[History]:
    """Columns with equal lengths in each of these ``rows`` are the fields of one sequence.

    ``table`` holds the standardised static columns of those rows.
    """
    columns_by_lengths: dict[tuple[int, ...], list[int]] = {}
    for number, (column, cells) in enumerate(X.cells(rows)):
        if isinstance(column, SequenceColumn):
            columns_by_lengths.setdefault(tuple(map(len, cells.lists())), []).append(number)
    for lengths, numbers in columns_by_lengths.items():
        mean_length = max(float(np.mean(lengths)), 1)
        n_sampled = max(int(SAMPLE_EVENTS / mean_length), MIN_SAMPLE_ROWS)
        events = X.events(numbers, rows[:n_sampled])
        history = _unscaled_history(X.layout, numbers, events, needs)
        has_row_date = time_column in X.layout.columns_of(DatetimeColumn.kind)
        if has_row_date and history.has_dates:
            history = replace(history, row_time=time_column)
            known_events = history.read(X, rows[:n_sampled])
            history = _with_later_share(history, len(events.values), len(known_events.values))
            yield _with_scalings(history, X.layout, known_events, table[:n_sampled], needs)
            continue
        yield _with_scalings(history, X.layout, events, table[:n_sampled], needs)

        # Lists of one fixed length may be unrelated, and sorting by a date would lose their order.
        if history.time is None or len(set(lengths)) > 1:
            continue
        others = [number for number in numbers if number != history.owners[history.time]]
        if others and (np.diff(history.order(events)) < 0).any():
            events = X.events(others, rows[:n_sampled])
            history = replace(_unscaled_history(X.layout, others, events, needs), is_as_listed=True)
            yield _with_scalings(history, X.layout, events, table[:n_sampled], needs)


def _with_later_share(history: History, n_events: int, n_known: int) -> History:
    if not n_known:
        raise ValueError(
            f"Every event in column {history.columns[0]} of X is later than its row's "
            "time_feature, and so could not have been known. Name the date on which the "
            "prediction is made, or set time_feature=None."
        )
    return replace(history, later_share=1 - n_known / n_events)


def _unscaled_history(
    layout: Layout, numbers: list[int], events: Sequences, needs: Needs
) -> History:
    """Find the role of each field of the columns with these ``numbers``."""
    fields = [field for number in numbers for field in layout.columns[number].fields]
    owners = [number for number in numbers for _ in layout.columns[number].fields]
    time = _time_field(events, fields)
    steps = _time_steps(events, time)
    time_unit = float(np.quantile(steps[steps > 0], UNIT_QUANTILE)) if steps.any() else 1.0

    untimed_kinds = {field.kind for number, field in enumerate(fields) if number != time}
    is_even = steps.size > 0 and np.allclose(steps, time_unit, rtol=EVEN_TOLERANCE)
    is_long = events.lengths.mean() >= MIN_SERIES_LENGTH
    is_series = bool(is_even and is_long and untimed_kinds == {NumericColumn.kind})

    common = list(map(_common_codes, events.values.T, fields))
    keys = []
    scores = []
    for number, values in enumerate(events.values.T):
        key = None if number == time else _key_field(events, fields, number)
        keys.append(key)
        knots = []
        if key is not None:
            codes = events.values[:, key]
            knots = [_normal_score_knots(values[codes == code]) for code in common[key]]
        scores.append(knots)
    return History(
        columns=numbers,
        fields=fields,
        owners=owners,
        time=time,
        time_unit=time_unit,
        is_series=is_series,
        common=common,
        keys=keys,
        scores=scores,
        static=_static_places(layout),
        has_codes=not needs.one_hot,
    )


def _time_field(events: Sequences, fields: Sequence[Column]) -> int | None:
    """The date that is most often in order; else, beside other fields, a number that only rises."""
    steps = [gaps(values, events.lengths) for values in events.values.T]
    dates = [number for number, field in enumerate(fields) if isinstance(field, DatetimeColumn)]
    if dates:
        return min(dates, key=lambda number: np.sum(steps[number] < 0))
    if len(fields) == 1:
        return None
    for number, field in enumerate(fields):
        only_rises = (steps[number] > 0).any() and not (steps[number] < 0).any()
        if isinstance(field, NumericColumn) and only_rises:
            return number
    return None


def _time_steps(events: Sequences, time: int | None) -> Array:
    """The known gaps between successive events. Without a time, they are taken to be 1."""
    if time is None:
        return np.ones(1)
    times = events.values[:, time]
    order = np.lexsort((times, row_numbers(events.lengths)))  # the lists need not be in order
    steps = gaps(times[order], events.lengths)
    return steps[~np.isnan(steps)]


def _common_codes(codes: Array, field: Column) -> Array:
    """The codes of a category's commonest levels, sorted. Other fields have none."""
    if not field.n_codes:
        return np.empty(0, np.intp)
    counts = np.bincount(codes.astype(np.intp), minlength=field.n_codes)
    by_frequency = 1 + np.argsort(-counts[1:], kind="stable")  # code 0 is no one level
    return np.sort(by_frequency[:MAX_LEVELS])


def _key_field(events: Sequences, fields: Sequence[Column], number: int) -> int | None:
    """The category that says what the values of this field measure, if any does."""
    categories = [key for key, field in enumerate(fields) if field.n_codes]
    known = events.values[~np.isnan(events.values[:, number])]
    if not isinstance(fields[number], NumericColumn) or not categories or not len(known):
        return None
    centred_ranks = rankdata(known[:, number]) - (len(known) + 1) / 2

    def explained_squares(key: int) -> float:
        codes = known[:, key].astype(np.intp)
        level_sums = np.bincount(codes, centred_ranks)
        return float(np.sum(level_sums**2 / (np.bincount(codes) + PRIOR_EVENTS)))

    best = max(categories, key=explained_squares)
    total_squares = centred_ranks @ centred_ranks
    return best if explained_squares(best) > MIN_EXPLAINED * total_squares else None


def _normal_score_knots(values: Array) -> Array:
    """(2, knots): some of the values, and where their ranks lie in a normal distribution."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    mid_ranks = (counts.cumsum() - counts / 2) / counts.sum()
    kept = np.linspace(0, len(distinct) - 1, min(len(distinct), MAX_KNOTS)).astype(np.intp)
    return np.array([distinct, norm.ppf(mid_ranks)])[:, kept]


def _static_places(layout: Layout) -> Array:
    """A wide series is left out, and each column's first value comes before any date's cycles."""
    by_priority = np.argsort(ranks(layout.widths), kind="stable")
    in_series = [place for _, start, stop in layout.series for place in range(start, stop)]
    return np.sort(by_priority[~np.isin(by_priority, in_series)][:MAX_STATIC])


def _with_scalings(
    history: History, layout: Layout, events: Sequences, table: Array, needs: Needs
) -> History:
    """Codes are not scaled. Nor are cycles in a stream, whose first batch may show only a part."""
    events = history.in_order(events)
    raw_cycles = TIME_PARTS[1:] if history.has_dates and needs.is_stream else ()

    summaries = history.unscaled_summaries(events)
    is_raw_summary = np.array(
        [summary.n_codes > 0 or summary.name.endswith(raw_cycles) for summary in history.summaries]
    )
    summary_scaling = _fit_scaling(summaries, needs, per_position=True)
    summary_scaling = replace(summary_scaling, fill=None, is_code=is_raw_summary[:, None])

    tokens = history.unscaled_tokens(events, table)
    token_scaling = _fit_scaling(tokens, needs, per_position=False)
    code_counts: list[int] = []
    if not history.is_series:  # a series has no codes, and it alone has fill values
        n_channels = tokens.values.shape[1]
        code_counts += [history.fields[number].n_codes for number in history.untimed_fields]
        code_counts += layout.code_counts[history.static].tolist()
        code_counts += [0] * (n_channels - len(code_counts))  # the timing
        is_raw_channel = np.array(code_counts) > 0
        is_raw_channel[n_channels - len(raw_cycles) :] = True
        token_scaling = replace(token_scaling, fill=None, is_code=is_raw_channel[None, :])
    return replace(history, code_counts=code_counts, scalings=[summary_scaling, token_scaling])


def _fit_scaling(rows: Sequences, needs: Needs, per_position: bool) -> Scaling:
    scaling = fit_scaling(rows, per_position=per_position)
    if needs.is_stream:  # what is constant in the first batch may vary later
        return scaling
    return without_constants(scaling, rows.values.reshape(-1, *scaling.centre.shape))
