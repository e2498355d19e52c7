"""The choice among networks, from top to bottom.

Every kind of network answers for the same held-out rows. One convex problem on those answers gives
each kind its weight. The weighted answers are then all that the fit knows about new rows: they
give ``held_out_loss_``, ``oob_score_`` and the intervals.
"""

import numpy as np
from numpy import ndarray as Array

from .._data.examples import HeldOut
from .._data.preparation import Prepared
from .._families.repeats import RepeatsRecipe
from .._model.mixture import Mixture
from .._model.projections import onto_sub_simplex
from .._problem import Problem, Solution
from . import budget
from .cross_fitting import CrossFit, mean_curve, trainer
from .outer_weights import solve_outer_weights
from .plan import plan_splits


def select(problem: Problem, prepared: Prepared) -> Solution:
    objective = problem.objective
    n_networks = problem.settings.n_networks
    corrections = [recipe for recipe in problem.recipes if isinstance(recipe, RepeatsRecipe)]
    recipes = [recipe for recipe in problem.recipes if not isinstance(recipe, RepeatsRecipe)]

    splits = plan_splits(problem, prepared, budget.count_splits(problem.settings))
    with trainer(problem, splits, recipes) as train:
        # 1. Each kind answers for the held-out rows.
        fits = train.cross_fit()
        is_answered = np.all([fit.is_answered for fit in fits], axis=0)  # all, unless time ran out
        held_out = splits.held_out.subset(is_answered)
        answers = np.stack([fit.answers[is_answered] for fit in fits])  # (kinds, rows, C)

        # 2. The answers give each kind its weight.
        varies = np.array([fit.results[0].network.varies for fit in fits])
        weights = solve_outer_weights(
            objective.loss,
            answers,
            held_out,
            varies,
            n_networks,
            is_timed=prepared.data.ages is not None,
        )

        # 3. The weights give each kind its number of networks. Those it lacks learn from all rows.
        counts = budget.count_networks(fits, weights, problem.settings, len(corrections))
        served = train.complete(fits, counts)

    mixture = _mixture(problem, served, weights)
    answered = HeldOut(held_out, np.tensordot(weights, answers, 1))
    for correction in corrections:
        if len(mixture.networks) < n_networks:
            mixture = correction.corrected(mixture, splits.final.train, answered, objective)

    results = [result for fit in fits for result in fit.results]
    is_hurried = len(fits) < len(recipes) or any(result.is_hurried for result in results)
    return Solution(
        mixture=mixture,
        loss_curve=mean_curve([result.loss_curve for result in results]),
        held_out=answered if held_out.n_rows else None,
        held_out_curve=mean_curve([result.held_out_curve for result in results]),
        is_hurried=is_hurried and problem.settings.max_time is not None,
    )


def _mixture(problem: Problem, fits: list[CrossFit], weights: Array) -> Mixture:
    """The networks of a kind share its weight equally."""
    networks = []
    w = []
    for fit, weight in zip(fits, weights, strict=True):
        networks += fit.networks
        w += [weight / len(fit.networks) for _ in fit.networks]
    return problem.objective.mixture(networks, onto_sub_simplex(np.array(w)))  # for rounding
