"""Mini-batch AdamW on one network's own loss, projected onto its ball."""

import math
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
LONGEST_EPOCH = 1 << 16  # rows that are drawn at once
ENCODED_FLOATS = 1 << 25  # up to this, a table is encoded only once
BLOCK_MULTIPLY_ADDS = 400_000_000  # at most, in a block of steps, so that Ctrl-C is quick
LEVEL_DROPOUT = 0.05  # how often a level stands in for an unseen one


def adam_schedule(rates: Array, n_taken: int, weight_decay: float) -> Array:
    """(steps, 2): each step's size, corrected for the bias of Adam's sums, and its shrinkage."""
    steps = n_taken + 1 + np.arange(len(rates))
    correction = np.sqrt(1 - ADAM_DECAYS[1] ** steps) / (1 - ADAM_DECAYS[0] ** steps)
    return np.column_stack([rates * correction, 1 / (1 + rates * weight_decay)])


class Optimiser:
    """A network's weights and their optimiser's state."""

    def __init__(self, recipe: "TransformerRecipe", start: Array, objective: Objective) -> None:
        self.recipe = recipe
        self.loss = objective.loss
        self.engine = objective.engine
        self.n_steps = 0
        self.state = AdamState(*(aligned_zeros(start.shape, start.dtype) for _ in range(5)))
        self.state.weights[:] = start
        self.state.start[:] = start
        batch_size = int(recipe.batch_size)
        self._rules = AdamRules(
            batch_size=batch_size,
            rows_at_once=objective.rows_at_once(recipe.architecture, batch_size),
            beta=float(objective.beta),
            temperature=float(self.loss.temperature),
            max_norm=MAX_GRADIENT_NORM,
            radius=float(recipe.radius),
        )

    def run(self, block: Batch, targets: Array, rates: Array) -> Array:
        """A step at each rate on each consecutive batch of the block. Returns their losses."""
        wiring = wire(self.recipe.architecture)
        state = self.state
        schedule = adam_schedule(rates, self.n_steps, self.recipe.weight_decay)
        losses = np.zeros(len(rates))
        step = 0
        while step < len(rates):
            with np.errstate(all="ignore"):  # overflow shows in the loss
                step, is_outside = self.engine.adam_steps(
                    self.loss, wiring, state, self._rules, schedule, step, block, targets, losses
                )
                if is_outside:
                    state.weights[:] = onto_ball(state.weights, state.start, self._rules.radius)
        self.n_steps += step
        return losses


class Feeder:
    """Encoded blocks of batches, whose rows are drawn in proportion to their weights."""

    def __init__(self, recipe: "TransformerRecipe", examples: Examples, seed: Any) -> None:
        self._recipe = recipe
        self._rng = np.random.default_rng(seed)
        self._rows = examples.rows[recipe.view]
        self._targets = examples.targets
        self._cumulative_weights = np.cumsum(examples.weights)
        self._queue = np.empty(0, np.intp)
        self._epoch = min(examples.n_rows, LONGEST_EPOCH)

        arch = recipe.architecture
        floats_per_row = arch.n_tokens * (arch.group // arch.stride) * arch.n_features
        cached_rows = CHUNK_FLOATS // 2 // floats_per_row
        rows_per_block = min(cached_rows, BLOCK_MULTIPLY_ADDS // multiply_adds(arch))
        self.steps_per_block = max(rows_per_block // recipe.batch_size, 1)

        self._encoded = None
        is_table = arch.per_position and arch.readout == "flatten" and not arch.n_filters
        is_fixed = is_table and common_size(self._rows.lengths) > 0 and not recipe.augmentation
        if is_fixed and examples.n_rows * floats_per_row <= ENCODED_FLOATS:
            encoded = encode(arch, recipe.tables, self._rows.take(slice(None)))
            self._encoded = None if len(encoded.slot_bounds) else encoded

    def draw(self, n_steps: int) -> tuple[Batch, Array]:
        """The batches of this many steps, and their targets."""
        return self.take(self.next_rows(n_steps * self._recipe.batch_size))

    def take(self, which: Array) -> tuple[Batch, Array]:
        recipe = self._recipe
        with np.errstate(all="ignore"):  # overflow shows in the loss
            if self._encoded is None:
                rows = recipe.augmentation(self._rows.take(which), self._rng)
                block = encode(recipe.architecture, recipe.tables, rows)
            else:
                block = _take(self._encoded, which)
        if recipe.architecture.n_levels and block.levels.size:
            self._drop_levels(block.levels)
        return block, self._targets[which]

    def next_rows(self, count: int) -> Array:
        """Systematic sampling shows each of n equal rows exactly once an epoch."""
        if len(self._queue) < count:
            size = self._epoch * math.ceil(count / self._epoch)
            spacing = self._cumulative_weights[-1] / size
            points = (np.arange(size) + self._rng.uniform(0.001, 0.999)) * spacing
            drawn = self._rng.permutation(np.searchsorted(self._cumulative_weights, points))
            self._queue = np.append(self._queue, drawn)
        which = self._queue[:count]
        self._queue = self._queue[count:]
        return which

    def _drop_levels(self, levels: Array) -> None:
        """Replace a few by their column's fallback, so that the network learns that too."""
        arch = self._recipe.architecture
        fallbacks = self._recipe.tables["first_levels"]
        if arch.per_position:
            fallbacks = np.pad(fallbacks, (0, -len(fallbacks) % arch.group))
        else:
            fallbacks = fallbacks[fallbacks > 0]
        cells = self._rng.integers(levels.size, size=round(LEVEL_DROPOUT * levels.size))
        levels.put(cells, fallbacks[cells % len(fallbacks)])


def _take(table: Batch, which: Array) -> Batch:
    """These rows of an encoded table, all of which have the same tokens."""
    n_rows = len(table.row_bounds) - 1
    n_tokens = table.row_bounds[1]

    def rows_of(tokens: Array) -> Array:
        rows = tokens.reshape(n_rows, -1).take(which, axis=0)
        return rows.reshape(len(which) * n_tokens, *tokens.shape[1:])

    return table._replace(
        features=rows_of(table.features),
        positions=rows_of(table.positions),
        levels=rows_of(table.levels),
        row_bounds=np.arange(len(which) + 1, dtype=np.intp) * n_tokens,
    )
