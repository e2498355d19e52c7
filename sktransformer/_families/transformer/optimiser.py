"""Mini-batch AdamW on one network's own loss, projected onto its ball."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray as Array

from ..._data.examples import Examples
from ..._engines.numpy import AdamRules, AdamState
from ..._model.projections import onto_ball
from ..._model.views import CHUNK_FLOATS
from ..._segments import common_size
from ..recipe import Objective
from .batch import Batch
from .encoding import encode
from .kernels import ADAM_DECAYS
from .layers import wire
from .weights import aligned_zeros, multiply_adds

if TYPE_CHECKING:
    from .training import TransformerRecipe

MAX_GRADIENT_NORM = 1.0
LONGEST_EPOCH = 1 << 16  # rows
ENCODED_FLOATS = 1 << 25  # up to this, a table is encoded only once
LEVEL_DROPOUT = 0.05  # how often a level stands in for an unseen one


def adam_schedule(rates: Array, n_taken: int, weight_decay: float) -> Array:
    """(steps, 2): each step's size, corrected for the bias of Adam's sums, and its shrinkage."""
    steps = n_taken + 1 + np.arange(len(rates))
    unbiased = np.sqrt(1 - ADAM_DECAYS[1] ** steps) / (1 - ADAM_DECAYS[0] ** steps)
    return np.column_stack([rates * unbiased, 1 / (1 + rates * weight_decay)])


class Optimiser:
    """A network's weights and their optimiser's state."""

    def __init__(self, recipe: "TransformerRecipe", start: Array, objective: Objective) -> None:
        self.recipe, self.loss, self.engine = recipe, objective.loss, objective.engine
        self.n_steps = 0
        self.state = AdamState(*(aligned_zeros(start.shape, start.dtype) for _ in range(5)))
        self.state.weights[:] = self.state.start[:] = start
        limits = objective.beta, self.loss.temperature, MAX_GRADIENT_NORM, recipe.radius
        size = int(recipe.batch_size)
        at_once = objective.rows_at_once(recipe.architecture, size)
        self._rules = AdamRules(size, at_once, *map(float, limits))

    def run(self, block: Batch, targets: Array, rates: Array) -> Array:
        """A step at each rate on each consecutive batch of the block. Returns their losses."""
        a, rules = self.recipe.architecture, self._rules
        schedule = adam_schedule(rates, self.n_steps, self.recipe.weight_decay)
        curve, done, state = np.zeros(len(rates)), 0, self.state
        while done < len(rates):
            with np.errstate(all="ignore"):  # overflow shows in the loss
                done, is_outside = self.engine.adam_steps(
                    self.loss, wire(a), state, rules, schedule, done, block, targets, curve
                )
                if is_outside:
                    state.weights[:] = onto_ball(state.weights, state.start, rules.radius)
        self.n_steps += done
        return curve


class Feeder:
    """Encoded blocks of batches, whose rows are drawn in proportion to their weights."""

    def __init__(
        self, recipe: "TransformerRecipe", examples: Examples, weights: Array, seed: Any
    ) -> None:
        a, self._recipe, self._rng = recipe.architecture, recipe, np.random.default_rng(seed)
        self._rows, self._targets = examples.rows[recipe.view], examples.targets
        self._cumulative, self._queue = np.cumsum(weights), np.empty(0, np.intp)
        self._epoch = min(int(np.count_nonzero(weights)), LONGEST_EPOCH)
        per_row = a.n_tokens * (a.group // a.stride) * a.n_features
        # Large enough to be quick, small enough to stay in the cache and to interrupt.
        rows_per_block = min(CHUNK_FLOATS // 2 // per_row, 400_000_000 // multiply_adds(a))
        self.steps_per_block = max(rows_per_block // recipe.batch_size, 1)
        self._encoded = None
        is_regular = a.per_position and a.readout == "flatten" and not a.n_filters
        is_regular = is_regular and common_size(self._rows.lengths) > 0
        if is_regular and not recipe.augmentation and len(weights) * per_row <= ENCODED_FLOATS:
            encoded = encode(a, recipe.tables, self._rows.take(slice(None)))
            self._encoded = None if len(encoded.slot_bounds) else encoded

    def draw(self, n_steps: int) -> tuple[Batch, Array]:
        """The batches of this many steps, and their targets."""
        return self.take(self.next_rows(n_steps * self._recipe.batch_size))

    def take(self, which: Array) -> tuple[Batch, Array]:
        recipe, a = self._recipe, self._recipe.architecture
        with np.errstate(all="ignore"):
            if self._encoded is None:
                rows = recipe.augmentation(self._rows.take(which), self._rng)
                block = encode(a, recipe.tables, rows)
            else:
                block = _take(self._encoded, which)
        if size := a.n_levels and block.levels.size:
            starts = recipe.tables["first_levels"]
            padded = np.append(starts, np.zeros(-len(starts) % a.group, starts.dtype))
            fallbacks = padded if a.per_position else starts[starts > 0]
            cells = self._rng.integers(size, size=round(LEVEL_DROPOUT * size))
            block.levels.put(cells, fallbacks[cells % len(fallbacks)])
        return block, self._targets[which]

    def next_rows(self, count: int) -> Array:
        """Systematic sampling shows each of n equal rows exactly once an epoch."""
        if len(self._queue) < count:
            size = self._epoch * -(-count // self._epoch)
            spacing, offset = self._cumulative[-1] / size, self._rng.uniform(0.001, 0.999)
            points = (np.arange(size) + offset) * spacing
            drawn = self._rng.permutation(np.searchsorted(self._cumulative, points))
            self._queue = np.append(self._queue, drawn)
        which, self._queue = self._queue[:count], self._queue[count:]
        return which


def _take(table: Batch, which: Array) -> Batch:
    """These rows of an encoded table, all of which have the same tokens."""
    n_rows, n_tokens, taken = len(table.row_bounds) - 1, table.row_bounds[1], {}
    for name in "features", "positions", "levels":
        rows = (part := getattr(table, name)).reshape(n_rows, -1).take(which, axis=0)
        taken[name] = rows.reshape(len(which) * n_tokens, *part.shape[1:])
    return table._replace(**taken, row_bounds=np.arange(len(which) + 1, dtype=np.intp) * n_tokens)
