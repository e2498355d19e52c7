"""Fitting attention to the rows that share a level: the levels' statistics, and the read-out.

A training row's statistics come from the other inner folds, so that they are no more telling than
a new row's will be.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy import ndarray as Array

from ..._data.examples import Examples
from ..._data.lookup import keys_of, multipliers
from ..._data.splits import Split
from ..._model.views import TABLE, Sequences, Views
from ..._runtime.progress import Progress
from ..._settings import Settings
from ..profile import MANY_VALUES, Profile
from ..recipe import Job, Recipe, Trained
from ..transformer.derived import Design
from ..transformer.seeded import as_transformer
from .member import LevelAttention, level_features
from .subsets import MAX_SUBSETS, choose_subsets

MAX_KEYS = 1 << 19  # bounds a member's size
MAX_TARGETS = 4  # more outputs are reduced to this many principal components
SEARCH_ROWS = 20_000  # on which the subsets are chosen
MEAN_PRIOR = 3.0  # the most for a plain mean, since the read-out can shrink it further
SWEEPS = 4  # of backfitting
CELL_COST = 20_000  # a row's statistics for a subset take about as long as so many multiply-adds


@dataclass(frozen=True, kw_only=True)
class LevelRecipe(Recipe):
    stores_rows: bool = True
    design: Design  # of the read-out

    def with_settings(self, settings: Settings, profile: Profile) -> Self:
        return replace(self, design=self.design.with_settings(settings))

    def fit(self, split: Split, progress: Progress, job: Job) -> Trained:
        train = split.train
        table = train.rows[TABLE].take(slice(None)).as_table()
        weights = train.weights / train.weights.mean()
        targets = _components(job.objective.loss.expected(train.targets), weights)
        searched = slice(SEARCH_ROWS)
        choice = choose_subsets(table[searched], targets[searched], train.subset(searched))
        n_plain = len(choice.plain)
        progress.check()

        factors = multipliers(table.shape[1], choice.plain + choice.detailed)
        factors, keys, places = _index(table, factors, least_subsets=n_plain + 1)
        row_entries = np.zeros((*places.T.shape, 2 * targets.shape[1] + 1), np.float16)
        for fold in np.unique(train.inner_folds):
            progress.check()
            is_in_fold = train.inner_folds == fold
            others = np.where(is_in_fold, 0.0, weights)
            entries = _entries(places, len(keys), targets, others, choice.priors)
            row_entries[is_in_fold] = entries[places.T[is_in_fold]]
        entries = _entries(places, len(keys), targets, weights, choice.priors)

        code_counts = self.design.profile.code_counts
        kept = np.flatnonzero(code_counts <= MANY_VALUES + 1)
        features = Sequences.of_table(level_features(table, kept, row_entries, n_plain))
        code_counts = np.pad(code_counts[kept], (0, features.lengths[0] - len(kept)))
        readout = self.design.recipe(self.kind, code_counts)
        readout = readout.with_sample(features.take(slice(4096)), code_counts)
        member = LevelAttention(
            kind=self.kind,
            view=self.view,
            radius=readout.radius,
            factors=factors,
            keys=keys,
            entries=np.vstack([entries, np.zeros_like(entries[:1])]),
            n_plain=n_plain,
            kept=kept,
            encoder=readout.untrained(job.seed).materialised(),
        )

        held_out_features = features.take(slice(0))
        if split.held_out.n_rows:
            held_out_features = member.features(split.held_out.rows[TABLE].take(slice(None)))
        derived = split._replace(
            train=_with_table(train, features),
            held_out=_with_table(split.held_out, held_out_features),
        )
        trained = readout.fit(derived, progress, job)
        encoder = as_transformer(trained.network)
        return trained._replace(network=replace(member, encoder=encoder, n_steps=encoder.n_steps))

    def multiply_adds(self, n_rows: int) -> float:
        return 2 * n_rows * MAX_SUBSETS * CELL_COST


def _with_table(examples: Examples, table: Sequences) -> Examples:
    return examples._replace(rows=Views({TABLE: table}))


def _components(targets: Array, weights: Array) -> Array:
    """At most `MAX_TARGETS` centred columns, of a variance of about 1."""
    targets = targets - np.average(targets, axis=0, weights=weights)
    if targets.shape[1] > 1:
        _, sizes, axes = np.linalg.svd(targets[:2000], full_matrices=False)
        rank = np.sum(sizes > 1e-2 * sizes[0])
        targets = targets @ axes[: np.clip(rank, 1, MAX_TARGETS)].T
    variance = np.average(np.square(targets).mean(axis=1), weights=weights)
    return targets / np.sqrt(variance + 1e-12)


def _index(table: Array, factors: Array, least_subsets: int) -> tuple[Array, Array, Array]:
    """The factors of as many subsets as fit, their sorted keys, and (subsets, n) places there."""
    keys, places = np.unique(keys_of(table, factors), return_inverse=True)
    places = np.ascontiguousarray(places.reshape(len(table), -1).T)
    while len(keys) > MAX_KEYS and len(places) > least_subsets:
        n_subsets = max(len(places) * MAX_KEYS // len(keys), least_subsets)
        used, places = np.unique(places[:n_subsets], return_inverse=True)
        factors = factors[:, :n_subsets]
        keys = keys[used]
        places = places.reshape(n_subsets, -1)
    return factors, keys, places


def _entries(
    places: Array, n_keys: int, targets: Array, weights: Array, priors: list[float]
) -> Array:
    """Each key's entry, as in `level_features`, from the rows that have weight."""
    n_targets = targets.shape[1]
    entries = np.zeros((n_keys, 2 * n_targets + 1), np.float16)
    has_weight = weights > 0
    if not has_weight.any():
        return entries
    targets = targets[has_weight]
    weights = weights[has_weight]
    subsets = []
    for row_keys, prior in zip(places[:, has_weight], priors, strict=False):
        keys, levels = _renumbered(row_keys, n_keys)
        subsets.append((keys, levels, np.bincount(levels, weights), prior))
    subsets.sort(key=lambda subset: len(subset[0]))  # a coarse subset explains what it can first

    for c, target in enumerate(targets.T):
        residuals = weights * target
        effects = np.zeros(n_keys)
        for _ in range(SWEEPS):
            for keys, levels, counts, prior in subsets:
                old = effects[keys]
                effects[keys] = (np.bincount(levels, residuals) + counts * old) / (
                    counts + 2 * prior
                )
                residuals -= weights * (effects[keys] - old)[levels]
        entries[:, n_targets + c] = effects
        for keys, levels, counts, prior in subsets:
            means = np.bincount(levels, weights * target) / (counts + min(prior, MEAN_PRIOR))
            entries[keys, c] = 2 * means  # both are scaled to about the size of the other inputs
            entries[keys, -1] = np.log1p(counts) / 2
    return entries


def _renumbered(row_keys: Array, n_keys: int) -> tuple[Array, Array]:
    """As ``np.unique`` with its inverse, but without sorting."""
    is_used = np.zeros(n_keys, bool)
    is_used[row_keys] = True
    keys = np.flatnonzero(is_used)
    numbers = np.empty(n_keys, np.intp)
    numbers[keys] = np.arange(len(keys))
    return keys, numbers[row_keys]
