"""The course of a fit, as a function from settings and data to a fitted model.

Nothing here touches the estimator, so a fit that fails or is interrupted leaves it as it was.
"""

import math
import time
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from . import _engines
from ._checks import warn
from ._data.examples import Data, Examples
from ._data.folds import MAX_HELD_SHARE
from ._data.hashing import hash_rows
from ._data.preparation import Known, Prepared, Request, prepare
from ._data.targets import Quantities
from ._fitted import FittedModel, Origin
from ._model.mixture import Mixture
from ._presets.recipes import make_recipes
from ._presets.structure import is_sequence
from ._settings import Settings
from ._solvers import ensemble, stream
from ._solvers.adam import TransformerRecipe
from ._solvers.problem import Objective, Problem, Solution, divergence
from ._solvers.solvers import SOLVERS


def fit_mixture(request: Request, previous: FittedModel | None) -> tuple[FittedModel, Solution]:
    """``fit``, which adds networks to the ``previous`` model if there is one."""
    settings, started = request.settings, time.time()
    if previous:
        _check_warm_start(previous, request)
    prepared = _prepare(request, previous)
    origin = previous.origin if previous else _origin(request, prepared)
    problem = _problem(settings, prepared, origin.seed, previous)
    recipes = ensemble.continue_kinds(make_recipes(settings, prepared), problem.existing)
    problem = replace(problem, recipes=recipes)
    if settings.max_time:
        compiling = _compile(problem, prepared.data, settings.solver)
        problem = replace(problem, deadline=started + compiling + settings.max_time)
    solve = SOLVERS[settings.solver].solve
    if previous and settings.solver == "adam" and origin.cuts is None:
        solution = _add_beside(previous.mixture, problem, prepared.data, settings)
    else:
        solution = solve(problem, prepared.data, settings.n_jobs, bool(settings.verbose))
    if prepared.n_effective < 1 / MAX_HELD_SHARE and not (
        origin.has_validation or prepared.data.grouped
    ):
        solution = replace(solution, held_out_loss=math.nan)  # every row was in every fold
    _check_not_constant(problem.objective, solution, prepared.data.train, settings.learning_rate)
    return _model(prepared, problem, solution, origin), solution


def continue_fit(request: Request, previous: FittedModel | None) -> tuple[FittedModel, Solution]:
    """``partial_fit``."""
    settings = request.settings
    if previous:
        remedy = "or start anew with sklearn.base.clone"
        before = previous.origin.settings | {"n_networks": len(previous.mixture.networks)}
        now = settings.fixed() | {"n_networks": settings.n_networks}
        _check_unchanged(now, before, "partial_fit continues the fitted networks", remedy)
    prepared = _prepare(request, previous)
    origin = replace(previous.origin if previous else _origin(request, prepared), cuts=None)
    state = previous.stream if previous else None
    n_seen = prepared.n_effective + (state.n_rows if state else 0)
    problem = _problem(settings, replace(prepared, n_effective=n_seen), origin.seed, None)
    if previous:  # the truncation grows with the rows, as in the paper
        objective = replace(
            problem.objective, beta=max(problem.objective.beta, previous.mixture.beta)
        )
        problem = replace(problem, objective=objective, existing=list(previous.mixture.networks))
    recipes = state.recipes if state else make_recipes(settings, prepared, is_whole=False)
    w = previous.mixture.weights if previous else None
    solution, state = stream.advance(
        replace(problem, recipes=recipes),
        prepared,
        w,
        state,
        settings,
        SOLVERS[settings.solver].update,
    )
    return replace(_model(prepared, problem, solution, origin), stream=state), solution


def _model(prepared: Prepared, problem: Problem, solution: Solution, origin: Origin) -> FittedModel:
    task, engine = prepared.task, problem.objective.engine_name
    task = replace(task, offset=solution.offset) if isinstance(task, Quantities) else task
    return FittedModel(prepared.transform, solution.mixture, task, engine, origin)


def _prepare(request: Request, previous: FittedModel | None) -> Prepared:
    if previous:
        return prepare(request, Known(previous.transform, previous.task, previous.origin.cuts))
    prepared, settings = prepare(request), request.settings
    layout = prepared.transform.layout
    is_in_doubt = layout.is_table and not layout.columns and not settings.structure
    if is_in_doubt and is_sequence(prepared):
        settings = replace(settings, structure="sequence")
        return prepare(request._replace(settings=settings, find_task=lambda *_: prepared.task))
    return prepared


def _origin(request: Request, prepared: Prepared) -> Origin:
    seed = int(check_random_state(request.settings.random_state).randint(2**31 - 1))
    return Origin(seed, request.settings.fixed(), prepared.cuts, request.validation.X is not None)


def _problem(
    settings: Settings, prepared: Prepared, seed: int, previous: FittedModel | None
) -> Problem:
    """Without its recipes."""
    loss, n = prepared.task.loss, prepared.n_effective
    beta = settings.beta_for(n, loss.truncation(n, prepared.data.train.targets))
    return Problem(
        Objective(
            loss, previous.mixture.beta if previous else beta, _engines.choose(settings.engine)
        ),
        recipes=[],
        existing=list(previous.mixture.networks) if previous else [],
        seeds=np.random.SeedSequence(seed).generate_state(settings.n_networks, np.uint64).tolist(),
        early_stopping=settings.early_stopping,
    )


def _compile(problem: Problem, data: Data, solver: str) -> float:
    """Take one step, and return the seconds that it took, which ``max_time`` does not count."""
    started = time.time()
    trained = [replace(r, n_steps=1) for r in problem.recipes if isinstance(r, TransformerRecipe)]
    if trained and problem.objective.engine_name != "numpy":
        one_step = replace(problem, recipes=trained[:1], existing=[], seeds=problem.seeds[:1])
        solve = SOLVERS[solver].solve
        few = data.train.subset(slice(256))  # they may all be of one fold
        solve(one_step, Data.judged_on_itself(few), None, False)
    return time.time() - started


def _add_beside(old: Mixture, problem: Problem, data: Data, settings: Settings) -> Solution:
    """Networks that may have seen any row cannot be judged, so they keep their share of w."""
    n_old, seeds = len(old.networks), problem.seeds
    if n_old == len(seeds):
        return Solution(old, np.empty(0))
    problem = replace(problem, existing=[], seeds=seeds[n_old:])
    new = ensemble.solve(problem, data, settings.n_jobs, bool(settings.verbose))
    w = np.append(old.weights * n_old, new.mixture.weights * len(problem.seeds)) / len(seeds)
    mixture = Mixture([*old.networks, *new.mixture.networks], w, old.beta)
    return replace(new, mixture=mixture, held_out_loss=math.nan, offset=0.0)


def _check_warm_start(previous: FittedModel, request: Request) -> None:
    settings, origin, n_fitted = request.settings, previous.origin, len(previous.mixture.networks)
    remedy = "or set warm_start=False to fit anew"
    if settings.n_networks < n_fitted:
        raise ValueError(
            f"warm_start=True can only add networks, but n_networks={settings.n_networks} is fewer "
            f"than the {n_fitted} already fitted. Raise n_networks, {remedy}."
        )
    _check_unchanged(
        settings.fixed(), origin.settings, "warm_start=True only adds networks", remedy
    )
    used = request.validation.X is not None, request.train.groups is not None
    if origin.cuts and used != (origin.has_validation, origin.cuts.grouped):
        raise ValueError(
            "warm_start=True must hold rows out as the first fit did, since the outer weights rely "
            f"on which rows each network has seen. Pass X_val and groups as then, {remedy}."
        )


def _check_unchanged(now: dict, before: dict, reason: str, remedy: str) -> None:
    for name in sorted(now.keys() | before.keys()):
        if (new := now.get(name, "auto")) != (old := before.get(name, "auto")):
            raise ValueError(
                f"{reason}, but {name} changed from {old!r} to {new!r}. Restore it, {remedy}."
            )


def _check_not_constant(
    objective: Objective, solution: Solution, train: Examples, learning_rate: float | None
) -> None:
    """A step that is too long can kill every unit, or take w to 0, and leave the loss finite."""
    others = np.flatnonzero((train.targets != train.targets[0]).any(axis=1))  # however rare
    for count in 1, 48:  # two rows nearly always settle it
        some = train.subset(np.append(np.arange(min(len(train.targets), count)), others[:count]))
        rows = some.rows.take(slice(None))
        scores = solution.mixture.scores(rows, objective.engine.outputs)
        if not np.isfinite(scores).all():
            raise divergence(learning_rate)
        if np.ptp(scores, axis=0).max() > 1e-6 or not others.size:
            return
    # A constant may also be the right answer: for equal rows, for a rare class under a small beta,
    # or when held-out rows contradict the networks. Blame the step only if training got nowhere.
    chance = objective.loss.values(np.zeros_like(scores), some.targets).mean()
    last_losses = solution.loss_curve[-10:]
    at_chance = last_losses.size and last_losses.mean() > 0.99 * chance
    differ = np.ptp(hash_rows(rows.main._replace(values=np.nan_to_num(rows.main.values))))
    if learning_rate is not None and at_chance and differ:
        raise divergence(learning_rate)
    warn(
        "The fitted model gives every row the same prediction: either X says nothing about y, or "
        "training diverged. Lower learning_rate, raise beta, or use standardize=True if X has very "
        "large or small values.",
        ConvergenceWarning,
    )
