"""When a network stops training, and which of its weights it keeps."""

import numpy as np
from numpy import ndarray as Array

from ..._data.comparison import clearly_worse, unit_sums
from ..._data.examples import Examples
from ..._model.losses import Loss

CLEARLY = 2.0  # standard errors by which later weights must be worse, for earlier ones to be kept
PATIENCE = 3  # checks in a row that are worse than the best by a standard error
OVERTIME = 1.8  # training also ends after this many times the steps that the best weights took ...
LEAST_FRACTION = 0.25  # ... but not this early, since a rate that is still rising may hide progress


class EarlyStopping:
    """Follows the held-out loss through a network's checks.

    A fold may be a handful of rows, whose lowest loss is mostly luck. So later weights are kept
    unless they are clearly worse than the best. With ``keeps_only_best``, only the best are.
    """

    def __init__(self, held_out: Examples, loss: Loss, keeps_only_best: bool) -> None:
        self.kept_weights: Array | None = None
        self.kept_step = 0
        self._held_out = held_out
        self._loss = loss
        self._tolerance = 0.0 if keeps_only_best else CLEARLY
        self._n_failures = 0
        self._best_losses: Array | None = None
        # For each check:
        self._steps: list[int] = []
        self._outputs: list[Array] = []  # (n, C)
        self._row_losses: list[Array] = []  # (n,)

    def record(self, step: int, weights: Array, outputs: Array) -> None:
        held_out = self._held_out
        row_losses = self._loss.values(outputs / self._loss.temperature, held_out.targets)
        self._steps.append(step)
        self._outputs.append(outputs.astype(np.float32))
        self._row_losses.append(row_losses)
        best = self._best_losses
        if best is None or held_out.weights @ row_losses < held_out.weights @ best:
            best = self._best_losses = row_losses
        if not clearly_worse(row_losses, best, held_out, self._tolerance):
            self.kept_weights = weights
            self.kept_step = step
        has_failed = clearly_worse(row_losses, best, held_out, errors=1.0)
        self._n_failures = self._n_failures + 1 if has_failed else 0

    def should_stop(self, elapsed_fraction: float) -> bool:
        is_overdue = self._steps[-1] > OVERTIME * self.kept_step
        return self._n_failures >= PATIENCE or (is_overdue and elapsed_fraction > LEAST_FRACTION)

    def without_hindsight(self, answers: Array) -> Array:
        """The kept network's answers, as if each unit had had no say in when it stopped.

        The best check is partly the luckiest. So each unit gets the check that the others prefer.
        """
        if self._tolerance or self.kept_weights is None:
            return answers
        held_out = self._held_out
        weighted = np.transpose(self._row_losses) * held_out.row_weights[:, None]
        unit_losses = unit_sums(np.nan_to_num(weighted, nan=1e30), held_out.units)
        choices = (unit_losses.sum(axis=0) - unit_losses).argmin(axis=1)  # (units,)
        if len(choices) == 1:  # a lone unit has no others
            choices[:] = len(self._steps) // 2
        row_choices = choices[np.unique(held_out.units, return_inverse=True)[1]]
        outputs = np.array(self._outputs)
        chosen = outputs[row_choices, np.arange(held_out.n_rows)]
        return answers + (chosen - outputs[self._steps.index(self.kept_step)])

    def curve(self, n_steps: int) -> Array:
        """The held-out loss at each step, interpolated between the checks."""
        if not self._steps:
            return np.empty(0)
        losses = np.array(self._row_losses) @ self._held_out.row_weights
        return np.interp(np.arange(1, n_steps + 1), self._steps, losses)
