"""``solver="pgd"``: the paper's projected gradient descent on the mixture's loss."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._data.examples import Data
from .._families.recipe import HeldOut, Problem, Solution, divergence
from .._families.transformer.seeded import as_transformer
from .._families.transformer.training import TransformerRecipe
from .._families.transformer.weights import multiply_adds
from .._model.member import Member
from .._model.projections import onto_ball, onto_sub_simplex
from .._model.views import Sequences, Views
from .._runtime.parallel import count_workers, workers
from .._runtime.progress import Progress
from .._splitmix import uniform
from .full_batch import Calibration, FullBatch

# The automatic step is Barzilai and Borwein's (1988): the inverse of the curvature that the last
# step met. It owes its speed to letting the loss rise at times, and hard-max makes the loss jump,
# so a line search would stall. A step is refused only if it multiplies the loss by `MAX_RISE`, or
# lifts it above its start: that would push networks into the truncation, where gradients vanish.
FIRST_STEP, MAX_RISE, BACK_OFF, MAX_REFUSALS = 0.25, 8.0, 0.5, 10
# A kink looks more curved the shorter the step, so while the loss falls, the step always grows.
LEAST_GROWTH, MOST_GROWTH = 1.25, 100.0
STREAM_GROWTH = 1.05  # at most, since a stream must not fit its latest batch
OUTER_STEP = 0.005  # a long step on w starves networks before they learn
PATIENCE = 50  # steps without a better held-out loss
# Forward multiply-adds, or half a minute on one core. Networks beyond that cost get no weight.
WORK, FEWEST_TRAINED = 1.5e11, 2
# With more networks than this, w first chooses among them, with an inner step of 0. If they can
# move, the chosen few then do, with an outer step of 0: any other would give weight to thousands.
MANY, CHOOSING = 64, 0.5
MAX_MATERIALISED = 512  # while more networks have weight, they stay seeds and only w moves
# The first step on w among many networks leaves only a few with weight. It raises the loss, so it
# needs some steps to follow, and under ``max_time`` a share of the time that the start took.
PRUNING_STEP, PRUNING_MIN_STEPS, PRUNING_TIME = 10.0, 8, 0.2
FREE_RADIUS = 2.0  # from which on a network can learn what it needs, and starts small
SMALL_START = 0.2  # the deviation of its outputs then
NOISE_ROWS = 128  # of unit variance, which stand in for the data when ``init="random"``


class Iterate(NamedTuple):
    networks: list[Member]
    w: Array
    loss: float
    slopes: Array  # of the loss, by the mixture's outputs
    held_out: float  # the loss on held-out rows, or NaN
    inner: dict[int, Array] | None = None  # the gradients here, if they came with the outputs


def solve(problem: Problem, data: Data, n_jobs: int | None, verbose: bool) -> Solution:
    if problem.early_stopping and data.validation is None and (data.train.folds == 0).any():
        is_held_out = data.train.folds == 0
        data = Data(data.train.subset(~is_held_out), data.train.subset(is_held_out))
    if data.validation is not None and not len(data.validation.targets):
        data = data._replace(validation=None)
    with (
        np.errstate(all="ignore"),  # overflow shows in the loss
        Progress(1, verbose) as progress,
        workers(data, progress, n_jobs, problem.objective.engine.RELEASES_GIL) as run,
    ):
        batch = FullBatch(problem.objective, data, run, count_workers(n_jobs), len(problem.seeds))
        return Descent(problem, batch).solve(progress)


def _start(recipe: TransformerRecipe, seed: int, focus: float) -> Member:
    network = replace(recipe.untrained(seed), is_spare=False)
    is_papers = recipe.architecture.has_paper_encoding
    return replace(network, focus=focus) if is_papers else network.materialised()


def _calibration(recipe: TransformerRecipe, problem: Problem, focus: float) -> Calibration:
    a = recipe.architecture
    deviation = max(focus**2 * problem.objective.beta, SMALL_START) * recipe.init_scale
    if problem.calibrates or not a.has_paper_encoding:
        return deviation, None
    noise = 3**0.5 * uniform(0, NOISE_ROWS * a.n_tokens * a.n_channels)
    rows = Sequences.of_block(noise.reshape(NOISE_ROWS, a.n_tokens, a.n_channels))
    return deviation, Views({recipe.view: rows})


def _curvature(old: Iterate, old_gradients: dict[int, Array], new: Iterate) -> float:
    """Of the loss, along the inner weights' step from one iterate to the next; 0 if unknown."""
    change = square = 0.0
    for k, gradient in (new.inner or {}).items():
        if k in old_gradients:
            move = as_transformer(new.networks[k]).weights - as_transformer(old.networks[k]).weights
            change += float(move @ (gradient - old_gradients[k]))
            square += float(move @ move)
    return change / square if square else 0.0


class Descent:
    def __init__(self, problem: Problem, batch: FullBatch) -> None:
        self.problem, self.batch, self.n_networks = problem, batch, len(problem.seeds)
        self.recipes = [r for r in problem.recipes if isinstance(r, TransformerRecipe)]
        self.learning_rate = self.recipes[0].learning_rate
        self.step, self.lone_step = FIRST_STEP * problem.step_scale, problem.step_scale
        self.n_steps = max(recipe.n_steps for recipe in self.recipes)
        rehearsed = max((step or 0 for _, step in problem.rehearsal), default=0)
        self.last_step = rehearsed or self.n_steps
        self.is_many = self.n_networks > MANY and self.learning_rate is None
        self.stops = batch.data.validation is not None and problem.early_stopping is not False
        self.looks_ahead = True  # a step also finds the gradients for the next
        self.n_trained = self.n_networks
        if problem.may_skip and self.recipes[0].radius and self.n_networks <= MANY:
            each = self.n_steps * batch.n_train * multiply_adds(self.recipes[0].architecture)
            affordable = max(int(WORK // each), FEWEST_TRAINED)
            self.n_trained = min(len(problem.existing) + affordable, self.n_networks)

    def start(self) -> Iterate:
        problem, recipes, size = self.problem, self.recipes, self.n_networks
        # The less a network can move, the more of a character it needs from the start.
        focus = round(max(1 - recipes[0].radius / FREE_RADIUS, 0.0), 6)
        networks = list(problem.existing)
        for k in range(len(networks), size):
            networks.append(_start(recipes[k % len(recipes)], problem.seeds[k], focus))
        self.batch.refresh(networks, range(size), _calibration(recipes[0], problem, focus))
        w = (np.arange(size) < self.n_trained) / self.n_trained if problem.w is None else problem.w
        return Iterate(networks, w, *self.batch.losses(w))

    def solve(self, progress: Progress) -> Solution:
        problem, n_steps, started = self.problem, self.n_steps, time.time()
        best = now = self.start()
        deadline = max(problem.deadline, time.time() + PRUNING_TIME * (time.time() - started))
        curve, held_out_curve, path, best_step = [now.loss], [now.held_out], [now.w], 0
        for step in range(1, self.last_step + 1):
            self.looks_ahead = step < self.last_step
            is_choosing = step <= CHOOSING * n_steps and problem.w is None
            is_crowded = int(np.count_nonzero(now.w)) > MAX_MATERIALISED
            now = self.advance(now, curve[0], self.is_many and (is_choosing or is_crowded))
            curve.append(now.loss)
            held_out_curve.append(now.held_out)
            path.append(now.w)
            progress.report(0, step / n_steps, f"loss {now.loss:.4f}")
            if now.held_out < best.held_out if self.stops else now.loss < best.loss:
                best, best_step = now, step
            if (self.stops and step - best_step >= PATIENCE) or time.time() > deadline:
                break
        if self.learning_rate is not None and min(curve[1:]) > 1.2 * curve[0]:
            raise divergence(self.learning_rate)
        # Prediction needs only the networks that have weight, so those no longer rely on a seed.
        networks, used = list(best.networks), np.flatnonzero(best.w).tolist()
        for k in used if len(used) <= MAX_MATERIALISED else ():
            networks[k] = as_transformer(networks[k])
        for k, old in enumerate(networks[problem.n_fixed :], problem.n_fixed):
            networks[k] = replace(old, n_steps=old.n_steps + step, kept_step=max(best_step, 1))
        mixture = problem.objective.mixture(networks, best.w)
        watched = None if self.batch.data.validation is None else np.array(held_out_curve)
        solution = Solution(mixture, np.array(curve), best.held_out, watched, np.array(path))
        if validation := self.batch.data.validation:
            scores = mixture.scores(validation.rows, problem.objective.engine)
            solution = replace(solution, held_out=HeldOut(validation, scores))
        return replace(solution, is_hurried=time.time() > deadline and step < self.last_step / 4)

    def advance(self, now: Iterate, first_loss: float, outer_only: bool = False) -> Iterate:
        """One step, of the given size or else of one that suits."""
        outer = self.batch.outer_gradient(now.slopes)
        if not np.isfinite(outer).all():
            raise divergence(self.learning_rate)
        outer[self.n_trained :] = 0
        inner = {} if outer_only else now.inner or self._inner_gradients(now.networks, now.w)
        if self.learning_rate is not None:
            new = self._move(now, inner, outer, self.learning_rate, self.learning_rate)
        elif inner:
            new = self._move_both(now, inner, outer, first_loss)
        else:
            new = self._move_w(now, outer) if self.problem.w is None else now
        if not np.isfinite(new.loss):
            raise divergence(self.learning_rate)
        return new

    def _move_both(self, now: Iterate, inner: dict, outer: Array, first_loss: float) -> Iterate:
        # A network's gradient carries the factor w_k, while the curvature in w grows with the
        # networks in use. Scaling the two steps makes training look alike for every K.
        n, limit = len(inner), min(MAX_RISE * now.loss, 1.05 * max(now.loss, first_loss))
        is_stream = self.problem.w is not None
        w_step = 0.0 if self.is_many or is_stream else OUTER_STEP / n
        for _ in range(MAX_REFUSALS + 1):
            new = self._move(now, inner, outer, self.step * n, w_step)
            if new.loss <= limit:
                break
            self.step, w_step = BACK_OFF * self.step, BACK_OFF * w_step
        curvature = n * self.step * _curvature(now, inner, new)
        growth = max(1 / curvature if curvature > 0 else 2, LEAST_GROWTH * (new.loss < now.loss))
        self.step = min(self.step * min(growth, STREAM_GROWTH if is_stream else MOST_GROWTH), 1e6)
        return new

    def _move_w(self, now: Iterate, outer: Array) -> Iterate:
        """In w alone the loss is convex, so the step is the longest that lowers it enough."""
        is_first = now.w.min() == 1 / self.n_networks
        if self.is_many and is_first and self.n_steps >= PRUNING_MIN_STEPS:
            return self._move(now, {}, outer, 0.0, PRUNING_STEP)
        for _ in range(3 * MAX_REFUSALS):
            new = self._move(now, {}, outer, 0.0, self.lone_step)
            if new.loss <= now.loss + 0.3 * outer @ (new.w - now.w) + 1e-9:
                break
            self.lone_step *= BACK_OFF
        self.lone_step = min(max(1.3 * self.lone_step, 1e-8), 1e6)
        return new

    def _move(self, now: Iterate, inner: dict, outer: Array, step: float, w_step: float) -> Iterate:
        networks = list(now.networks) if inner else now.networks
        for k, gradient in inner.items():
            network = as_transformer(networks[k])
            moved = network.weights - np.float32(step) * gradient
            moved = onto_ball(moved, network.initial_weights, network.radius)
            networks[k] = replace(network, weights=moved)
        w = onto_sub_simplex(now.w - w_step * outer) if w_step else now.w
        ahead = None
        if inner and self.looks_ahead:
            ahead = self._inner_gradients(networks, w, list(inner))
        else:
            self.batch.refresh(networks, list(inner))
        return Iterate(networks, w, *self.batch.losses(w), ahead)

    def _inner_gradients(
        self, networks: list[Member], w: Array, moved: Sequence[int] = ()
    ) -> dict[int, Array]:
        """Of the networks that have weight and may move, which get their arrays in place."""
        weighted = np.flatnonzero(w).tolist()
        free = (k for k in weighted if k >= self.problem.n_fixed and networks[k].radius)
        which = sorted({*free, *moved})
        for k in which:
            networks[k] = as_transformer(networks[k])
        return self.batch.inner_gradients(networks, which, w, bool(moved)) if which else {}
