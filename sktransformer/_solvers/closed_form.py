"""Fitting a frozen network: its read-out by ridge regression, and then its link."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array
from scipy.optimize import minimize

from .._data.examples import NEVER_HELD_OUT, Data, Examples
from .._model.features import points
from .._model.features.network import ENCODINGS, Frozen, apply_link, block_of
from .._model.losses import Loss
from .._model.member import Member, Tables
from .._runtime.progress import Progress
from . import ridge
from .problem import Job, Recipe, Trained
from .prototypes import fit_prototypes

KNOTS = np.array([-0.2, 0, 0.1, 0.3, 0.5, 0.7, 0.9, 1, 1.2])  # as shares of the targets' range
LINK_CELLS = 100_000
BEND_COST, RISE_COST = 0.3, 0.3  # in rows of evidence
LEAST_SLOPE = 0.01  # so that the link makes no ties
FLOOR = 0.1  # of the usual deviation, so that a nearly constant feature is not magnified


@dataclass(frozen=True, kw_only=True)
class FrozenRecipe(Recipe):
    family = "frozen"

    encoding: str
    length: int | None  # as in `Frozen`
    size: int = 0  # what the encoding draws: filters, features, or ramps for each column
    max_rows: int = 1000  # that a network is fitted on
    tables: Tables = field(default_factory=dict)

    @property
    def stores_rows(self) -> bool:
        return self.encoding == "prototypes"

    def within(self, seconds: float) -> Self:
        """A second suffices for about 1,200 rows, and the cost grows with their cube."""
        return replace(self, max_rows=int(min(self.max_rows, 1200 * seconds ** (1 / 3))))

    def fit(self, data: Data, progress: Progress, job: Job) -> Trained:
        return solve_network(self, data, progress, job)

    def judge(self, member: Member, data: Data, progress: Progress, job: Job) -> Trained:
        """Only the fit itself gives the outputs that leave each row out, so it is repeated."""
        return self.fit(data, progress, job)._replace(network=member)

    def like(self, member: Member) -> Self:
        assert isinstance(member, Frozen)
        if (self.kind, self.view) == (member.kind, member.view):
            return self
        own: dict[str, Any] = {
            "encoding": member.encoding,
            "length": member.length,
            "size": len(member.readout),
        }
        return replace(self, kind=member.kind, view=member.view, priority=0.0, **own)

    def multiply_adds(self, n_rows: int) -> float:
        return min(n_rows, self.max_rows) ** 2 * self.size


def solve_network(recipe: FrozenRecipe, data: Data, progress: Progress, job: Job) -> Trained:
    """The network sees every fold, and is judged on outputs that leave each row out."""
    objective, loss, rng = job.objective, job.objective.loss, np.random.default_rng(job.seed)
    chosen = _choose_rows(data, recipe.max_rows, job.turn)
    examples = data.train.subset(chosen)
    weights = np.maximum(examples.weights / examples.weights.mean(), 1e-6)
    blocks = examples.folds if data.grouped else None
    sample = ridge.Sample(loss.expected(examples.targets), weights, blocks)
    rows, encoding = examples.rows[recipe.view].take(slice(None)), ENCODINGS[recipe.encoding]
    block = block_of(rows, recipe.encoding, recipe.length)
    tables = encoding.draw(block, recipe.size, rng, recipe.tables)
    progress.check()
    if recipe.encoding == "prototypes":
        tables["prototypes"] = block = block.astype(np.float32)
        tables["metric"], fit = fit_prototypes(points.coordinates(tables, block), sample, rng)
        readout, bias = fit.dual, fit.intercept
    else:
        features = encoding.features(tables, block, objective.engine.pool_filters)
        readout, bias, fit = _fit_linear(features, sample, encoding.needs_scaling)
    progress.check()
    telling = examples.folds != NEVER_HELD_OUT  # a class's only row is bound to be wrong without it
    network = Frozen(
        kind=recipe.kind,
        view=recipe.view,
        encoding=recipe.encoding,
        length=recipe.length,
        tables=tables,
        readout=np.vstack([readout, bias]).astype(np.float32),
        link=_fit_link(loss, fit.held_out[telling], examples.subset(telling)),
    )

    judged = data.judged(loss.n_outputs)
    own = np.full(len(data.train.targets), -1)
    own[chosen] = np.arange(len(chosen))
    own = (
        own[data.judged_rows(loss.n_outputs)]
        if data.validation is None
        else np.full(len(judged.folds), -1)
    )
    outputs = apply_link(network.link, fit.held_out[own]).clip(-objective.beta, objective.beta)
    outputs[own < 0] = objective.outputs(network, judged.rows.select(own < 0))
    return Trained(network, np.ones(len(own), bool), outputs)


def _choose_rows(data: Data, count: int, turn: int) -> Array:
    """All rows if they are few. Else whole folds, so that no group is cut, and others each turn."""
    folds = data.train.folds
    order = np.where(folds < 0, -1, (folds - turn * 3) % (folds.max() + 1 or 1))
    chosen = np.argsort(order, kind="stable")[:count]
    is_whole = order[chosen] < order[chosen[-1]]
    return np.sort(
        chosen[is_whole] if data.grouped and count < len(folds) and is_whole.any() else chosen
    )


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
    kernel = (features @ features.T).astype(np.float64)
    fit = ridge.search(kernel, sample, 0.1)
    if len(fit.dual) < len(kernel):
        fit = ridge.solve(kernel, sample, fit.penalty, overwrite=True)
    readout = (features.T @ fit.dual.astype(np.float32) * gain[:, None]).astype(np.float32)
    return readout, fit.intercept - centre.astype(np.float64) @ readout, fit


def _fit_link(loss: Loss, scores: Array, examples: Examples) -> Array:
    """The rising function of held-out scores with the least loss, as (2, J) knots and values."""
    count = max(LINK_CELLS // loss.n_outputs, 100)
    scores, examples = scores[:count], examples.subset(slice(count))
    if not len(scores):
        return np.array([[0.0, 1.0], loss.temperature * np.array(loss.unit_scores)])
    expected, row_weights = loss.expected(examples.targets), examples.row_weights
    span, per_row = np.ptp(expected) or 1.0, row_weights @ row_weights
    knots, widths = expected.min() + span * KNOTS, np.diff(KNOTS)
    # A unit of each slope raises the link by its share of the range. The middle knot is at 0.
    values = (np.tri(len(knots), len(widths), -1) - (KNOTS[:-1] < 0.5)) * widths
    basis = np.stack([apply_link(np.array([knots, v]), scores).ravel() for v in values.T])

    def cost(theta: Array) -> tuple[float, Array]:
        level, slopes = theta[0], theta[1:]
        out = (level + slopes @ basis).reshape(scores.shape)
        value, d_out = loss.total(out, examples.targets, row_weights)
        bends = np.diff(slopes, prepend=slopes[0], append=slopes[-1])
        value += per_row * (BEND_COST * (bends @ bends) / 2 + RISE_COST * widths @ slopes)
        d_slopes = basis @ d_out.ravel() + per_row * (
            RISE_COST * widths - BEND_COST * np.diff(bends)
        )
        return value, np.append(d_out.sum(), d_slopes)

    start = np.append(0, np.full(len(widths), span * loss.temperature**2))
    limits = [(None, None)] + [(LEAST_SLOPE, None)] * len(widths)
    options = {"maxiter": 60, "gtol": 1e-6}
    theta = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=limits, options=options).x
    return np.array([knots, loss.temperature * (theta[0] + values @ theta[1:])])
