"""Outer weights for networks that are already trained."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._data.examples import Examples
from .._model.losses import Loss
from .projections import onto_sub_simplex

# The pulls toward the expected split and the expected total, in rows of evidence. They matter only
# when few rows are held out.
SPLIT_ROWS, TOTAL_ROWS = 3.0, 3.0
MAX_STEPS = 100


class Evidence(NamedTuple):
    """What the members of a mixture say about rows that they did not learn from."""

    examples: Examples
    outputs: Array  # (members, n, C); 0 where a member has seen the row
    unseen: Array  # (members, n)
    optimism: Array  # (members,) by how much their own losses here are too low

    def completed(self, w: Array) -> Array:
        """The outputs, with the others' mixture standing in where a member has seen the row."""
        row_weights = (w[:, None] + 1e-6) * self.unseen
        others = np.einsum("mn,mnc->nc", row_weights / row_weights.sum(axis=0), self.outputs)
        return np.where(self.unseen[:, :, None], self.outputs, others)

    def loss(self, loss: Loss, w: Array) -> float:
        if not len(self.examples.targets):
            return np.nan
        return loss.total(*self._mixed(w))[0] + loss.temperature * float(w @ self.optimism)

    def offset(self, loss: Loss, w: Array) -> Array | float:
        return loss.offset(*self._mixed(w)) if len(self.examples.targets) else 0.0

    def _mixed(self, w: Array) -> tuple[Array, Array, Array]:
        """Scores, targets and row_weights of the rows for which the least of w needs a stand-in."""
        rows = (cover := w @ self.unseen) >= 0.75 * cover.max()
        scores, row_weights = (
            np.tensordot(w, self.completed(w), 1)[rows],
            self.examples.weights[rows],
        )
        return scores, self.examples.targets[rows], row_weights / row_weights.sum()


def weigh(loss: Loss, evidence: Evidence, split_rows: float = SPLIT_ROWS) -> Array:
    """Without evidence, the members share equally the total for which they were trained."""
    w = expected = np.full(len(evidence.outputs), 1 / loss.temperature / len(evidence.outputs))
    for _ in range(1 if evidence.unseen.all() else 3):
        outputs, costs = evidence.completed(w), loss.temperature * evidence.optimism
        w = descend(loss, outputs, evidence.examples, expected, split_rows, TOTAL_ROWS, costs)
    return w


def descend(
    loss: Loss,
    outputs: Array,
    examples: Examples,
    expected: Array,
    split_rows: float,
    total_rows: float,
    costs: Array,
) -> Array:
    """Projected gradient descent on the mixture's loss, given (members, n, C) outputs.

    Each unit of a member's weight also adds its cost.
    """
    n_members, n_rows, n_outputs = outputs.shape
    if not n_rows:
        return expected
    row_weights, columns = examples.row_weights, outputs.reshape(n_members, -1)
    per_row = row_weights @ row_weights  # one over the effective number of rows

    def objective(w: Array) -> tuple[float, Array]:
        scores = (w @ columns).reshape(n_rows, n_outputs)
        value, slopes = loss.total(scores, examples.targets, row_weights)
        value, offset = value + costs @ w, w - expected
        spread, excess = offset - offset.mean(), offset.sum()
        to_split, to_total = split_rows * n_members * spread, total_rows * excess
        penalty = per_row * (to_split @ spread + to_total * excess) / 2
        return value + penalty, columns @ slopes.ravel() + costs + per_row * (to_split + to_total)

    w, step = expected, 1.0
    value, gradient = objective(w)
    for _ in range(MAX_STEPS):
        proposal = onto_sub_simplex(w - step * gradient)
        move = proposal - w
        if np.abs(move).max() < 2e-5:
            break
        new_value, new_gradient = objective(proposal)
        if new_value <= value + 1e-4 * gradient @ move:
            curvature = move @ (new_gradient - gradient)  # for Barzilai and Borwein's step
            step = min(move @ move / curvature, 1e3) if curvature > 0 else 2 * step
            w, value, gradient = proposal, new_value, new_gradient
        else:
            step /= 4
    return w
