"""Training attention to a series' past. Each step draws a fresh distance for each of its rows."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy import ndarray as Array

from ..._data.examples import Examples
from ..._data.panel import NEW_SERIES, Place
from ..._data.splits import Split
from ..._engines.numpy import AdamState
from ..._model.losses import Loss, PerOutputLoss
from ..._model.member import Member
from ..._model.projections import onto_ball
from ..._model.views import PAST
from ..._runtime.progress import Progress
from ..._settings import Settings
from ..profile import Profile
from ..recipe import Job, Recipe, Trained
from ..transformer import kernels
from ..transformer.optimiser import MAX_GRADIENT_NORM, adam_schedule
from ..transformer.training import train
from . import network
from .features import Batch, Encoder
from .member import MAX_LOG_NOISE, PastAttention
from .memory import Memory

FAR_SHARE = 0.1  # of the rows in a step, that lie beyond the horizon
NEW_SHARE = 0.03  # that stand in for a new series, without a past
LEVEL_DROPOUT = 0.1  # how often a level stands in for an unseen one
OLDEST_WEIGHT = 0.05  # beside the latest row's
NOISE_WEIGHT = 0.2  # of the loss of the noise, beside that of the forecast
LEAST_NOISE = 0.01  # of the spread
MAX_SLOPE = 8.0  # of a row's loss, so that a spike in a quiet series cannot upset a step
# When to stop is a noisy choice, so the served networks take turns at these multiples of it.
LENGTHS = (1, 2, 4)
BLOCK_STEPS = 4  # whose rows are encoded at once


@dataclass(frozen=True, kw_only=True)
class PastRecipe(Recipe):
    """Its memory has every training row. A row sees only earlier ones, so no split can leak."""

    follows_time = True

    memory: Memory
    recent: Memory  # what a served network keeps
    encoder: Encoder
    sizes: network.Sizes
    horizon: int
    n_steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    stops: bool = True  # as in `TransformerRecipe`
    radius: float = np.inf

    def with_settings(self, settings: Settings, profile: Profile) -> Self:
        return replace(
            self,
            n_steps=settings.n_steps or self.n_steps,
            stops=settings.n_steps is None,
            batch_size=settings.batch_size or self.batch_size,
            learning_rate=settings.learning_rate or self.learning_rate,
            radius=settings.radius or self.radius,
        )

    def multiply_adds(self, n_rows: int) -> float:
        per_key = self.sizes.d_key * (self.sizes.n_key + self.sizes.n_heads)
        return 10 * self.n_steps * self.batch_size * self.memory.n_keys * per_key  # it is not dense

    def fit(self, split: Split, progress: Progress, job: Job) -> Trained:
        split = split._replace(held_out=self.weighed(split.held_out, job.objective.loss))
        if job.last_step:
            length = LENGTHS[(job.network_index - 1) % len(LENGTHS)]
            job = job._replace(last_step=length * job.last_step)
        result = train(_Learner(self, split.train, job), split, progress, job)
        member = result.network
        assert isinstance(member, PastAttention)
        noise = member.noise(split.held_out.rows[PAST])
        return result._replace(network=self.to_serve(member), noise=noise)

    def to_serve(self, member: Member) -> Member:
        assert isinstance(member, PastAttention)
        return replace(member, memory=self.recent)

    def weighed(self, examples: Examples, loss: Loss) -> Examples:
        """So that a small series counts as much as a large one."""
        place = Place.of(examples.rows[PAST])
        base, gain = self.encoder.scales(self.memory, self.memory.latest(place))
        return examples._replace(weights=examples.weights / _unit_losses(loss, base, gain).mean(1))


def _unit_losses(loss: Loss, base: Array, gain: Array) -> Array:
    """(n, C): what it costs to be off by one unit of the network's output."""
    if loss.has_classes:
        return np.ones_like(base)
    assert isinstance(loss, PerOutputLoss)
    base = base.astype(np.float64)
    level = loss.mean_of(base) if loss.fits_mean else base
    return (loss.terms(base + gain, level)[0] + loss.terms(base - gain, level)[0]) / 2 + 1e-30


class _Learner:
    """Adam in NumPy. See `training.Learning`."""

    steps_per_block = 4 * BLOCK_STEPS

    def __init__(self, recipe: PastRecipe, examples: Examples, job: Job) -> None:
        self.recipe = recipe
        self.loss = job.objective.loss
        self.start = PastAttention(
            kind=recipe.kind,
            view=recipe.view,
            radius=recipe.radius,
            memory=recipe.memory,
            encoder=recipe.encoder,
            sizes=recipe.sizes,
            horizon=recipe.horizon,
            weights=network.initialise(recipe.sizes, job.seed),
            seed=job.seed,
            temperature=self.loss.temperature,
        )
        self.state = AdamState(*np.zeros((5, len(self.start.weights)), np.float32))
        self.state.weights[:] = self.start.weights
        self.state.start[:] = self.start.weights
        self.weights = network.view(recipe.sizes, self.state.weights)
        self.gradient = network.view(recipe.sizes, self.state.gradient)
        self.n_steps = 0
        self.rng = np.random.default_rng(job.seed)
        self.place = Place.of(examples.rows[PAST])
        self.targets = examples.targets
        ages = 1 - self.place.times / max(self.place.times.max(), 1)
        self.cumulative_weights = np.cumsum(examples.weights * OLDEST_WEIGHT**ages)

    def run(self, rates: Array) -> Array:
        schedule = adam_schedule(rates, self.n_steps, self.recipe.weight_decay)
        self.n_steps += len(rates)
        size = self.recipe.batch_size
        losses = np.zeros(len(rates))
        with np.errstate(all="ignore"):  # overflow shows in the loss
            for step, (step_size, shrink) in enumerate(schedule):
                if step % BLOCK_STEPS == 0:
                    block, targets = self._draw(size * min(BLOCK_STEPS, len(rates) - step))
                rows = slice(step % BLOCK_STEPS * size, (step % BLOCK_STEPS + 1) * size)
                batch = Batch(*(part[rows] for part in block))
                losses[step] = self._add_gradient(batch, targets[rows])
                distance = kernels.adam_update(self.state, step_size, shrink, MAX_GRADIENT_NORM)
                if distance > self.recipe.radius:
                    inside = onto_ball(self.state.weights, self.state.start, self.recipe.radius)
                    self.state.weights[:] = inside
        return losses

    def member(self, weights: Array, is_final: bool) -> Member:
        return replace(self.start, weights=weights)

    def _draw(self, count: int) -> tuple[Batch, Array]:
        recipe = self.recipe
        rng = self.rng
        points = rng.uniform(0, self.cumulative_weights[-1], count)
        which = np.searchsorted(self.cumulative_weights, points)
        near = rng.integers(1, recipe.horizon + 1, count)
        far = rng.integers(1, math.floor(recipe.encoder.farthest) + 1, count)
        place = self.place.subset(which)
        place = place._replace(
            series=np.where(rng.random(count) < NEW_SHARE, NEW_SERIES, place.series),
            distances=np.where(rng.random(count) < FAR_SHARE, far, near),
        )
        batch = recipe.encoder.batch(recipe.memory, place, recipe.memory.keys(place), np.float32)
        is_dropped = rng.random(batch.levels.shape) < LEVEL_DROPOUT
        levels = np.where(is_dropped, recipe.encoder.first_levels, batch.levels)
        return batch._replace(levels=levels), self.targets[which]

    def _add_gradient(self, batch: Batch, targets: Array) -> float:
        """Of the mean loss, with each row's in units of its series' spread."""
        loss = self.loss
        out, log_noise, tape = network.forward(self.recipe.sizes, self.weights, batch)
        scores = batch.base + batch.gain * out.astype(np.float64)
        units = _unit_losses(loss, batch.base, batch.gain)
        values, slopes = loss.evaluate(scores, targets)
        slopes = (slopes * batch.gain / units).clip(-MAX_SLOPE, MAX_SLOPE)
        # Rows that are expected to be noisy count less, as in beta-NLL (Seitzer et al., 2022).
        precision = np.exp(-log_noise.clip(-3, 2) / 2)
        d_out = (slopes * precision / precision.mean() / len(out)).astype(np.float32)

        d_noise = np.zeros_like(d_out)
        if not loss.has_classes:  # the noise is that of a Laplace distribution around the forecast
            forecasts = loss.mean_of(scores) if loss.fits_mean else scores
            noise = batch.spread * np.exp(log_noise.clip(-MAX_LOG_NOISE, MAX_LOG_NOISE))
            ratios = (np.abs(targets - forecasts) + LEAST_NOISE * batch.spread) / noise
            d_noise[:] = np.nan_to_num(NOISE_WEIGHT * (1 - np.minimum(ratios, 10)) / len(out))
        network.backward(
            self.recipe.sizes, self.weights, self.gradient, batch, tape, d_out, d_noise
        )
        return float(np.mean(values / units.mean(axis=1)))
