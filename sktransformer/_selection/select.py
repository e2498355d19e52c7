"""``solver="adam"``: each network on its own, then the outer weights on held-out rows.

The first round is a trial, with one network of each kind. Kinds that add little to its mixture, and
are clearly worse than its leader, are dropped. The remaining networks go to the other kinds, more
of them to those with more weight, as long as they promise a gain. Each holds out the next fold.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy import ndarray as Array

from .._data.comparison import clearly_worse
from .._data.examples import Data
from .._families.recipe import (
    Clock,
    HeldOut,
    Job,
    Problem,
    Recipe,
    Solution,
    Trained,
    divergence,
    judge,
)
from .._model.member import Member
from .._model.views import TABLE
from .._runtime.parallel import Run, count_workers, workers
from .._runtime.progress import Progress
from .outer_weights import FEW, Evidence, n_needed, pruned, weigh

# A kind is dropped if the trial gives it less than this fraction of the leader's weight,
# and its held-out loss exceeds the leader's by its recipe's number of standard errors.
MIN_RELATIVE_WEIGHT = 0.2
LEAST_CLAIM = 0.3  # added to a kind's share of the weight, when dealing further networks
NETWORKS_IN_TIME = 5  # that ``max_time`` plans for: a few good ones beat many hurried ones
# If the networks cost more multiply-adds than this, only (this / cost) ** 0.25 of the further ones
# are trained. Classifiers of tables gain most from them, so their limit is higher.
CHEAP_NETWORK, CHEAP_TABLE_CLASSIFIER = 5e8, 4e9
# The fraction of the loss that a further network must promise to save, if it is to be trained ...
GAIN_IN_CLASSES, GAIN_IN_NUMBERS = 0.0002, 0.0016
GAIN_TO_KEEP = 0.0006  # ... and then to keep its weight, since it slows each prediction


def solve(problem: Problem, data: Data, n_jobs: int | None, verbose: bool) -> Solution:
    n_networks, n_kinds = len(problem.seeds), len(problem.recipes)
    if data.validation is None and not any(recipe.learns for recipe in problem.recipes):
        data = Data.judged_on_itself(data.train)
    progress = Progress(n_networks, verbose)
    with progress, workers(data, progress, n_jobs, problem.objective.engine.RELEASES_GIL) as run:
        fit = _Fit(problem, data, run, progress, count_workers(n_jobs))
        if problem.rehearsal:
            shares = {kind: w for kind, (w, _) in enumerate(problem.rehearsal) if w}
            fit.add(sorted(shares, key=lambda kind: -shares[kind])[:n_networks])
            n_networks -= n_kinds * problem.may_skip  # the rehearsal's networks count among them
        else:
            fit.add(list(range(min(n_kinds, n_networks))))
            shares = fit.surviving_kinds()
        fit.add(fit.share_out(shares, n_networks))
        return fit.finish(shares)


def _make(
    data: Data, progress: Progress, job: Job, recipe: Recipe, existing: Member | None
) -> Trained | None:
    """An existing network stays as it is, and is only judged. None if the time is up."""
    if existing:
        return recipe.judge(existing, data, progress, job)
    is_late = job.clock.left < 0.4 * job.clock.allowance  # for another network to be any good
    return None if is_late else recipe.fit(data, progress, job)


class _Fit:
    """The networks so far, with their kinds and their held-out outputs."""

    def __init__(
        self, problem: Problem, data: Data, run: Run, progress: Progress, n_workers: int
    ) -> None:
        self.problem, self.data, self.run, self.progress = problem, data, run, progress
        self.loss, self.recipes = problem.objective.loss, problem.recipes
        self.names = [recipe.name for recipe in self.recipes]
        self.judged = data.judged(self.loss.n_outputs)
        self.kinds: list[int] = []  # the number of each network's recipe
        self.results: list[Trained | None] = []  # None for a network that time did not allow
        # The share of the time left that one network may take.
        share = min(n_workers / min(NETWORKS_IN_TIME, max(len(problem.seeds), 1)), 1)
        self.clock = Clock(problem.deadline, share * Clock(problem.deadline).left)

    def add(self, kinds: list[int]) -> None:
        """Make a network of each of these kinds; an existing network keeps its own."""
        problem, jobs = self.problem, []
        for k, kind in enumerate(kinds, len(self.kinds)):
            existing = problem.existing[k] if k < len(problem.existing) else None
            existing = None if existing and existing.is_spare else existing
            kind = self.names.index(existing.name) if existing else kind
            job = self._job(k, problem.seeds[k], kind, self.kinds.count(kind))
            jobs.append((job, self.recipes[kind], existing))
            self.kinds.append(kind)
        if problem.deadline == math.inf:  # the slowest first, so that the workers finish together
            jobs.sort(key=lambda job: -job[1].multiply_adds(len(self.data.train.targets)))
        self.results += [None] * len(jobs)
        for (job, *_), result in zip(jobs, self.run(_make, jobs), strict=True):
            self.results[job.number] = result if result and result.is_finite else None
            self.progress.report(job.number, 1.0)

    def _job(self, number: int, seed: int, kind: int, turn: int) -> Job:
        problem = self.problem
        # However little time is left, a model needs one network.
        clock = self.clock if number or turn else Clock(allowance=max(self.clock.allowance, 1e-3))
        last_step = problem.rehearsal[kind][1] if problem.rehearsal else None
        return Job(problem.objective, number, seed, turn, clock, problem.early_stopping, last_step)

    def surviving_kinds(self) -> dict[int, float]:
        """After the trial: the kinds worth keeping, with their fractions of its weight."""
        kinds = [kind for kind in range(len(self.recipes)) if self._results(kind)]
        if not kinds:
            if self.problem.earlier and not self.problem.seeds:
                return {}
            raise divergence(self.problem.learning_rate)
        weighed = [kind for kind in kinds if self.recipes[kind].is_weighed]
        if not weighed:
            return dict.fromkeys(kinds, 0.0)
        evidence = self._evidence(self._results(kind) for kind in weighed)
        # No pull toward equal weights: it would keep weak kinds beside a perfect leader.
        w = weigh(self.loss, evidence, split_rows=0) * evidence.varies
        leader, examples = int(w.argmax()), evidence.examples
        scores = evidence.outputs / self.loss.temperature
        losses = [self.loss.values(own, examples.targets) for own in scores]

        def is_beaten(i: int) -> bool:
            rows = evidence.unseen[i] & evidence.unseen[leader]
            compared = losses[i][rows], losses[leader][rows], examples.subset(rows)
            is_light = w[i] < MIN_RELATIVE_WEIGHT * w[leader] and evidence.varies[i]
            errors = self.recipes[weighed[i]].errors_to_drop
            return is_light and rows.any() and clearly_worse(*compared, errors)

        shares = w / max(w.sum(), 1e-9)
        return {kind: shares[i] for i, kind in enumerate(weighed) if not is_beaten(i)}

    def share_out(self, shares: dict[int, float], n_networks: int) -> list[int]:
        """The remaining networks' kinds. A larger number only appends, as warm starts need."""
        counts, total, recipes = Counter(self.kinds), sum(shares.values()) or 1, self.recipes
        claims = {k: recipes[k].priority * (LEAST_CLAIM + w / total) for k, w in shares.items()}
        n_left, most, kinds = n_networks - len(self.kinds), {}, []
        if not any(claims.values()):  # further networks would repeat those that are there
            is_wanted = not self.problem.may_skip and recipes[0].priority > 0
            claims, n_left = {0: 1.0}, n_left * is_wanted
        elif self.problem.may_skip and n_left > 0:
            costs = [recipes[k].multiply_adds(len(self.data.train.targets)) for k in claims]
            cost = np.average(costs, weights=list(claims.values()))
            gains_most = self.loss.has_classes and TABLE in self.data.train.rows
            cheap = CHEAP_TABLE_CLASSIFIER if gains_most else CHEAP_NETWORK
            n_left = math.ceil(n_left * (cheap / max(cost, cheap)) ** 0.25)
            most = self._most_networks(list(claims)) if len(self.judged.targets) >= FEW else {}
        # Sainte-Laguë's method: the next place goes to the highest claim / (places won + 0.5).
        for _ in range(n_left):
            counts[kind := max(claims, key=lambda k: claims[k] / (counts[k] + 0.5))] += 1
            if counts[kind] <= most.get(kind, math.inf):
                kinds.append(kind)
        # An existing network needs a place, where it keeps its own kind.
        return kinds + [0] * (len(self.problem.existing) - len(self.kinds) - len(kinds))

    def _most_networks(self, kinds: list[int]) -> dict[int, int]:
        """What each kind needs, by the trial. It takes held-out rows, which a refit lacks."""
        w = weigh(self.loss, evidence := self._evidence(map(self._results, kinds)))
        least_gain = GAIN_IN_CLASSES if self.loss.has_classes else GAIN_IN_NUMBERS
        return {k: n_needed(self.loss, evidence, w, i, least_gain) for i, k in enumerate(kinds)}

    def finish(self, shares: dict[int, float]) -> Solution:
        """Weigh the networks, and fill the places that were not needed."""
        problem, objective = self.problem, self.problem.objective
        # The survivors of the trial, and any kind that has several networks from an earlier call.
        kinds = sorted({*shares, *(kind for kind, n in Counter(self.kinds).items() if n > 1)})
        groups = [own for k in kinds if self.recipes[k].is_weighed and (own := self._results(k))]
        earlier = [judge(network, self.data, objective) for network in problem.earlier]
        if self.data.validation is not None and not problem.rehearsal:  # each has its own evidence
            groups = [[result] for own in groups for result in own]
        known = [result for result in earlier if result.unseen.any() and result.is_finite]
        for name in dict.fromkeys(result.network.name for result in known):
            groups.append([result for result in known if result.network.name == name])

        evidence = self._evidence(groups) if groups else None
        weights = weigh(self.loss, evidence) if evidence else np.empty(0)
        weights = pruned(self.loss, evidence, weights) if evidence else weights
        if problem.rehearsal:
            weights = np.array([problem.rehearsal[k][0] for k in kinds if self._results(k)])
        share: dict[int, float] = {}  # by the id of a result
        for i, own in enumerate(groups):
            if evidence and weights[i] and problem.may_skip and own[0].network.fold is not None:
                own = own[: n_needed(self.loss, evidence, weights, i, GAIN_TO_KEEP)]
            share |= dict.fromkeys(map(id, own), weights[i] / len(own))
        results = [*earlier, *self.results, *[None] * (len(problem.seeds) - len(self.results))]
        numbered = enumerate(results, -len(earlier))
        networks = [result.network if result else self._untrained(k) for k, result in numbered]
        w = np.array([share.get(id(result), 0.0) for result in results])
        mixture = objective.mixture(networks, w)
        held_out = evidence.held_out(weights) if evidence else None
        for k, kind in enumerate(self.kinds, len(earlier)):
            if results[k]:
                mixture = self.recipes[kind].complete(k, mixture, held_out, self.data, objective)
        made, trial = list(filter(None, self.results)), self.results[: len(self.recipes)]
        return Solution(
            mixture,
            _mean_curve([result.loss_curve for result in made]),
            evidence.loss(self.loss, weights) if evidence else math.nan,
            _mean_curve([result.held_out_curve for result in made]),
            held_out=held_out,
            is_hurried=problem.deadline < math.inf and any(not r or r.is_hurried for r in trial),
            out_of_bag=self._out_of_bag(groups, weights) if problem.out_of_bag and groups else None,
        )

    def _out_of_bag(self, groups: list[list[Trained]], weights: Array) -> HeldOut:
        """Extra networks, which are not kept, answer for the heaviest kind's remaining folds."""
        own = groups[heaviest := int(weights.argmax())]
        first = own[0].network
        if first.fold is not None and first.name in self.names and self.problem.seeds:
            kind, seed = self.names.index(first.name), self.problem.seeds[0]
            turns = range(len(own), len(self.data.folds))[: len(self.problem.seeds) // 2]
            jobs = [(self._job(0, seed ^ t, kind, t), self.recipes[kind], None) for t in turns]
            own = own + [result for result in self.run(_make, jobs) if result and result.is_finite]
        groups = [own if i == heaviest else group for i, group in enumerate(groups)]
        return self._evidence(groups).held_out(weights, coverage=0.1)

    def _results(self, kind: int) -> list[Trained]:
        return [r for r, own in zip(self.results, self.kinds, strict=True) if r and own == kind]

    def _evidence(self, groups: Iterable[list[Trained]]) -> Evidence:
        """Each group's mean output, over those of its networks that have not seen a row."""
        groups = list(groups)
        counts = np.zeros((len(groups), len(self.judged.targets)))
        sums = np.zeros((*counts.shape, self.loss.n_outputs))
        for i, results in enumerate(groups):
            for result in results:
                sums[i, result.unseen] += result.outputs
                counts[i] += result.unseen
        varies = np.array([results[0].network.varies for results in groups])
        rows = np.flatnonzero(counts[varies | ~varies.any()].any(axis=0))
        outputs, unseen = (sums / np.maximum(counts, 1)[:, :, None])[:, rows], counts[:, rows] > 0
        optimism = np.array([np.mean([r.network.optimism for r in results]) for results in groups])
        return Evidence(self.judged.subset(rows), outputs, unseen, optimism, varies)

    def _untrained(self, k: int) -> Member:
        """A network that costs nothing, and gets no weight. At worst it repeats another."""
        spare = (recipe.untrained(self.problem.seeds[k]) for recipe in self.recipes)
        repeated = (replace(result.network, is_spare=True) for result in self.results if result)
        return next(filter(None, spare), None) or next(repeated)


def _mean_curve(curves: list[Array]) -> Array:
    """The mean loss at each step, over the networks that were still training."""
    sums, counts = np.zeros((2, max(map(len, curves), default=0)))
    for curve in curves:
        finite = np.flatnonzero(np.isfinite(curve))
        sums[finite] += curve[finite]
        counts[finite] += 1
    return sums[counts > 0] / counts[counts > 0]
