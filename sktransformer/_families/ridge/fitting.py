"""Fitting a frozen network: its read-out by ridge regression, and then its link."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy import ndarray as Array
from scipy.optimize import minimize
from scipy.special import logsumexp

from ..._data.comparison import effective_rows
from ..._data.examples import NEVER_HELD_OUT, Data, Examples
from ..._model.losses import Logistic, Loss, Pinball, Softmax
from ..._model.member import Tables
from ..._runtime.progress import Progress
from ..recipe import Job, Recipe, Trained
from . import points
from . import solver as ridge
from .member import ENCODINGS, Frozen, apply_link, block_of
from .prototypes import fit_prototypes

KNOTS = np.array([-0.2, 0, 0.1, 0.3, 0.5, 0.7, 0.9, 1, 1.2])  # as shares of the targets' range
LINK_CELLS = 100_000
BEND_COST, RISE_COST = 0.3, 0.3  # in rows of evidence
LEAST_SLOPE = 0.01  # so that the link makes no ties
# Ridge regression all but ignores a class with less than this fraction of an equal share. So its
# target is multiplied by this gain, and it gets a link of its own.
RARE, RARE_GAIN = 0.1, 3.0
FLOOR = 0.1  # of the usual deviation, so that a nearly constant feature is not magnified


@dataclass(frozen=True, kw_only=True)
class FrozenRecipe(Recipe):
    encoding: str
    length: int | None  # as in `Frozen`
    size: int = 0  # what the encoding draws: filters, features, or ramps for each column
    max_rows: int = 1000  # that a network is fitted on
    tables: Tables = field(default_factory=dict)
    owners: Array | None = None  # for each column of a table, the user's column that it comes from

    def within(self, seconds: float) -> Self:
        """A second suffices for about 1,200 rows, and the cost grows with their cube."""
        return replace(self, max_rows=int(min(self.max_rows, 1200 * seconds ** (1 / 3))))

    def fit(self, data: Data, progress: Progress, job: Job) -> Trained:
        """The network sees every fold, and is judged on outputs that leave each row out."""
        objective, loss, rng = job.objective, job.objective.loss, np.random.default_rng(job.seed)
        chosen = _choose_rows(data, self.max_rows, job.turn)
        examples = data.train.subset(chosen)
        sample = ridge_sample(loss, examples, data.grouped)
        is_rare = examples.row_weights @ sample.targets < RARE / loss.n_outputs
        is_rare &= isinstance(loss, Softmax)
        sample = sample._replace(targets=sample.targets * np.where(is_rare, RARE_GAIN, 1))
        rows, encoding = examples.rows[self.view].take(slice(None)), ENCODINGS[self.encoding]
        block = block_of(rows, self.encoding, self.length)
        tables = encoding.draw(block, self.size, rng, self.tables)
        progress.check()
        if self.encoding == "prototypes":
            tables["prototypes"] = block = block.astype(np.float32)
            located, owners = points.coordinates(tables, block), points.owners(tables, self.owners)
            tables["metric"], fit = fit_prototypes(located, owners, sample, rng)
            readout, bias = fit.dual, fit.intercept
        else:
            features = encoding.features(tables, block, objective.engine.pool_filters)
            readout, bias, fit = _fit_linear(features, sample, encoding.needs_scaling)
        progress.check()
        telling = examples.folds != NEVER_HELD_OUT  # a class's only row is wrong without itself
        network = Frozen(
            kind=self.kind,
            view=self.view,
            encoding=self.encoding,
            length=self.length,
            tables=tables,
            readout=np.vstack([readout, bias]).astype(np.float32),
            link=_fit_links(loss, fit.held_out[telling], examples.subset(telling), is_rare),
        )

        judged, rows_judged = data.judged(loss.n_outputs), data.judged_rows(loss.n_outputs)
        own = np.full(len(data.train.targets), -1)  # each row's place among the chosen, or -1
        own[chosen] = np.arange(len(chosen))
        own = np.full(len(rows_judged), -1) if data.validation else own[rows_judged]
        outputs = apply_link(network.link, fit.held_out[own]).clip(-objective.beta, objective.beta)
        outputs[own < 0] = objective.outputs(network, judged.rows.select(own < 0))
        return Trained(network, np.ones(len(own), bool), outputs)

    def multiply_adds(self, n_rows: int) -> float:
        n_rows = min(n_rows, self.max_rows)
        return n_rows * self.size * (n_rows + 10 * (self.length or 1)) / 3


def ridge_sample(loss: Loss, examples: Examples, grouped: bool) -> ridge.Sample:
    """Groups may be many and large, so they are left out by whole folds."""
    targets, weights = loss.expected(examples.targets), examples.weights / examples.weights.mean()
    blocks = examples.folds if grouped else examples.units
    independence = effective_rows(examples, targets) / len(targets)
    return ridge.Sample(targets, np.maximum(weights, 1e-6), blocks, independence)


def _choose_rows(data: Data, count: int, turn: int) -> Array:
    """All rows if they are few, and else others each turn. The rest can be judged as new rows."""
    folds, units = data.train.folds, data.train.units
    if data.validation is not None:  # in the order of their hashes, any run is a fair sample
        return np.sort(np.roll(np.arange(len(folds)), -turn * count)[:count])
    order = np.where(folds < 0, -1, (folds - turn * 3) % (folds.max() + 1 or 1))
    chosen = np.lexsort((units, order))[:count]
    is_whole = units[chosen] != units[chosen[-1]]  # no unit is cut
    return np.sort(chosen[is_whole] if count < len(folds) and is_whole.any() else chosen)


def _fit_linear(
    features: Array, sample: ridge.Sample, rescale: bool
) -> tuple[Array, Array, ridge.Ridge]:
    """The read-out and its bias, which undo any centring and scaling of the features."""
    features = features.astype(np.float32, copy=False)
    features -= (centre := features.mean(axis=0))
    deviation = np.sqrt(np.einsum("nf,nf->f", features, features) / len(features))
    gain = (deviation > 1e-5) / (deviation + FLOOR * np.median(deviation) + 1e-5 if rescale else 1)
    gain /= max(np.linalg.norm(gain * deviation), 1e-9)
    features *= gain
    is_narrow = features.shape[1] < min(len(features), ridge.SEARCH_ROWS)
    matrix = (features if is_narrow else features @ features.T).astype(np.float64)
    fit = ridge.search(matrix, sample, 0.1)
    if len(fit.dual) < len(matrix):
        fit = ridge.solve(matrix, sample, fit.penalty, overwrite=True)
    readout = (features.T @ fit.dual.astype(np.float32) * gain[:, None]).astype(np.float32)
    return readout, fit.intercept - centre.astype(np.float64) @ readout, fit


def _fit_links(loss: Loss, scores: Array, examples: Examples, is_rare: Array) -> Array:
    """One link for all outputs, but for rare classes; or else one for each quantile."""
    if not isinstance(loss, Pinball) or len(loss.quantiles) < 2 or not len(scores):
        shared = _fit_link(loss, scores, examples)
        if not is_rare.any():
            return shared
        link, out = shared[[0] + [1] * len(is_rare)], apply_link(shared, scores) / loss.temperature
        for c in np.flatnonzero(is_rare & np.isin(np.arange(len(is_rare)), examples.targets)):
            rest = logsumexp(np.delete(out, c, axis=1), axis=1, keepdims=True)
            binary = examples._replace(targets=1.0 * (examples.targets == c))
            logistic = Logistic(1, temperature=loss.temperature)
            link[1 + c] = _fit_link(logistic, scores[:, [c]], binary, rest)[1]
        return link
    count, links = len(loss.quantiles), []
    for i, quantile in enumerate(loss.quantiles):
        own = Pinball(loss.n_outputs // count, (quantile,))
        targets = examples.targets[:, i::count]
        links.append(_fit_link(own, scores[:, i::count], examples._replace(targets=targets)))
    return np.vstack([links[0][0], *[link[1] for link in links] * (loss.n_outputs // count)])


def _fit_link(loss: Loss, scores: Array, examples: Examples, rest: Array | float = 0.0) -> Array:
    """The rising function of held-out scores with the least loss, as (2, J) knots and values.

    ``rest`` is what it competes with in each row.
    """
    count = max(LINK_CELLS // loss.n_outputs, 100)
    scores, examples = scores[:count], examples.subset(slice(count))
    rest = rest[:count] if isinstance(rest, Array) else rest
    if not len(scores):
        return np.array([[0.0, 1.0], loss.temperature * np.array(loss.unit_scores)])
    expected, row_weights = loss.expected(examples.targets), examples.row_weights
    span, per_row = np.ptp(expected) or 1.0, 1 / effective_rows(examples, expected)
    knots, widths = expected.min() + span * KNOTS, np.diff(KNOTS)
    # A unit of each slope raises the link by its share of the range. The middle knot is at 0.
    values = (np.tri(len(knots), len(widths), -1) - (KNOTS[:-1] < 0.5)) * widths
    basis = np.stack([apply_link(np.array([knots, v]), scores).ravel() for v in values.T])

    def cost(theta: Array) -> tuple[float, Array]:
        level, slopes = theta[0], theta[1:]
        out = ((level + slopes @ basis).reshape(scores.shape) - rest).clip(-200, 200)
        value, d_out = loss.total(out, examples.targets, row_weights)
        bends = np.diff(slopes, prepend=slopes[0], append=slopes[-1])
        value += per_row * (BEND_COST * (bends @ bends) / 2 + RISE_COST * widths @ slopes)
        d_penalty = per_row * (RISE_COST * widths - BEND_COST * np.diff(bends))
        return value, np.append(d_out.sum(), basis @ d_out.ravel() + d_penalty)

    start = np.append(0, np.full(len(widths), span * (4 if loss.has_classes else 1)))
    limits = [(None, None)] + [(LEAST_SLOPE, None)] * len(widths)
    options = {"maxiter": 60, "gtol": 1e-6}
    theta = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=limits, options=options).x
    return np.array([knots, loss.temperature * (theta[0] + values @ theta[1:])])
