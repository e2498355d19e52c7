"""``solver="adam"``: each network on its own loss, then the outer weights on held-out rows.

Networks are trained in rounds. A round has one network of each kind, and they all hold out the same
fold, so together they form a mixture that can be judged on that fold. The first round is a trial:
kinds that add little to it, and are clearly worse than its leader, get no further networks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._kernels.loss import losses
from .._network.architecture import Architecture
from . import engine as engines
from .adam import train_network
from .comparison import clearly_worse
from .examples import Data, Examples
from .mixture import Network, Problem, Solution, divergence, network_outputs
from .outer import EQUAL_ROWS, fit_outer_weights
from .parallel import Run, workers
from .progress import Progress

# A kind is dropped if the first round gives it less than this share of the leader's weight,
# and its held-out loss exceeds the leader's by this many standard errors.
MIN_RELATIVE_WEIGHT, DROP_ERRORS = 0.2, 2.0


class _Seat(NamedTuple):
    kind: int
    round: int


def solve(problem: Problem, data: Data, n_jobs: int | None, verbose: bool) -> Solution:
    n_networks, n_kinds = len(problem.seeds), len(problem.recipes)
    if data.validation is None and not any(recipe.radius for recipe in problem.recipes):
        data = Data(data.train, data.train)  # networks that cannot move have seen no row
    progress = Progress(n_networks - len(problem.existing), verbose)
    with progress, workers(data, progress, n_jobs, problem.engine) as run:
        fit = _Fit(problem, data, run, progress)
        fit.train([_Seat(kind, 0) for kind in range(min(n_kinds, n_networks))])
        kinds = fit.surviving_kinds()
        n_left = n_networks - len(fit.seats)
        fit.train([_Seat(kinds[i % len(kinds)], 1 + i // len(kinds)) for i in range(n_left)])
    return Solution(fit.networks, fit.outer_weights(kinds), _mean_curve(fit.curves))


class _Fit:
    """The networks so far, with their places in the schedule and their held-out outputs."""

    def __init__(self, problem: Problem, data: Data, run: Run, progress: Progress) -> None:
        self.problem, self.data, self.run, self.progress = problem, data, run, progress
        self.n_folds = data.n_folds
        self.seats: list[_Seat] = []
        self.networks: list[Network] = []
        self.outputs: list[Array] = []
        self.curves: list[Array] = []

    def train(self, seats: Sequence[_Seat]) -> None:
        """Fill these seats with existing networks, and once they run out, with new ones."""
        problem, n_existing = self.problem, len(self.problem.existing)
        numbers = range(len(self.seats), len(self.seats) + len(seats))
        self.seats += seats
        settings = problem.beta, problem.early_stopping, problem.engine
        jobs = [
            (
                k - n_existing,
                problem.recipes[kind],
                problem.seeds[k],
                turn % self.n_folds,
                *settings,
            )
            for k, (kind, turn) in zip(numbers, seats, strict=True)
            if k >= n_existing
        ]
        for network, seat in zip(problem.existing[numbers.start :], seats, strict=False):
            if Architecture(**network["architecture"]) != problem.recipes[seat.kind].architecture:
                raise ValueError(
                    "warm_start=True cannot extend this model, since another release "
                    "chose other kinds of network for it. Set warm_start=False to fit anew."
                )
            self._add(network)
        # The slowest first, so that the workers finish together.
        jobs.sort(key=lambda job: -job[1].work)
        trained = {}
        for (number, recipe, *_), result in zip(jobs, self.run(train_network, jobs), strict=True):
            result.network["tables"] = recipe.tables  # one copy for the kind, not for each task
            trained[number] = result
            self.progress.report(number, 1.0, result.loss_curve[-50:].mean())
        for _, (network, curve) in sorted(trained.items()):
            self._add(network)
            self.curves.append(curve)

    def surviving_kinds(self) -> list[int]:
        """After the first round: the kinds worth more networks, the best first."""
        kinds = [kind for kind, out in enumerate(self.outputs) if np.isfinite(out).all()]
        if not kinds:
            raise divergence(self.problem.recipes[0].learning_rate)
        w = self.outer_weights(kinds, equal_rows=0)  # or a perfect leader would shelter the rest
        kinds.sort(key=lambda kind: -w[kind])
        held_out, leader = self._held_out(0), kinds[0]

        def row_losses(kind: int) -> Array:
            scores = self.outputs[kind] / self.problem.recipes[kind].temperature
            return losses(scores, held_out.labels)

        return [
            kind
            for kind in kinds
            if w[kind] >= MIN_RELATIVE_WEIGHT * w[leader]
            or not clearly_worse(
                row_losses(kind), row_losses(leader), held_out.weights, DROP_ERRORS
            )
        ]

    def outer_weights(self, kinds: list[int], equal_rows: float = EQUAL_ROWS) -> Array:
        """One weight for each kind, fitted on all complete rounds and split among its networks."""
        healthy = [
            k
            for k, seat in enumerate(self.seats)
            if seat.kind in kinds and np.isfinite(self.outputs[k]).all()
        ]
        w = np.zeros(len(self.seats))
        total = 1 / self.problem.recipes[kinds[0]].temperature  # as the networks were trained
        if self.data.validation is not None:  # no network saw these rows: weigh each on its own
            outputs = np.stack([self.outputs[k] for k in healthy], axis=1)
            w[healthy] = fit_outer_weights(outputs, *self.data.validation[1:3], total, equal_rows)
            return w
        outputs_by_fold, folds = [], []
        for fold in range(self.n_folds):
            here = [k for k in healthy if self.seats[k].round % self.n_folds == fold]
            groups = [[self.outputs[k] for k in here if self.seats[k].kind == i] for i in kinds]
            if all(groups):
                outputs_by_fold.append(np.stack([np.mean(group, axis=0) for group in groups], 1))
                folds.append(self._held_out(fold))
        kind_weights = fit_outer_weights(
            np.concatenate(outputs_by_fold),
            np.concatenate([fold.labels for fold in folds]),
            np.concatenate([fold.weights for fold in folds]),
            total,
            equal_rows,
        )
        for kind, weight in zip(kinds, kind_weights, strict=True):
            members = [k for k in healthy if self.seats[k].kind == kind]
            w[members] = weight / len(members)
        return w

    def _held_out(self, turn: int) -> Examples:
        return self.data.held_out(turn % self.n_folds)

    def _add(self, network: Network) -> None:
        rows = self._held_out(self.seats[len(self.networks)].round).rows
        engine = engines.load(self.problem.engine)
        self.outputs.append(network_outputs(engine, [network], rows, self.problem.beta)[:, 0])
        self.networks.append(network)


def _mean_curve(curves: list[Array]) -> Array:
    """The mean loss at each step, over the networks that were still training."""
    sums, counts = np.zeros((2, max(map(len, curves), default=0)))
    for curve in curves:
        finite = np.flatnonzero(np.isfinite(curve))
        sums[finite] += curve[finite]
        counts[finite] += 1
    return sums[counts > 0] / counts[counts > 0]
