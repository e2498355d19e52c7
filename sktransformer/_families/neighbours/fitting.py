"""Training attention over rows: each row of a batch is predicted from the batch's other units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy import ndarray as Array

from ..._data.examples import Examples
from ..._data.splits import Split
from ..._model.losses import MEAN_LINKS, Loss
from ..._model.member import Forward
from ..._model.projections import onto_ball
from ..._model.views import Sequences
from ..._runtime.progress import Progress
from ..._settings import Settings
from ..profile import Profile
from ..recipe import Job, Recipe, Trained
from ..transformer import kernels, layers
from ..transformer.optimiser import MAX_GRADIENT_NORM, adam_schedule
from ..transformer.training import Learner, TransformerRecipe, train
from ..transformer.weights import multiply_adds, view
from .member import RowAttention, as_keys, as_keys_backward, attend, attend_backward

MAX_STORED = 16_384  # rows in a member, which bounds its size and the time of a prediction
MAX_VALUES = 1 << 20  # likewise, their targets
CHECKED = 1024  # rows in the likeness that early stopping checks
QUERIES = 512  # the rows of a batch that are predicted ...
QUERY_BLOCK = 128  # ... so many at once, to stay in the cache
# The embedding starts this many times wider than other outputs do, so that attention starts local.
SPREAD = 16.0
PAIR_COST = 100  # a query and a key take about as long as this many multiply-adds


@dataclass(frozen=True, kw_only=True)
class RowAttentionRecipe(Recipe):
    stores_rows: bool = True
    encoder: TransformerRecipe

    def with_settings(self, settings: Settings, profile: Profile) -> Self:
        encoder = replace(self.encoder, kind=self.kind, view=self.view)
        return replace(self, encoder=encoder.with_training_settings(settings, profile))

    def with_sample(self, sample: Sequences, code_counts: Array) -> Self:
        return replace(self, encoder=self.encoder.with_sample(sample, code_counts))

    def fit(self, split: Split, progress: Progress, job: Job) -> Trained:
        return train(_Learner(self.encoder, split.train, job), split, progress, job)

    def multiply_adds(self, n_rows: int) -> float:
        encoder = self.encoder
        per_row = multiply_adds(encoder.architecture) + min(QUERIES, encoder.batch_size) * PAIR_COST
        return encoder.n_steps * encoder.batch_size * per_row


def batch_gradient(
    loss: Loss, points: Array, targets: Array, values: Array, units: Array, forward: Forward
) -> tuple[float, Array]:
    """The loss of a batch's first rows, given all their embeddings, and its gradient by those."""
    n_queries = min(QUERIES, len(points))
    keys = as_keys(points)
    units = np.unique(units, return_inverse=True)[1].astype(np.int16)  # quicker to compare
    total = 0.0
    d_points = np.zeros_like(points)
    d_keys = np.zeros_like(keys)
    for start in range(0, n_queries, QUERY_BLOCK):
        block = slice(start, min(start + QUERY_BLOCK, n_queries))
        is_hidden = units[block, None] == units
        tape = attend(points[block], keys, values, forward, is_hidden)
        scores, d_scores = MEAN_LINKS[loss.mean_link](tape.means)
        has_keys = ~is_hidden.all(axis=1)
        value, slopes = loss.total(scores, targets[block], has_keys / n_queries)
        d_means = (slopes * d_scores).astype(points.dtype)
        d_points[block], d_block_keys = attend_backward(d_means, keys, values, tape)
        d_keys += d_block_keys
        total += value
    return total, d_points + as_keys_backward(d_keys, points)


class _Learner(Learner):
    """Its matrices are large, so NumPy's passes are about as quick as compiled ones."""

    def __init__(self, recipe: TransformerRecipe, examples: Examples, job: Job) -> None:
        start = replace(recipe.untrained(job.seed).materialised(), seed=None)
        view(recipe.architecture, start.weights).readout_output[:] *= SPREAD
        super().__init__(recipe, start, examples, job)
        self.objective = job.objective
        self.examples = examples
        self.steps_per_block = 1
        # Each network of a large table stores another run of its rows.
        n_stored = max(min(MAX_STORED, MAX_VALUES // job.objective.loss.n_outputs), CHECKED)
        rows = np.roll(np.arange(examples.n_rows), -job.network_index * n_stored)
        self.stored = np.sort(rows[:n_stored])

    def values(self, which: Array) -> Array:
        """Each row's targets, and a 1."""
        means = self.objective.loss.as_means(self.examples.targets[which])
        return np.column_stack([means, np.ones(len(which))]).astype(np.float32)

    def run(self, rates: Array) -> Array:
        recipe = self.recipe
        state = self.optimiser.state
        which = self.feeder.next_rows(min(recipe.batch_size, len(self.stored)))
        batch, targets = self.feeder.take(which)
        step_size, shrink = adam_schedule(rates, self.optimiser.n_steps, recipe.weight_decay)[0]
        self.optimiser.n_steps += 1
        wiring = layers.wire(recipe.architecture)
        weights = view(recipe.architecture, state.weights)
        gradient = view(recipe.architecture, state.gradient)
        with np.errstate(all="ignore"):  # overflow shows in the loss
            points, tape = layers.forward(wiring, weights, batch)
            value, d_points = batch_gradient(
                self.objective.loss,
                points,
                targets,
                self.values(which),
                self.examples.units[which],
                self.objective.engine,
            )
            layers.backward(wiring, weights, gradient, batch, tape, d_points)
            distance = kernels.adam_update(state, step_size, shrink, MAX_GRADIENT_NORM)
            if distance > recipe.radius:
                state.weights[:] = onto_ball(state.weights, state.start, recipe.radius)
        return np.array([value])

    def member(self, weights: Array, is_final: bool) -> RowAttention:
        loss = self.objective.loss
        recipe = self.recipe
        which = self.stored if is_final else self.stored[:CHECKED]
        stored = self.examples.subset(which)
        encoder = replace(self.start, weights=weights)
        parts = encoder.outputs(stored.rows[recipe.view], self.objective.engine)
        points = np.vstack([outputs for _, outputs in parts]).astype(np.float32)
        row_weights = (stored.weights / stored.weights.mean()).clip(1e-9)
        values = self.values(which) * row_weights[:, None]
        with np.errstate(all="ignore"):
            bias = np.zeros(loss.n_outputs)
            if not loss.fits_mean:
                bias = self._shift_to_quantile(stored, points, values)
            if np.abs(points).max() < 1000:  # then half precision is enough, and halves the model
                points = points.astype(np.float16)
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

    def _shift_to_quantile(self, stored: Examples, points: Array, values: Array) -> Array:
        """Attention gives a mean. This is how far the quantile lies from that, on some rows."""
        queries = stored.subset(slice(QUERIES))
        is_hidden = queries.units[:, None] == stored.units
        tape = attend(points[:QUERIES], as_keys(points), values, self.objective.engine, is_hidden)
        return self.objective.loss.offset(tape.means, queries.targets, queries.row_weights)
