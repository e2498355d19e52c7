"""The held-out score as one of scikit-learn's metrics gives it, in the units of y."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ._data.examples import Examples, HeldOut
from ._data.targets import Quantities, Task
from ._model.losses import Gamma, Poisson, Squared
from ._statistics import weighted_mean


class Score(NamedTuple):
    """With several labels, targets or quantiles, each figure is the mean over them."""

    metric: str  # its name in sklearn.metrics
    value: float
    of_constant: float
    n_rows: int


def held_out_score(task: Task, held_out: HeldOut, train: Examples) -> Score:
    examples, scores, _ = held_out
    constant = np.tile(task.loss.best_constant(train.targets, train.row_weights), (len(scores), 1))
    if not isinstance(task, Quantities):
        value = _log_loss(task, examples, scores)
        return Score("log_loss", value, _log_loss(task, examples, constant), examples.n_rows)
    metric, value = _error(task, examples, scores + task.offset)
    return Score(metric, value, _error(task, examples, constant)[1], examples.n_rows)


def _log_loss(task: Task, examples: Examples, scores: Array) -> float:
    n_measured = examples.weights @ (~np.isnan(examples.targets)).sum(axis=1)
    return float(examples.weights @ task.loss.values(scores, examples.targets) / n_measured)


def _error(task: Quantities, examples: Examples, scores: Array) -> tuple[str, float]:
    loss = task.loss
    scale = task.scale.repeat(loss.n_outputs // len(task.scale))  # of each output
    truth = loss.from_targets(examples.targets)
    if not loss.fits_mean:  # its scores are compressed as its targets are
        scores = loss.inverse_link(scores)
    means = weighted_mean(loss.terms(scores, truth)[0] + 0 * truth, examples.weights)  # NaN stays
    if isinstance(loss, Squared):
        return "root_mean_squared_error", float(np.mean(np.sqrt(means) * scale))
    if isinstance(loss, Poisson):
        return "mean_poisson_deviance", float(np.mean(means * scale))
    if isinstance(loss, Gamma):
        return "mean_gamma_deviance", float(np.mean(means))
    if task.quantile == 0.5:
        return "mean_absolute_error", float(np.mean(means * scale))
    return "mean_pinball_loss", float(np.mean(means * scale) / 2)
