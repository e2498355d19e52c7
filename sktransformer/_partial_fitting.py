"""The course of ``partial_fit``, as a function from a model and a batch to a new model."""

from collections.abc import Sequence
from dataclasses import replace

from . import _stream
from ._data.examples import Data
from ._data.preparation import Known, Request, prepare
from ._data.targets import Quantities
from ._families.recipe import Recipe
from ._fit_checks import check_continues
from ._fitted import FittedModel, Origin
from ._fitting import Outcome, draw_seed, make_objective, read_request
from ._intervals import update_errors
from ._problem import Problem
from ._selection import time_use
from ._selection.recipes import make_recipes


def continue_fit(request: Request, previous: FittedModel | None) -> Outcome:
    """``previous`` is from ``fit``, or from the batches so far."""
    settings = request.settings
    if settings.monotonic_cst or (previous and previous.origin.signs):
        raise ValueError("partial_fit cannot keep monotonic_cst. Call fit with all the rows.")
    if settings.series_features is not None:
        raise ValueError(
            "partial_fit cannot keep the past of series_features. Call fit with all the rows."
        )
    if previous:
        check_continues(previous, settings)
        previous = _for_stream(previous)
        if settings.has_auto_time and previous.origin.time_column is not None:
            settings = replace(settings, time_feature=previous.origin.time_column)
            request = request._replace(settings=settings)
        prepared = prepare(request, Known(previous.transform, previous.task))
    else:
        prepared = read_request(request)
    state = previous.stream if previous else None
    if state:
        recipes: Sequence[Recipe] = state.recipes
    else:  # after ``fit``, the kinds that a stream cannot train stay as they are
        trainable = replace(settings, kinds=None) if previous else settings
        recipes = make_recipes(trainable, prepared, is_stream=True)
    if previous:
        origin = previous.origin
    else:
        kinds = list(dict.fromkeys(recipe.kind for recipe in recipes))
        origin = Origin(
            draw_seed(settings), settings.fixed(), prepared.task.loss.temperature, kinds
        )

    # The truncation grows with the rows, as in the paper.
    n_seen = prepared.n_effective + (state.n_rows if state else 0)
    objective = make_objective(settings, replace(prepared, n_effective=n_seen), origin)
    if previous:
        objective = replace(objective, beta=max(objective.beta, previous.mixture.beta))

    # A stream may widen the columns' ranges, but keeps to what was decided about time.
    domain = None
    if prepared.time_column is not None:
        examples = prepared.data.train
        domain = previous.mixture.networks[0].domain if previous else None
        columns = time_use.time_columns(prepared)
        domain = domain or time_use.timeless_domain(examples, columns, objective.loss)
        examples, _ = time_use.within(domain, examples, objective.loss)
        prepared = replace(prepared, data=Data(examples))

    problem = Problem(objective, recipes, settings, origin.seed)
    mixture = previous.mixture.with_domain(None) if previous else None
    solution, state = _stream.advance(problem, prepared, mixture, state)

    task = prepared.task
    errors = None
    if isinstance(task, Quantities):
        task = replace(task, offset=0.0)
        if previous and solution.held_out:
            errors = update_errors(previous.errors, task.loss, solution.held_out)
    mixture = solution.mixture.with_domain(domain)
    engine = objective.engine_name
    model = FittedModel(prepared.transform, mixture, task, engine, origin, state, errors)
    return Outcome(model, solution)


def _for_stream(model: FittedModel) -> FittedModel:
    """A stream has one set of networks. Of two, it takes those for later rows."""
    errors = model.errors and (model.errors.later or model.errors)
    return replace(model, mixture=model.mixture.later_part(), errors=errors)
