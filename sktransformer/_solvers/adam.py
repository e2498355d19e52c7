"""Training one Transformer: its schedule, its checks on held-out rows, and when it stops."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array

from .._data.examples import Data
from .._model.member import Member, Tables
from .._model.transformer.architecture import Architecture
from .._model.transformer.network import TransformerMember
from .._model.transformer.seeded import Seeded
from .._model.transformer.weights import multiply_adds
from .._runtime.progress import Progress
from .augmentation import Augmentation
from .comparison import clearly_worse
from .optimiser import Feeder, Optimiser
from .problem import Job, Recipe, Trained
from .projections import onto_ball

WARM_UP = 0.1  # of the steps
# After these fractions of the steps, the held-out loss is checked.
CHECKS = np.append([1 / 64, 1 / 32, 3 / 32], np.arange(1, 17) / 16)
PATIENCE = 4  # checks in a row that are clearly worse than the best
CLEARLY = 2.0  # standard errors
MEMORY = 0.15  # the average of the weights reaches back about this share of the steps so far


@dataclass(frozen=True, kw_only=True)
class TransformerRecipe(Recipe):
    """A stream saves these fields by name."""

    family = "transformer"

    architecture: Architecture
    n_steps: int = 0
    learning_rate: float | None = None  # None lets "pgd" find its own
    batch_size: int = 32
    weight_decay: float = 0.0
    augmentation: Augmentation = field(default_factory=Augmentation)
    stops: bool = False  # average the weights, and keep those that are best on the held-out fold
    init_scale: float = 1.0
    radius: float = np.inf
    tables: Tables = field(default_factory=dict)

    @property
    def is_transformer_encoder(self) -> bool:
        return self.architecture.has_attention

    def fit(self, data: Data, progress: Progress, job: Job) -> Trained:
        return train_network(self, data, progress, job)

    def judge(self, member: Member, data: Data, progress: Progress, job: Job) -> Trained:
        judged = data.judged(member.n_outputs)
        unseen = judged.folds == data.fold_in(job.turn)
        return Trained(member, unseen, job.objective.outputs(member, judged.rows.select(unseen)))

    def like(self, member: Member) -> Self:
        assert isinstance(member, TransformerMember)
        own: dict[str, Any] = {"architecture": member.architecture, "tables": member.tables}
        return replace(self, kind=member.kind, view=member.view, radius=member.radius, **own)

    def multiply_adds(self, n_rows: int) -> float:
        """Of the forward passes."""
        return self.n_steps * self.batch_size * multiply_adds(self.architecture)

    def untrained(self, seed: int) -> Seeded:
        return Seeded(
            kind=self.kind,
            view=self.view,
            radius=self.radius,
            architecture=self.architecture,
            tables=self.tables,
            seed=seed,
            scale=self.init_scale,
        )


def train_network(recipe: TransformerRecipe, data: Data, progress: Progress, job: Job) -> Trained:
    """Train a new network on all rows but those of one fold."""
    objective, rng, loss = job.objective, np.random.default_rng(job.seed), job.objective.loss
    network, fold = recipe.untrained(job.seed).materialised(), data.fold_in(job.turn)
    held_out = data.judged(loss.n_outputs)
    held_out = held_out.subset(held_out.folds == fold)
    started, allowance = time.time(), min(job.clock.allowance, job.clock.left)
    optimiser = Optimiser(recipe, network.initial_weights, objective)
    feeder = Feeder(recipe, data.train, data.training_weights(fold), rng)
    strict = recipe.stops or data.validation is not None
    stopper = _Stopper(held_out.weights, strict)
    stops = strict if job.early_stopping is None else job.early_stopping

    assert recipe.learning_rate is not None
    weights, n_steps, curve, checked = network.weights, recipe.n_steps, [], {}
    while (done := optimiser.n_steps) < n_steps:
        checks = np.ceil(CHECKS * n_steps)
        count = min(feeder.steps_per_block, int(checks[checks > done].min()) - done)
        count = min(count, math.ceil(n_steps / 64)) if recipe.stops else count
        count = min(count, done + 2) if allowance < math.inf else count  # learn the speed early
        elapsed = (done + 1 + np.arange(count)) / n_steps
        rates = recipe.learning_rate * np.minimum(elapsed / WARM_UP, 1 - elapsed + 1 / n_steps)
        curve.append(optimiser.run(*feeder.draw(count), rates))
        done += count
        progress.report(job.number, done / n_steps, f"loss {curve[-1].mean():.4f}")
        latest = np.float32(min(count / (MEMORY * done), 1) if recipe.stops else 1)
        with np.errstate(all="ignore"):
            weights = latest * optimiser.state.weights + (1 - latest) * weights
        if not np.isfinite(curve[-1]).all():
            break
        if len(held_out.targets) and done in checks:
            scores = objective.outputs(replace(network, weights=weights), held_out.rows)
            row_losses = loss.values(scores / loss.temperature, held_out.targets)
            checked[done] = held_out.row_weights @ row_losses
            if stops and stopper.has_had_enough(row_losses, weights):
                break
        if allowance < math.inf:
            affordable = int(done * allowance / max(time.time() - started, 1e-6))
            n_steps = min(max(affordable, done), recipe.n_steps)

    weights = weights if stopper.weights is None else stopper.weights
    if np.isfinite(weights).all():  # rounding may have left an average just outside
        weights = onto_ball(weights, network.initial_weights, network.radius)
    network = replace(network, weights=weights, n_steps=done, optimism=stopper.optimism())
    trained = recipe.judge(network, data, progress, job)
    steps = np.arange(1, done + 1)
    held_out_curve = (
        np.interp(steps, list(checked), list(checked.values())) if checked else steps[:0]
    )
    return trained._replace(loss_curve=np.concatenate(curve), held_out_curve=held_out_curve)


class _Stopper:
    """Keeps the weights to return, and decides when to stop.

    A fold may be a handful of rows, whose lowest loss is mostly luck. So later weights are kept
    unless they are clearly worse than the best. With ``strict``, only the best are.
    """

    def __init__(self, row_weights: Array, strict: bool) -> None:
        self.weights: Array | None = None
        self._errors, self._row_weights = 0.0 if strict else CLEARLY, row_weights
        self._best: Array | None = None
        self._failures = 0
        self._history: list[Array] = []

    def optimism(self) -> float:
        """How much worse each row would fare if only the others had chosen when to stop."""
        if self._errors or not self._history:
            return 0.0
        losses = np.array(self._history) * (self._row_weights / self._row_weights.sum())
        totals = losses.sum(axis=1, keepdims=True)
        honest = np.take_along_axis(losses, (totals - losses).argmin(axis=0)[None], 0)
        return float(np.nan_to_num(honest.sum() - totals.min()))

    def has_had_enough(self, row_losses: Array, weights: Array) -> bool:
        self._history.append(row_losses)
        if self._best is None or self._row_weights @ row_losses < self._row_weights @ self._best:
            self._best = row_losses
        if not clearly_worse(row_losses, self._best, self._row_weights, self._errors):
            self.weights = weights
        failed = clearly_worse(row_losses, self._best, self._row_weights, CLEARLY / 2)
        self._failures = self._failures + 1 if failed else 0
        return self._failures >= PATIENCE
