"""Training one network by Adam: its schedule, its checks on held-out rows, and when it stops."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array

from ..._data.comparison import clearly_worse, unit_sums
from ..._data.examples import Data, Examples
from ..._data.hashing import digest
from ..._model.member import Member, Tables
from ..._model.projections import onto_ball
from ..._model.views import Sequences
from ..._runtime.progress import Progress
from ..recipe import Job, Recipe, Trained, judge
from .architecture import Architecture
from .augmentation import Augmentation
from .encoding import fit_tables
from .network import Transformer, TransformerMember
from .optimiser import Feeder, Optimiser
from .seeded import Seeded
from .weights import multiply_adds

WARM_UP = 0.1  # of the steps
# After these fractions of the steps, the held-out loss is checked.
CHECKS = np.append([1 / 64, 1 / 32, 3 / 32], np.arange(1, 17) / 16)
PATIENCE = 3  # checks in a row that are clearly worse than the best
# Training also ends once it has gone on this many times as long as the best weights took, and
# through this fraction of its steps, since a rate that is still rising may hide progress.
OVERTIME, LEAST_FRACTION = 1.8, 0.25
CLEARLY = 2.0  # standard errors
MEMORY = 0.15  # the average of the weights reaches back about this fraction of the steps so far
_SHARED = "kind", "view", "radius", "architecture", "tables", "tables_digest"  # with its members


@dataclass(frozen=True, kw_only=True)
class TransformerRecipe(Recipe):
    """A stream saves these fields by name."""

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
    tables_digest: int = 0

    @property
    def learns(self) -> bool:
        return self.radius > 0

    @property
    def is_transformer_encoder(self) -> bool:
        return self.architecture.has_attention

    def with_sample(self, sample: Sequences, code_counts: Array, **more: Array) -> Self:
        tables = fit_tables(self.architecture, sample, code_counts) | more
        return replace(self, tables=tables, tables_digest=digest(tables.values()))

    def fit(self, data: Data, progress: Progress, job: Job) -> Trained:
        start = self.untrained(job.seed).materialised()
        return train(Learner(self, start, data, job), data, progress, job)

    def like(self, member: TransformerMember) -> Self:
        """This recipe, changed to go on training that member."""
        return replace(self, **{name: getattr(member, name) for name in _SHARED})

    def multiply_adds(self, n_rows: int) -> float:
        """Of the forward passes."""
        return self.n_steps * self.batch_size * multiply_adds(self.architecture)

    def untrained(self, seed: int) -> Seeded:
        own: dict[str, Any] = {name: getattr(self, name) for name in _SHARED}
        return Seeded(**own, seed=seed, scale=self.init_scale, is_spare=True)


class Learner:
    """A network in training, on all rows but those of one fold."""

    def __init__(self, recipe: TransformerRecipe, start: Transformer, data: Data, job: Job) -> None:
        self.recipe, self.start = recipe, replace(start, is_spare=False)
        self.optimiser = Optimiser(recipe, start.weights, job.objective)
        self.row_weights = data.training_weights(data.fold_in(job.turn))
        self.feeder = Feeder(recipe, data.train, self.row_weights, job.seed)
        self.steps_per_block = self.feeder.steps_per_block

    def run(self, rates: Array) -> Array:
        """A step at each of these rates. Returns their losses."""
        return self.optimiser.run(*self.feeder.draw(len(rates)), rates)

    def member(self, weights: Array, is_final: bool) -> Member:
        """The network with these weights. Unless it is final, a quick likeness of it will do."""
        return replace(self.start, weights=weights)


def train(learner: Learner, data: Data, progress: Progress, job: Job) -> Trained:
    """The rate rises and then falls to 0, both linearly."""
    recipe, start, latest = learner.recipe, learner.start.weights, learner.optimiser.state.weights
    objective, loss, fold = job.objective, job.objective.loss, data.fold_in(job.turn)
    held_out = data.judged(loss.n_outputs)
    held_out = held_out.subset(held_out.folds == fold)
    started, allowance = time.time(), min(job.clock.allowance, job.clock.left)
    only_best = recipe.stops or data.validation is not None
    stopper = _Stopper(held_out, only_best)
    may_stop = only_best if job.early_stopping is None else job.early_stopping
    fractions = CHECKS if may_stop else CHECKS[::-2]  # only shown: every other, back from the last

    assert recipe.learning_rate is not None
    weights, n_steps, done, curve, checked = start, recipe.n_steps, 0, [], {}
    while done < min(n_steps, job.last_step or n_steps):
        checks = np.ceil(fractions * n_steps)
        count = min(learner.steps_per_block, int(checks[checks > done].min()) - done)
        count = min(count, math.ceil(n_steps / 64)) if recipe.stops else count
        count = min(count, done + 2) if allowance < math.inf else count  # learn the speed early
        elapsed = (done + 1 + np.arange(count)) / n_steps
        rates = recipe.learning_rate * np.minimum(elapsed / WARM_UP, 1 - elapsed + 1 / n_steps)
        curve.append(learner.run(rates))
        done += count
        progress.report(job.number, done / n_steps, f"loss {curve[-1].mean():.4f}")
        new_share = np.float32(min(count / (MEMORY * done), 1) if recipe.stops else 1)
        with np.errstate(all="ignore"):
            weights = new_share * latest + (1 - new_share) * weights
        if not np.isfinite(curve[-1]).all():
            break
        if len(held_out.targets) and done in checks:
            scores = objective.outputs(learner.member(weights, False), held_out.rows)
            row_losses = loss.values(scores / loss.temperature, held_out.targets)
            checked[done] = held_out.row_weights @ row_losses
            if may_stop and stopper.has_had_enough(row_losses, weights, done, done / n_steps):
                break
        if allowance < math.inf:
            affordable = int(done * allowance / max(time.time() - started, 1e-6))
            n_steps = min(max(affordable, done), recipe.n_steps)

    weights, kept_step = stopper.kept or (weights, done)
    if np.isfinite(weights).all():  # rounding may have left an average just outside
        weights = onto_ball(weights, start, recipe.radius)
    network = replace(learner.member(weights, True), fold=fold, optimism=stopper.optimism())
    network = replace(network, n_steps=done, kept_step=kept_step)
    result = judge(network, data, objective)._replace(loss_curve=np.concatenate(curve))
    if checked:
        between = np.interp(np.arange(1, done + 1), list(checked), list(checked.values()))
        result = result._replace(held_out_curve=between)
    return result._replace(is_hurried=n_steps < recipe.n_steps / 4)


class _Stopper:
    """Keeps the weights to return, and decides when to stop.

    A fold may be a handful of rows, whose lowest loss is mostly luck. So later weights are kept
    unless they are clearly worse than the best. With ``only_best``, only the best are.
    """

    def __init__(self, held_out: Examples, only_best: bool) -> None:
        self.kept: tuple[Array, int] | None = None  # the weights, and their step
        self._errors, self._held_out = 0.0 if only_best else CLEARLY, held_out
        self._best: Array | None = None
        self._failures = 0
        self._history: list[Array] = []

    def optimism(self) -> float:
        """How much worse each unit would fare if only the others had chosen when to stop."""
        if self._errors or not self._history:
            return 0.0
        weighted = np.transpose(self._history) * self._held_out.row_weights[:, None]
        losses = unit_sums(weighted, self._held_out.units)  # (units, checks)
        totals = losses.sum(axis=0)
        # A lone unit has no others, and gets a check from the middle.
        choices = (totals - losses).argmin(axis=1) if len(losses) > 1 else [len(totals) // 2]
        return float(np.nan_to_num(losses[np.arange(len(losses)), choices].sum() - totals.min()))

    def has_had_enough(self, row_losses: Array, weights: Array, step: int, elapsed: float) -> bool:
        self._history.append(row_losses)
        row_weights = self._held_out.weights
        if self._best is None or row_weights @ row_losses < row_weights @ self._best:
            self._best = row_losses
        if not clearly_worse(row_losses, self._best, self._held_out, self._errors):
            self.kept = weights, step
        failed = clearly_worse(row_losses, self._best, self._held_out, CLEARLY / 2)
        self._failures = self._failures + 1 if failed else 0
        is_overdue = elapsed > LEAST_FRACTION and step > OVERTIME * (self.kept or (0, step))[1]
        return self._failures >= PATIENCE or is_overdue
