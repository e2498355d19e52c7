"""Fitting rows that are ordered in time.

First comes a *rehearsal*: networks learn from the earlier rows and are judged on the later ones.
That decides how time is used, when each kind stops, the outer weights and the estimated loss. The
networks that are kept then repeat those choices on all the rows.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.optimize import minimize

from .._data.examples import JUDGED_FOLDS, Data, Examples
from .._model.domain import Domain
from .._model.losses import Loss
from .._model.mixture import Mixture
from .._model.views import TABLE
from .._runtime.progress import Progress
from .comparison import clearly_worse
from .extrapolation import make_domain, ranges
from .fallbacks import ConstantRecipe
from .outer import Evidence, weigh
from .problem import Clock, Job, Objective, Problem, Recipe, Solution

HALF_LIVES = (0.5, 0.125)  # of a row's weight, as fractions of the rows, beside no decay at all
CLEARLY = 1.0  # standard errors by which a choice must beat the plainer one
TREND_ROWS = 8192
REHEARSAL_TIME = 0.4  # of ``max_time``

Solve = Callable[[Problem, Data], Solution]


class TimeColumns(NamedTuple):
    """Places in the table."""

    time: int
    slow_cycles: list[int]  # those that the data show so few times that they may stand for time
    is_code: Array


class TimeUse(NamedTuple):
    is_input: bool = False  # the networks see the time, and take any later one for the latest
    has_trend: bool = False  # a straight line in time goes on
    has_slow_cycles: bool = True
    half_life: float = np.inf


def solve_in_time(
    solve: Solve, problem: Problem, data: Data, columns: TimeColumns, probe: Recipe, is_joint: bool
) -> Solution:
    """``probe`` is a quick kind, on which the uses of time are tried.

    A solver that ``is_joint`` trains its networks together, and so rehearses with all of them.
    """
    assert data.timeline is not None
    (ages, earlier, later), objective = data.timeline, problem.objective
    judges = data.validation or data.train.subset(later)
    if data.validation is not None:  # the user's own later rows, which may not be trained on
        times = np.nan_to_num(judges.rows[TABLE].take(slice(None)).as_table()[:, columns.time])
        blocks = np.searchsorted(np.sort(times), times) * JUDGED_FOLDS // len(times)
        earlier, judges = np.ones(len(ages), bool), judges._replace(units=blocks)
    past_ages = (ages[earlier] - ages[earlier].min()) / max(np.ptp(ages[earlier]), 1e-9)

    def rehearsal_of(use: TimeUse) -> tuple[Data, Domain]:
        past, domain = _applied(use, data.train.subset(earlier), past_ages, columns, objective.loss)
        return data.with_validation(past, within(domain, judges, objective.loss)), domain

    clock = Clock(problem.deadline)
    if clock.deadline < np.inf:
        clock = Clock(problem.deadline - (1 - REHEARSAL_TIME) * clock.left, clock.left / 50)
    use = _choose(rehearsal_of, judges, columns, probe, problem, clock)
    past, domain = rehearsal_of(use)
    count = len(problem.seeds) if is_joint else len(problem.recipes)
    first = replace(problem, existing=[], seeds=problem.seeds[:count], deadline=clock.deadline)
    rehearsed = solve(first if data.validation is None else problem, past)
    mixture = attach(rehearsed.mixture, domain)
    weights, evidence = _weigh_kinds(mixture, problem, judges)
    if data.validation is None:
        present, domain = _applied(use, data.train, ages, columns, objective.loss)
        plan = [(weights.get(r.name, 0.0), _last_step(mixture, r)) for r in problem.recipes]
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
    values = np.array(list(weights.values()))
    held_out = evidence.held_out(values)
    return replace(
        final,
        mixture=replace(attach(final.mixture, domain), weights=w),
        held_out_loss=evidence.loss(objective.loss, values),
        held_out_curve=None if final is not rehearsed else final.held_out_curve,
        held_out=held_out,
        is_hurried=final.is_hurried or rehearsed.is_hurried,
        out_of_bag=held_out if data.validation is None else None,
    )


def attach(mixture: Mixture, domain: Domain | None, start: int = 0) -> Mixture:
    """Give this domain to the networks from number ``start`` on."""
    new = [
        n if n.domain is domain or n.is_correction else replace(n, domain=domain)
        for n in mixture.networks[start:]
    ]
    return replace(mixture, networks=[*mixture.networks[:start], *new])


def within(domain: Domain, examples: Examples, loss: Loss) -> Examples:
    """The rows as a network sees them, with the targets that are left for it to learn."""
    rows, trend = domain.apply(examples.rows)
    targets = loss.less(examples.targets, trend / loss.temperature)
    return examples._replace(rows=rows, targets=targets)


def timeless(examples: Examples, columns: TimeColumns, loss: Loss) -> Domain:
    """For a stream, whose weights follow the latest rows anyway: time is no input."""
    unbounded = columns._replace(is_code=np.ones_like(columns.is_code))
    return _applied(TimeUse(), examples, np.zeros(len(examples.weights)), unbounded, loss)[1]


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


def _choose(
    rehearsal_of: Callable[[TimeUse], tuple[Data, Domain]],
    judges: Examples,
    columns: TimeColumns,
    probe: Recipe,
    problem: Problem,
    clock: Clock,
) -> TimeUse:
    """From the plainest use, take each change that the later rows clearly favour."""
    objective, loss = problem.objective, problem.objective.loss
    job = Job(objective, seed=problem.seeds[0], clock=clock)

    def row_losses(use: TimeUse) -> Array:
        data, domain = rehearsal_of(use)
        recipes = probe, ConstantRecipe(kind="constant", view=TABLE)
        members = [recipe.fit(data, Progress(), job).network for recipe in recipes]
        mixture = attach(Mixture(members, np.ones(2), objective.beta), domain)
        evidence = _evidence(mixture, [[0], [1]], judges, objective)
        return loss.values(evidence.held_out(weigh(loss, evidence)).scores, judges.targets)

    best = TimeUse()
    least = row_losses(best)
    rounds: list[list[dict]] = [[{"is_input": True}, {"has_trend": True}]]
    rounds += [[{"has_slow_cycles": False}]] * bool(columns.slow_cycles)
    rounds += [[{"half_life": half_life} for half_life in HALF_LIVES]]
    for changes in rounds:
        uses = [best._replace(**change) for change in changes if clock.left > 0]
        found = [(row_losses(use), use) for use in uses]
        for losses, use in sorted(found, key=lambda pair: judges.weights @ pair[0])[:1]:
            if clearly_worse(least, losses, judges, CLEARLY) and np.isfinite(losses).all():
                least, best = losses, use
    return best


def _weigh_kinds(
    mixture: Mixture, problem: Problem, judges: Examples
) -> tuple[dict[tuple[str, str], float], Evidence]:
    groups: dict[tuple[str, str], list[int]] = {}
    for k, network in enumerate(mixture.networks):
        if mixture.weights[k] or not network.varies:
            groups.setdefault(network.name, []).append(k)
    evidence = _evidence(mixture, list(groups.values()), judges, problem.objective)
    weights = weigh(problem.objective.loss, evidence).tolist()
    return dict(zip(groups, weights, strict=True)), evidence


def _evidence(
    mixture: Mixture, groups: list[list[int]], judges: Examples, objective: Objective
) -> Evidence:
    """Each group of networks, mixed as they are now, is one member."""
    outputs, optimism = [], []
    for own in groups:
        networks, w = [mixture.networks[k] for k in own], mixture.weights[own] + 1e-12
        part = Mixture(networks, w / w.sum(), mixture.beta)
        outputs.append(np.nan_to_num(part.scores(judges.rows, objective.engine)))
        optimism.append(part.weights @ [network.optimism for network in networks])
    varies = np.array([mixture.networks[own[0]].varies for own in groups])
    unseen = np.ones((len(groups), len(judges.targets)), bool)
    return Evidence(judges, np.array(outputs), unseen, np.array(optimism), varies)


def _last_step(mixture: Mixture, recipe: Recipe) -> int | None:
    steps = [n.kept_step for n in mixture.networks if n.name == recipe.name]
    return max(steps, default=0) or None
