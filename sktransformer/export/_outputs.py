"""A graph's outputs, from the mixture's (n, C) scores."""

from typing import Any

import numpy as np

from .._data.targets import Classes, Labels, Quantities
from .._intervals import MAX_LOG_SCALE, Errors
from .._model.losses import LogLinkLoss, Pinball, RegressionLoss
from .._model.mixture import Mixture
from ._definitions import Namespace, mixture
from ._wrappers import Decision

Tensors = dict[str, Any]  # the inputs or outputs of a graph, by name


def classifier_outputs(
    xp: Namespace, task: Classes | Labels, scores: Any, decision: Decision
) -> Tensors:
    if isinstance(task, Labels):
        probabilities = xp.astype(1 / (1 + xp.exp(-scores)), xp.float32)
        return {"label": xp.astype(scores > 0, xp.int64), "probabilities": probabilities}
    by_class = scores
    if len(task.classes) == 2:  # the one score is the second class's, against 0 for the first
        by_class = scores * np.array([0.0, 1.0])
    probabilities = xp.softmax(by_class)
    winners = xp.argmax(by_class, axis=1)
    if decision.threshold is not None:
        positive, level, is_on_scores = decision.threshold
        values = scores[:, 0] * (2.0 * positive - 1) if is_on_scores else probabilities[:, positive]
        is_positive = xp.astype(values >= level, xp.int64)
        winners = is_positive if positive else 1 - is_positive
    classes = task.classes.astype(np.int64 if task.classes.dtype.kind in "biuf" else str)
    label = xp.take(xp.asarray(classes), winners, axis=0)
    return {"label": label, "probabilities": xp.astype(probabilities, xp.float32)}


def quantities(xp: Namespace, task: Quantities, scores: Any) -> Any:
    """As `Quantities.decode`, but (n, targets * quantiles)."""
    loss = task.loss
    z = _inverse_link(xp, loss, scores + task.offset)
    n_targets = len(task.centre)
    z = xp.reshape(z, (-1, n_targets, loss.n_outputs // n_targets))  # (n, targets, quantiles)
    if isinstance(task.quantile, list):  # sorted so that they never cross, then in the user's order
        quantile_ranks = np.argsort(task.quantile).argsort()
        z = xp.take(xp.sort(z), xp.asarray(quantile_ranks), axis=2)
    values = z * task.scale[:, None] + task.centre[:, None]
    if task.has_floor:
        values = xp.clip(values, task.floors[:, None], np.inf)
    return xp.reshape(values, (-1, loss.n_outputs))


def interval(
    xp: Namespace, task: Quantities, errors: Errors, x: Any, scores: Any, coverage: float
) -> Any:
    """As `Errors.interval` and `Quantities.decode_interval`: (n, targets, 2)."""
    loss = task.loss
    scores = scores + task.offset
    if isinstance(loss, Pinball):
        centre = xp.columns(scores, loss.central(np.arange(loss.n_outputs)[None])[0])
    else:
        centre = _inverse_link(xp, loss, scores)
    z = centre[..., None] + _offsets(xp, errors, x, centre, coverage)
    if isinstance(loss, Pinball):
        z = _inverse_link(xp, loss, z)
        centre = _inverse_link(xp, loss, centre)
    if isinstance(loss, LogLinkLoss):
        z = xp.relu(z)
    values = z * task.scale[:, None] + task.centre[:, None]
    has_fallen = centre * task.scale + task.centre < task.may_fall_below
    return xp.where(has_fallen[..., None], values, xp.clip(values, task.floors[:, None], np.inf))


def _offsets(xp: Namespace, errors: Errors, x: Any, centre: Any, coverage: float) -> Any:
    """(n, targets, 2): from the centre to each end."""
    scales = 0 * centre + 1
    if errors.scale:
        inputs = centre[..., None]
        if errors.n_columns:
            inputs = xp.concat([x[:, : errors.n_columns, :], inputs], axis=1)
        scale = Mixture([errors.scale], np.ones(1), MAX_LOG_SCALE, errors.quantiles.shape[1])
        scales = xp.exp(mixture(xp, scale, inputs, 1))
    if errors.widening:
        scales = scales * errors.widening.factors(xp, x[:, errors.widening.place, :])
    offsets = scales[..., None] * errors.ends(coverage)
    if errors.later and errors.later_period:
        later = _offsets(xp, errors.later, x, centre, coverage)
        return errors.later_period.definition(xp, x[..., None], later, offsets)
    return offsets


def _inverse_link(xp: Namespace, loss: RegressionLoss, z: Any) -> Any:
    if isinstance(loss, Pinball):  # its scores are logarithmic in the tails
        excess = xp.clip(xp.abs(z), loss.TAIL, loss.FARTHEST) / loss.TAIL - 1
        return xp.clip(z, -loss.TAIL, loss.TAIL) * xp.exp(excess)
    return xp.exp(z) if isinstance(loss, LogLinkLoss) else z
