"""Training attention over rows: each row of a batch is predicted from the batch's other units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy import ndarray as Array

from ..._data.examples import Data
from ..._model.losses import MEAN_LINKS, Loss
from ..._model.member import Forward
from ..._model.projections import onto_ball
from ..._model.views import Sequences
from ..._runtime.progress import Progress
from ..recipe import Job, Recipe, Trained
from ..transformer import kernels, layers
from ..transformer.optimiser import MAX_GRADIENT_NORM, adam_schedule
from ..transformer.training import Learner, TransformerRecipe, train
from ..transformer.weights import multiply_adds, view
from .member import RowAttention, as_keys, as_keys_backward, attend, attend_backward

MAX_STORED = 16_384  # rows in a member, which bounds its size and the time of a prediction
MAX_VALUES = 1 << 20  # likewise, their targets
CHECKED = 1024  # rows in the likeness that early stopping checks
QUERIES, QUERY_BLOCK = 512, 128  # the rows of a batch that are predicted; so many at once
# The embedding starts this many times wider than other outputs do, so that attention starts local.
SPREAD = 16.0
PAIR_COST = 100  # a query and a key take about as long as this many multiply-adds


@dataclass(frozen=True, kw_only=True)
class RowAttentionRecipe(Recipe):
    stores_rows: bool = True
    encoder: TransformerRecipe

    def with_sample(self, sample: Sequences, code_counts: Array) -> Self:
        return replace(self, encoder=self.encoder.with_sample(sample, code_counts))

    def fit(self, data: Data, progress: Progress, job: Job) -> Trained:
        return train(_Learner(self.encoder, data, job), data, progress, job)

    def multiply_adds(self, n_rows: int) -> float:
        recipe, size = self.encoder, self.encoder.batch_size
        per_row = multiply_adds(recipe.architecture) + min(QUERIES, size) * PAIR_COST
        return recipe.n_steps * size * per_row


def batch_gradient(
    loss: Loss, points: Array, targets: Array, values: Array, units: Array, forward: Forward
) -> tuple[float, Array]:
    """The loss of a batch's first rows, given all their embeddings, and its gradient by those."""
    count, keys = min(QUERIES, len(points)), as_keys(points)
    units = np.unique(units, return_inverse=True)[1].astype(np.int16)  # quicker to compare
    total, d_points, d_keys = 0.0, np.zeros_like(points), np.zeros_like(keys)
    for start in range(0, count, QUERY_BLOCK):
        own = slice(start, min(start + QUERY_BLOCK, count))
        hidden = units[own, None] == units
        tape = attend(points[own], keys, values, forward, hidden)
        scores, d_scores = MEAN_LINKS[loss.mean_link](tape.means)
        value, slopes = loss.total(scores, targets[own], ~hidden.all(axis=1) / count)
        d_means = (slopes * d_scores).astype(points.dtype)
        d_points[own], more = attend_backward(d_means, keys, values, tape)
        d_keys += more
        total += value
    return total, d_points + as_keys_backward(d_keys, points)


class _Learner(Learner):
    """Its matrices are large, so NumPy's passes are about as quick as compiled ones."""

    def __init__(self, recipe: TransformerRecipe, data: Data, job: Job) -> None:
        start = replace(recipe.untrained(job.seed).materialised(), seed=None)
        view(recipe.architecture, start.weights).readout_output[:] *= SPREAD
        super().__init__(recipe, start, data, job)
        self.objective, self.examples, self.steps_per_block = job.objective, data.train, 1
        # The rows are in the order of their hashes, so that any run of them is a fair sample.
        most = max(min(MAX_STORED, MAX_VALUES // job.objective.loss.n_outputs), CHECKED)
        self.stored = np.sort(np.roll(np.flatnonzero(self.row_weights), -job.turn * most)[:most])

    def values(self, which: Array) -> Array:
        means = self.objective.loss.as_means(self.examples.targets[which])
        return np.column_stack([means, np.ones(len(which))]).astype(np.float32)

    def run(self, rates: Array) -> Array:
        recipe, optimiser, state = self.recipe, self.optimiser, self.optimiser.state
        which = self.feeder.next_rows(min(recipe.batch_size, len(self.stored)))
        batch, targets = self.feeder.take(which)
        ((step_size, shrink),) = adam_schedule(rates, optimiser.n_steps, recipe.weight_decay)
        optimiser.n_steps += 1
        a, loss, engine = recipe.architecture, self.objective.loss, self.objective.engine
        w, grad = view(a, state.weights), view(a, state.gradient)
        with np.errstate(all="ignore"):  # overflow shows in the loss
            points, tape = layers.forward(layers.wire(a), w, batch)
            values, units = self.values(which), self.examples.units[which]
            value, d_points = batch_gradient(loss, points, targets, values, units, engine)
            layers.backward(layers.wire(a), w, grad, batch, tape, d_points)
            if kernels.adam_update(state, step_size, shrink, MAX_GRADIENT_NORM) > recipe.radius:
                state.weights[:] = onto_ball(state.weights, state.start, recipe.radius)
        return np.array([value])

    def member(self, weights: Array, is_final: bool) -> RowAttention:
        loss, recipe = self.objective.loss, self.recipe
        stored = self.examples.subset(which := self.stored[: None if is_final else CHECKED])
        encoder = replace(self.start, weights=weights)
        parts = encoder.outputs(stored.rows[recipe.view], self.objective.engine)
        points = np.vstack([out for _, out in parts]).astype(np.float32)
        values = self.values(which) * (stored.weights / stored.weights.mean()).clip(1e-9)[:, None]
        bias, some = np.zeros(loss.n_outputs), stored.subset(slice(QUERIES))
        with np.errstate(all="ignore"):
            if not loss.fits_mean:  # move the mean to the quantile
                hidden, engine = some.units[:, None] == stored.units, self.objective.engine
                means = attend(points[:QUERIES], as_keys(points), values, engine, hidden).means
                bias = loss.offset(means, some.targets, some.row_weights)
            points = points.astype(np.float16 if np.abs(points).max() < 1000 else np.float32)
        return RowAttention(
            kind=recipe.kind,
            view=recipe.view,
            radius=recipe.radius,
            encoder=encoder,
            points=points,
            values=values.astype(np.float32),
            places=stored.sources.astype(np.int32),
            link=loss.mean_link,
            gain=loss.temperature,
            bias=loss.temperature * bias,
        )
