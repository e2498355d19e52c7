"""The course of ``fit``, as a function from settings and data to a fitted model.

Nothing here touches the estimator, so a fit that fails or is interrupted leaves it as it was.
"""

import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.sparse import issparse
from sklearn.utils import check_random_state

from . import _engines
from ._data.constraints import read_constraints
from ._data.examples import Data, Examples, HeldOut
from ._data.preparation import Prepared, Request, prepare, with_relations
from ._data.splits import Split
from ._data.targets import Quantities, Task
from ._families.past.member import PastAttention
from ._families.recipe import Clock, Job, Objective
from ._families.transformer.training import TransformerRecipe
from ._fit_checks import check_outcome
from ._fitted import FittedModel, Origin
from ._importances import measure_importances
from ._intervals import Errors, fit_errors
from ._model.period import Period
from ._model.views import TABLE
from ._paper.descent import descend
from ._paper.fitting import fit_jointly
from ._problem import Problem, Solution
from ._runtime.progress import Progress
from ._scores import held_out_score
from ._selection.budget import with_auto_size
from ._selection.drift import dated_if_drifting
from ._selection.recipes import is_small, make_recipes
from ._selection.select import select
from ._settings import Settings
from ._structure import check_axes, find_series, is_sequence

# A regressor's networks learn outputs this much too large, so that the outer weights, which sum to
# at most 1, have room both ways. A classifier's loss asks for more.
LEAST_TEMPERATURE = 1.25
LATER_MARGIN = 1e-5  # in standardised time, which was rounded to float32 for training


class Outcome(NamedTuple):
    model: FittedModel
    solution: Solution
    out_of_bag: tuple[Array, Array] | None = None  # the scores, or NaN, and the targets of X's rows
    importances: Array | None = None


def fit_mixture(request: Request, seed: int | None = None) -> Outcome:
    """``fit``. Without a ``seed``, one is drawn from ``random_state``."""
    started = time.time()
    settings = request.settings
    if settings.oob_score and request.validation.X is not None:
        raise ValueError(
            "oob_score=True conflicts with X_val, with which no training row is held out. Leave "
            "out one of them."
        )
    if settings.radius == 0:  # only w can learn, and nothing need be held out from it
        settings = replace(settings, solver="pgd", batch_size=None)
    prepared = _with_constraints_and_relations(read_request(request), request)
    temperature = prepared.task.loss.temperature
    if settings.solver == "adam":
        temperature = max(temperature, LEAST_TEMPERATURE)
    recipes = make_recipes(settings, prepared)
    settings = with_auto_size(settings, recipes)
    if settings.engine is None and is_small(settings, prepared, recipes):
        settings = replace(settings, engine="numpy")
    kinds = list(dict.fromkeys(recipe.kind for recipe in recipes))
    if seed is None:
        seed = draw_seed(settings)
    origin = Origin(seed, request.settings.fixed(), temperature, kinds)
    problem = Problem(make_objective(settings, prepared, origin), recipes, settings, origin.seed)
    if settings.max_time:
        compile_seconds = _compile(problem, prepared)
        problem = replace(problem, deadline=started + compile_seconds + settings.max_time)

    dated = dated_if_drifting(problem, prepared) if _may_use_dates(settings, prepared) else None
    if dated:
        origin = replace(origin, time_column=dated.time_column)
    if dated and prepared.transform.layout.columns_of("text"):
        # The scores of the words have seen later labels, which would flatter a test by time.
        named = replace(settings, time_feature=dated.time_column, has_auto_time=False)
        outcome = fit_mixture(request._replace(settings=named), seed)
        origin = replace(origin, teachers=outcome.model.origin.teachers, signs=_signs(prepared))
        return outcome._replace(model=replace(outcome.model, origin=origin))
    first = problem
    if dated and settings.max_time:
        first = replace(problem, deadline=problem.deadline - Clock(problem.deadline).left / 2)
    is_joint = settings.solver == "pgd"
    solution = fit_jointly(first, prepared) if is_joint else select(first, prepared)
    if prepared.data.is_in_sample:
        solution = replace(solution, held_out=None)
    check_outcome(problem.objective, solution, prepared.data.train, settings)

    task = prepared.task
    if isinstance(task, Quantities):
        # A line in time would go on through 0, where such a target has been seen to stop.
        is_timed = dated is not None or prepared.time_column is not None
        stops_at_zero = is_timed and not np.any(task.least_signs)
        task = replace(task, has_floor=stops_at_zero or prepared.transform.panel is not None)
        # A period's own offset need not last.
        if solution.held_out and not is_joint and prepared.data.ages is None:
            examples, scores, _ = solution.held_out
            offset = task.loss.offset(scores, examples.targets, examples.row_weights)
            task = replace(task, offset=offset)
    score = None
    if solution.held_out:
        score = held_out_score(task, solution.held_out, prepared.data.train)
    model = FittedModel(
        transform=prepared.transform,
        mixture=solution.mixture,
        task=task,
        engine=problem.objective.engine_name,
        origin=replace(origin, teachers=solution.teachers, signs=_signs(prepared)),
        errors=_errors(task, solution, prepared),
        score=score,
    )
    if dated:
        model = _with_later_networks(model, problem, dated)
    out_of_bag = _by_row(solution, prepared) if settings.oob_score else None
    importances = None
    if prepared.transform.layout.is_table or len(getattr(request.train.X, "shape", ())) == 2:
        predict = partial(solution.mixture.scores, forward=problem.objective.engine)
        importances = measure_importances(predict, prepared.transform, _typical_rows(prepared))
    return Outcome(model, solution, out_of_bag, importances)


def _may_use_dates(settings: Settings, prepared: Prepared) -> bool:
    """The paper's estimator stays as it is, and ``X_val`` already says which rows will come."""
    is_practical = settings.preset == "practical" and settings.solver == "adam"
    return settings.has_auto_time and is_practical and prepared.data.validation is None


def _with_later_networks(model: FittedModel, problem: Problem, dated: Prepared) -> FittedModel:
    """Rows after the training dates go to the networks that ``time_feature`` would have given."""
    settings = problem.settings
    if isinstance(settings.kinds, list):  # a later row repeats no earlier one
        settings = replace(settings, kinds=[kind for kind in settings.kinds if kind != "repeats"])
    solution = select(replace(problem, recipes=make_recipes(settings, dated)), dated)
    period = _later_period(dated)
    assert period is not None
    errors = model.errors
    if errors:
        errors = replace(errors, later=_errors(model.task, solution, dated), later_period=period)
    later_score = None
    if solution.held_out:
        later_score = held_out_score(model.task, solution.held_out, dated.data.train)
    mixture = model.mixture.followed_by(solution.mixture, period)
    return replace(model, mixture=mixture, errors=errors, later_score=later_score)


def _later_period(prepared: Prepared) -> Period | None:
    """The times after those of the training rows."""
    if prepared.time_column is None:
        return None
    place = prepared.transform.layout.token_of(prepared.time_column)
    latest = float(np.fmax.reduce(prepared.data.train.rows[TABLE].column(place)))
    return Period(place, latest + LATER_MARGIN, is_later=True)


def _errors(task: Task, solution: Solution, prepared: Prepared) -> Errors | None:
    if not isinstance(task, Quantities) or not solution.held_out:
        return None
    transform = prepared.transform
    held_out = solution.held_out._replace(scores=solution.held_out.scores + task.offset)
    code_counts = transform.code_counts(transform.layout.view)
    errors = fit_errors(task.loss, held_out, code_counts, _later_period(prepared))
    if isinstance(solution.first_tried, PastAttention):
        return replace(errors, forecaster=solution.first_tried)
    return errors


def _typical_rows(prepared: Prepared) -> Examples:
    """Of a panel, the latest: the model keeps no past for the others."""
    data = prepared.data
    if prepared.transform.panel is None or data.ages is None:
        return data.train
    return data.train.subset(np.argsort(data.ages, kind="stable"))


def read_request(request: Request) -> Prepared:
    """A table is read again if its numbers, or some of them, turn out to be a series."""
    settings = request.settings
    prepared = prepare(request)
    layout = prepared.transform.layout
    if not settings.token_dim:
        check_axes(prepared)
    is_decided = settings.structure or settings.monotonic_cst or issparse(request.train.X)
    if not layout.is_table or is_decided:
        return prepared
    request = request._replace(find_task=lambda *_: prepared.task)  # so that y warns only once
    series = [] if settings.preset == "paper" else find_series(prepared)
    if series:
        return prepare(request._replace(needs=request.needs._replace(series=series)))
    if not layout.columns and prepared.time_column is None and is_sequence(prepared):
        return prepare(request._replace(settings=replace(settings, structure="sequence")))
    return prepared


def _with_constraints_and_relations(prepared: Prepared, request: Request) -> Prepared:
    """What ``fit`` adds to a table, and a stream does not."""
    transform = prepared.transform
    signs = request.settings.monotonic_cst
    if signs:
        constraints = read_constraints(signs, transform.layout, transform.names, prepared.task)
        prepared = replace(prepared, constraints=constraints)
    if transform.layout.is_table and not (request.needs.one_hot or transform.panel):
        prepared = with_relations(prepared)
    return prepared


def _signs(prepared: Prepared) -> list[list[int]]:
    if prepared.constraints is None:
        return []
    signs = prepared.constraints.signs
    owners = prepared.transform.owners
    return [[int(owners[place]), int(signs[place])] for place in np.flatnonzero(signs)]


def draw_seed(settings: Settings) -> int:
    return int(check_random_state(settings.random_state).randint(2**31 - 1))


def make_objective(settings: Settings, prepared: Prepared, origin: Origin) -> Objective:
    loss = replace(prepared.task.loss, temperature=origin.temperature)
    n = prepared.n_effective
    automatic = loss.truncation(n, prepared.data.train.targets)
    if settings.preset != "paper":
        automatic *= loss.loose_truncation
    return Objective(loss, settings.beta_for(n, automatic), _engines.choose(settings.engine))


def _compile(problem: Problem, prepared: Prepared) -> float:
    """Take one step, and return the seconds that it took, which ``max_time`` does not count."""
    started = time.time()
    recipes = [recipe for recipe in problem.recipes if isinstance(recipe, TransformerRecipe)]
    if recipes and problem.objective.engine_name != "numpy":
        recipe = replace(recipes[0], n_steps=1)
        few = prepared.data.train.subset(slice(256))
        if problem.settings.solver == "pgd":
            settings = replace(problem.settings, n_networks=1, n_jobs=None, verbose=0)
            descend(replace(problem, recipes=[recipe], settings=settings), Data(few))
        else:
            split = Split(few, few, np.arange(few.n_rows))
            recipe.fit(split, Progress(), Job(problem.objective))
    return time.time() - started


def _by_row(solution: Solution, prepared: Prepared) -> tuple[Array, Array]:
    """The held-out scores in the order of X. Equal rows share an answer."""
    scores = np.full((len(prepared.keys), solution.mixture.n_outputs), np.nan)
    held_out: HeldOut | None = solution.held_out
    if held_out:
        keys, first_rows = np.unique(prepared.keys[held_out.examples.sources], return_index=True)
        places = np.searchsorted(keys, prepared.keys).clip(max=len(keys) - 1)
        is_answered = keys[places] == prepared.keys
        scores[is_answered] = held_out.scores[first_rows[places[is_answered]]]
    return scores, prepared.targets
