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

from .._data.examples import Data
from .._engines.numpy import Goal, Team
from .._families.recipe import Objective
from .._families.transformer.encoding import floats_per_row
from .._families.transformer.layers import wire
from .._families.transformer.network import PASS_ROWS, Transformer
from .._families.transformer.seeded import Seeded, as_transformer
from .._model.member import Member
from .._model.mixture import raw_outputs, teams
from .._model.views import Views
from .._runtime.parallel import Run
from .._runtime.progress import Progress

TASK_NETWORKS = 256  # at most
# A block of rows has at least so many tokens. It has a gradient of its own, which grows with a
# row's length, so rows beyond `SHORT_ROW` count as that long.
BLOCK_TOKENS, SHORT_ROW, MOST_BLOCKS = 1000, 16, 32
TEAM_FLOATS = 2_500_000  # in one row's tapes; the networks of a larger team go one at a time
# The deviation that a new network's outputs get, and on which rows; None for the training rows.
Calibration = tuple[float, Views | None]


class FullBatch:
    """The truncated outputs of K networks on the training rows, followed by any held-out rows."""

    def __init__(
        self, objective: Objective, data: Data, run: Run, n_workers: int, size: int
    ) -> None:
        self.objective, self.data, self.run, self.n_workers = objective, data, run, n_workers
        self.n_train, self.row_weights = len(data.train.targets), data.train.row_weights
        n_rows = self.n_train + (len(data.validation.targets) if data.validation else 0)
        self.outputs = np.empty((size, n_rows, objective.loss.n_outputs), np.float32)
        # Once it has freed a block this large, glibc keeps each pass's tapes for the next pass.
        np.empty(32_000_000, np.uint8)

    def refresh(
        self, networks: list[Member], which: Sequence[int], calibration: Calibration | None = None
    ) -> None:
        """Compute these networks' outputs. A new `Seeded` is first calibrated, if asked."""
        for part, (calibrated, outputs) in self._share(_outputs, networks, which, calibration):
            self.outputs[part] = outputs
            for k, network in calibrated.items():
                networks[part[k]] = network

    def losses(self, w: Array) -> tuple[float, Array, float]:
        """The training loss, its (n, C) slopes, and the held-out loss or NaN."""
        train, held_out, total = self.data.train, self.data.validation, self.objective.loss.total
        own, others = np.split(self._scores(w, np.flatnonzero(w)), [self.n_train])
        value, slopes = total(own, train.targets, self.row_weights)
        watched = total(others, held_out.targets, held_out.row_weights)[0] if held_out else math.nan
        return value, slopes, watched

    def outer_gradient(self, slopes: Array) -> Array:
        training = self.outputs.reshape(len(self.outputs), -1)[:, : slopes.size]
        return (training @ slopes.astype(np.float32).ravel()).astype(np.float64)

    def inner_gradients(
        self, networks: list[Member], which: Sequence[int], w: Array, have_moved: bool
    ) -> dict[int, Array]:
        """The gradients of those of these networks that have weight. Refreshes them all."""
        groups = [[which[i] for i in run] for run in teams([networks[k] for k in which])]
        active, a = np.flatnonzero(w), as_transformer(networks[which[0]]).architecture
        if a.has_paper_encoding and len(which) * floats_per_row(a, a.n_tokens) > TEAM_FLOATS:
            groups = [[k] for k in which]  # a second forward pass is quicker than the memory
        if len(groups) == 1:
            others = iter([self._scores(w, np.setdiff1d(active, which))])
        else:  # each team needs the others' outputs
            self.refresh(networks, which if have_moved else [])
            total = self._scores(w, active)
            others = (total - self._scores(w, np.array(team)) for team in groups)
        parts = self._parts(math.ceil(self.n_workers / len(groups)), a.group)

        def jobs() -> Iterator[tuple]:
            for team, rest in zip(groups, others, strict=True):
                members = [as_transformer(networks[k]) for k in team]
                # Of the networks, the first alone travels whole: it encodes the rows for all.
                shared = members[0], np.stack([member.weights for member in members]), w[team]
                for edges in parts:
                    yield *shared, rest[edges[0] : edges[-1]], edges, self.objective

        results = list(self.run(_gradients, jobs()))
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
        lengths = self.data.train.rows.main.lengths / group
        wanted = min(int(lengths.clip(0, SHORT_ROW).sum()) // BLOCK_TOKENS, self.n_train)
        n_blocks = 1 << min(max(wanted, 1), MOST_BLOCKS).bit_length() - 1
        edges = (np.arange(n_blocks + 1) * self.n_train // n_blocks).tolist()
        size = max(n_blocks // count, 1) if count.bit_count() == 1 else 1
        return [edges[first : first + size + 1] for first in range(0, n_blocks, size)]

    def _scores(self, w: Array, which: Array) -> Array:
        scores = np.zeros(self.outputs.shape[1:])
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
    data: Data, progress: Progress, networks: list, wanted: Calibration | None, goal: Objective
) -> tuple[dict[int, Seeded], Array]:
    """The networks that have now been calibrated, and the (networks, rows, C) truncated outputs."""

    def compute(rows: Views) -> Array:
        outputs = np.empty((len(networks), rows.n_rows, goal.loss.n_outputs))
        for k, part, values in raw_outputs(networks, rows, goal.engine):
            progress.check()
            outputs[k, part] = values
        return outputs

    parts = [compute(examples.rows) for examples in (data.train, data.validation) if examples]
    outputs, calibrated = np.concatenate(parts, axis=1), {}
    new = [k for k, n in enumerate(networks) if isinstance(n, Seeded) and n.calibration is None]
    if wanted and new:
        deviation, rows = wanted
        sample = parts[0] if rows is None else compute(rows)
        with np.errstate(all="ignore"):  # overflow shows in the loss
            for k in new:
                calibrated[k] = networks[k].calibrated(sample[k], deviation)
                factor, bias = np.asarray(calibrated[k].calibration)
                outputs[k] = outputs[k] * factor + bias
    return calibrated, outputs.clip(-goal.beta, goal.beta).astype(np.float32)


def _held_out_outputs(data: Data, progress: Progress, networks: list, goal: Objective) -> Array:
    assert data.validation is not None
    return _outputs(Data(data.validation, None), progress, networks, None, goal)[1]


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
    a, engine, beta = first.architecture, objective.engine, objective.beta
    fewest, outputs = PASS_ROWS * a.has_paper_encoding, []
    weights = np.require(weights, requirements="W")  # numba would compile anew for a read-only one
    scores, row_weights, w = (x.astype(np.float32) for x in (others, data.train.row_weights, w))

    def of_block(start: int, stop: int) -> Array:
        gradients = np.zeros(weights.shape, np.float32)
        rows = data.train.rows[first.view].select(slice(start, stop))
        for part, batch in first.batches(rows):
            progress.check()
            own = scores[start - edges[0] : stop - edges[0]][part]
            targets = np.array(data.train.targets[start:stop][part], order="C")
            outputs.append(np.zeros((len(w), *own.shape), np.float32))
            team = Team(weights, w, gradients, outputs[-1])
            goal = Goal(own, targets, row_weights[start:stop][part])
            at_once = max(objective.rows_at_once(a, len(own), len(w)), fewest)
            engine.mixture_gradient(objective.loss, wire(a), team, batch, goal, at_once, beta)
        return gradients

    with np.errstate(all="ignore"):
        summed = _sum_in_pairs(map(of_block, edges, edges[1:]), len(edges) - 1)
    return np.concatenate(outputs, axis=1).clip(-beta, beta), summed


def _sum_in_pairs(terms: Iterator[Array], count: int) -> Array:
    """The sum of the next ``count`` terms, a power of two, as a balanced tree."""
    if count == 1:
        return next(terms)
    return _sum_in_pairs(terms, count // 2) + _sum_in_pairs(terms, count // 2)
