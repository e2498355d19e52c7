"""``solver="pgd"``: the paper's projected gradient descent on the mixture's loss."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._data.examples import Data
from .._model.member import Member
from .._model.mixture import Mixture
from .._model.transformer.seeded import as_transformer
from .._runtime.parallel import count_workers, workers
from .._runtime.progress import Progress
from .adam import TransformerRecipe
from .full_batch import FullBatch
from .problem import HeldOut, Problem, Solution, divergence
from .projections import onto_ball, onto_sub_simplex

# The automatic step grows while the loss falls and shrinks when it rises. Hard-max makes the loss
# discontinuous, so a strict line search would stall. A step is refused only if it doubles the loss,
# or lifts it above its start: that would push networks into the truncation, where gradients vanish.
FIRST_STEP = 0.25
GROWTH, DECAY, BACK_OFF = 1.05, 0.9, 0.5
MAX_REFUSALS = 10
OUTER_STEP = 0.02  # relative to the inner; a long step on w starves networks before they learn
PATIENCE = 50  # steps without a better held-out loss
# With more networks than this, w first chooses among them, with an inner step of 0. If they can
# move, the chosen few then do, with an outer step of 0: any other would give weight to thousands.
MANY, CHOOSING = 64, 0.5
MAX_MATERIALISED = 512  # while more networks have weight, they stay seeds and only w moves
# The first step on w among many networks leaves only a few with weight. It raises the loss, so it
# needs some steps to follow, and under ``max_time`` a share of the time that the start took.
PRUNING_STEP, PRUNING_MIN_STEPS, PRUNING_TIME = 10.0, 8, 0.2
FREE_RADIUS = 2.0  # from which on a network can learn what it needs, and starts small
SMALL_START = 0.2  # the deviation of its outputs then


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
        Progress(1, verbose) as progress,
        workers(data, progress, n_jobs, problem.objective.engine.RELEASES_GIL) as run,
    ):
        batch = FullBatch(problem.objective, data, run, count_workers(n_jobs), len(problem.seeds))
        return Descent(problem, batch).solve(progress)


def _start(recipe: TransformerRecipe, seed: int) -> Member:
    """The less a network can move, the more of a character it needs from the start."""
    if not recipe.architecture.has_paper_encoding:
        return replace(recipe.untrained(seed).materialised(), is_spare=False)
    focus = max(1 - recipe.radius / FREE_RADIUS, 0.0)
    return replace(recipe.untrained(seed), focus=round(focus, 6), is_spare=False)


class Descent:
    def __init__(self, problem: Problem, batch: FullBatch) -> None:
        self.problem, self.batch, self.n_networks = problem, batch, len(problem.seeds)
        self.recipes = [r for r in problem.recipes if isinstance(r, TransformerRecipe)]
        self.learning_rate = self.recipes[0].learning_rate
        self.step, self.lone_step = FIRST_STEP * problem.step_scale, problem.step_scale
        self.n_steps = max(recipe.n_steps for recipe in self.recipes)
        self.last_step = (
            max((step or 0 for _, step in problem.rehearsal), default=0) or self.n_steps
        )
        self.is_many = self.n_networks > MANY and self.learning_rate is None
        self.stops = batch.data.validation is not None and problem.early_stopping is not False
        self.looks_ahead = True  # a step also finds the gradients for the next

    def start(self) -> Iterate:
        problem, recipes, size = self.problem, self.recipes, self.n_networks
        new = range(len(problem.existing), size)
        networks = [
            *problem.existing,
            *(_start(recipes[k % len(recipes)], problem.seeds[k]) for k in new),
        ]
        deviation = max(
            getattr(networks[-1], "focus", 0) ** 2 * problem.objective.beta, SMALL_START
        )
        deviation *= recipes[0].init_scale
        if not problem.calibrates and recipes[0].architecture.has_paper_encoding:
            noise = FullBatch.on_noise(problem.objective, recipes[0], size)
            noise.refresh(networks, new, deviation)
        self.batch.refresh(networks, range(size), deviation)
        w = np.full(size, 1 / size) if problem.w is None else problem.w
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
        is_kept = best.w * (np.count_nonzero(best.w) <= MAX_MATERIALISED)
        networks = [
            as_transformer(n) if w else n for n, w in zip(best.networks, is_kept, strict=True)
        ]
        for k in range(problem.n_fixed, self.n_networks):
            networks[k] = replace(
                networks[k], n_steps=networks[k].n_steps + step, kept_step=max(best_step, 1)
            )
        mixture = Mixture(networks, best.w, problem.objective.beta)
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
        n, limit = len(inner), min(2 * now.loss, 1.05 * max(now.loss, first_loss))
        share = 0.0 if self.is_many or self.problem.w is not None else OUTER_STEP
        for _ in range(MAX_REFUSALS + 1):
            new = self._move(now, inner, outer, self.step * n, self.step * share / n)
            if new.loss <= limit:
                self.step = min(self.step * (DECAY if new.loss > now.loss else GROWTH), 1e6)
                break
            self.step *= BACK_OFF
        return new

    def _move_w(self, now: Iterate, outer: Array) -> Iterate:
        """In w alone the loss is convex, so the step is the longest that lowers it enough."""
        if (
            self.is_many
            and self.n_steps >= PRUNING_MIN_STEPS
            and now.w.min() == 1 / self.n_networks
        ):
            return self._move(now, {}, outer, 0.0, PRUNING_STEP)
        for _ in range(3 * MAX_REFUSALS):
            new = self._move(now, {}, outer, 0.0, self.lone_step)
            if new.loss <= now.loss + 0.3 * outer @ (new.w - now.w) + 1e-9:
                break
            self.lone_step *= BACK_OFF
        self.lone_step = min(max(1.3 * self.lone_step, 1e-8), 1e6)
        return new

    def _move(
        self,
        now: Iterate,
        inner: dict[int, Array],
        outer: Array,
        inner_step: float,
        outer_step: float,
    ) -> Iterate:
        networks = list(now.networks) if inner else now.networks
        for k, gradient in inner.items():
            network = as_transformer(networks[k])
            with np.errstate(all="ignore"):  # overflow shows in the loss
                moved = network.weights - np.float32(inner_step) * gradient
                moved = onto_ball(moved, network.initial_weights, network.radius)
            networks[k] = replace(network, weights=moved)
        w = onto_sub_simplex(now.w - outer_step * outer) if outer_step else now.w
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
