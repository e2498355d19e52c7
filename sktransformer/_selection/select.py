"""The choice among networks, from top to bottom.

Every kind of network answers for the same held-out rows. One convex problem on those answers gives
each kind its weight. Kinds that keep training rows then teach Transformers, which replace them.
The weighted answers of the kinds that are served are all that the fit knows about new rows: they
give ``held_out_loss_``, ``oob_score_`` and the intervals.
"""

import numpy as np
from numpy import ndarray as Array

from .._data.examples import Examples, HeldOut
from .._data.preparation import Prepared
from .._data.splits import Splits
from .._families.repeats import RepeatsRecipe
from .._model.mixture import Mixture
from .._model.projections import onto_sub_simplex
from .._problem import Problem, Solution
from . import budget
from .cross_fitting import CrossFit, mean_curve, trainer
from .outer_weights import adjust_outer_weights, solve_outer_weights
from .plan import plan_splits
from .teaching import Course, are_teachers


def select(problem: Problem, prepared: Prepared) -> Solution:
    objective = problem.objective
    n_networks = problem.settings.n_networks
    is_timed = prepared.data.ages is not None
    corrections = [recipe for recipe in problem.recipes if isinstance(recipe, RepeatsRecipe)]
    recipes = [recipe for recipe in problem.recipes if not isinstance(recipe, RepeatsRecipe)]

    splits = plan_splits(problem, prepared, budget.count_splits(problem))
    with trainer(problem, splits, recipes) as train:
        # 1. Each kind answers for the held-out rows.
        tried = train.cross_fit()
        held_out, answers = _held_out_answers(tried, splits)

        # 2. The answers give each kind its weight.
        judged = tried[0].recipe.weighed(held_out, objective.loss)
        is_teacher = are_teachers(problem, tried)
        weights = solve_outer_weights(
            objective.loss, answers, judged, _varies(tried), n_networks, is_timed, is_teacher
        )

        # 3. Students take the place of the teachers, and their weight. They answer too.
        fits = tried
        course = None
        if weights[is_teacher].any():
            course = Course(problem, prepared, train, tried, weights, is_teacher)
            fits, inherited = course.cross_fit()
            held_out, answers = _held_out_answers(fits, splits)
            weights = adjust_outer_weights(
                objective.loss, answers, held_out, _varies(fits), inherited, is_timed
            )

        # 4. The weights give each kind its number of networks. Those it lacks learn from all rows.
        counts = budget.count_networks(fits, weights, problem, len(corrections))
        if course:
            served = [course.complete(fits[0], counts[0]), *train.complete(fits[1:], counts[1:])]
        else:
            served = train.complete(fits, counts)

    mixture = _mixture(problem, served, weights)
    first = fits[0].results[0]
    answered = HeldOut(held_out, np.tensordot(weights, answers, 1), first.noise)
    for correction in corrections:
        if len(mixture.networks) < n_networks:
            mixture = correction.corrected(mixture, splits.final.train, answered, objective)

    results = [result for fit in tried for result in fit.results.values()]
    is_hurried = len(tried) < len(recipes) or any(result.is_hurried for result in results)
    return Solution(
        mixture=mixture,
        loss_curve=mean_curve([result.loss_curve for result in results]),
        held_out=answered if held_out.n_rows else None,
        held_out_curve=mean_curve([result.held_out_curve for result in results]),
        first_tried=fits[0].recipe.to_serve(first.network),
        is_hurried=is_hurried and problem.settings.max_time is not None,
        teachers=course.shares_by_kind if course else {},
    )


def _varies(fits: list[CrossFit]) -> Array:
    return np.array([fit.varies for fit in fits])


def _held_out_answers(fits: list[CrossFit], splits: Splits) -> tuple[Examples, Array]:
    """The held-out rows, and each kind's (kinds, rows, C) answers for them."""
    is_answered = np.all([fit.is_answered for fit in fits], axis=0)  # all, unless time ran out
    answers = np.stack([fit.answers[is_answered] for fit in fits])
    return splits.held_out.subset(is_answered), answers


def _mixture(problem: Problem, fits: list[CrossFit], weights: Array) -> Mixture:
    """The networks of a kind share its weight equally."""
    networks = []
    w = []
    for fit, weight in zip(fits, weights, strict=True):
        networks += fit.networks
        w += [weight / len(fit.networks) for _ in fit.networks]
    return problem.objective.mixture(networks, onto_sub_simplex(np.array(w)))  # for rounding
