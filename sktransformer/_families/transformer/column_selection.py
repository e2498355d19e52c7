"""Choosing a wide table's useful columns, by each network for itself, from its training rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy import ndarray as Array

from ..._data.splits import Split
from ..._model.views import TABLE, Sequences
from ..._runtime.progress import Progress
from ..._settings import Settings
from ..profile import Profile
from ..recipe import Job, Recipe, Trained
from .derived import Design

MIN_COLUMNS = 4
MAX_COLUMNS = 40  # so that each can have a token of its own
N_STEPS = 7  # thresholds in each column, beside the value itself
CANDIDATES = 1024  # features that enter the forward selection
# The columns are chosen on about this many values, which bounds the time, within these rows.
SAMPLE_VALUES = 1 << 23
MIN_ROWS = 1000
MAX_ROWS = 20_000
LEAST_NORM = 0.05  # a feature of which less is left is nearly a sum of the chosen ones


@dataclass(frozen=True, kw_only=True)
class SelectionRecipe(Recipe):
    design: Design

    @property
    def is_transformer_encoder(self) -> bool:
        return True

    def with_settings(self, settings: Settings, profile: Profile) -> Self:
        return replace(self, design=self.design.with_settings(settings))

    def fit(self, split: Split, progress: Progress, job: Job) -> Trained:
        code_counts = self.design.profile.code_counts
        n_rows = np.clip(SAMPLE_VALUES // len(code_counts), MIN_ROWS, MAX_ROWS)
        examples = split.train.subset(slice(n_rows))
        table = examples.rows[TABLE].take(slice(None)).as_table()
        expected = job.objective.loss.expected(examples.targets)
        columns = select_columns(table, code_counts > 0, expected, examples.row_weights)
        sample = Sequences.of_table(table[:4096, columns])
        recipe = self.design.recipe(self.kind, code_counts[columns])
        recipe = recipe.with_sample(sample, code_counts[columns], columns=columns)
        return recipe.fit(split, progress, job)

    def multiply_adds(self, n_rows: int) -> float:
        typical = self.design.profile.code_counts[: MAX_COLUMNS // 2]
        return self.design.recipe(self.kind, typical).multiply_adds(n_rows)


def select_columns(table: Array, is_code: Array, targets: Array, row_weights: Array) -> Array:
    """Forward selection of values and steps, until none explains more than noise would."""
    roots = np.sqrt(row_weights, dtype=np.float32)[:, None]
    targets = ((targets - row_weights @ targets) * roots).astype(np.float32)
    features, owners = _candidates(table, is_code, targets, roots)
    # Cholesky's factorisation of their Gram matrix, a column at a time: `norms` and `products` are
    # those of what is left of each feature once the chosen ones are projected out.
    factor = np.empty((0, len(owners)))
    products = features.T @ targets
    norms = np.ones(len(owners))
    unexplained = float(np.square(targets).sum())
    noise = 2 * np.log(table.shape[1]) * (row_weights @ row_weights)  # the best of p useless ones
    chosen: set[int] = set()
    while len(chosen) < MAX_COLUMNS and len(factor) < 4 * MAX_COLUMNS:
        gains = np.square(products).sum(axis=1) / np.maximum(norms, LEAST_NORM)
        best = int(gains.argmax())
        if gains[best] <= noise * unexplained and len(chosen) >= MIN_COLUMNS:
            break
        length = np.sqrt(max(norms[best], LEAST_NORM))
        column = (features.T @ features[:, best] - factor[:, best] @ factor) / length
        factor = np.vstack([factor, column])
        products = products - np.outer(column, products[best] / length)
        norms = norms - column**2
        unexplained -= gains[best]
        chosen.add(owners[best])
    return np.array(sorted(chosen))


def _candidates(table: Array, is_code: Array, targets: Array, roots: Array) -> tuple[Array, Array]:
    """The features that alone explain most, centred and of unit length, and their columns."""
    table = np.nan_to_num(table, nan=-9.0)  # a gap is below every step
    ordered = np.sort(table[:2000], axis=0)
    cuts = ordered[np.arange(1, N_STEPS + 1) * len(ordered) // (N_STEPS + 1)]
    is_new_cut = np.diff(cuts, axis=0, prepend=-np.inf) > 0
    features = np.empty((len(table), 0), np.float32)
    owners = np.empty(0, np.intp)
    for step in range(N_STEPS + 1):
        if step < N_STEPS:
            columns = np.flatnonzero(is_new_cut[step])
            values = table[:, columns]
            cut = cuts[step, columns]
            values = np.where(is_code[columns], values == cut, values > cut)
        else:
            columns = np.flatnonzero(~is_code)
            values = table[:, columns]
        values = values.astype(np.float32).clip(-3, 3)
        values = (values - roots[:, 0] ** 2 @ values) * roots
        values /= np.linalg.norm(values, axis=0) + 1e-4
        features = np.hstack([features, values])
        owners = np.append(owners, columns)
        explained = np.square(features.T @ targets).sum(axis=1)
        best = np.argsort(-explained, kind="stable")[:CANDIDATES]
        features = features[:, best]
        owners = owners[best]
    return features, owners
