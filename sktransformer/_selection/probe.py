"""A quick network on the table, with which a fit tries things out before it trains in earnest."""

from dataclasses import replace

import numpy as np
from numpy import ndarray as Array

from .._data.preparation import Prepared
from .._data.splits import Split
from .._families.constant import ConstantRecipe
from .._families.profile import describe
from .._families.recipe import Clock, Job
from .._families.transformer import parameters, sizes
from .._model.views import TABLE
from .._problem import Problem
from .._runtime.progress import Progress
from .outer_weights import solve_outer_weights

N_BINS = 16
TIME_SHARE = 0.02  # of ``max_time``, for each of about ten probes


class Probe:
    def __init__(self, problem: Problem, prepared: Prepared) -> None:
        profile = describe(prepared, TABLE)
        recipe = sizes.quick_table(profile, N_BINS)
        architecture = parameters.completed(recipe.architecture, profile)
        recipe = replace(recipe, kind="probe", view=TABLE, architecture=architecture)
        self._recipes = [
            recipe.with_sample(prepared.sample[TABLE], profile.code_counts),
            ConstantRecipe(kind="constant", view=TABLE),
        ]
        self.loss = problem.objective.loss
        self.clock = Clock(problem.deadline, TIME_SHARE * Clock(problem.deadline).left)
        self._job = Job(problem.objective, seed=problem.seed, clock=self.clock)

    def scores(self, split: Split) -> Array:
        """For the held-out rows, after the best blend with a constant. NaN if it diverges."""
        results = [recipe.fit(split, Progress(), self._job) for recipe in self._recipes]
        answers = np.array([result.answers + split.trend for result in results])
        if not np.isfinite(answers).all():
            return np.full(answers.shape[1:], np.nan)
        varies = np.array([True, False])
        held_out = (split.plain or split).held_out  # whose targets still have the trend
        w = solve_outer_weights(self.loss, answers, held_out, varies, most_kinds=2, is_timed=True)
        return np.tensordot(w, answers, 1)
