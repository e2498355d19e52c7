"""Training one network on its own loss: mini-batch AdamW, projected onto its ball."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._kernels.reference import ADAM_DECAYS
from .._network.encoding import encode
from .._network.model import wire
from .._network.weights import multiply_adds, view
from . import engine as engines
from .examples import Data, Examples
from .loss import clearly_worse, losses, one_hot
from .mixture import CHUNK_FLOATS, Network, Recipe, network_outputs
from .progress import Progress
from .projections import onto_ball

MAX_GRADIENT_NORM = 1.0
WARM_UP = 0.1  # of the steps
N_CHECKS = 16  # of the held-out loss
PATIENCE = 6  # checks in a row that are clearly worse than the best
CLEARLY = 2.0  # standard errors
LONGEST_EPOCH = 1 << 16  # rows


class Trained(NamedTuple):
    network: Network
    loss_curve: Array  # each step's mini-batch loss


def train_network(
    data: Data,
    progress: Progress,
    number: int,
    recipe: Recipe,
    seed: int,
    fold: int,
    beta: float,
    early_stopping: bool,
    engine: str,
) -> Trained:
    """Train a new network on all rows but those of ``fold``."""
    rng = np.random.default_rng(seed)
    network, held_out = recipe.start(rng), data.held_out(fold)
    optimiser = Optimiser(recipe, network["initial_weights"], beta, engine)
    network["weights"] = optimiser.weights
    stopper = _Stopper(held_out, strict=data.validation is not None)
    checks = _checks(recipe.n_steps, stopper.strict)
    ends = np.union1d(checks, np.arange(0, recipe.n_steps, _steps_per_block(recipe)))
    curve = []
    for rows in _blocks(data.training_weights(fold), np.diff(ends) * recipe.batch_size, rng):
        with np.errstate(all="ignore"):  # overflow shows in the loss
            curve.append(optimiser.run(data.train.subset(rows), rng))
        progress.report(number, optimiser.n_steps / recipe.n_steps, curve[-1].mean())
        if not np.isfinite(curve[-1]).all():
            break
        if early_stopping and len(held_out.labels) and optimiser.n_steps in checks:
            out = network_outputs(optimiser.engine, [network], held_out.rows, beta)[:, 0]
            row_losses = losses(out / recipe.temperature, held_out.labels)
            if stopper.has_had_enough(row_losses, optimiser.weights):
                break
    if stopper.weights is not None:
        network["weights"] = stopper.weights
    network["n_steps"] = optimiser.n_steps
    return Trained(network, np.concatenate(curve))


class Optimiser:
    """A network's weights and their optimiser's state."""

    def __init__(self, recipe: Recipe, start: Array, beta: float, engine: str) -> None:
        self.recipe, self.beta, self.engine = recipe, beta, engines.load(engine)
        self.start, self.weights, self.gradient = start, start.copy(), np.zeros_like(start)
        self.moments = np.zeros((2, len(start)), start.dtype)
        self.n_steps = 0
        self._views = [view(recipe.architecture, flat) for flat in (self.weights, self.gradient)]

    def run(self, examples: Examples, rng: np.random.Generator) -> Array:
        """Take a step on each consecutive batch of the examples, and return the batches' losses."""
        recipe, size = self.recipe, self.recipe.batch_size
        a, wiring = recipe.architecture, wire(recipe.architecture)
        block = encode(a, recipe.tables, recipe.augmentation(examples.rows.take(slice(None)), rng))
        targets = one_hot(examples.labels, a.n_outputs)
        targets += recipe.label_smoothing * (1 / max(a.n_outputs, 2) - targets)
        out = np.empty_like(targets)
        for first in range(0, len(targets), size):
            batch, part = block.rows(first, first + size), slice(first, first + size)
            out[part] = self.engine.gradient(
                wiring, *self._views, batch, targets[part], self.beta, recipe.temperature
            )
            self._update()
        scores = out.clip(-self.beta, self.beta) / recipe.temperature
        return losses(scores, examples.labels).reshape(-1, size).mean(axis=1)

    def _update(self) -> None:
        recipe, step = self.recipe, self.n_steps + 1
        assert recipe.learning_rate is not None
        rising, falling = step / (WARM_UP * recipe.n_steps), 1 - self.n_steps / recipe.n_steps
        rate = recipe.learning_rate * min(rising, falling)
        unbiased = (1 - ADAM_DECAYS[1] ** step) ** 0.5 / (1 - ADAM_DECAYS[0] ** step)
        shrink = 1 / (1 + rate * recipe.weight_decay)
        distance = self.engine.update(
            self.weights,
            self.gradient,
            self.moments,
            self.start,
            rate * unbiased,
            shrink,
            MAX_GRADIENT_NORM,
        )
        if distance > recipe.radius:
            self.weights[:] = onto_ball(self.weights, self.start, recipe.radius)
        self.n_steps = step


class _Stopper:
    """Keeps the weights to return, and decides when to stop.

    A fold may be a handful of rows, whose lowest loss is mostly luck. So later weights are kept
    unless they are clearly worse than the best. With ``strict``, only the best are.
    """

    def __init__(self, held_out: Examples, strict: bool) -> None:
        self.weights: Array | None = None
        self.strict, self._shares = strict, held_out.shares
        self._best: Array | None = None
        self._failures = 0

    def has_had_enough(self, row_losses: Array, weights: Array) -> bool:
        if self._best is None or self._shares @ row_losses < self._shares @ self._best:
            self._best = row_losses
        if not clearly_worse(row_losses, self._best, self._shares, 0.0 if self.strict else CLEARLY):
            self.weights = weights.copy()
        failed = clearly_worse(row_losses, self._best, self._shares, CLEARLY)
        self._failures = self._failures + 1 if failed else 0
        return self._failures >= PATIENCE


def _checks(n_steps: int, strict: bool) -> list[int]:
    """The steps after which the held-out loss is checked; if ``strict``, some early ones too."""
    shares = np.append([1 / 8, 1 / 4, 1 / 2] if strict else [], np.arange(1, N_CHECKS + 1))
    return np.ceil(shares * n_steps / N_CHECKS).astype(int).tolist()


def _steps_per_block(recipe: Recipe) -> int:
    """Batches are encoded in blocks: large enough to be quick, small enough to interrupt."""
    a = recipe.architecture
    floats = recipe.batch_size * a.n_tokens * (a.group // a.stride) * a.n_features
    work = recipe.batch_size * multiply_adds(a)
    return max(min(CHUNK_FLOATS // 2 // floats, 400_000_000 // work), 1)


def _blocks(weights: Array, sizes: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Blocks of rows of these sizes, drawn in proportion to their weights.

    Systematic sampling shows each of n equal rows exactly once an epoch.
    """
    cumulative = np.cumsum(weights)
    n_rows = min(int(np.count_nonzero(weights)), LONGEST_EPOCH)
    queue = np.empty(0, np.intp)
    for size in sizes.tolist():
        if len(queue) < size:
            epoch = n_rows * -(-size // n_rows)
            points = (np.arange(epoch) + rng.uniform(0.001, 0.999)) * (cumulative[-1] / epoch)
            queue = np.append(queue, rng.permutation(np.searchsorted(cumulative, points)))
        yield queue[:size]
        queue = queue[size:]
