"""Fitting attention to the rows that share a level: which levels, their statistics, the read-out.

A training row's statistics come from the other folds, so that they are no more telling than a new
row's will be. The network's held-out fold informs nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy import ndarray as Array

from ..._data.examples import JUDGED_FOLDS, Data, Examples
from ..._model.views import TABLE, Sequences, Views
from ..._runtime.progress import Progress
from ..recipe import Job, Recipe, Trained
from ..transformer.seeded import as_transformer
from ..transformer.training import TransformerRecipe
from .member import LevelAttention, keys_of, level_features, multipliers

MANY_VALUES = 16  # a column with more gets statistics of its own
MAX_COLUMNS = 64  # that are tried
MAX_SINGLES, MAX_SUBSETS = 12, 40  # that get statistics: single columns, and with their pairs
MAX_KEYS = 1 << 19  # bounds a member's size
MAX_TARGETS = 4  # more outputs are reduced to this many principal components
SEARCH_ROWS = 20_000  # on which the subsets are chosen
PRIORS = (1.0, 4.0, 16.0, 64.0)  # how many rows at the overall mean to add to a level's own
MEAN_PRIOR = 3.0  # the most for a plain mean, since the read-out can shrink it further
SWEEPS = 4  # of backfitting
CELL_COST = 20_000  # a row's statistics for a subset take about as long as so many multiply-adds

# From the number of codes in each column of a table, to the recipe of a network that reads it.
Design = Callable[[Array], TransformerRecipe]


@dataclass(frozen=True, kw_only=True)
class LevelRecipe(Recipe):
    stores_rows: bool = True
    code_counts: Array
    design: Design

    def fit(self, data: Data, progress: Progress, job: Job) -> Trained:
        examples, weights = data.train, data.training_weights(data.fold_in(job.turn))
        table = examples.rows[TABLE].take(slice(None)).as_table()
        targets = _components(job.objective.loss.expected(examples.targets), weights)
        weights = weights / weights[weights > 0].mean()
        some = np.flatnonzero(weights)[:SEARCH_ROWS]
        plain, subsets, priors = _choose(table[some], targets[some], examples.subset(some))
        progress.check()

        factors = multipliers(table.shape[1], [*plain, *subsets])
        keys, places = np.unique(keys_of(table, factors), return_inverse=True)
        places = np.ascontiguousarray(places.reshape(len(table), -1).T)  # (subsets, n)
        while len(keys) > MAX_KEYS and len(places) > len(plain) + 1:
            count = max(len(places) * MAX_KEYS // len(keys), len(plain) + 1)
            used, places = np.unique(places[:count], return_inverse=True)
            factors, keys, places = factors[:, :count], keys[used], places.reshape(count, -1)
        entries = _entries(places, len(keys), targets, weights, priors)
        found, folds = entries[places.T], examples.folds % JUDGED_FOLDS
        for fold in np.unique(folds[weights > 0]):
            progress.check()
            own = (folds == fold) & (weights > 0)
            found[own] = _entries(places, len(keys), targets, weights * ~own, priors)[places.T[own]]

        kept = np.flatnonzero(self.code_counts <= MANY_VALUES + 1)
        features = Sequences.of_table(level_features(table, kept, found, len(plain)))
        code_counts = np.pad(self.code_counts[kept], (0, features.lengths[0] - len(kept)))
        recipe = self.design(code_counts).with_sample(features.take(slice(4096)), code_counts)
        is_seen = np.bincount(places[:, weights > 0].ravel(), minlength=len(keys)) > 0
        member = LevelAttention(
            kind=self.kind,
            view=self.view,
            factors=factors,
            keys=keys[is_seen],
            entries=np.vstack([entries[is_seen], 0 * entries[:1]]),
            n_plain=len(plain),
            kept=kept,
            encoder=recipe.untrained(job.seed).materialised(),
        )
        derived = data._replace(train=examples._replace(rows=Views({TABLE: features})))
        if validation := data.validation:
            rows = validation.rows[TABLE].take(slice(None))
            rows = member.features(rows) if len(rows.lengths) else features.take(slice(0))
            derived = derived._replace(validation=validation._replace(rows=Views({TABLE: rows})))
        result = recipe.fit(derived, progress, job)
        readout = as_transformer(result.network)
        history = ("radius", "n_steps", "kept_step", "optimism", "fold")
        member = replace(member, encoder=readout, **{n: getattr(readout, n) for n in history})
        return result._replace(network=member)

    def multiply_adds(self, n_rows: int) -> float:
        return 2 * n_rows * MAX_SUBSETS * CELL_COST


def _components(targets: Array, weights: Array) -> Array:
    """At most `MAX_TARGETS` centred columns, of a variance of about 1."""
    targets = targets - np.average(targets, axis=0, weights=weights)
    if targets.shape[1] > 1:
        sizes, axes = np.linalg.svd(targets[weights > 0][:2000], full_matrices=False)[1:]
        targets = targets @ axes[: np.clip(np.sum(sizes > 1e-2 * sizes[0]), 1, MAX_TARGETS)].T
    return targets / np.sqrt(np.average(np.square(targets).mean(axis=1), weights=weights) + 1e-12)


def _choose(
    table: Array, targets: Array, examples: Examples
) -> tuple[list[tuple[int, ...]], list[tuple[int, ...]], list[float]]:
    """Columns of few values; then columns of many, and their most telling pairs; and all priors."""
    weights = examples.weights / examples.weights.mean()
    units = np.unique(examples.units, return_inverse=True)[1]

    def numbered(subset: tuple[int, ...]) -> Array:
        keys = keys_of(table[:, subset], multipliers(len(subset), [tuple(range(len(subset)))]))
        return np.unique(keys[:, 0], return_inverse=True)[1]

    levels: dict[tuple, Array] = {(j,): numbered((j,)) for j in range(table.shape[1])}
    found = {s: _gain(own, units, targets, weights) for s, own in levels.items()}
    order = sorted(found, key=lambda s: -found[s][0])
    order = [s for s in order if 0 < levels[s].max() < len(table) / 2][:MAX_COLUMNS] or order[:1]
    singles = [s for s in order if levels[s].max() >= MANY_VALUES][:MAX_SINGLES] or order[:1]
    residuals = targets.copy()
    for subset in order:
        gain, _, predicted = _gain(levels[subset], units, residuals, weights)
        residuals -= predicted * (gain > 0)
    partners = order[:MAX_SINGLES]
    pairs = sorted({tuple(sorted(a + b)) for a, b in product(singles, partners) if a != b})
    beyond = {}  # what each pair adds to the single columns
    for pair in pairs:
        found[pair] = _gain(own := numbered(pair), units, targets, weights)
        beyond[pair] = max(_gain(own, units, residuals, weights)[0], 0)
    pairs.sort(key=lambda pair: (-beyond[pair], -found[pair][0]))
    subsets = [*singles, *pairs][: max(MAX_SUBSETS // targets.shape[1], len(singles))]
    plain = [s for s in order if levels[s].max() < MANY_VALUES and s not in singles]
    return [*plain], subsets, [found[s][1] * len(s) for s in [*plain, *subsets]]


def _gain(
    levels: Array, units: Array, targets: Array, weights: Array
) -> tuple[float, float, Array]:
    """Predict each row by its level's other units: the fall in squared error, prior and result."""
    weighted = np.vstack([weights, weights * targets.T])
    sums = np.array([np.bincount(levels, column)[levels] for column in weighted])
    if units.max() + 1 == len(units):
        sums -= weighted
    else:
        cells = np.unique(levels * len(units) + units, return_inverse=True)[1]
        sums -= [np.bincount(cells, column)[cells] for column in weighted]
    predictions = [(sums[1:] / (sums[0] + prior)).T for prior in PRIORS]
    gains = [float(weights @ (p * (2 * targets - p)).sum(axis=1)) for p in predictions]
    best = int(np.argmax(gains))
    return gains[best], PRIORS[best], predictions[best]


def _entries(
    places: Array, n_keys: int, targets: Array, weights: Array, priors: list[float]
) -> Array:
    """Each key's entry, as in `level_features`, from the rows that have weight."""
    places, targets, weights = places[:, weights > 0], targets[weights > 0], weights[weights > 0]
    entries, n_targets = np.zeros((n_keys, 2 * targets.shape[1] + 1), np.float16), targets.shape[1]
    subsets = []
    for own, prior in zip(places, priors, strict=False):
        is_used = np.zeros(n_keys, bool)
        is_used[own] = True
        keys = np.flatnonzero(is_used)
        numbers = np.empty(n_keys, np.intp)
        numbers[keys] = np.arange(len(keys))
        levels = numbers[own]
        subsets.append((keys, levels, np.bincount(levels, weights), prior))
    subsets.sort(key=lambda subset: len(subset[0]))  # a coarse subset explains what it can first
    for c, column in enumerate(targets.T):
        residuals, effects = weights * column, np.zeros(n_keys)
        for keys, levels, counts, prior in subsets * SWEEPS:
            old = effects[keys]
            effects[keys] = (np.bincount(levels, residuals) + counts * old) / (counts + 2 * prior)
            residuals -= weights * (effects[keys] - old)[levels]
        entries[:, n_targets + c] = effects
        for keys, levels, counts, prior in subsets:
            means = np.bincount(levels, weights * column) / (counts + min(prior, MEAN_PRIOR))
            entries[keys, c], entries[keys, -1] = 2 * means, np.log1p(counts) / 2
    return entries
