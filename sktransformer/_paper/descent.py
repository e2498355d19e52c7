"""``solver="pgd"``: the paper's projected gradient descent on the mixture's loss."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._data.examples import Data
from .._families.recipe import divergence
from .._families.transformer.parameters import FREE_RADIUS, FULL_BATCH_WORK
from .._families.transformer.seeded import MAX_MATERIALISED, as_transformer
from .._families.transformer.training import TransformerRecipe
from .._families.transformer.weights import multiply_adds
from .._model.member import Member
from .._model.projections import onto_ball, onto_sub_simplex
from .._model.views import Sequences, Views
from .._problem import Problem, Solution
from .._runtime.parallel import count_workers, workers
from .._runtime.progress import Progress
from .._splitmix import uniform
from .full_batch import Calibration, FullBatch

# The automatic step has momentum (Polyak, 1964). Each token's constant and position make one
# direction far steeper than the others, so plain steps would need thousands. Hard-max makes the
# loss jump, so a line search would stall. A step is refused only if it multiplies the loss by
# `MAX_RISE`, or lifts it above its start: that would push networks into the truncation.
MOMENTUM = 0.95
FIRST_STEP = 0.25
GROWTH = 1.05  # of the step, after the loss has fallen ...
SHRINKAGE = 0.8  # ... and after it has risen
MAX_RISE = 2.0
BACK_OFF = 0.5
MAX_REFUSALS = 10
OUTER_STEP = 0.005  # a long step on w starves networks before they learn
PATIENCE = 50  # steps without a better held-out loss
# Every K has the same course. First w alone chooses among the networks, for longer the less they
# can move. Then the best of them move, and w with them. Their number is bounded, to bound the time.
CHOOSING = 0.5  # of the steps, times the focus
FEWEST_TRAINED = 2
MOST_TRAINED = 64
# The first step on w alone is so long that few networks keep weight. It raises the loss, so it
# needs some steps to follow, and under ``max_time`` a share of the time that the start took.
PRUNING_STEP = 10.0
PRUNING_MIN_STEPS = 8
PRUNING_TIME = 0.2
SMALL_START = 0.2  # the deviation of a network's first outputs, if it can move freely
NOISE_ROWS = 128  # of unit variance, which stand in for the data when ``init="random"``


class Start(NamedTuple):
    """Where a stream goes on from. Its w moves only at a set ``learning_rate``."""

    networks: Sequence[Member]
    w: Array


class Iterate(NamedTuple):
    networks: list[Member]
    w: Array
    loss: float
    slopes: Array  # of the loss, by the mixture's outputs
    held_out: float  # the loss on held-out rows, or NaN
    inner: dict[int, Array] | None = None  # the gradients here, if they came with the outputs


def descend(
    problem: Problem,
    data: Data,
    start: Start | None = None,
    step_scale: float = 1.0,
    last_step: int | None = None,
) -> tuple[Solution, int]:
    """The best iterate, and its step. ``step_scale`` multiplies the first automatic step."""
    settings = problem.settings
    n_networks = len(start.networks) if start else settings.n_networks
    with (
        np.errstate(all="ignore"),  # overflow shows in the loss
        Progress(1, bool(settings.verbose)) as progress,
        workers(data, progress, settings.n_jobs, problem.objective.engine.RELEASES_GIL) as run,
    ):
        batch = FullBatch(problem.objective, data, run, count_workers(settings.n_jobs), n_networks)
        return Descent(problem, batch, start, step_scale).solve(progress, last_step)


class Descent:
    def __init__(
        self, problem: Problem, batch: FullBatch, start: Start | None, step_scale: float
    ) -> None:
        self.problem = problem
        self.batch = batch
        self.start = start
        self.recipes = [r for r in problem.recipes if isinstance(r, TransformerRecipe)]
        self.n_networks = len(batch.outputs)
        self.n_steps = max(recipe.n_steps for recipe in self.recipes)
        self.learning_rate = self.recipes[0].learning_rate
        self.inner_step = FIRST_STEP * step_scale
        self.velocities: dict[int, Array] = {}  # the direction of each network's last step
        self.lone_outer_step = step_scale  # where w alone moves
        self.looks_ahead = True  # a step also finds the gradients for the next
        self.is_left_out = np.zeros(self.n_networks, bool)  # it can get no weight
        # The less a network can move, the more of a character it needs from the start.
        self.focus = round(max(1 - self.recipes[0].radius / FREE_RADIUS, 0.0), 6)
        self.n_choosing = self._count_choosing_steps()

    def solve(self, progress: Progress, last_step: int | None) -> tuple[Solution, int]:
        last_step = last_step or self.n_steps
        has_held_out = self.batch.data.validation is not None
        stops = has_held_out and self.problem.settings.early_stopping is not False
        started = time.time()
        now = self._first_iterate()
        deadline = max(self.problem.deadline, time.time() + PRUNING_TIME * (time.time() - started))
        best = now
        best_step = 0
        losses = [now.loss]
        held_out_losses = [now.held_out]
        path = [now.w]
        for step in range(1, last_step + 1):
            self.looks_ahead = step < last_step
            if step == self.n_choosing + 1 and self.learning_rate is None:
                now = self._with_best_networks(now)
            now = self.advance(now, losses[0], step <= self.n_choosing)
            losses.append(now.loss)
            held_out_losses.append(now.held_out)
            path.append(now.w)
            progress.report(0, step / self.n_steps, f"loss {now.loss:.4f}")
            is_better = now.held_out < best.held_out if stops else now.loss < best.loss
            if is_better:
                best = now
                best_step = step
            n_waited = step - max(best_step, self.n_choosing if self.recipes[0].radius else 0)
            if (stops and n_waited >= PATIENCE) or time.time() > deadline:
                break
        if self.learning_rate is not None and min(losses[1:]) > 1.2 * losses[0]:
            raise divergence(self.learning_rate)
        solution = Solution(
            mixture=self.problem.objective.mixture(_finished(best, step), best.w),
            loss_curve=np.array(losses),
            held_out_curve=np.array(held_out_losses if has_held_out else []),
            outer_weights_path=np.array(path),
            is_hurried=time.time() > deadline and step < last_step / 4,
        )
        return solution, best_step

    def _count_choosing_steps(self) -> int:
        """The first steps, in which w alone moves."""
        if self.start or self.learning_rate is not None:
            return 0
        if self.recipes[0].radius == 0:
            return self.n_steps
        return math.ceil(CHOOSING * self.focus * self.n_steps)

    def _count_affordable(self) -> int:
        """How many networks may move. The time does not count if the user has set the steps."""
        settings = self.problem.settings
        if settings.n_steps is not None or settings.early_stopping is False or self.start:
            return MOST_TRAINED
        work = self.n_steps * self.batch.n_train * multiply_adds(self.recipes[0].architecture)
        return min(max(int(FULL_BATCH_WORK // work), FEWEST_TRAINED), MOST_TRAINED)

    def _with_best_networks(self, now: Iterate) -> Iterate:
        """Those with most weight take all of it. Among equals, the loss's slope decides."""
        if self.recipes[0].radius == 0:
            return now
        ranking = np.lexsort((self.batch.outer_gradient(now.slopes), -now.w))
        self.is_left_out[ranking[self._count_affordable() :]] = True
        self.is_left_out |= (now.w == 0) & now.w.any()  # they would each cost a gradient
        if not now.w[self.is_left_out].any():
            return now
        w = np.where(self.is_left_out, 0.0, now.w)
        w = onto_sub_simplex(w * now.w.sum() / w.sum())  # for rounding
        return Iterate(now.networks, w, *self.batch.losses(w))

    def _first_iterate(self) -> Iterate:
        if self.start:
            networks = list(self.start.networks)
            w = self.start.w
        else:
            seeds = self.problem.network_seeds(self.n_networks)
            networks = [
                _new_network(self.recipes[k % len(self.recipes)], seed, self.focus)
                for k, seed in enumerate(seeds)
            ]
            w = np.full(self.n_networks, 1 / self.n_networks)
        self.batch.refresh(networks, range(self.n_networks), self._calibration())
        return Iterate(networks, w, *self.batch.losses(w))

    def _calibration(self) -> Calibration:
        recipe = self.recipes[0]
        arch = recipe.architecture
        beta = self.problem.objective.beta
        deviation = max(self.focus**2 * beta, SMALL_START) * recipe.init_scale
        if self.problem.settings.init != "random" or not arch.has_paper_encoding:
            return deviation, None
        noise = 3**0.5 * uniform(0, NOISE_ROWS * arch.n_tokens * arch.n_channels)
        rows = Sequences.of_block(noise.reshape(NOISE_ROWS, arch.n_tokens, arch.n_channels))
        return deviation, Views({recipe.view: rows})

    def advance(self, now: Iterate, first_loss: float, outer_only: bool) -> Iterate:
        """One step, of the given size or else of one that suits."""
        outer = self.batch.outer_gradient(now.slopes)
        if not np.isfinite(outer).all():
            raise divergence(self.learning_rate)
        outer[self.is_left_out] = 0
        inner = {} if outer_only else now.inner or self._inner_gradients(now.networks, now.w)
        if self.learning_rate is not None:
            new = self._move(now, inner, outer, self.learning_rate, self.learning_rate)
        elif inner:
            new = self._move_both(now, inner, outer, first_loss)
        elif self.start is None:
            new = self._move_w(now, outer)
        else:
            new = now
        if not np.isfinite(new.loss):
            raise divergence(self.learning_rate)
        return new

    def _move_both(self, now: Iterate, inner: dict, outer: Array, first_loss: float) -> Iterate:
        # A network's gradient carries the factor w_k, while the curvature in w grows with the
        # networks in use. Scaling the two steps makes training look alike for every K.
        n_moving = len(inner)
        outer_step = 0.0 if self.start else OUTER_STEP / n_moving
        loss_limit = min(MAX_RISE * now.loss, 1.05 * max(now.loss, first_loss))
        for _ in range(MAX_REFUSALS + 1):
            directions = {k: inner[k] + MOMENTUM * self.velocities.get(k, 0.0) for k in inner}
            new = self._move(now, directions, outer, self.inner_step * n_moving, outer_step)
            if new.loss <= loss_limit:
                break
            self.inner_step *= BACK_OFF
            outer_step *= BACK_OFF
            self.velocities = {}
        if self.start is None:  # a stream must not fit its latest batch
            self.velocities = directions
        self.inner_step = min(self.inner_step * (GROWTH if new.loss < now.loss else SHRINKAGE), 1e6)
        return new

    def _move_w(self, now: Iterate, outer: Array) -> Iterate:
        """In w alone the loss is convex, so the step is the longest that lowers it enough."""
        is_first = now.w.min() == 1 / self.n_networks
        if is_first and self.n_choosing >= PRUNING_MIN_STEPS:
            return self._move(now, {}, outer, 0.0, PRUNING_STEP)
        for _ in range(3 * MAX_REFUSALS):
            new = self._move(now, {}, outer, 0.0, self.lone_outer_step)
            if new.loss <= now.loss + 0.3 * outer @ (new.w - now.w) + 1e-9:
                break
            self.lone_outer_step *= BACK_OFF
        self.lone_outer_step = min(max(1.3 * self.lone_outer_step, 1e-8), 1e6)
        return new

    def _move(
        self, now: Iterate, inner: dict, outer: Array, inner_step: float, outer_step: float
    ) -> Iterate:
        networks = list(now.networks) if inner else now.networks
        for k, gradient in inner.items():
            network = as_transformer(networks[k])
            moved = network.weights - np.float32(inner_step) * gradient
            moved = onto_ball(moved, network.initial_weights, network.radius)
            networks[k] = replace(network, weights=moved)
        w = onto_sub_simplex(now.w - outer_step * outer) if outer_step else now.w
        next_gradients = None
        if inner and self.looks_ahead:
            next_gradients = self._inner_gradients(networks, w, list(inner))
        else:
            self.batch.refresh(networks, list(inner))
        return Iterate(networks, w, *self.batch.losses(w), next_gradients)

    def _inner_gradients(
        self, networks: list[Member], w: Array, moved: Sequence[int] = ()
    ) -> dict[int, Array]:
        """Of the networks that have weight and may move, which get their arrays in place."""
        free = [k for k in np.flatnonzero(w).tolist() if networks[k].radius]
        which = sorted({*free, *moved})
        if not which:
            return {}
        for k in which:
            networks[k] = as_transformer(networks[k])
        return self.batch.inner_gradients(networks, which, w, bool(moved))


def _new_network(recipe: TransformerRecipe, seed: int, focus: float) -> Member:
    network = recipe.untrained(seed)
    if recipe.architecture.has_paper_encoding:
        return replace(network, focus=focus)
    return network.materialised()


def _finished(iterate: Iterate, n_steps: int) -> list[Member]:
    """Prediction needs only the networks that have weight, so those no longer rely on a seed."""
    networks = list(iterate.networks)
    weighted = np.flatnonzero(iterate.w).tolist()
    if len(weighted) <= MAX_MATERIALISED:
        for k in weighted:
            networks[k] = as_transformer(networks[k])
    return [replace(network, n_steps=network.n_steps + n_steps) for network in networks]
