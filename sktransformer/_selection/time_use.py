"""How the networks use ``time_feature``: as an input, as a trend, or not at all.

The `Probe` tries each use on the held-out latest rows. The best then decides
the domain and the rows' weights in every split.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._columns.datetime import PERIODS, YEAR
from .._data.comparison import clearly_worse
from .._data.constraints import Constraints
from .._data.examples import Examples
from .._data.hashing import digest
from .._data.preparation import Prepared
from .._data.splits import Split, Splits
from .._data.units import ages_of
from .._families.recipe import Clock
from .._model.domain import Domain, LevelTrends, uncompressed
from .._model.losses import Loss
from .._model.views import TABLE
from .extrapolation import constrained, fit_domain, line_tail, make_domain, ranges
from .probe import Probe
from .trends import common_slope, level_slopes

HALF_LIVES = (0.5, 0.125, 0.03)  # of a row's weight, as fractions of the rows
LASTING = 0.5  # times the mean decay is added to it, so that old rows still teach what stays true
CLEARLY = 1.0  # standard errors by which a use must beat the plainer one
FEW_CYCLES = 5  # with fewer, a network can learn each turn of a cycle by heart
TREND_ROWS = 8192  # on which a trend is fitted ...
TREND_COLUMNS = 100  # ... beside at most so many other columns
UNEXPLAINED = 0.2  # of its variance, at most, in a column that stands for the time
LEVEL_TREND_ROWS = 100_000


class TimeColumns(NamedTuple):
    """Places in the table."""

    time: int
    slow_cycles: list[int]  # those that the data show so few times that they may stand for time
    code_counts: Array
    may_have_level_trends: bool
    tail: float  # as in `Domain`
    constraints: Constraints | None

    @property
    def is_code(self) -> Array:
        return self.code_counts > 0


class TimeUse(NamedTuple):
    is_input: bool = False  # the networks see the time, clipped to the training range
    has_trend: bool = False  # a straight line in time goes on
    has_level_trends: bool = False  # each level of one category has a slope of its own
    has_slow_cycles: bool = False
    half_life: float = math.inf


def best_use(splits: Splits, probe: Probe, prepared: Prepared) -> Callable[[Split], Split]:
    """What gives a split its domain and its rows' weights."""
    loss = probe.loss
    columns = time_columns(prepared)
    latest = splits.trained[0]

    @cache
    def row_losses(use: TimeUse) -> Array:
        scores = probe.scores(_applied(use, latest, columns, loss))
        return np.nan_to_num(
            loss.values(scores, latest.held_out.targets), nan=np.inf, posinf=np.inf
        )

    best = _choose(row_losses, latest.held_out, columns, probe.clock)
    return lambda split: _applied(best, split, columns, loss)


def time_columns(prepared: Prepared) -> TimeColumns:
    transform = prepared.transform
    layout = transform.layout
    number = prepared.time_column
    assert number is not None
    time = layout.token_of(number)
    slow_cycles = []
    if layout.kinds[number] == "datetime":
        times = prepared.sample[TABLE].as_table()[:, time]
        span = (np.fmax.reduce(times) - np.fmin.reduce(times)) * YEAR
        if transform.scaling:
            span *= transform.scaling.scale[time, 0]
        parts = range(1, layout.widths[number])
        slow_cycles = [time + part for part in parts if span < FEW_CYCLES * PERIODS[part]]
    tail = line_tail(prepared.task.loss, transform.tail)
    code_counts = transform.code_counts(TABLE)
    is_free = not prepared.task.loss.has_classes and prepared.constraints is None
    has_levels = bool(layout.code_counts.any())
    return TimeColumns(
        time, slow_cycles, code_counts, is_free and has_levels, tail, prepared.constraints
    )


def timeless_domain(examples: Examples, columns: TimeColumns, loss: Loss) -> Domain:
    """For a stream, whose weights follow the latest rows anyway: time is no input."""
    unbounded = columns._replace(code_counts=np.ones_like(columns.code_counts))
    return _domain(TimeUse(has_slow_cycles=True), examples, unbounded, loss)


def within(domain: Domain, examples: Examples, loss: Loss) -> tuple[Examples, Array]:
    """The rows as a network sees them, with the targets that are left to learn; and the trend."""
    rows, trend = domain.apply(examples.rows)
    targets = loss.less(examples.targets, trend / loss.temperature)
    return examples._replace(rows=rows, targets=targets), trend


def _choose(
    row_losses: Callable[[TimeUse], Array], held_out: Examples, columns: TimeColumns, clock: Clock
) -> TimeUse:
    """From the plainest use, take each change that the later rows clearly favour."""
    times: list[dict] = [
        {"is_input": True, "has_trend": False, "has_level_trends": False},
        {"is_input": False, "has_trend": True, "has_level_trends": False},
    ]
    if columns.may_have_level_trends:
        times.append({"is_input": False, "has_trend": True, "has_level_trends": True})
    cycles = [{"has_slow_cycles": True}] if columns.slow_cycles else []
    decays = [{"half_life": half_life} for half_life in HALF_LIVES]
    best = TimeUse()
    for changes in times, cycles, times, decays:  # a season may hide a trend, and a trend a season
        if not changes or clock.left <= 0:
            continue
        uses = [best._replace(**change) for change in changes]
        use = min(uses, key=lambda use: held_out.weights @ row_losses(use))
        if not np.isfinite(row_losses(use)).all():
            continue
        if clearly_worse(row_losses(best), row_losses(use), held_out, CLEARLY):
            best = use
    return best


def _applied(use: TimeUse, split: Split, columns: TimeColumns, loss: Loss) -> Split:
    train = split.train
    ages = ages_of(train.rows[TABLE].column(columns.time))
    decay = 0.5 ** (ages / use.half_life)
    decay = (decay + LASTING * decay.mean()) / (1 + LASTING)
    train = train._replace(weights=train.weights * decay)
    domain = _domain(use, train, columns, loss)
    held_out, trend = within(domain, split.held_out, loss)
    train, _ = within(domain, train, loss)
    return split._replace(train=train, held_out=held_out, domain=domain, trend=trend, plain=split)


def _domain(use: TimeUse, examples: Examples, columns: TimeColumns, loss: Loss) -> Domain:
    sample = examples.subset(slice(TREND_ROWS))
    table = np.nan_to_num(sample.rows[TABLE].take(slice(None)).as_table())
    hidden = []
    if not use.is_input:
        hidden.append(columns.time)
    if not use.has_slow_cycles:
        hidden += columns.slow_cycles
    low, high = ranges(examples, columns.is_code)
    low[hidden] = high[hidden] = sample.row_weights @ table[:, hidden]

    slopes = np.zeros((2, len(low), loss.n_outputs))
    if not loss.has_classes:  # other columns go on beyond their range as they do without time
        slopes = fit_domain(sample, columns.is_code, loss, columns.tail).slopes
        slopes[:, _stands_for(table, [columns.time, *hidden])] = 0
    if use.has_trend:
        others = np.flatnonzero(~columns.is_code & (low < high))[:TREND_COLUMNS]
        slope = common_slope(table[:, [columns.time, *others]], sample, loss)
        slopes[:, columns.time] = loss.temperature * slope
    domain = make_domain(low, high, slopes, columns.tail)
    if use.has_level_trends:
        return _with_level_trends(domain, examples, columns, loss)
    return constrained(domain, columns.constraints)


def _stands_for(table: Array, places: list[int]) -> Array:
    """Which columns these ones foretell, as the time does a month's number in the first year.

    Such columns have large slopes that cancel, so none of them may go on alone.
    """
    centred = table.astype(np.float64) - table.mean(axis=0, dtype=np.float64)
    known = centred[:, places]
    residuals = centred - known @ np.linalg.lstsq(known, centred, rcond=None)[0]
    return residuals.var(axis=0) <= UNEXPLAINED * centred.var(axis=0)


def _with_level_trends(
    domain: Domain, examples: Examples, columns: TimeColumns, loss: Loss
) -> Domain:
    sample = examples.subset(slice(LEVEL_TREND_ROWS))
    table = sample.rows[TABLE].take(slice(None)).as_table()
    times = np.nan_to_num(uncompressed(table[:, columns.time], columns.tail))
    detrended, _ = within(domain, sample, loss)
    place, slopes = level_slopes(times, table, columns.code_counts, detrended, loss)
    trends = LevelTrends(columns.time, place, loss.temperature * slopes)
    return replace(domain, level_trends=trends, key=digest([domain.low, domain.slopes, slopes]))
