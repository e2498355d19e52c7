"""A memory of the training rows, which corrects the mixture for a row that it has seen.

Copies of a row are held out together, so the held-out answers say nothing on what a copy is worth.
This family finds that out afterwards, by predicting each copy from the others and the mixture.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from .._data import lookup
from .._data.comparison import clearly_worse, unit_sums
from .._data.examples import Examples, HeldOut
from .._data.splits import Split
from .._model.losses import MEAN_LINKS, Loss
from .._model.member import Forward, Member
from .._model.mixture import Mixture
from .._model.views import TABLE, Sequences
from .._runtime.progress import Progress
from .._settings import Settings
from .family import Family, Kind
from .profile import Profile
from .recipe import Job, Objective, Recipe, Trained

MAX_STORED = 16_384  # rows, which bounds the member's size
ROWS_PER_SECOND = 2000  # of ``max_time``; each stored row costs a prediction
PRIORS = 4.0 ** np.arange(-3, 3.5, 0.5)  # as how many copies the mixture's own answer may count
LEAST_WEIGHT = 0.1  # of w, without which a correction could not get past the truncation
LEAST_REPEATED = 0.02  # with a smaller fraction of copies, too few new rows will be one


@dataclass(frozen=True, kw_only=True, eq=False)
class Repeats(Member):
    family = "repeats"
    is_correction = True

    factors: Array  # from `lookup.multipliers`, for one subset
    keys: Array
    corrections: Array  # (keys + 1, C); the last is 0

    @property
    def stores(self) -> str:
        return "hashes of whole rows, with a correction for each"

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        for part, chunk in rows.chunks(4 * len(self.factors) + self.corrections.shape[1]):
            keys = lookup.keys_of(chunk.as_table(), self.factors)[:, 0]
            yield part, lookup.look_up(keys, self.keys, self.corrections).astype(np.float64)

    def arrays(self, initial: bool) -> dict[str, Array]:
        if initial:
            return {}
        return {"row_keys": self.keys.copy(), "row_corrections": self.corrections.copy()}

    def _description(self) -> dict[str, Any]:
        return {"n_stored": len(self.keys)}


class Cells(NamedTuple):
    """The distinct rows among some examples, in the order of their keys."""

    keys: Array
    first_rows: Array  # an example of each
    of_rows: Array  # each example's cell
    counts: Array  # (cells, 1) observations
    sums: Array  # (cells, C): that many times the mean target


@dataclass(frozen=True, kw_only=True)
class RepeatsRecipe(Recipe):
    is_random: bool = False
    stores_rows: bool = True
    max_stored: int = MAX_STORED

    def with_settings(self, settings: Settings, profile: Profile) -> Self:
        if settings.max_time is None:
            return self
        affordable = math.ceil(ROWS_PER_SECOND * settings.max_time)
        return replace(self, max_stored=min(self.max_stored, affordable))

    def fit(self, split: Split, progress: Progress, job: Job) -> Trained:
        raise TypeError("A correction cannot be fitted on its own; see `corrected`.")

    def corrected(
        self, mixture: Mixture, train: Examples, held_out: HeldOut, objective: Objective
    ) -> Mixture:
        """The mixture with one more member, if a row's copies clearly tell more than it does."""
        loss = objective.loss
        factors = lookup.whole_row_multipliers(train.rows[TABLE].lengths[0])
        held_out_cells = _cells(held_out.examples, loss, factors)
        prior = _best_prior(loss, held_out, held_out_cells)
        if prior is None:
            return mixture

        room = (1 - LEAST_WEIGHT) / max(mixture.weights.sum(), 1e-9)
        mixture = replace(mixture, weights=mixture.weights * min(room, 1))
        weight = (1 - mixture.weights.sum()) * (1 - 1e-12)

        cells = _cells(train, loss, factors)
        stored = np.sort(np.argsort(-cells.counts[:, 0], kind="stable")[: self.max_stored])
        keys = cells.keys[stored]
        before = mixture.scores(train.rows.take(cells.first_rows[stored]), objective.engine)
        # The networks have learned from these copies, so held-out scores are the better prior.
        scores = before.copy()
        _, places, held_out_places = np.intersect1d(keys, held_out_cells.keys, return_indices=True)
        scores[places] = held_out.scores[held_out_cells.first_rows[held_out_places]]
        after = _posterior(loss, scores, cells.sums[stored], cells.counts[stored], prior)
        corrections = np.vstack([(after - before) / weight, np.zeros(loss.n_outputs)])
        member = Repeats(
            kind=self.kind,
            view=self.view,
            factors=factors,
            keys=keys,
            corrections=corrections.astype(np.float32),
        )
        return objective.mixture([*mixture.networks, member], np.append(mixture.weights, weight))


def _cells(examples: Examples, loss: Loss, factors: Array) -> Cells:
    row_keys = np.zeros(examples.n_rows, np.int64)
    for part, chunk in examples.rows[TABLE].chunks(4 * len(factors)):
        row_keys[part] = lookup.keys_of(chunk.as_table(), factors)[:, 0]
    keys, first_rows, of_rows = np.unique(row_keys, return_index=True, return_inverse=True)
    counts = np.bincount(of_rows, examples.observations(loss.has_classes))[:, None]
    weights = np.bincount(of_rows, examples.weights)[:, None]
    sums = unit_sums(examples.weights[:, None] * loss.as_means(examples.targets), of_rows)
    return Cells(keys, first_rows, of_rows, counts, sums * counts / weights)


def _posterior(loss: Loss, scores: Array, sums: Array, counts: Array, prior: float) -> Array:
    means = (sums + prior * loss.mean_of(scores)) / (counts + prior)
    return MEAN_LINKS[loss.mean_link](means)[0]


def _best_prior(loss: Loss, held_out: HeldOut, cells: Cells) -> float | None:
    """None unless a row's other copies clearly tell more about it than the mixture does."""
    has_copies = cells.counts[cells.of_rows, 0] > 1
    if not has_copies.any():
        return None
    copies = held_out.examples.subset(has_copies)
    scores = held_out.scores[has_copies]
    other_counts = cells.counts[cells.of_rows[has_copies]] - 1
    other_sums = cells.sums[cells.of_rows[has_copies]] - loss.as_means(copies.targets)
    if loss.mean_link != "identity":  # class weights may have made the sums smaller than one row
        other_sums = other_sums.clip(0, other_counts if loss.mean_link == "logit" else None)
    losses = [
        loss.values(_posterior(loss, scores, other_sums, other_counts, prior), copies.targets)
        for prior in PRIORS
    ]
    best = int(np.argmin([copies.weights @ row_losses for row_losses in losses]))
    is_clear = clearly_worse(loss.values(scores, copies.targets), losses[best], copies, errors=2.0)
    return float(PRIORS[best]) if is_clear else None


def definition(xp: Any, member: Repeats, x: Any, real: Any) -> Any:
    return lookup.definition(xp, x, member.factors, member.keys, member.corrections)[:, 0, :]


def _can_read(profile: Profile) -> bool:
    """A new group or a later row is never a copy, and copies give only a mean."""
    return profile.is_table and not profile.is_grouped and profile.fits_mean


FAMILY = Family(
    name=Repeats.family,
    kinds=[
        Kind(
            "repeats", lambda _: RepeatsRecipe(), _can_read, lambda p: p.repeated >= LEAST_REPEATED
        )
    ],
    records={"repeats": Repeats},
    definition=definition,
)
