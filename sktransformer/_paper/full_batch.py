"""The mixture's loss on all training rows, and its gradient, spread over workers.

Every network's outputs are kept, and computed again only when it has moved. So a network without
weight costs one product of vectors in each step. Workers share out the networks for their outputs,
and blocks of rows for gradients. No sum depends on the number of workers.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._data.examples import Data
from .._engines.numpy import Goal, Team
from .._families.recipe import Objective
from .._families.transformer.architecture import Architecture
from .._families.transformer.encoding import floats_per_row
from .._families.transformer.layers import wire
from .._families.transformer.network import PASS_ROWS, Transformer
from .._families.transformer.seeded import Seeded, as_transformer
from .._model.member import Member
from .._model.mixture import raw_outputs, teams
from .._model.views import Views
from .._runtime.parallel import Run
from .._runtime.progress import Progress

TASK_NETWORKS = 256  # at most in one task or one product, which bounds their memory
BLOCK_TOKENS = 1000  # at least in a block of rows, since each block has a gradient of its own
SHORT_ROW = 16  # tokens; that gradient grows with a row's length, so longer rows count as this long
MOST_BLOCKS = 32  # which bounds the cost of adding up their gradients
TEAM_FLOATS = 2_500_000  # in one row's tapes; the networks of a larger team go one at a time
# Once it has freed a block this large, glibc keeps each pass's tapes for the next pass.
ALLOCATOR_WARM_UP_BYTES = 32_000_000

# The deviation that a new network's outputs get, and on which rows; None for the training rows.
Calibration = tuple[float, Views | None]


class FullBatch:
    """The truncated outputs of K networks on the training rows, followed by any held-out rows."""

    def __init__(
        self, objective: Objective, data: Data, run: Run, n_workers: int, size: int
    ) -> None:
        self.objective = objective
        self.data = data
        self.run = run
        self.n_workers = n_workers
        self.n_train = len(data.train.targets)
        self.row_weights = data.train.row_weights
        n_held_out = len(data.validation.targets) if data.validation else 0
        shape = (size, self.n_train + n_held_out, objective.loss.n_outputs)
        self.outputs = np.empty(shape, np.float32)
        np.empty(ALLOCATOR_WARM_UP_BYTES, np.uint8)  # freed at once

    def refresh(
        self, networks: list[Member], which: Sequence[int], calibration: Calibration | None = None
    ) -> None:
        """Compute these networks' outputs. A new `Seeded` is first calibrated, if asked."""
        for part, (calibrated, outputs) in self._share(_outputs, networks, which, calibration):
            self.outputs[part] = outputs
            for place, network in calibrated.items():
                networks[part[place]] = network

    def losses(self, w: Array) -> tuple[float, Array, float]:
        """The training loss, its (n, C) slopes, and the held-out loss or NaN."""
        loss = self.objective.loss
        scores = self._scores(w, np.flatnonzero(w))
        train_scores, held_out_scores = np.split(scores, [self.n_train])
        train_loss, slopes = loss.total(train_scores, self.data.train.targets, self.row_weights)
        held_out = self.data.validation
        held_out_loss = math.nan
        if held_out:
            held_out_loss, _ = loss.total(held_out_scores, held_out.targets, held_out.row_weights)
        return train_loss, slopes, held_out_loss

    def outer_gradient(self, slopes: Array) -> Array:
        """The (K,) gradient for the outer weights, given the slopes from `losses`."""
        train_outputs = self.outputs.reshape(len(self.outputs), -1)[:, : slopes.size]
        return (train_outputs @ slopes.astype(np.float32).ravel()).astype(np.float64)

    def inner_gradients(
        self, networks: list[Member], which: Sequence[int], w: Array, have_moved: bool
    ) -> dict[int, Array]:
        """The gradients of those of these networks that have weight. Refreshes them all."""
        arch = as_transformer(networks[which[0]]).architecture
        all_teams = _form_teams(networks, which, arch)
        if have_moved and len(all_teams) > 1:  # each team needs the others' outputs
            self.refresh(networks, which)
        other_scores = self._scores_without_each(all_teams, w)
        parts = self._parts(math.ceil(self.n_workers / len(all_teams)), arch.group)
        jobs = self._gradient_jobs(networks, w, all_teams, other_scores, parts)
        results = list(self.run(_gradients, jobs))  # for each team, one for each part

        gradients: dict[int, Array] = {}
        for number, team in enumerate(all_teams):
            start = number * len(parts)
            outputs, part_gradients = zip(*results[start : start + len(parts)], strict=True)
            self.outputs[team, : self.n_train] = np.concatenate(outputs, axis=1)
            team_gradients = _sum_in_pairs(iter(part_gradients), len(parts))
            for k, gradient in zip(team, team_gradients, strict=True):
                if w[k]:
                    gradients[k] = gradient

        # A lone team was not refreshed above, and its pass covered only the training rows.
        if have_moved and len(all_teams) == 1 and self.data.validation is not None:
            for part, outputs in self._share(_held_out_outputs, networks, which):
                self.outputs[part, self.n_train :] = outputs
        return gradients

    def _scores_without_each(self, all_teams: list[list[int]], w: Array) -> Iterable[Array]:
        """For each team, the (rows, C) scores from the rest of the mixture."""
        active = np.flatnonzero(w)
        if len(all_teams) == 1:  # its stored outputs may be stale, so they must not enter the sum
            return [self._scores(w, np.setdiff1d(active, all_teams[0]))]
        total = self._scores(w, active)
        return (total - self._scores(w, np.array(team)) for team in all_teams)

    def _gradient_jobs(
        self,
        networks: list[Member],
        w: Array,
        all_teams: list[list[int]],
        other_scores: Iterable[Array],
        parts: list[list[int]],
    ) -> Iterator[tuple]:
        """The arguments of `_gradients`, for each team and each part of the rows."""
        for team, scores in zip(all_teams, other_scores, strict=True):
            members = [as_transformer(networks[k]) for k in team]
            weights = np.stack([member.weights for member in members])
            team_w = w[team]
            for edges in parts:
                part_scores = scores[edges[0] : edges[-1]]
                # Of the networks, the first alone travels whole: it encodes the rows for all.
                yield members[0], weights, team_w, part_scores, edges, self.objective

    def _parts(self, count: int, group: int) -> list[list[int]]:
        """The edges of the blocks of rows, in about this many parts.

        Blocks and parts come in powers of two, so that a part is a branch of `_sum_in_pairs`.
        """
        token_counts = self.data.train.rows.main.lengths / group
        n_tokens = int(token_counts.clip(0, SHORT_ROW).sum())
        most_blocks = max(min(n_tokens // BLOCK_TOKENS, self.n_train, MOST_BLOCKS), 1)
        n_blocks = 2 ** (most_blocks.bit_length() - 1)  # rounded down to a power of two
        edges = (np.arange(n_blocks + 1) * self.n_train // n_blocks).tolist()
        is_power_of_two = count.bit_count() == 1
        per_part = max(n_blocks // count, 1) if is_power_of_two else 1
        return [edges[first : first + per_part + 1] for first in range(0, n_blocks, per_part)]

    def _scores(self, w: Array, which: Array) -> Array:
        """The (rows, C) weighted sum of these networks' outputs, in float64."""
        scores = np.zeros(self.outputs.shape[1:])
        for part in np.array_split(which, len(which) // TASK_NETWORKS + 1):
            scores += np.tensordot(w[part], self.outputs[part].astype(np.float64), 1)
        return scores

    def _share(
        self, task: Callable, networks: list[Member], which: Sequence[int], *given: Any
    ) -> Iterable[tuple[list[int], Any]]:
        """Run a task on runs of these networks. Gives each run's numbers, with its result."""
        if len(which) == 0:
            return []
        n_tasks = max(min(self.n_workers, len(which)), math.ceil(len(which) / TASK_NETWORKS))
        parts = [part.tolist() for part in np.array_split(which, n_tasks)]
        jobs = (([networks[k] for k in part], *given, self.objective) for part in parts)
        return zip(parts, self.run(task, jobs), strict=True)


def _form_teams(
    networks: list[Member], which: Sequence[int], arch: Architecture
) -> list[list[int]]:
    """These networks' numbers, in teams that go through the rows together."""
    if arch.has_paper_encoding and len(which) * floats_per_row(arch, arch.n_tokens) > TEAM_FLOATS:
        return [[k] for k in which]  # a second forward pass is quicker than the memory
    return [[which[place] for place in team] for team in teams([networks[k] for k in which])]


def _outputs(
    data: Data,
    progress: Progress,
    networks: list,
    calibration: Calibration | None,
    objective: Objective,
) -> tuple[dict[int, Seeded], Array]:
    """The networks that have now been calibrated, and the (networks, rows, C) truncated outputs."""

    def untruncated(rows: Views) -> Array:
        outputs = np.empty((len(networks), rows.n_rows, objective.loss.n_outputs))
        for k, part, values in raw_outputs(networks, rows, objective.engine):
            progress.check()
            outputs[k, part] = values
        return outputs

    parts = [untruncated(examples.rows) for examples in (data.train, data.validation) if examples]
    outputs = np.concatenate(parts, axis=1)

    calibrated = {}
    uncalibrated = [
        k
        for k, network in enumerate(networks)
        if isinstance(network, Seeded) and network.calibration is None
    ]
    if calibration and uncalibrated:
        deviation, rows = calibration
        sample = parts[0] if rows is None else untruncated(rows)
        with np.errstate(all="ignore"):  # overflow shows in the loss
            for k in uncalibrated:
                calibrated[k] = networks[k].calibrated(sample[k], deviation)
                factor, bias = np.asarray(calibrated[k].calibration)
                outputs[k] = outputs[k] * factor + bias
    return calibrated, outputs.clip(-objective.beta, objective.beta).astype(np.float32)


def _held_out_outputs(
    data: Data, progress: Progress, networks: list, objective: Objective
) -> Array:
    """The (networks, held-out rows, C) truncated outputs."""
    assert data.validation is not None
    _, outputs = _outputs(Data(data.validation, None), progress, networks, None, objective)
    return outputs


def _gradients(
    data: Data,
    progress: Progress,
    first: Transformer,
    weights: Array,
    w: Array,
    other_scores: Array,
    edges: list[int],
    objective: Objective,
) -> tuple[Array, Array]:
    """A team's truncated outputs and (K, P) gradients on the blocks of rows with these edges.

    ``other_scores`` are those of the rest of the mixture, on these rows alone.
    """
    arch = first.architecture
    wiring = wire(arch)
    beta = objective.beta
    weights = np.require(weights, requirements="W")  # numba would compile anew for a read-only one
    w = w.astype(np.float32)
    scores = other_scores.astype(np.float32)
    row_weights = data.train.row_weights.astype(np.float32)
    outputs = []  # (K, rows, C) for each batch in turn

    def block_gradients(start: int, stop: int) -> Array:
        gradients = np.zeros(weights.shape, np.float32)
        rows = data.train.rows[first.view].select(slice(start, stop))
        for part, batch in first.batches(rows):
            progress.check()
            goal = Goal(
                scores=scores[start - edges[0] : stop - edges[0]][part],
                targets=np.array(data.train.targets[start:stop][part], order="C"),
                row_weights=row_weights[start:stop][part],
            )
            team = Team(weights, w, gradients, np.zeros((len(w), *goal.scores.shape), np.float32))
            rows_at_once = objective.rows_at_once(arch, len(goal.scores), len(w))
            if arch.has_paper_encoding:
                rows_at_once = max(rows_at_once, PASS_ROWS)
            objective.engine.mixture_gradient(
                objective.loss, wiring, team, batch, goal, rows_at_once, beta
            )
            outputs.append(team.outputs)
        return gradients

    with np.errstate(all="ignore"):
        blocks = (block_gradients(start, stop) for start, stop in pairwise(edges))
        summed = _sum_in_pairs(blocks, len(edges) - 1)
    return np.concatenate(outputs, axis=1).clip(-beta, beta), summed


def _sum_in_pairs(terms: Iterator[Array], count: int) -> Array:
    """The sum of the next ``count`` terms, a power of two, as a balanced tree."""
    if count == 1:
        return next(terms)
    return _sum_in_pairs(terms, count // 2) + _sum_in_pairs(terms, count // 2)
