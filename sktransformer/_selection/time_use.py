"""How the networks use ``time_feature``: as an input, as a trend, or not at all.

A quick network, the *probe*, tries each use on the held-out latest rows. The best then decides
the domain and the rows' weights in every split.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.optimize import minimize

from .._columns.datetime import PERIODS, YEAR
from .._data.comparison import clearly_worse
from .._data.constraints import Constraints
from .._data.examples import Examples
from .._data.preparation import Prepared
from .._data.splits import Split, Splits
from .._data.units import ages_of
from .._families.constant import ConstantRecipe
from .._families.profile import describe
from .._families.recipe import Clock, Job
from .._families.transformer import parameters, sizes
from .._families.transformer.training import TransformerRecipe
from .._model.domain import Domain
from .._model.losses import Loss
from .._model.views import TABLE
from .._problem import Problem
from .._runtime.progress import Progress
from .extrapolation import constrained, fit_domain, line_tail, make_domain, ranges
from .outer_weights import solve_outer_weights

HALF_LIVES = (0.5, 0.125)  # of a row's weight, as fractions of the rows, beside no decay at all
CLEARLY = 1.0  # standard errors by which a use must beat the plainer one
FEW_CYCLES = 5  # with fewer, a network can learn each turn of a cycle by heart
TREND_ROWS = 8192  # on which a trend is fitted ...
TREND_COLUMNS = 100  # ... beside at most so many other columns
PROBE_BINS = 16
PROBE_TIME = 0.02  # of ``max_time``, for each of about ten probes


class TimeColumns(NamedTuple):
    """Places in the table."""

    time: int
    slow_cycles: list[int]  # those that the data show so few times that they may stand for time
    is_code: Array
    tail: float  # as in `Domain`
    constraints: Constraints | None


class TimeUse(NamedTuple):
    is_input: bool = False  # the networks see the time, clipped to the training range
    has_trend: bool = False  # a straight line in time goes on
    has_slow_cycles: bool = False
    half_life: float = math.inf


def with_best_use(splits: Splits, problem: Problem, prepared: Prepared) -> Splits:
    objective = problem.objective
    loss = objective.loss
    columns = time_columns(prepared)
    latest = splits.trained[0]
    recipes = [_probe(prepared), ConstantRecipe(kind="constant", view=TABLE)]
    clock = Clock(problem.deadline, PROBE_TIME * Clock(problem.deadline).left)
    job = Job(objective, seed=problem.seed, clock=clock)

    @cache
    def row_losses(use: TimeUse) -> Array:
        """The probe's on the latest rows, after its best blend with a constant."""
        split = _applied(use, latest, columns, loss)
        answers = [recipe.fit(split, Progress(), job).answers + split.trend for recipe in recipes]
        if not np.isfinite(answers[0]).all():
            return np.full(latest.held_out.n_rows, np.inf)
        varies = np.array([True, False])
        w = solve_outer_weights(
            loss, np.array(answers), latest.held_out, varies, most_kinds=2, is_timed=True
        )
        return loss.values(np.tensordot(w, answers, 1), latest.held_out.targets)

    best = _choose(row_losses, latest.held_out, columns, clock)
    return splits.map(lambda split: _applied(best, split, columns, loss))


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
    return TimeColumns(
        time, slow_cycles, transform.code_counts(TABLE) > 0, tail, prepared.constraints
    )


def timeless_domain(examples: Examples, columns: TimeColumns, loss: Loss) -> Domain:
    """For a stream, whose weights follow the latest rows anyway: time is no input."""
    unbounded = columns._replace(is_code=np.ones_like(columns.is_code))
    return _domain(TimeUse(has_slow_cycles=True), examples, unbounded, loss)


def within(domain: Domain, examples: Examples, loss: Loss) -> tuple[Examples, Array]:
    """The rows as a network sees them, with the targets that are left to learn; and the trend."""
    rows, trend = domain.apply(examples.rows)
    targets = loss.less(examples.targets, trend / loss.temperature)
    return examples._replace(rows=rows, targets=targets), trend


def _probe(prepared: Prepared) -> TransformerRecipe:
    profile = describe(prepared, TABLE)
    recipe = sizes.quick_table(profile, PROBE_BINS)
    architecture = parameters.completed(recipe.architecture, profile)
    recipe = replace(recipe, kind="probe", view=TABLE, architecture=architecture)
    return recipe.with_sample(prepared.sample[TABLE], profile.code_counts)


def _choose(
    row_losses: Callable[[TimeUse], Array], held_out: Examples, columns: TimeColumns, clock: Clock
) -> TimeUse:
    """From the plainest use, take each change that the later rows clearly favour."""
    times: list[dict] = [
        {"is_input": True, "has_trend": False},
        {"is_input": False, "has_trend": True},
    ]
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
    table = train.rows[TABLE]
    ages = ages_of(table.values[table.starts + columns.time, 0])
    train = train._replace(weights=train.weights * 0.5 ** (ages / use.half_life))
    domain = _domain(use, train, columns, loss)
    held_out, trend = within(domain, split.held_out, loss)
    train, _ = within(domain, train, loss)
    return split._replace(train=train, held_out=held_out, domain=domain, trend=trend)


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
        slopes[:, [columns.time, *hidden]] = 0
    if use.has_trend:
        others = np.flatnonzero(~columns.is_code & (low < high))[:TREND_COLUMNS]
        slope = _slope(table[:, [columns.time, *others]], sample, loss)
        slopes[:, columns.time] = loss.temperature * slope
    domain = make_domain(low, high, slopes, columns.tail, is_timed=True)
    return constrained(domain, columns.constraints)


def _slope(table: Array, examples: Examples, loss: Loss) -> Array:
    """That of the first column in a linear model, in which the others are penalised."""
    row_weights = examples.row_weights
    centred = table - row_weights @ table
    scales = np.sqrt(row_weights @ centred**2) + 1e-6
    basis = np.column_stack([np.ones(len(table)), centred / scales])
    penalties = np.append([0, 1e-4], np.full(table.shape[1] - 1, 0.1))[:, None]

    def cost(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(basis.shape[1], -1)
        value, slopes = loss.total((basis @ weights).clip(-30, 30), examples.targets, row_weights)
        gradient = basis.T @ slopes + penalties * weights
        return value + np.sum(penalties * weights**2) / 2, gradient.ravel()

    start = np.zeros(basis.shape[1] * loss.n_outputs)
    best = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 50}).x
    return best.reshape(basis.shape[1], -1)[1] / scales[0]
