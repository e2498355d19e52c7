"""Choosing a wide table's useful columns, by each network for itself, from its training rows."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from ..._data.examples import Data
from ..._model.views import TABLE, Sequences
from ..._runtime.progress import Progress
from ..levels.fitting import Design
from ..recipe import Job, Recipe, Trained

MIN_COLUMNS, MAX_COLUMNS = 4, 40
N_STEPS = 7  # thresholds in each column, beside the value itself
CANDIDATES = 1024  # features that enter the forward selection
SAMPLE_VALUES, MIN_ROWS, MAX_ROWS = 1 << 23, 1000, 20_000  # on which the columns are chosen


@dataclass(frozen=True, kw_only=True)
class SelectionRecipe(Recipe):
    code_counts: Array
    design: Design

    @property
    def is_transformer_encoder(self) -> bool:
        return self.design(self.code_counts[:MIN_COLUMNS]).is_transformer_encoder

    def fit(self, data: Data, progress: Progress, job: Job) -> Trained:
        rows = np.flatnonzero(data.training_weights(data.fold_in(job.turn)))
        count = np.clip(SAMPLE_VALUES // len(self.code_counts), MIN_ROWS, MAX_ROWS)
        some = data.train.subset(rows[:count])
        table, targets = some.rows[TABLE].take(slice(None)).as_table(), some.targets
        expected = job.objective.loss.expected(targets)
        columns = select_columns(table, self.code_counts > 0, expected, some.row_weights)
        sample, counts = Sequences.of_table(table[:4096, columns]), self.code_counts[columns]
        recipe = self.design(counts).with_sample(sample, counts, columns=columns)
        return recipe.fit(data, progress, job)

    def multiply_adds(self, n_rows: int) -> float:
        return self.design(self.code_counts[: MAX_COLUMNS // 2]).multiply_adds(n_rows)


def select_columns(table: Array, is_code: Array, targets: Array, row_weights: Array) -> Array:
    """Forward selection of values and steps, until none explains more than noise would."""
    roots = np.sqrt(row_weights, dtype=np.float32)[:, None]
    targets = ((targets - row_weights @ targets) * roots).astype(np.float32)
    features, owners = _candidates(table, is_code, targets, roots)
    # Cholesky's factorisation of their Gram matrix, a column at a time: `norms` and `products` are
    # those of what is left of each feature once the chosen ones are projected out.
    products, norms, factor = features.T @ targets, np.ones(len(owners)), np.empty((0, len(owners)))
    left, chosen = float(np.square(targets).sum()), list[int]()
    noise = 2 * np.log(table.shape[1]) * (row_weights @ row_weights)  # the best of p useless ones
    while len(chosen) < MAX_COLUMNS and len(factor) < 4 * MAX_COLUMNS:
        gains = np.square(products).sum(axis=1) / np.maximum(norms, 0.05)
        best = int(gains.argmax())
        if gains[best] <= noise * left and len(chosen) >= MIN_COLUMNS:
            break
        length = np.sqrt(max(norms[best], 0.05))
        column = (features.T @ features[:, best] - factor[:, best] @ factor) / length
        products = products - np.outer(column, products[best] / length)
        factor, norms, left = np.vstack([factor, column]), norms - column**2, left - gains[best]
        chosen += [owners[best]] * (owners[best] not in chosen)
    return np.sort(chosen)


def _candidates(table: Array, is_code: Array, targets: Array, roots: Array) -> tuple[Array, Array]:
    """The features that alone explain most, centred and of unit length, and their columns."""
    table = np.nan_to_num(table, nan=-9.0)  # a gap is below every step
    ordered = np.sort(table[:2000], axis=0)
    cuts = ordered[np.arange(1, N_STEPS + 1) * len(ordered) // (N_STEPS + 1)]
    is_new = np.diff(cuts, axis=0, prepend=-np.inf) > 0
    features, owners = np.empty((len(table), 0), np.float32), np.empty(0, np.intp)
    for step in range(N_STEPS + 1):
        own = np.flatnonzero(is_new[step] if step < N_STEPS else ~is_code)
        part = table[:, own]
        if step < N_STEPS:
            part = np.where(is_code[own], part == cuts[step, own], part > cuts[step, own])
        part = part.astype(np.float32).clip(-3, 3)
        part = (part - roots[:, 0] ** 2 @ part) * roots
        part /= np.linalg.norm(part, axis=0) + 1e-4
        features, owners = np.hstack([features, part]), np.append(owners, own)
        best = np.argsort(-np.square(features.T @ targets).sum(axis=1), kind="stable")[:CANDIDATES]
        features, owners = features[:, best], owners[best]
    return features, owners
