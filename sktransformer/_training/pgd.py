"""``solver="pgd"``: the paper's projected gradient descent on the mixture's loss."""

from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
from joblib import effective_n_jobs
from numpy import ndarray as Array

from .._network.model import wire
from .._network.weights import view
from . import engine as engines
from .examples import Data
from .loss import loss_and_slopes
from .mixture import Network, Problem, Solution, batches, by_kind, divergence, truncated_outputs
from .parallel import Run, workers
from .progress import Progress
from .projections import onto_ball, onto_sub_simplex

# The networks' outputs are summed in this many blocks whatever n_jobs is, which fixes the order of
# the sums. Each worker takes a run of blocks, and encodes the rows once for them all.
MAX_BLOCKS = 64
BLOCK_FLOATS = 1 << 24  # fewer blocks, if their sums together would be larger than this

# The automatic step grows while the loss falls and shrinks when it rises. Hard-max makes the loss
# discontinuous, so a strict line search would stall. A step is refused only if it doubles the loss,
# or lifts it above its start: that would push networks into the truncation, where gradients vanish.
FIRST_STEP = 0.25
GROWTH, CAUTION, BACK_OFF = 1.05, 0.9, 0.5
MAX_REFUSALS = 10
OUTER_STEP = 0.02  # relative to the inner; a long step on w starves networks before they learn
PATIENCE = 50  # steps without a better held-out loss


class _Iterate(NamedTuple):
    networks: list[Network]
    w: Array
    loss: float
    slopes: Array  # (n, C): the loss's derivative with respect to the mixture's outputs
    score: float  # the held-out loss with early stopping, and otherwise the loss


def solve(problem: Problem, data: Data, n_jobs: int | None, verbose: bool) -> Solution:
    if problem.early_stopping and data.validation is None and (data.train.folds == 0).any():
        data = Data(data.train.subset(data.train.folds != 0), data.held_out(0))
    elif not problem.early_stopping:
        data = Data(data.train, None)
    with Progress(1, verbose) as progress, workers(data, progress, n_jobs, "threads") as run:
        return _Descent(problem, data, run, effective_n_jobs(n_jobs)).solve(progress)


class _Descent:
    def __init__(self, problem: Problem, data: Data, run: Run, n_workers: int = 1) -> None:
        self.problem, self.data, self.run = problem, data, run
        self.n_networks = len(problem.seeds)
        size = len(data.train.labels) * problem.recipes[0].architecture.n_outputs
        n_blocks = min(self.n_networks, MAX_BLOCKS, max(BLOCK_FLOATS // size, 4))
        self.blocks = np.arange(self.n_networks) * n_blocks // self.n_networks
        tasks = self.blocks * min(n_workers, n_blocks) // n_blocks
        self.groups = [np.flatnonzero(tasks == task) for task in np.unique(tasks)]
        self.learning_rate = problem.recipes[0].learning_rate
        self.step = FIRST_STEP

    def solve(self, progress: Progress) -> Solution:
        problem, n_existing = self.problem, len(self.problem.existing)
        networks = problem.existing + [
            problem.recipes[k % len(problem.recipes)].start(np.random.default_rng(problem.seeds[k]))
            for k in range(n_existing, self.n_networks)
        ]
        best = now = self._evaluate(networks, np.full(self.n_networks, 1 / self.n_networks))
        curve, path, best_step = [now.loss], [now.w], 0
        n_steps = max(recipe.n_steps for recipe in problem.recipes)
        for step in range(1, n_steps + 1):
            now = self._advance(now, curve[0])
            curve.append(now.loss)
            path.append(now.w)
            progress.report(0, step / n_steps, now.loss)
            if now.score < best.score:
                best, best_step = now, step
            if self.data.validation is not None and step - best_step >= PATIENCE:
                break
        if self.learning_rate is not None and min(curve[1:]) > 1.2 * curve[0]:
            raise divergence(self.learning_rate)
        for network in best.networks[n_existing:]:
            network["n_steps"] = len(curve) - 1
        return Solution(best.networks, best.w, np.array(curve), np.array(path))

    def _advance(self, now: _Iterate, first_loss: float) -> _Iterate:
        """One step, of the given size or else of one that suits."""
        inner, outer = self._gradient(now)
        if self.learning_rate is not None:
            new = self._move(now, inner, outer, self.learning_rate, self.learning_rate)
        else:
            # A network's gradient carries the factor w_k, about 1/K, while the curvature in w
            # grows with K. Scaling the two steps makes training look alike for every K.
            n = self.n_networks
            outer_share = OUTER_STEP if any(g is not None for g in inner) else 1.0
            limit = min(2 * now.loss, 1.05 * max(now.loss, first_loss))
            for _ in range(MAX_REFUSALS + 1):
                new = self._move(now, inner, outer, self.step * n, self.step * outer_share / n)
                if new.loss <= limit:
                    factor = CAUTION if new.loss > now.loss else GROWTH
                    self.step = min(self.step * factor, 1e6)
                    break
                self.step *= BACK_OFF
        if not np.isfinite(new.loss):
            raise divergence(self.learning_rate)
        return new

    def _move(
        self, now: _Iterate, inner: list, outer: Array, inner_step: float, outer_step: float
    ) -> _Iterate:
        networks = [network.copy() for network in now.networks]
        for network, gradient in zip(networks, inner, strict=True):
            if gradient is not None:
                with np.errstate(all="ignore"):  # overflow shows in the loss
                    moved = network["weights"] - np.float32(inner_step) * gradient
                    start = network["initial_weights"]
                    network["weights"] = onto_ball(moved, start, network["radius"])
        return self._evaluate(networks, onto_sub_simplex(now.w - outer_step * outer))

    def _evaluate(self, networks: list[Network], w: Array) -> _Iterate:
        settings = self.problem.beta, self.problem.engine
        jobs = (([networks[k] for k in g], w[g], self.blocks[g], *settings) for g in self.groups)
        scores = reduce(np.add, chain.from_iterable(self.run(_block_outputs, jobs)))
        train, validation = self.data
        with np.errstate(all="ignore"):
            loss, slopes = loss_and_slopes(scores[: len(train.labels)], train.labels, train.shares)
            score = loss
            if validation is not None:
                held_out = scores[len(train.labels) :]
                score, _ = loss_and_slopes(held_out, validation.labels, validation.shares)
        return _Iterate(networks, w, loss, slopes, score)

    def _gradient(self, now: _Iterate) -> tuple[list[Array | None], Array]:
        """The gradient for each network (None if it cannot move), and for w."""
        movable = now.w * [network["radius"] > 0 for network in now.networks]
        movable[: len(self.problem.existing)] = 0
        settings = now.slopes, self.problem.beta, self.problem.engine
        jobs = (([now.networks[k] for k in g], movable[g], *settings) for g in self.groups)
        results = list(self.run(_gradients, jobs))
        outer = np.concatenate([part for _, part in results])
        if not np.isfinite(outer).all():
            raise divergence(self.learning_rate)
        return [gradient for part, _ in results for gradient in part], outer


def _block_outputs(
    data: Data,
    progress: Progress,
    networks: list[Network],
    w: Array,
    blocks: Array,
    beta: float,
    engine: str,
) -> Array:
    """Each block's share of the mixture's outputs: (blocks, training then held-out rows, C)."""
    active, blocks = np.flatnonzero(w).tolist(), blocks - blocks[0]
    passes, members, parts = engines.load(engine), [networks[k] for k in active], []
    for rows in (examples.rows for examples in data if examples is not None):
        out = np.zeros(
            (blocks[-1] + 1, len(rows.lengths), networks[0]["architecture"]["n_outputs"])
        )
        for i, part, values in truncated_outputs(passes, members, rows, beta):
            progress.check()
            out[blocks[active[i]], part] += w[active[i]] * values
        parts.append(out)
    return np.concatenate(parts, axis=1)


def _gradients(
    data: Data,
    progress: Progress,
    networks: list[Network],
    w: Array,
    slopes: Array,
    beta: float,
    engine: str,
) -> tuple[list[Array | None], Array]:
    """The loss's gradient for these networks' inner weights, where ``w > 0``, and outer weights."""
    passes = engines.load(engine)
    inner = [np.zeros_like(net["weights"]) if w[k] else None for k, net in enumerate(networks)]
    outer = np.zeros(len(networks))
    for a, tables, group in by_kind(networks):
        weights = {k: view(a, networks[k]["weights"].copy()) for k in group}
        gradients = {k: view(a, flat) for k in group if (flat := inner[k]) is not None}
        for part, batch in batches(a, tables, data.train.rows):
            for k in group:
                progress.check()
                with np.errstate(all="ignore"):
                    if k in gradients:
                        d_out = (w[k] * slopes[part]).astype(np.float32)
                        out = passes.gradient(
                            wire(a), weights[k], gradients[k], batch, d_out, beta, 0.0
                        )
                    else:
                        out = passes.outputs(wire(a), weights[k], batch)
                    outer[k] += np.sum(out.clip(-beta, beta) * slopes[part])
    return inner, outer
