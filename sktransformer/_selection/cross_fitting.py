"""Making networks on the workers: one for each kind and split, and then those that are lacking."""

import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._data.splits import Split, Splits
from .._families.recipe import Clock, Job, Recipe, Trained, divergence
from .._model.member import Member
from .._problem import Problem
from .._runtime.parallel import Run, count_workers, workers
from .._runtime.progress import Progress
from . import budget

LEAST_TIME = 0.4  # of a network's allowance; with less left, it would be no good


class CrossFit(NamedTuple):
    """The networks of one kind."""

    recipe: Recipe
    results: dict[int, Trained]  # by the number of each split, unless time ran out
    answers: Array  # (held-out rows, C)
    is_answered: Array  # (held-out rows,)
    networks: list[Member]  # those that may be served
    last_step: int | None  # where a network on all the rows should stop

    @property
    def varies(self) -> bool:
        return self.results[0].network.varies


class Order(NamedTuple):
    """What a worker is asked to make: the arguments of `_make_network`."""

    recipe: Recipe
    split_index: int | None  # None for the final split
    job: Job
    may_be_skipped: bool = True  # if the time is up


@contextmanager
def trainer(problem: Problem, splits: Splits, recipes: Sequence[Recipe]) -> Iterator["Trainer"]:
    settings = problem.settings
    n_parts = sum(len(_splits_of(recipe, splits)) for recipe in recipes)
    if problem.teaches:
        n_parts += len(splits.trained) + settings.n_networks
    else:
        n_parts += math.ceil(settings.n_networks / budget.NETWORKS_PER_SPLIT)  # a guess at the rest
    uses_threads = problem.objective.engine.RELEASES_GIL
    with (
        Progress(n_parts, bool(settings.verbose)) as progress,
        workers(splits, progress, settings.n_jobs, uses_threads) as run,
    ):
        yield Trainer(problem, splits, recipes, run, progress, n_parts)


class Trainer:
    def __init__(
        self,
        problem: Problem,
        splits: Splits,
        recipes: Sequence[Recipe],
        run: Run,
        progress: Progress,
        n_parts: int,
    ) -> None:
        self._problem = problem
        self._splits = splits
        self._recipes = recipes
        self._run = run
        self._progress = progress
        self._progress_indices = (min(index, n_parts - 1) for index in itertools.count())
        deadline = problem.deadline
        if problem.teaches and deadline < math.inf:
            deadline -= (1 - budget.TEACHERS_TIME) * Clock(deadline).left
        self._clock = budget.network_clock(
            deadline,
            n_trained_kinds=sum(not recipe.is_closed_form for recipe in recipes),
            n_rounds=2 if splits.lack_latest_rows else 1,
            n_workers=count_workers(problem.settings.n_jobs),
        )

    def cross_fit(self) -> list[CrossFit]:
        """Kinds that diverge are left out, and so are those that the time does not allow."""
        orders = [
            Order(recipe, index, self._job(recipe, index))
            for index in range(len(self._splits.trained))
            for recipe in self._recipes
            if index < len(_splits_of(recipe, self._splits))
        ]
        orders[0] = orders[0]._replace(may_be_skipped=False)  # a model needs one network
        results = self._run_orders(orders)
        fits = []
        for recipe in self._recipes:
            by_split = {
                order.split_index: result
                for order, result in zip(orders, results, strict=True)
                if order.recipe is recipe and result is not None
            }
            if 0 in by_split and all(map(_is_finite, by_split.values())):
                fits.append(self._assemble(recipe, by_split))
        lacks_students = self._problem.teaches and fits and fits[0].recipe is not self._recipes[0]
        if not fits or lacks_students:
            raise divergence(self._problem.settings.learning_rate)
        return fits

    def networks_of_split(self, fit: CrossFit, index: int) -> list[Member]:
        """Those of a kind's networks that have not seen the held-out rows of this split."""
        has_own_splits = _splits_of(fit.recipe, self._splits) is not self._splits.trained
        return [] if has_own_splits else [fit.results[index].network]

    def fit_splits(self, recipes: dict[int, Recipe], n_rounds_left: int) -> CrossFit:
        """A kind whose recipe differs from split to split. The time left is planned anew."""
        n_workers = count_workers(self._problem.settings.n_jobs)
        self._clock = budget.network_clock(self._problem.deadline, 1, n_rounds_left, n_workers)
        orders = [
            Order(recipe, index, self._job(recipe, index)) for index, recipe in recipes.items()
        ]
        results = self._run_at_least_one(orders)
        by_split = {index: result for index, result in zip(recipes, results, strict=True) if result}
        return self._assemble(recipes[0], by_split)

    def fit_final(self, recipes: Sequence[Recipe]) -> list[Member]:
        """A network from each recipe, on all the rows."""
        first_index = len(self._splits.trained)
        orders = [
            Order(recipe, None, self._job(recipe, index))
            for index, recipe in enumerate(recipes, first_index)
        ]
        return [result.network for result in self._run_at_least_one(orders) if result]

    def _run_at_least_one(self, orders: list[Order]) -> list[Trained | None]:
        results = self._run_orders([orders[0]._replace(may_be_skipped=False), *orders[1:]])
        if not all(_is_finite(result) for result in results if result):
            raise divergence(self._problem.settings.learning_rate)
        return results

    def complete(self, fits: list[CrossFit], counts: list[int]) -> list[CrossFit]:
        """Each kind with so many networks, as far as the time allows, but at least with one."""
        orders = []
        for fit, count in zip(fits, counts, strict=True):
            for number in range(count - len(fit.networks)):
                job = self._job(fit.recipe, len(self._splits.trained) + number, fit.last_step)
                is_first = number == 0 and not fit.networks
                orders.append(Order(fit.recipe, None, job, may_be_skipped=not is_first))
        results = self._run_orders(orders)
        completed = []
        for fit, count in zip(fits, counts, strict=True):
            new = [
                result.network
                for order, result in zip(orders, results, strict=True)
                if order.recipe is fit.recipe and result is not None and _is_finite(result)
            ]
            networks = list(map(fit.recipe.to_serve, [*fit.networks, *new][:count]))
            if count and not networks:
                raise divergence(self._problem.settings.learning_rate)
            completed.append(fit._replace(networks=networks))
        return completed

    def _job(self, recipe: Recipe, index: int, last_step: int | None = None) -> Job:
        """Its seed does not depend on which other kinds are tried."""
        problem = self._problem
        name_hash = zlib.crc32(repr(recipe.name).encode())
        seeds = np.random.SeedSequence([problem.seed, name_hash, index])
        return Job(
            objective=problem.objective,
            seed=int(seeds.generate_state(1, np.uint64)[0]),
            network_index=index,
            progress_index=next(self._progress_indices),
            clock=self._clock,
            early_stopping=problem.settings.early_stopping,
            last_step=last_step,
        )

    def _run_orders(self, orders: list[Order]) -> list[Trained | None]:
        sequence = list(range(len(orders)))
        if self._clock.deadline == math.inf:  # the slowest first, so that workers finish together
            n_rows = self._splits.final.train.n_rows
            sequence.sort(key=lambda number: _effort(orders[number].recipe, n_rows), reverse=True)
        results: list[Trained | None] = [None] * len(orders)
        finished = self._run(_make_network, [orders[number] for number in sequence])
        for number, result in zip(sequence, finished, strict=True):
            results[number] = result
            self._progress.report(orders[number].job.progress_index, 1.0)
        return results

    def _assemble(self, recipe: Recipe, by_split: dict[Any, Trained]) -> CrossFit:
        splits = self._splits
        answers = np.zeros((splits.held_out.n_rows, self._problem.objective.loss.n_outputs))
        is_answered = np.zeros(splits.held_out.n_rows, bool)
        steps_per_row = []
        for index, result in by_split.items():
            split = _splits_of(recipe, splits)[index]
            answers[split.places] = result.answers
            is_answered[split.places] = True
            steps_per_row.append(result.kept_step / split.train.n_rows)

        networks = [result.network for result in by_split.values()]
        if splits.lack_latest_rows:
            networks = []
        last_step = None  # the same number of epochs, unless it has held-out rows to stop by
        if not splits.final.held_out.n_rows:
            last_step = math.ceil(np.mean(steps_per_row) * splits.final.train.n_rows)
        return CrossFit(recipe, by_split, answers, is_answered, networks, last_step)


def _effort(recipe: Recipe, n_rows: int) -> tuple[bool, float]:
    """A closed form is one long task for all the folds, and its products are the least of it."""
    return recipe.is_closed_form, recipe.multiply_adds(n_rows)


def _splits_of(recipe: Recipe, splits: Splits) -> list[Split]:
    return splits.closed_form if recipe.is_closed_form else splits.trained


def _make_network(
    splits: Splits,
    progress: Progress,
    recipe: Recipe,
    split_index: int | None,
    job: Job,
    may_be_skipped: bool,
) -> Trained | None:
    """Runs on a worker. None if the time is up."""
    if may_be_skipped and job.clock.left < LEAST_TIME * job.clock.allowance:
        return None
    if not may_be_skipped:
        job = job._replace(clock=job.clock._replace(deadline=math.inf))
    split = splits.final if split_index is None else _splits_of(recipe, splits)[split_index]
    if recipe.follows_time:
        split = split.plain or split
    result = recipe.fit(split, progress, job)
    beta = job.objective.beta
    answers = np.clip(result.answers + split.trend, -beta, beta)
    return result._replace(network=result.network.with_domain(split.domain), answers=answers)


def _is_finite(result: Trained) -> bool:
    return bool(np.isfinite(result.answers).all() and np.isfinite(result.loss_curve).all())


def mean_curve(curves: list[Array]) -> Array:
    """The mean loss at each step, over the networks that were still training."""
    sums = np.zeros(max(map(len, curves), default=0))
    counts = np.zeros(len(sums))
    for curve in curves:
        finite = np.flatnonzero(np.isfinite(curve))
        sums[finite] += curve[finite]
        counts[finite] += 1
    return sums[counts > 0] / counts[counts > 0]
