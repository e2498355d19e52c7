"""Fitting a frozen network: its read-out by ridge regression, and then its link."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy import ndarray as Array

from ..._data.examples import Examples
from ..._data.splits import Split, is_in_only_unit_of_class
from ..._model.losses import Loss, Softmax
from ..._model.member import Member, Tables
from ..._runtime.progress import Progress
from ..._settings import Settings
from ..profile import Profile
from ..recipe import Job, Recipe, Trained
from . import points, solver
from .link import apply_link, fit_links
from .member import ENCODINGS, Frozen, block_of
from .prototypes import fit_prototypes, refit_prototypes

# Ridge regression all but ignores a class with less than this fraction of an equal share ...
RARE = 0.1
RARE_GAIN = 3.0  # ... so its target is multiplied by this, and it gets a link of its own
FLOOR = 0.1  # of the usual deviation, so that a nearly constant feature is not magnified
ROWS_IN_A_SECOND = 1200  # about so many can be fitted; the cost grows with their cube
GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples, modulo 1, spread as evenly as any can


@dataclass(frozen=True, kw_only=True)
class FrozenRecipe(Recipe):
    is_closed_form = True

    encoding: str
    length: int | None  # as in `Frozen`
    size: int = 0  # what the encoding draws: filters, features, or ramps for each column
    max_rows: int = 1000  # that a network is fitted on
    tables: Tables = field(default_factory=dict)
    owners: Array | None = None  # for each column of a table, the user's column that it comes from
    kept_tables: Tables | None = None  # of an earlier network of prototypes, with its metric

    def with_encoding_of(self, member: Member) -> Self:
        assert isinstance(member, Frozen)
        return replace(self, kept_tables=member.tables) if self.encoding == "prototypes" else self

    def with_settings(self, settings: Settings, profile: Profile) -> Self:
        """It cannot watch the clock, so under ``max_time`` it takes fewer rows."""
        if settings.max_time is None:
            return self
        affordable = int(ROWS_IN_A_SECOND * settings.max_time ** (1 / 3))
        return replace(self, max_rows=min(self.max_rows, affordable))

    def fit(self, split: Split, progress: Progress, job: Job) -> Trained:
        objective = job.objective
        chosen = _choose_rows(split.train, self.max_rows, job.network_index)
        network, left_out_scores = self._fit_network(split.train.subset(chosen), progress, job)

        # A held-out row that the network has seen gets the answer that leaves out its unit.
        places = np.full(split.held_out.n_rows, -1)
        if split.overlap is not None:
            places_of_train = np.full(split.train.n_rows, -1)
            places_of_train[chosen] = np.arange(len(chosen))
            places = places_of_train[split.overlap]
        is_seen = places >= 0
        answers = np.empty((len(places), objective.loss.n_outputs))
        answers[is_seen] = apply_link(network.link, left_out_scores[places[is_seen]])
        answers[~is_seen] = objective.outputs(network, split.held_out.rows.select(~is_seen))
        return Trained(network, answers.clip(-objective.beta, objective.beta))

    def multiply_adds(self, n_rows: int) -> float:
        n_rows = min(n_rows, self.max_rows)
        return n_rows * self.size * (n_rows + 10 * (self.length or 1)) / 3

    def _fit_network(
        self, examples: Examples, progress: Progress, job: Job
    ) -> tuple[Frozen, Array]:
        """Also returns each row's scores before the link, had its unit been left out."""
        loss = job.objective.loss
        rng = np.random.default_rng(job.seed)
        sample = solver.Sample.of(examples, loss)
        is_rare = _rare_classes(loss, examples, sample)
        sample = sample._replace(targets=sample.targets * np.where(is_rare, RARE_GAIN, 1))

        encoding = ENCODINGS[self.encoding]
        block = block_of(examples.rows[self.view].take(slice(None)), self.encoding, self.length)
        assert encoding.draw is not None
        tables = dict(self.kept_tables or encoding.draw(block, self.size, rng, self.tables))
        progress.check()
        if self.encoding == "prototypes":
            tables["prototypes"] = block.astype(np.float32)
            coordinates = points.coordinates(tables, tables["prototypes"])
            if self.kept_tables:
                fit = refit_prototypes(coordinates, tables["metric"], sample)
            else:
                owners = points.owners(tables, self.owners)
                tables["metric"], fit = fit_prototypes(coordinates, owners, sample, rng)
            readout = np.vstack([fit.dual, fit.intercept])
        else:
            features = encoding.features(tables, block, job.objective.engine.pool_filters)
            readout, fit = _fit_linear(features, sample, encoding.needs_scaling)
        progress.check()

        is_telling = np.ones(examples.n_rows, bool)
        if loss.has_classes and examples.targets.shape[1] == 1:
            is_telling = ~is_in_only_unit_of_class(examples)  # without itself, it must be wrong
        network = Frozen(
            kind=self.kind,
            view=self.view,
            encoding=self.encoding,
            length=self.length,
            tables=tables,
            readout=readout.astype(np.float32),
            link=fit_links(loss, fit.held_out[is_telling], examples.subset(is_telling), is_rare),
        )
        return network, fit.held_out


def _rare_classes(loss: Loss, examples: Examples, sample: solver.Sample) -> Array:
    if not isinstance(loss, Softmax):
        return np.zeros(loss.n_outputs, bool)
    return examples.row_weights @ sample.targets < RARE / loss.n_outputs


def _choose_rows(examples: Examples, count: int, index: int) -> Array:
    """All rows if they are few. Else a stratified sample of whole units, for each index another."""
    if examples.n_rows <= count:
        return np.arange(examples.n_rows)
    units = examples.units
    positions = (units * GOLDEN_RATIO - index * count / examples.n_rows) % 1
    chosen = np.argsort(positions, kind="stable")[:count]
    is_whole = units[chosen] != units[chosen[-1]]
    return np.sort(chosen[is_whole] if is_whole.any() else chosen)


def _fit_linear(
    features: Array, sample: solver.Sample, rescale: bool
) -> tuple[Array, solver.Ridge]:
    """The (F + 1, C) read-out with its bias, which undo any centring and scaling."""
    features = features.astype(np.float32, copy=False)
    centre = features.mean(axis=0)
    features -= centre
    deviation = np.sqrt(np.einsum("nf,nf->f", features, features) / len(features))
    gain = (deviation > 1e-5).astype(float)
    if rescale:
        gain /= deviation + FLOOR * np.median(deviation) + 1e-5
    gain /= max(np.linalg.norm(gain * deviation), 1e-9)  # so that the kernel's diagonal is about 1
    features *= gain

    if features.shape[1] < min(len(features), solver.SEARCH_ROWS):
        doubles = features.astype(np.float64)
        fit = solver.search_features(doubles, sample)
        if len(features) > solver.SEARCH_ROWS:
            fit = solver.solve_features(doubles, sample, fit.penalty)
        weights = doubles.T @ fit.dual  # under a small penalty, large duals nearly cancel
    else:
        kernel = (features @ features.T).astype(np.float64)
        fit = solver.search_kernel(kernel, sample)
        if len(features) > solver.SEARCH_ROWS:
            fit = solver.solve_kernel(kernel, sample, fit.penalty, overwrite=True)
        weights = features.T @ fit.dual.astype(np.float32)
    weights = (weights * gain[:, None]).astype(np.float32)
    bias = fit.intercept - centre.astype(np.float64) @ weights
    return np.vstack([weights, bias]), fit
