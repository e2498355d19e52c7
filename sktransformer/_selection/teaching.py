"""A table's networks teach Transformers, so that the model holds no rows, or is monotone.

A fold's student learns from networks that never saw that fold, so its answers there are held out.
The students that are served then go on from those, and learn from every network and every row.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
from numpy import ndarray as Array

from .._data.preparation import Prepared
from .._families.monotone.fitting import MonotoneRecipe
from .._families.recipe import Recipe
from .._families.transformer.student import StudentRecipe, Teacher
from .._families.transformer.training import TransformerRecipe
from .._model.member import Member
from .._model.views import TABLE
from .._problem import Problem
from .cross_fitting import CrossFit, Trainer

# These kinds hold no rows, and stay in a mixture of so many networks. In a smaller one they teach.
STAYS_FROM = {"linear": 3, "constant": 4}
LEAST_NETWORKS = 4  # teachers; a kind that has fewer than its share of these gets more
# A student takes this many times the steps at which its start was best on held-out rows. Noisy
# labels peak early, and leave little to learn.
STEP_FACTOR = 2.0
LEAST_STEPS = 1000  # unless the usual number is smaller
FOLD_STEPS = 0.4  # of a served student's
ROUNDS = 3  # into which the rest of ``max_time`` is divided: one for the folds, and two after
WEIGHT_DECAY = 0.01  # little, since a teacher's answers have no noise


def are_teachers(problem: Problem, fits: list[CrossFit]) -> Array:
    """For each kind, whether it is replaced by students. The first is, if any is."""
    stays = [kind for kind, least in STAYS_FROM.items() if problem.settings.n_networks >= least]
    if problem.settings.monotonic_cst and "linear" in stays:
        stays.remove("linear")
    may_teach = [fit.recipe.view == TABLE and fit.recipe.kind not in stays for fit in fits]
    return np.array(may_teach) & problem.teaches


def _count_teachers(fit: CrossFit, share: float) -> int:
    if not share:
        return 0
    wanted = math.ceil(LEAST_NETWORKS * share) if fit.recipe.is_random else 1
    return max(len(fit.networks), wanted)


class Course:
    """The teaching in one fit."""

    def __init__(
        self,
        problem: Problem,
        prepared: Prepared,
        train: Trainer,
        fits: list[CrossFit],
        weights: Array,
        is_teacher: Array,
    ) -> None:
        """Students start from the networks of the first kind."""
        self._problem = problem
        self._train = train
        self._fits = list(compress(fits, is_teacher))
        self._weight = weights[is_teacher].sum()
        self._shares = weights[is_teacher] / self._weight
        self._others = list(compress(fits, ~is_teacher))
        self._other_weights = weights[~is_teacher]
        is_code = prepared.transform.code_counts(TABLE) > 0
        self._make_recipe: Callable[..., StudentRecipe] = partial(StudentRecipe, is_code=is_code)
        if prepared.constraints:
            constraints = prepared.constraints.widened(len(is_code))
            self._make_recipe = partial(MonotoneRecipe, is_code=is_code, constraints=constraints)

    @property
    def shares_by_kind(self) -> dict[str, float]:
        pairs = zip(self._fits, self._shares.tolist(), strict=True)
        return {fit.recipe.kind: share for fit, share in pairs if share}

    def cross_fit(self) -> tuple[list[CrossFit], Array]:
        """The kinds that may be served, and the weights that they have so far.

        The students come first. The constant is among them even without weight, if there is room.
        """
        stays = self._other_weights > 0
        if 1 + stays.sum() < self._problem.settings.n_networks:
            stays |= np.array([not fit.varies for fit in self._others], bool)
        fits = [self._students_of_splits(), *compress(self._others, stays)]
        return fits, np.append(self._weight, self._other_weights[stays])

    def _students_of_splits(self) -> CrossFit:
        first = self._fits[0]
        recipes: dict[int, Recipe] = {}
        for index, result in first.results.items():
            if all(fit.recipe.is_closed_form or index in fit.results for fit in self._fits):
                networks = [self._train.networks_of_split(fit, index) for fit in self._fits]
                recipes[index] = self._student(result.network, networks, FOLD_STEPS)
        return self._train.fit_splits(recipes, ROUNDS)

    def complete(self, students: CrossFit, count: int) -> CrossFit:
        """So many students of all the teachers."""
        counts = list(map(_count_teachers, self._fits, self._shares))
        counts[0] = max(counts[0], 1)  # for the students to start from
        teachers = self._train.complete(self._fits, counts)
        networks = [fit.networks for fit in teachers]
        starts = students.networks or networks[0]  # by time, the former lack the latest rows
        recipes = []
        for k in range(count):
            # Each network teaches one student, if there are enough, since its answers are costly.
            dealt = [of_kind[k % len(of_kind) :: count] if of_kind else [] for of_kind in networks]
            recipes.append(self._student(starts[k % len(starts)], dealt, 1.0))
        return students._replace(networks=self._train.fit_final(recipes))

    def _student(self, start: Member, networks: list[list[Member]], length: float) -> StudentRecipe:
        first = self._fits[0]
        training = first.recipe
        assert isinstance(training, TransformerRecipe)
        n_steps = training.n_steps
        if self._problem.settings.n_steps is None:
            kept_step = np.mean([result.kept_step for result in first.results.values()])
            n_steps = math.ceil(length * min(max(STEP_FACTOR * kept_step, LEAST_STEPS), n_steps))
        teachers = [
            Teacher(share, fit.recipe.with_encoding_of(fit.results[0].network), members)
            for share, fit, members in zip(self._shares.tolist(), self._fits, networks, strict=True)
            if share
        ]
        return self._make_recipe(
            kind=training.kind,
            view=training.view,
            training=replace(training, n_steps=n_steps, stops=False, weight_decay=WEIGHT_DECAY),
            start=start,
            teachers=teachers,
        )
