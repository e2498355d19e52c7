"""The mixture's loss on all training rows, and its gradient, spread over workers.

Every network's outputs are kept, and computed again only when it has moved. So a network without
weight costs one product of vectors in each step. Workers share out the networks for their outputs,
and blocks of rows for gradients. No sum depends on the number of workers.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._data.examples import Data, Examples
from .._engines.numpy import Goal, Team
from .._model.member import Member
from .._model.mixture import raw_outputs, teams
from .._model.transformer.layers import wire
from .._model.transformer.network import Transformer
from .._model.transformer.seeded import Seeded, as_transformer
from .._model.views import Sequences, Views
from .._runtime.parallel import Run
from .._runtime.progress import Progress
from .._splitmix import uniform
from .adam import TransformerRecipe
from .problem import Objective

NOISE_ROWS = 128
TASK_NETWORKS = 256  # at most
BLOCK_TOKENS, MOST_BLOCKS = 1000, 32  # a block of rows has at least so many tokens


class FullBatch:
    """The truncated outputs of K networks on the training rows, followed by any held-out rows."""

    def __init__(
        self, objective: Objective, data: Data, run: Run, n_workers: int, size: int
    ) -> None:
        self.objective, self.data, self.run, self.n_workers = objective, data, run, n_workers
        self.n_train, self.row_weights = len(data.train.targets), data.train.row_weights
        n_rows = self.n_train + (len(data.validation.targets) if data.validation else 0)
        self.outputs = np.empty((size, n_rows, objective.loss.n_outputs), np.float32)

    @classmethod
    def on_noise(cls, objective: Objective, recipe: TransformerRecipe, size: int) -> "FullBatch":
        """On fixed rows of unit variance, which stand in for the data when ``init="random"``."""
        a = recipe.architecture
        block = 3**0.5 * uniform(0, NOISE_ROWS * a.n_tokens * a.n_channels)
        rows = Views({recipe.view: Sequences.of_block(block.reshape(NOISE_ROWS, a.n_tokens, -1))})
        data = Data(Examples(rows, *np.ones((6, NOISE_ROWS))), None)
        return cls(
            objective,
            data,
            lambda task, jobs: [task(data, Progress(), *job) for job in jobs],
            1,
            size,
        )

    def refresh(self, networks: list[Member], which: Sequence[int], deviation: float = 0.0) -> None:
        """Compute these networks' outputs. A new `Seeded` is first scaled to this deviation."""
        for part, (calibrated, outputs) in self._share(_outputs, networks, which, deviation):
            self.outputs[part] = outputs
            for k, network in calibrated.items():
                networks[part[k]] = network

    def losses(self, w: Array) -> tuple[float, Array, float]:
        """The training loss, its (n, C) slopes, and the held-out loss or NaN."""
        held_out, loss = self.data.validation, self.objective.loss
        scores = self._scores(w, np.flatnonzero(w))
        with np.errstate(all="ignore"):  # overflow shows in the loss
            value, slopes = loss.total(
                scores[: self.n_train], self.data.train.targets, self.row_weights
            )
            if held_out is None:
                return value, slopes, math.nan
            return (
                value,
                slopes,
                loss.total(scores[self.n_train :], held_out.targets, held_out.row_weights)[0],
            )

    def outer_gradient(self, slopes: Array) -> Array:
        training = self.outputs.reshape(len(self.outputs), -1)[:, : slopes.size]
        with np.errstate(all="ignore"):
            return (training @ slopes.astype(np.float32).ravel()).astype(np.float64)

    def inner_gradients(
        self, networks: list[Member], which: Sequence[int], w: Array, have_moved: bool
    ) -> dict[int, Array]:
        """The gradients of those of these networks that have weight. Refreshes them all."""
        groups = [[which[i] for i in run] for run in teams([networks[k] for k in which])]
        active = np.flatnonzero(w)
        if len(groups) == 1:
            others = iter([self._scores(w, np.setdiff1d(active, which))])
        else:  # each team needs the others' outputs
            self.refresh(networks, which if have_moved else [])
            total = self._scores(w, active)
            others = (total - self._scores(w, np.array(team)) for team in groups)
        parts = self._parts(
            math.ceil(self.n_workers / len(groups)),
            as_transformer(networks[which[0]]).architecture.group,
        )
        # Of the networks, the first alone travels whole: it encodes the rows for all.
        whole = (
            (
                as_transformer(networks[team[0]]),
                np.stack([as_transformer(networks[k]).weights for k in team]),
                w[team],
            )
            for team in groups
        )
        jobs = (
            (*members, rest[edges[0] : edges[-1]], edges, self.objective)
            for members, rest in zip(whole, others, strict=True)
            for edges in parts
        )
        results = list(self.run(_gradients, jobs))
        gradients: dict[int, Array] = {}
        for team, start in zip(groups, range(0, len(results), len(parts)), strict=True):
            outputs, sums = zip(*results[start : start + len(parts)], strict=True)
            self.outputs[team, : self.n_train] = np.concatenate(outputs, axis=1)
            summed = _sum_in_pairs(iter(sums), len(sums))
            gradients |= {k: row for k, row in zip(team, summed, strict=True) if w[k]}
        if have_moved and len(groups) == 1 and self.data.validation is not None:
            for part, outputs in self._share(_held_out_outputs, networks, which):
                self.outputs[part, self.n_train :] = outputs
        return gradients

    def _parts(self, count: int, group: int) -> list[list[int]]:
        """The edges of the blocks of rows, in about this many parts.

        Blocks and parts come in powers of two, so that a part is a branch of `_sum_in_pairs`.
        """
        n_tokens = int(self.data.train.rows.main.lengths.sum()) // group
        n_blocks = (
            1 << min(max(n_tokens // BLOCK_TOKENS, 1), MOST_BLOCKS, self.n_train).bit_length() - 1
        )
        edges = (np.arange(n_blocks + 1) * self.n_train // n_blocks).tolist()
        size = max(n_blocks // count, 1) if count.bit_count() == 1 else 1
        return [edges[first : first + size + 1] for first in range(0, n_blocks, size)]

    def _scores(self, w: Array, which: Array) -> Array:
        scores = np.zeros(self.outputs.shape[1:])
        with np.errstate(all="ignore"):
            for part in np.array_split(which, len(which) // TASK_NETWORKS + 1):
                scores += np.tensordot(w[part], self.outputs[part].astype(np.float64), 1)
        return scores

    def _share(
        self, task: Callable, networks: list[Member], which: Sequence[int], *given: Any
    ) -> list[tuple[list[int], Any]] | zip:
        """Run a task on runs of these networks."""
        n_tasks = max(min(self.n_workers, len(which)), math.ceil(len(which) / TASK_NETWORKS))
        parts = [part.tolist() for part in np.array_split(which, n_tasks)] if n_tasks else []
        jobs = (([networks[k] for k in part], *given, self.objective) for part in parts)
        return zip(parts, self.run(task, jobs), strict=True) if parts else []


def _outputs(
    data: Data, progress: Progress, networks: list[Member], deviation: float, objective: Objective
) -> tuple[dict[int, Seeded], Array]:
    """The networks that have now been calibrated, and the (networks, rows, C) truncated outputs."""
    parts, calibrated = [], {}
    for examples in filter(None, (data.train, data.validation)):
        parts.append(np.empty((len(networks), len(examples.targets), objective.loss.n_outputs)))
        for k, rows, values in raw_outputs(networks, examples.rows, objective.engine):
            progress.check()
            parts[-1][k, rows] = values
    outputs = np.concatenate(parts, axis=1)
    with np.errstate(all="ignore"):
        for k, network in enumerate(networks):
            if isinstance(network, Seeded) and network.calibration is None and deviation:
                calibrated[k] = network.calibrated(parts[0][k], deviation)
                factor, bias = np.asarray(calibrated[k].calibration)
                outputs[k] = outputs[k] * factor + bias
    return calibrated, outputs.clip(-objective.beta, objective.beta).astype(np.float32)


def _held_out_outputs(
    data: Data, progress: Progress, networks: list[Member], objective: Objective
) -> Array:
    assert data.validation is not None
    return _outputs(Data(data.validation, None), progress, networks, 0.0, objective)[1]


def _gradients(
    data: Data,
    progress: Progress,
    first: Transformer,
    weights: Array,
    w: Array,
    others: Array,
    edges: list[int],
    objective: Objective,
) -> tuple[Array, Array]:
    """A team's truncated outputs and (K, P) gradients on these blocks, given the others' scores."""
    loss, engine, beta, a = objective.loss, objective.engine, objective.beta, first.architecture
    weights = np.require(weights, requirements="W")  # numba would compile anew for a read-only one
    scores, row_weights, w = (
        part.astype(np.float32) for part in (others, data.train.row_weights, w)
    )
    outputs = []

    def of_block(start: int, stop: int) -> Array:
        gradients = np.zeros(weights.shape, np.float32)
        for part, batch in first.batches(data.train.rows[first.view].select(slice(start, stop))):
            progress.check()
            own = scores[start - edges[0] : stop - edges[0]][part]
            targets = np.array(data.train.targets[start:stop][part], order="C")
            outputs.append(np.zeros((len(w), *own.shape), np.float32))
            team = Team(weights, w, gradients, outputs[-1])
            goal = Goal(own, targets, row_weights[start:stop][part])
            at_once = objective.rows_at_once(a, len(own), len(w))
            engine.mixture_gradient(loss, wire(a), team, batch, goal, at_once, beta)
        return gradients

    with np.errstate(all="ignore"):
        summed = _sum_in_pairs(map(of_block, edges, edges[1:]), len(edges) - 1)
    return np.concatenate(outputs, axis=1).clip(-beta, beta), summed


def _sum_in_pairs(terms: Iterator[Array], count: int) -> Array:
    """The sum of the next ``count`` terms, a power of two, as a balanced tree."""
    if count == 1:
        return next(terms)
    with np.errstate(all="ignore"):
        return _sum_in_pairs(terms, count // 2) + _sum_in_pairs(terms, count // 2)
