"""``solver="adam"``: each network on its own, then the outer weights on held-out rows.

The first round is a trial, with one network of each kind. Kinds that add little to its mixture, and
are clearly worse than its leader, are dropped. The remaining networks go to the other kinds, more
of them to those with more weight. Each network of a kind holds out the next fold.
"""

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._data.examples import Data
from .._model.member import Member
from .._model.mixture import Mixture
from .._runtime.parallel import Run, count_workers, workers
from .._runtime.progress import Progress
from .comparison import clearly_worse
from .outer import Evidence, weigh
from .problem import Clock, Job, Problem, Recipe, Solution, Trained, divergence

# A kind is dropped if the first round gives it less than this share of the leader's weight,
# and its held-out loss exceeds the leader's by this many standard errors.
MIN_RELATIVE_WEIGHT, DROP_ERRORS = 0.2, 2.0
LEAST_CLAIM = 0.3  # to further networks, beside a kind's share of the trial's weight
NETWORKS_IN_TIME = 5  # under ``max_time``, so many good networks beat more that are hurried


def solve(problem: Problem, data: Data, n_jobs: int | None, verbose: bool) -> Solution:
    n_networks, n_kinds = len(problem.seeds), len(problem.recipes)
    if data.validation is None and all(getattr(r, "radius", 1) == 0 for r in problem.recipes):
        data = Data.judged_on_itself(data.train)  # networks that cannot move have seen no row
    progress = Progress(n_networks, verbose)
    with progress, workers(data, progress, n_jobs, problem.objective.engine.RELEASES_GIL) as run:
        fit = _Fit(problem, data, run, progress, count_workers(n_jobs))
        fit.add(list(range(min(n_kinds, n_networks))))
        claims = fit.surviving_kinds()
        fit.add(fit.share_out(claims, n_networks))
    w, held_out_loss, offset = fit.outer_weights(list(claims))
    made = [result for result in fit.results if result]
    return Solution(
        Mixture(fit.networks, w, problem.objective.beta),
        _mean_curve([result.loss_curve for result in made]),
        held_out_loss,
        _mean_curve([result.held_out_curve for result in made]),
        offset=offset,
    )


def continue_kinds(recipes: Sequence[Recipe], existing: Sequence[Member]) -> list[Recipe]:
    """The kinds of the existing networks, and if their trial round was cut short, the rest.

    Other rows, or an earlier release, may have led to other kinds. Each is trained like the
    nearest of today's.
    """
    continued: dict[tuple[str, str], Recipe] = {}
    for network in existing:
        if related := [recipe for recipe in recipes if recipe.family == network.family]:
            nearest = max(related, key=lambda r: (r.view == network.view, r.kind == network.kind))
            continued.setdefault((network.kind, network.view), nearest.like(network))
    untried = [recipe for recipe in recipes if (recipe.kind, recipe.view) not in continued]
    return [*continued.values(), *(untried if len(continued) == len(existing) else [])]


def _make(
    data: Data, progress: Progress, job: Job, recipe: Recipe, existing: Member | None
) -> Trained | None:
    """An existing network stays as it is, and is only judged. None if the time is up."""
    if existing:
        return recipe.judge(existing, data, progress, job)
    return None if job.clock.has_run_out else recipe.fit(data, progress, job)


def _timed(*arguments: Any) -> tuple[Trained | None, float]:
    started = time.perf_counter()
    return _make(*arguments), time.perf_counter() - started


class _Fit:
    """The networks so far, with their kinds and their held-out outputs."""

    def __init__(
        self, problem: Problem, data: Data, run: Run, progress: Progress, n_workers: int
    ) -> None:
        self.problem, self.data, self.run, self.progress = problem, data, run, progress
        self.loss, self.judged = (
            problem.objective.loss,
            data.judged(problem.objective.loss.n_outputs),
        )
        self.kinds: list[int] = []
        self.networks: list[Member] = []
        self.results: list[Trained | None] = []  # None for a network that time did not allow
        self.seconds: dict[str, float] = {}  # that a network of each kind took
        share = min(n_workers / min(NETWORKS_IN_TIME, len(problem.seeds)), 1)
        self.clock = Clock(problem.deadline, share * Clock(problem.deadline).left)

    def add(self, kinds: list[int]) -> None:
        """Make a network of each of these kinds; an existing network keeps its own."""
        problem, jobs = self.problem, []
        names = [(recipe.kind, recipe.view) for recipe in problem.recipes]
        for k, kind in enumerate(kinds, len(self.kinds)):
            existing = problem.existing[k] if k < len(problem.existing) else None
            kind = names.index((existing.kind, existing.view)) if existing else kind
            # However little time is left, a model needs one network.
            clock = self.clock if k else Clock(allowance=max(self.clock.allowance, 1e-3))
            turn = self.kinds.count(kind)
            job = Job(k, problem.seeds[k], turn, clock, problem.objective, problem.early_stopping)
            jobs.append((job, problem.recipes[kind], existing))
            self.kinds.append(kind)
        if problem.deadline == math.inf:  # the slowest first, so that the workers finish together
            jobs.sort(key=lambda job: -self._expected_cost(job[1]))
        made, outcomes = {}, self.run(_timed, jobs)
        for (job, recipe, existing), (result, seconds) in zip(jobs, outcomes, strict=True):
            self.seconds[recipe.kind] = seconds
            network = existing or (result.network if result else self._placeholder(recipe, job))
            made[job.number] = network, result
            self.progress.report(job.number, 1.0)
        for _, (network, result) in sorted(made.items()):
            self.networks.append(network)
            self.results.append(result if result and np.isfinite(result.outputs).all() else None)

    def surviving_kinds(self) -> dict[int, float]:
        """After the first round: the kinds worth keeping, with their shares of its weight."""
        kinds = sorted(
            {kind for kind, result in zip(self.kinds, self.results, strict=True) if result}
        )
        if not kinds:
            raise divergence(getattr(self.problem.recipes[0], "learning_rate", None))
        evidence = self._evidence([self._members(kind) for kind in kinds])
        # Without the pull toward equality, by which a perfect leader would shelter the rest.
        w = weigh(self.loss, evidence, split_rows=0)
        leader, examples = int(w.argmax()), evidence.examples
        losses = [
            self.loss.values(out / self.loss.temperature, examples.targets)
            for out in evidence.outputs
        ]

        def is_beaten(i: int) -> bool:
            rows = evidence.unseen[i] & evidence.unseen[leader]
            compared = losses[i][rows], losses[leader][rows], examples.weights[rows]
            return rows.any() and clearly_worse(*compared, DROP_ERRORS)

        kept = [
            i for i in range(len(w)) if w[i] >= MIN_RELATIVE_WEIGHT * w[leader] or not is_beaten(i)
        ]
        return {kinds[i]: w[i] / max(w.sum(), 1e-9) for i in kept}

    def share_out(self, shares: dict[int, float], n_networks: int) -> list[int]:
        """The kinds of the remaining networks. A larger number only adds to the list."""
        recipes, counts, kinds = self.problem.recipes, Counter(self.kinds), []
        claims = {kind: recipes[kind].priority * (LEAST_CLAIM + w) for kind, w in shares.items()}
        claims = claims if any(claims.values()) else {0: 1.0}
        for _ in range(len(self.kinds), n_networks):
            kinds.append(max(claims, key=lambda kind: claims[kind] / (counts[kind] + 0.5)))
            counts[kinds[-1]] += 1
        return kinds

    def outer_weights(self, kinds: list[int]) -> tuple[Array, float, Array | float]:
        """w, with its held-out loss and offset. Without X_val, a kind's networks weigh alike."""
        kinds = sorted(
            {*kinds, *(kind for kind, count in Counter(self.kinds).items() if count > 1)}
        )
        groups = [members for kind in kinds if (members := self._members(kind))]
        if self.data.validation is not None:
            groups = [[k] for members in groups for k in members]
        evidence, w = self._evidence(groups), np.zeros(len(self.networks))
        weights = weigh(self.loss, evidence)
        for members, weight in zip(groups, weights, strict=True):
            w[members] = weight / len(members)
        return w, evidence.loss(self.loss, weights), evidence.offset(self.loss, weights)

    def _expected_cost(self, recipe: Recipe) -> float:
        """Its kind's seconds in the trial round; before that, multiply-adds."""
        return self.seconds.get(recipe.kind, recipe.multiply_adds(len(self.data.train.targets)))

    def _members(self, kind: int) -> list[int]:
        return [k for k, result in enumerate(self.results) if result and self.kinds[k] == kind]

    def _evidence(self, groups: list[list[int]]) -> Evidence:
        """Each group's mean output, over those of its networks that have not seen a row."""
        counts = np.zeros((len(groups), len(self.judged.targets)))
        sums = np.zeros((*counts.shape, self.loss.n_outputs))
        for i, members in enumerate(groups):
            for result in filter(None, (self.results[k] for k in members)):
                sums[i, result.unseen] += result.outputs
                counts[i] += result.unseen
        rows = np.flatnonzero(counts.any(axis=0))
        outputs, unseen = (sums / np.maximum(counts, 1)[:, :, None])[:, rows], counts[:, rows] > 0
        optimism = [np.mean([self.networks[k].optimism for k in members]) for members in groups]
        return Evidence(self.judged.subset(rows), outputs, unseen, np.array(optimism))

    def _placeholder(self, recipe: Recipe, job: Job) -> Member:
        """An untrained network, which will get no weight."""
        spare = (r.untrained(job.seed) for r in (recipe, *self.problem.recipes))
        return next(filter(None, spare), None) or self.networks[0]


def _mean_curve(curves: list[Array]) -> Array:
    """The mean loss at each step, over the networks that were still training."""
    sums, counts = np.zeros((2, max(map(len, curves), default=0)))
    for curve in curves:
        finite = np.flatnonzero(np.isfinite(curve))
        sums[finite] += curve[finite]
        counts[finite] += 1
    return sums[counts > 0] / counts[counts > 0]
