"""Training one network by Adam: its recipe, its schedule, and its checks on held-out rows."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy import ndarray as Array

from ..._data.examples import Examples
from ..._data.hashing import digest
from ..._data.splits import Split
from ..._engines.numpy import AdamState
from ..._model.member import Member, Tables
from ..._model.projections import onto_ball
from ..._model.views import Sequences
from ..._runtime.progress import Progress
from ..._settings import Settings
from ..profile import Profile
from ..recipe import Job, Recipe, Trained
from . import parameters
from .architecture import Architecture
from .augmentation import Augmentation
from .early_stopping import EarlyStopping
from .encoding import fit_tables
from .network import Transformer, TransformerMember
from .optimiser import Feeder, Optimiser
from .seeded import Seeded
from .weights import multiply_adds

WARM_UP = 0.1  # of the steps
# After these fractions of the steps, the held-out loss is checked. Noisy data peak very early.
CHECKS = np.append([1 / 64, 1 / 32, 3 / 32], np.arange(1, 17) / 16)
MEMORY = 0.15  # the average of the weights reaches back about this fraction of the steps so far
AVERAGED_POINTS = 64  # it takes in the latest weights at least so many times
_SHARED_WITH_MEMBERS = "kind", "view", "radius", "architecture", "tables", "tables_digest"


@dataclass(frozen=True, kw_only=True)
class TransformerRecipe(Recipe):
    """A stream saves these fields by name."""

    architecture: Architecture
    n_steps: int = 0
    learning_rate: float | None = None  # None lets "pgd" find its own
    batch_size: int = 32
    weight_decay: float = 0.0
    augmentation: Augmentation = field(default_factory=Augmentation)
    stops: bool = False  # average the weights, and keep those that are best on the held-out rows
    init_scale: float = 1.0
    radius: float = np.inf
    tables: Tables = field(default_factory=dict)
    tables_digest: int = 0

    @property
    def is_transformer_encoder(self) -> bool:
        return self.architecture.has_attention

    def with_settings(self, settings: Settings, profile: Profile) -> Self:
        architecture = parameters.shaped(self.architecture, settings, profile)
        return replace(self, architecture=architecture).with_training_settings(settings, profile)

    def with_training_settings(self, settings: Settings, profile: Profile) -> Self:
        """For a network within another family, to which the user's sizes do not apply."""
        architecture = parameters.completed(self.architecture, profile)
        n_steps = self.n_steps
        learning_rate = self.learning_rate
        if settings.solver == "pgd":
            n_steps = parameters.full_batch_steps(architecture, profile)
            learning_rate = None
        return replace(
            self,
            architecture=architecture,
            n_steps=settings.n_steps or n_steps,
            stops=self.stops and settings.n_steps is None,
            learning_rate=settings.learning_rate or learning_rate,
            batch_size=settings.batch_size or self.batch_size,
            init_scale=settings.init_scale,
            radius=parameters.radius(architecture, settings, profile),
        )

    def with_sample(self, sample: Sequences, code_counts: Array, **more_tables: Array) -> Self:
        tables = fit_tables(self.architecture, sample, code_counts) | more_tables
        return replace(self, tables=tables, tables_digest=digest(tables.values()))

    def fit(self, split: Split, progress: Progress, job: Job) -> Trained:
        start = self.untrained(job.seed).materialised()
        return train(Learner(self, start, split.train, job), split, progress, job)

    def like(self, member: TransformerMember) -> Self:
        """This recipe, changed to go on training that member."""
        return replace(self, **{name: getattr(member, name) for name in _SHARED_WITH_MEMBERS})

    def multiply_adds(self, n_rows: int) -> float:
        """Of the forward passes."""
        return self.n_steps * self.batch_size * multiply_adds(self.architecture)

    def untrained(self, seed: int) -> Seeded:
        shared: dict[str, Any] = {name: getattr(self, name) for name in _SHARED_WITH_MEMBERS}
        return Seeded(**shared, seed=seed, scale=self.init_scale)


class Learning(Protocol):
    """A network of any family in training, as `train` sees it."""

    recipe: Any  # with n_steps, learning_rate, stops and radius
    start: Any  # a member, with weights and initial_weights
    state: AdamState
    steps_per_block: int

    def run(self, rates: Array) -> Array: ...

    def member(self, weights: Array, is_final: bool) -> Member: ...


class Learner:
    """A Transformer in training."""

    def __init__(
        self, recipe: TransformerRecipe, start: Transformer, examples: Examples, job: Job
    ) -> None:
        self.recipe = recipe
        self.start = start
        self.optimiser = Optimiser(recipe, start.initial_weights, job.objective)
        self.optimiser.state.weights[:] = start.weights  # it may have been trained before
        self.state = self.optimiser.state
        self.feeder = Feeder(recipe, examples, job.seed)
        self.steps_per_block = self.feeder.steps_per_block

    def run(self, rates: Array) -> Array:
        """A step at each of these rates. Returns their losses."""
        block, targets = self.feeder.draw(len(rates))
        return self.optimiser.run(block, targets, rates)

    def member(self, weights: Array, is_final: bool) -> Member:
        """The network with these weights. Unless it is final, a quick likeness of it will do."""
        return replace(self.start, weights=weights)


def train(learner: Learning, split: Split, progress: Progress, job: Job) -> Trained:
    """Take steps in blocks. Between two, average the weights, check them, and read the clock."""
    recipe = learner.recipe
    objective = job.objective
    held_out = split.held_out
    keeps_only_best = recipe.stops or split.is_validation
    may_stop = keeps_only_best if job.early_stopping is None else job.early_stopping
    stopping = EarlyStopping(held_out, objective.loss, keeps_only_best)
    check_fractions = CHECKS if may_stop else CHECKS[::-2]  # if only shown, every other one
    started = time.time()
    allowance = min(job.clock.allowance, job.clock.left)

    weights = learner.start.weights
    n_steps = recipe.n_steps
    step = 0
    losses = []
    while step < min(n_steps, job.last_step or n_steps):
        check_steps = np.ceil(check_fractions * n_steps)
        count = min(learner.steps_per_block, int(check_steps[check_steps > step].min()) - step)
        if recipe.stops:
            count = min(count, math.ceil(n_steps / AVERAGED_POINTS))
        if allowance < math.inf:
            count = min(count, step + 2)  # learn the speed early
        losses.append(learner.run(_learning_rates(recipe, step, count, n_steps)))
        step += count
        progress.report(job.progress_index, step / n_steps, f"loss {losses[-1].mean():.4f}")

        new_share = np.float32(min(count / (MEMORY * step), 1) if recipe.stops else 1)
        with np.errstate(all="ignore"):  # overflow shows in the loss
            weights = new_share * learner.state.weights + (1 - new_share) * weights
        if not np.isfinite(losses[-1]).all():
            break
        if held_out.n_rows and step in check_steps:
            outputs = objective.outputs(learner.member(weights, is_final=False), held_out.rows)
            stopping.record(step, weights, outputs)
            if may_stop and stopping.should_stop(step / n_steps):
                break
        if allowance < math.inf:
            affordable = int(step * allowance / max(time.time() - started, 1e-6))
            n_steps = min(max(affordable, step), recipe.n_steps)

    kept_step = step
    if may_stop and stopping.kept_weights is not None:
        weights = stopping.kept_weights
        kept_step = stopping.kept_step
    if np.isfinite(weights).all():  # rounding may have left an average just outside
        weights = onto_ball(weights, learner.start.initial_weights, recipe.radius)
    network = replace(learner.member(weights, is_final=True), n_steps=step)
    answers = objective.outputs(network, held_out.rows)
    if may_stop:
        answers = stopping.without_hindsight(answers)
    return Trained(
        network=network,
        answers=answers,
        kept_step=kept_step,
        loss_curve=np.concatenate(losses),
        held_out_curve=stopping.curve(step),
        is_hurried=n_steps < recipe.n_steps / 4,
    )


def _learning_rates(recipe: TransformerRecipe, step: int, count: int, n_steps: int) -> Array:
    """For the next ``count`` steps. The rate rises and then falls to 0, both linearly."""
    assert recipe.learning_rate is not None
    elapsed = (step + 1 + np.arange(count)) / n_steps
    return recipe.learning_rate * np.minimum(elapsed / WARM_UP, 1 - elapsed + 1 / n_steps)
