"""The course of a fit, as a function from settings and data to a fitted model.

Nothing here touches the estimator, so a fit that fails or is interrupted leaves it as it was.
"""

import math
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from sklearn.utils import check_random_state

from . import _engines
from . import _stream as stream
from ._data.examples import Data
from ._data.preparation import Known, Prepared, Request, prepare
from ._data.targets import Quantities
from ._families.recipe import Objective, Problem, Solution
from ._families.transformer.training import TransformerRecipe
from ._fit_checks import check_continues, check_outcome, check_warm_start
from ._fitted import FittedModel, Origin
from ._intervals import fit_errors, update_errors
from ._model.losses import RegressionLoss
from ._model.mixture import Mixture
from ._model.views import TABLE
from ._paper.fitting import SOLVERS, cross_validate
from ._selection import time_use as in_time
from ._selection.extrapolation import fit_domain
from ._selection.recipes import make_probe, make_recipes
from ._settings import Settings
from ._structure import check_axes, find_series, is_sequence, time_columns

# If one member is weighed after the others, their outputs are made this much too large, so that
# some of the total weight is left for it.
LEAST_TEMPERATURE = 1.25


class Outcome(NamedTuple):
    model: FittedModel
    solution: Solution
    out_of_bag: tuple[Array, Array] | None = None  # the scores, or NaN, and the targets of X's rows


def fit_mixture(request: Request, previous: FittedModel | None) -> Outcome:
    """``fit``, which adds networks to the ``previous`` model if there is one."""
    settings, started = request.settings, time.time()
    if settings.oob_score and request.validation.X is not None:
        raise ValueError(
            "oob_score=True conflicts with X_val, with which no training row is held out. Leave "
            "out one of them."
        )
    if previous:
        check_warm_start(previous, request)
    prepared = _prepare(request, previous)
    recipes = make_recipes(settings, prepared)
    data, solver = prepared.data, SOLVERS[settings.solver]
    origin = previous.origin if previous else _origin(request, prepared)
    if not previous and not all(recipe.is_weighed for recipe in recipes):
        origin = replace(origin, temperature=max(origin.temperature, LEAST_TEMPERATURE))
    problem = replace(_problem(settings, prepared, origin, previous), recipes=recipes)
    if settings.max_time:
        compiling = _compile(problem, data, settings)
        problem = replace(problem, deadline=started + compiling + settings.max_time)

    if not previous or (solver.is_joint and not data.timeline):
        solution = _solve(problem, prepared, settings)
    elif origin.cuts is None:
        solution = _add_keeping_shares(previous.mixture, problem, prepared, settings)
    else:
        solution, origin = _add_and_reweigh(previous, problem, prepared, settings)
    check_outcome(problem.objective, solution, data.train, settings)

    task, held_out, errors = prepared.task, solution.held_out, previous.errors if previous else None
    if isinstance(task, Quantities) and held_out and len(held_out.scores):
        examples, scores = held_out
        if not (solver.is_joint or data.timeline):
            offset = task.loss.offset(scores, examples.targets, examples.row_weights)
            task = replace(task, offset=offset)
        codes = prepared.transform.code_counts(next(iter(examples.rows)))  # of the main view
        errors = fit_errors(task.loss, examples, scores + task.offset, codes, data.grouped)
    engine, origin = problem.objective.engine_name, replace(origin, digest=prepared.digest)
    model = FittedModel(prepared.transform, solution.mixture, task, engine, origin, errors=errors)
    return Outcome(model, solution, _by_row(solution, prepared) if settings.oob_score else None)


def continue_fit(request: Request, previous: FittedModel | None) -> Outcome:
    """``partial_fit``."""
    settings = request.settings
    if previous:
        check_continues(previous, settings)
    prepared = _prepare(request, previous)
    origin = replace(previous.origin if previous else _origin(request, prepared), cuts=None)
    state = previous.stream if previous else None
    n_seen = prepared.n_effective + (state.n_rows if state else 0)
    problem = _problem(settings, replace(prepared, n_effective=n_seen), origin, None)
    loss, examples, w = problem.objective.loss, prepared.data.train, None
    trainable = replace(settings, kinds=None) if previous else settings  # other kinds stay fixed
    recipes = state.recipes if state else make_recipes(trainable, prepared, is_whole=False)
    # A stream may widen the columns' ranges, but keeps to what was decided about time.
    domain = previous.mixture.networks[-1].domain if previous else None
    domain = domain if domain and domain.is_timed else None
    if prepared.time_column is not None:
        domain = domain or in_time.timeless(examples, time_columns(prepared), loss)
        prepared = replace(prepared, data=Data(in_time.within(domain, examples, loss), None))
    if previous:  # the truncation grows with the rows, as in the paper
        beta, w = max(problem.objective.beta, previous.mixture.beta), previous.mixture.weights
        existing = list(in_time.attach(previous.mixture, None).networks)
        objective = replace(problem.objective, beta=beta)
        problem = replace(problem, objective=objective, existing=existing)
    problem, update = replace(problem, recipes=recipes), SOLVERS[settings.solver].update
    solution, state = stream.advance(problem, prepared, w, state, settings, update)

    task, errors = prepared.task, previous.errors if previous else None
    if isinstance(task, Quantities):
        task = replace(task, offset=0.0)
        errors = update_errors(errors, task.loss, solution.held_out) if solution.held_out else None
    mixture, engine = in_time.attach(solution.mixture, domain), problem.objective.engine_name
    model = FittedModel(prepared.transform, mixture, task, engine, origin, state, errors)
    return Outcome(model, solution)


def _prepare(request: Request, previous: FittedModel | None) -> Prepared:
    """A table is read again if its numbers, or some of them, turn out to be a series."""
    if previous:
        return prepare(request, Known(previous.transform, previous.task, previous.origin.cuts))
    prepared, settings = prepare(request), request.settings
    layout = prepared.transform.layout
    request = request._replace(find_task=lambda *_: prepared.task)
    if not settings.token_dim:
        check_axes(prepared)
    if not layout.is_table or settings.structure:
        return prepared
    if settings.preset != "paper" and (series := find_series(prepared)):
        return prepare(request._replace(needs=request.needs._replace(series=series)))
    if not layout.columns and prepared.time_column is None and is_sequence(prepared):
        return prepare(request._replace(settings=replace(settings, structure="sequence")))
    return prepared


def _origin(request: Request, prepared: Prepared) -> Origin:
    seed = int(check_random_state(request.settings.random_state).randint(2**31 - 1))
    has_validation, temperature = request.validation.X is not None, prepared.task.loss.temperature
    return Origin(seed, request.settings.fixed(), prepared.cuts, has_validation, temperature)


def _problem(
    settings: Settings, prepared: Prepared, origin: Origin, previous: FittedModel | None
) -> Problem:
    """Without its recipes."""
    loss, n = replace(prepared.task.loss, temperature=origin.temperature), prepared.n_effective
    beta = settings.beta_for(n, loss.truncation(n, prepared.data.train.targets))
    beta = previous.mixture.beta if previous else beta
    seeds = np.random.SeedSequence(origin.seed).generate_state(settings.n_networks, np.uint64)
    return Problem(
        Objective(loss, beta, _engines.choose(settings.engine)),
        recipes=[],
        existing=list(previous.mixture.networks) if previous else [],
        seeds=seeds.tolist(),
        early_stopping=settings.early_stopping,
        learning_rate=settings.learning_rate,
        may_skip=settings.n_steps is None and settings.early_stopping is not False,
        out_of_bag=settings.oob_score,
        calibrates=settings.init != "random",
    )


def _solve(problem: Problem, prepared: Prepared, settings: Settings) -> Solution:
    solver, data, loss = SOLVERS[settings.solver], prepared.data, problem.objective.loss
    solve = partial(solver.solve, n_jobs=settings.n_jobs, verbose=bool(settings.verbose))
    if data.timeline:
        probe, columns = make_probe(prepared), time_columns(prepared)
        return in_time.solve_in_time(solve, problem, data, columns, probe, solver.is_joint)
    is_regression = isinstance(loss, RegressionLoss)
    if solver.is_joint and data.validation is None and (is_regression or settings.oob_score):
        solution = cross_validate(solve, problem, data)
    else:
        solution = solve(problem, data)
    if is_regression and TABLE in data.train.rows and settings.preset != "paper":
        domain = fit_domain(data.train, prepared.transform.code_counts(TABLE) > 0, loss)
        start = len(problem.earlier) + sum(not network.is_spare for network in problem.existing)
        solution = replace(solution, mixture=in_time.attach(solution.mixture, domain, start))
    return solution


def _compile(problem: Problem, data: Data, settings: Settings) -> float:
    """Take one step, and return the seconds that it took, which ``max_time`` does not count."""
    started = time.time()
    trained = [replace(r, n_steps=1) for r in problem.recipes if isinstance(r, TransformerRecipe)]
    if trained and problem.objective.engine_name != "numpy":
        one_step = Problem(problem.objective, trained[:1], [], problem.seeds[:1])
        few = data.train.subset(slice(256))  # they may all be of one fold
        SOLVERS[settings.solver].solve(one_step, Data.judged_on_itself(few), None, False)
    return time.time() - started


def _add_and_reweigh(
    previous: FittedModel, problem: Problem, prepared: Prepared, settings: Settings
) -> tuple[Solution, Origin]:
    """On the same rows the fit goes on. On others it starts anew, beside the earlier networks."""
    old, origin = previous.mixture, previous.origin
    names, count = [recipe.name for recipe in problem.recipes], origin.n_earlier
    has_other_kinds = any(n.name not in names for n in old.networks[count:])
    if origin.digest != prepared.digest or has_other_kinds:
        count = len(old.networks)
    earlier, existing = old.networks[:count], list(old.networks[count:])
    while existing and existing[-1].is_spare:
        existing.pop()
    problem = replace(problem, earlier=earlier, existing=existing, seeds=problem.seeds[count:])
    solution = _solve(problem, prepared, settings)
    if not solution.mixture.weights.any():  # nothing is new, and nothing can be judged
        solution = Solution(old, np.empty(0))
    return solution, replace(origin, n_earlier=count)


def _add_keeping_shares(
    old: Mixture, problem: Problem, prepared: Prepared, settings: Settings
) -> Solution:
    """Networks that may have seen any row cannot be judged, so they keep their share of w."""
    n_old, seeds = len(old.networks), problem.seeds
    if n_old == len(seeds):
        return Solution(old, np.empty(0))
    new = _solve(replace(problem, existing=[], seeds=seeds[n_old:]), prepared, settings)
    w = np.append(old.weights * n_old, new.mixture.weights * (len(seeds) - n_old)) / len(seeds)
    mixture = replace(old, networks=[*old.networks, *new.mixture.networks], weights=w)
    return replace(new, mixture=mixture, held_out_loss=math.nan, outer_weights_path=None)


def _by_row(solution: Solution, prepared: Prepared) -> tuple[Array, Array]:
    """Equal rows were held out together, and share an answer."""
    scores = np.full((len(prepared.keys), solution.mixture.n_outputs), np.nan)
    if (found := solution.out_of_bag) and len(found.scores):
        keys, firsts = np.unique(prepared.keys[found.examples.sources], return_index=True)
        places = np.searchsorted(keys, prepared.keys).clip(max=len(keys) - 1)
        rows = keys[places] == prepared.keys
        scores[rows] = found.scores[firsts[places[rows]]]
    return scores, prepared.targets
