"""Two members that take no training: the base rate, and the memory of rows that repeat."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray as Array

from .._data.comparison import clearly_worse, unit_sums
from .._data.examples import Data, Examples
from .._model.losses import MEAN_LINKS, Loss
from .._model.mixture import Mixture
from .._model.views import TABLE
from .._runtime.progress import Progress
from .constant import Constant
from .levels.member import Repeats, keys_of, multipliers
from .recipe import HeldOut, Job, Objective, Recipe, Trained

MAX_STORED = 16_384  # rows that `Repeats` remembers
PRIORS = 4.0 ** np.arange(-3, 3.5, 0.5)  # as how many copies the mixture's own answer may count
LEAST_WEIGHT = 0.1  # of w, without which a correction could not get past the truncation


@dataclass(frozen=True, kw_only=True)
class ConstantRecipe(Recipe):
    priority: float = 0.0

    def fit(self, data: Data, progress: Progress, job: Job) -> Trained:
        """It has seen every row. Without a fold it would lean away from that fold's labels, and
        be so easy to beat that noise would look like skill.
        """
        loss, beta, examples = job.objective.loss, job.objective.beta, data.train
        best = loss.temperature * loss.best_constant(examples.targets, examples.row_weights)
        member = Constant(kind=self.kind, view=self.view, scores=best.clip(-beta, beta))
        n_judged = len(data.judged_rows(loss.n_outputs))
        return Trained(member, np.ones(n_judged, bool), np.tile(member.scores, (n_judged, 1)))


@dataclass(frozen=True, kw_only=True)
class RepeatsRecipe(Recipe):
    """Held-out evidence keeps equal rows together, so it says nothing on what a copy is worth.

    This member finds that out, by predicting each copy from the others and from the mixture.
    """

    is_weighed = False
    stores_rows: bool = True
    priority: float = 0.0

    def fit(self, data: Data, progress: Progress, job: Job) -> Trained:
        n_columns, n_outputs = data.train.rows[TABLE].lengths[0], job.objective.loss.n_outputs
        empty = Repeats(
            kind=self.kind,
            view=self.view,
            factors=multipliers(n_columns, [tuple(range(n_columns))]),
            keys=np.empty(0, np.int64),
            corrections=np.zeros((1, n_outputs), np.float32),
        )
        unseen = np.zeros(len(data.judged_rows(n_outputs)), bool)
        return Trained(empty, unseen, empty.corrections[:0])

    def complete(
        self, k: int, mixture: Mixture, held_out: HeldOut | None, data: Data, objective: Objective
    ) -> Mixture:
        loss, member, examples = objective.loss, mixture.networks[k], data.train
        assert isinstance(member, Repeats)
        copies = observations(examples, loss)
        # Where copies were spread over the folds, the evidence has already judged what they tell.
        is_spread = len(np.unique(examples.sources)) < len(examples.sources)
        if is_spread or not held_out or (prior := _best_prior(loss, held_out, copies)) is None:
            return mixture
        w = mixture.weights * min(1, (1 - LEAST_WEIGHT) / max(mixture.weights.sum(), 1e-9))
        counts, sums, firsts = _by_unit(examples, loss, copies[examples.sources])
        stored = np.argsort(-counts[:, 0], kind="stable")[:MAX_STORED]
        counts, sums, firsts = counts[stored], sums[stored], firsts[stored]
        rows = examples.rows.take(firsts)
        before = replace(mixture, weights=w).scores(rows, objective.engine)
        # The networks have learned from these copies, so held-out scores are the better prior.
        scores, place = before.copy(), {unit: i for i, unit in enumerate(held_out.examples.units)}
        for i, unit in enumerate(examples.units[firsts]):
            scores[i] = held_out.scores[place[unit]] if unit in place else scores[i]
        after = _posterior(loss, scores, sums, counts, prior)
        w[k] = (1 - w.sum()) * (1 - 1e-12)
        keys, unique = np.unique(keys_of(rows[TABLE].as_table(), member.factors), return_index=True)
        corrections = np.vstack([(after - before)[unique] / w[k], member.corrections[-1:]])
        networks = list(mixture.networks)
        networks[k] = replace(member, keys=keys, corrections=corrections.astype(np.float32))
        return objective.mixture(networks, w)


def observations(examples: Examples, loss: Loss) -> Array:
    """Each source row's copies. A factor that a whole class shares is only a weight."""
    classes = np.unique(examples.targets[:, 0] * loss.has_classes, return_inverse=True)[1]
    factors = np.zeros(classes.max() + 1, np.int64)
    np.gcd.at(factors, classes, examples.copies)
    copies = np.zeros(examples.sources.max() + 1)
    np.add.at(copies, examples.sources, examples.copies / factors[classes])
    return copies


def _by_unit(examples: Examples, loss: Loss, copies: Array) -> tuple[Array, Array, Array]:
    """Each unit's (units, 1) observations, that many times its mean target, and its first row."""
    weighted = examples.weights[:, None] * loss.as_means(examples.targets)
    counts, weights = unit_sums(np.column_stack([copies, examples.weights]), examples.units).T
    sums = unit_sums(weighted, examples.units) * (counts / weights)[:, None]
    return counts[:, None], sums, np.unique(examples.units, return_index=True)[1]


def _posterior(loss: Loss, scores: Array, sums: Array, counts: Array, prior: float) -> Array:
    means = (sums + prior * loss.mean_of(scores)) / (counts + prior)
    return MEAN_LINKS[loss.mean_link](means)[0]


def _best_prior(loss: Loss, held_out: HeldOut, copies: Array) -> float | None:
    """None unless a row's copies clearly tell more about it than the mixture does."""
    examples, scores = held_out
    counts, sums, _ = _by_unit(examples, loss, copies[examples.sources])
    units = np.unique(examples.units, return_inverse=True)[1]
    rows = np.flatnonzero(counts[units, 0] > 1)
    if not rows.size:
        return None
    twins, scores, units = examples.subset(rows), scores[rows], units[rows]
    others = sums[units] - loss.as_means(twins.targets), counts[units] - 1
    if loss.mean_link != "identity":  # class weights may have made the sums smaller than one row
        others = others[0].clip(0, others[1] if loss.mean_link == "logit" else None), others[1]
    losses = [loss.values(_posterior(loss, scores, *others, p), twins.targets) for p in PRIORS]
    best = int(np.argmin([twins.weights @ own for own in losses]))
    is_clear = clearly_worse(loss.values(scores, twins.targets), losses[best], twins, errors=2.0)
    return float(PRIORS[best]) if is_clear else None
