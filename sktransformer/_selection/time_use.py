"""Fitting rows that are ordered in time.

First comes a *rehearsal*: networks learn from the earlier rows and are judged on the later ones.
That decides how time is used, when each kind stops, the outer weights and the estimated loss. The
networks that are kept then repeat those choices on all the rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.optimize import minimize

from .._data.comparison import clearly_worse
from .._data.examples import JUDGED_FOLDS, Data, Examples
from .._data.folds import LATER_ROWS
from .._families.recipe import Clock, HeldOut, Job, Objective, Problem, Recipe, Solution
from .._families.repeats import ConstantRecipe
from .._model.domain import Domain
from .._model.losses import Loss
from .._model.mixture import Mixture
from .._model.views import TABLE
from .._runtime.progress import Progress
from .extrapolation import make_domain, ranges
from .outer_weights import Evidence, weigh

HALF_LIVES = (0.5, 0.125)  # of a row's weight, as fractions of the rows, beside no decay at all
CLEARLY = 1.0  # standard errors by which a choice must beat the plainer one
TREND_ROWS = 8192
EARLIER_ORIGINS = 2  # earlier cut-offs for the probe, each at three quarters of the next
REHEARSAL_TIME = 0.4  # of ``max_time``


class TimeColumns(NamedTuple):
    """Places in the table."""

    time: int
    slow_cycles: list[int]  # those that the data show so few times that they may stand for time
    is_code: Array


class TimeUse(NamedTuple):
    is_input: bool = False  # the networks see the time, clipped to the training range
    has_trend: bool = False  # a straight line in time goes on
    has_slow_cycles: bool = False
    half_life: float = np.inf


def solve_in_time(
    solve: Callable, problem: Problem, data: Data, columns: TimeColumns, probe: Recipe, joint: bool
) -> Solution:
    """``probe`` is a quick kind, on which the uses of time are tried.

    A solver that is ``joint`` trains its networks together, and so rehearses with all of them.
    """
    assert data.timeline is not None
    (ages, earlier, later), objective = data.timeline, problem.objective
    judges = data.validation or data.train.subset(later)
    if data.validation is not None:  # the user's own later rows, which may not be trained on
        times = np.nan_to_num(judges.rows[TABLE].take(slice(None)).as_table()[:, columns.time])
        blocks = np.searchsorted(np.sort(times), times) * JUDGED_FOLDS // len(times)
        earlier, judges = np.ones(len(ages), bool), judges._replace(units=blocks)
    clock = Clock(problem.deadline)
    if clock.deadline < np.inf:
        clock = Clock(problem.deadline - (1 - REHEARSAL_TIME) * clock.left, clock.left / 50)

    def rehearsal_of(known: Array, unknown: Examples, use: TimeUse) -> tuple[Data, Domain]:
        own_ages = (ages[known] - ages[known].min()) / max(np.ptp(ages[known]), 1e-9)
        past, domain = _applied(use, data.train.subset(known), own_ages, columns, objective.loss)
        return data.with_validation(past, within(domain, unknown, objective.loss)), domain

    def forecast(known: Array, unknown: Examples, use: TimeUse) -> Array:
        """The probe's loss on each unknown row, after its best blend with a constant."""
        past, domain = rehearsal_of(known, unknown, use)
        job = Job(objective, seed=problem.seeds[0], clock=clock)
        recipes = probe, ConstantRecipe(kind="constant", view=TABLE)
        members = [recipe.fit(past, Progress(), job).network for recipe in recipes]
        mixture = attach(objective.mixture(members, np.ones(2)), domain)
        _, held_out, _ = _weigh_kinds(mixture, objective, unknown)
        return objective.loss.values(held_out.scores, unknown.targets)

    row_losses = cache(partial(forecast, earlier, judges))
    use = _choose(row_losses, judges, columns, clock)
    # The latest period may be easy or hard by chance. The probe shows how earlier ones compare.
    losses = [judges.row_weights @ row_losses(use) + 1e-9]
    for known, unknown in _earlier_periods(data, objective.loss) if data.validation is None else ():
        losses += [unknown.row_weights @ forecast(known, unknown, use)] if clock.left > 0 else []
    past, domain = rehearsal_of(earlier, judges, use)
    count = len(problem.seeds) if joint else len(problem.recipes)
    first = replace(problem, existing=[], seeds=problem.seeds[:count], deadline=clock.deadline)
    rehearsed = solve(first if data.validation is None else problem, past)
    mixture = attach(rehearsed.mixture, domain)
    weights, held_out, held_out_loss = _weigh_kinds(mixture, objective, judges)
    held_out_loss += (np.nanmean(losses) - losses[0]) * min(held_out_loss / losses[0], 1)
    if data.validation is None:
        present, domain = _applied(use, data.train, ages, columns, objective.loss)
        steps = {n.name: n.kept_step for n in sorted(mixture.networks, key=lambda n: n.kept_step)}
        plan = [(weights.get(r.name, 0.0), steps.get(r.name)) for r in problem.recipes]
        no_judges = data.with_validation(present, present.subset(slice(0)))
        final = solve(replace(problem, rehearsal=plan), no_judges)
    else:
        final = rehearsed
    # Under "pgd" the networks have weights of their own, which are only scaled.
    w = final.mixture.weights.copy()
    names = [network.name for network in final.mixture.networks]
    for name in set(names):
        own = np.array([other == name for other in names])
        w[own] *= weights.get(name, 0.0) / max(w[own].sum(), 1e-12)
    return replace(
        final,
        mixture=replace(attach(final.mixture, domain), weights=w),
        held_out_loss=held_out_loss,
        held_out_curve=None if final is not rehearsed else final.held_out_curve,
        held_out=held_out,
        is_hurried=final.is_hurried or rehearsed.is_hurried,
        out_of_bag=held_out if data.validation is None else None,
    )


def attach(mixture: Mixture, domain: Domain | None, start: int = 0) -> Mixture:
    """Give this domain to the networks from number ``start`` on."""
    old, new = mixture.networks[:start], mixture.networks[start:]
    new = [n if n.domain is domain or n.is_correction else replace(n, domain=domain) for n in new]
    return replace(mixture, networks=[*old, *new])


def within(domain: Domain, examples: Examples, loss: Loss) -> Examples:
    """The rows as a network sees them, with the targets that are left for it to learn."""
    rows, trend = domain.apply(examples.rows)
    targets = loss.less(examples.targets, trend / loss.temperature)
    return examples._replace(rows=rows, targets=targets)


def timeless(examples: Examples, columns: TimeColumns, loss: Loss) -> Domain:
    """For a stream, whose weights follow the latest rows anyway: time is no input."""
    unbounded = columns._replace(is_code=np.ones_like(columns.is_code))
    use = TimeUse(has_slow_cycles=True)
    return _applied(use, examples, np.zeros(len(examples.weights)), unbounded, loss)[1]


def _applied(
    use: TimeUse, examples: Examples, ages: Array, columns: TimeColumns, loss: Loss
) -> tuple[Examples, Domain]:
    examples = examples._replace(weights=examples.weights * 0.5 ** (ages / use.half_life))
    low, high = ranges(examples, columns.is_code)
    slopes = np.zeros((2, len(low), loss.n_outputs))
    some = examples.subset(slice(TREND_ROWS))
    table = np.nan_to_num(some.rows[TABLE].take(slice(None)).as_table())
    hidden = [columns.time] * (not use.is_input) + columns.slow_cycles * (not use.has_slow_cycles)
    low[hidden] = high[hidden] = some.row_weights @ table[:, hidden]
    if use.has_trend:
        others = np.flatnonzero(~columns.is_code & (low < high))[:100]
        slope = _slope(table[:, [columns.time, *others]], some, loss)
        slopes[:, columns.time] = loss.temperature * slope
    domain = make_domain(low, high, slopes, is_timed=True)
    return within(domain, examples, loss), domain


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
    found = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 50}).x
    return found.reshape(basis.shape[1], -1)[1] / scales[0]


def _earlier_periods(data: Data, loss: Loss) -> Iterator[tuple[Array, Examples]]:
    """Masks of informing rows, each with the next rows of other units, if those are a fair test."""
    assert data.timeline is not None
    units, targets, progress = data.train.units, data.train.targets, 1 - data.timeline.ages
    for end in (1 - LATER_ROWS) ** np.arange(1, 1 + EARLIER_ORIGINS):
        known = progress <= (1 - LATER_ROWS) * end
        unknown = (progress <= end) & ~np.isin(units, units[known])
        has_new_class = loss.has_classes and not np.isin(targets[unknown], targets[known]).all()
        if known.any() and unknown.sum() > data.timeline.later.sum() / 4 and not has_new_class:
            yield known, data.train.subset(unknown)


def _choose(
    row_losses: Callable[[TimeUse], Array], judges: Examples, columns: TimeColumns, clock: Clock
) -> TimeUse:
    """From the plainest use, take each change that the later rows clearly favour."""
    times: list[dict] = [{"is_input": own, "has_trend": not own} for own in (True, False)]
    cycles = [{"has_slow_cycles": True}] * bool(columns.slow_cycles)
    decays = [{"half_life": half_life} for half_life in HALF_LIVES]
    best = TimeUse()
    for changes in times, cycles, times, decays:  # a season may hide a trend, and a trend a season
        uses = [best._replace(**change) for change in changes if clock.left > 0]
        use = min(uses, key=lambda use: judges.weights @ row_losses(use), default=best)
        is_better = clearly_worse(row_losses(best), row_losses(use), judges, CLEARLY)
        best = use if is_better and np.isfinite(row_losses(use)).all() else best
    return best


def _weigh_kinds(
    mixture: Mixture, objective: Objective, judges: Examples
) -> tuple[dict[tuple[str, str], float], HeldOut, float]:
    """Each kind's weight, the judges' scores and loss. A kind's networks stay mixed as now."""
    groups: dict[tuple[str, str], list[int]] = {}
    for k, network in enumerate(mixture.networks):
        if mixture.weights[k] or not network.varies:
            groups.setdefault(network.name, []).append(k)
    outputs, optimism = [], []
    for own in groups.values():
        networks, w = [mixture.networks[k] for k in own], mixture.weights[own] + 1e-12
        part = objective.mixture(networks, w / w.sum())
        outputs.append(np.nan_to_num(part.scores(judges.rows, objective.engine)))
        optimism.append(part.weights @ [network.optimism for network in networks])
    varies = np.array([mixture.networks[own[0]].varies for own in groups.values()])
    unseen, loss = np.ones((len(groups), len(judges.targets)), bool), objective.loss
    evidence = Evidence(judges, np.array(outputs), unseen, np.array(optimism), varies)
    w = weigh(loss, evidence)
    # Another total would move the base rate toward that of the judges' period, which may not last.
    if not varies.all():
        w /= max(loss.temperature * w[varies].sum(), 1)
        w[~varies] = max(1 / loss.temperature - w[varies].sum(), 0)
    weights = dict(zip(groups, w.tolist(), strict=True))
    return weights, evidence.held_out(w), evidence.loss(loss, w)
