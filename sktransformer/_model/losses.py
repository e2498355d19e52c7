"""Convex losses: all that the model, the solvers and the engines know about the task.

Scores are (n, n_outputs), and targets are (n, any) floats that only the loss interprets. A target
that is NaN was not measured, and costs nothing. NaN in the scores, from a network that overflowed,
passes through.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from numpy import ndarray as Array
from scipy.special import expit, xlogy

from .._statistics import robust_moments, weighted_mean, weighted_quantile

SOFTENING = 2.0  # of the scores, in `Loss.imitation`
SMOOTHING = 1e-4  # of a mean of labels, so that its logarithm is finite; saved models rely on it

# From a weighted mean of targets to the score that predicts it, with that function's derivative.
MEAN_LINKS: dict[str, Callable[[Array], tuple[Array, Array | float]]] = {
    "identity": lambda mean: (mean, 1.0),
    "log": lambda mean: (np.log(mean + SMOOTHING), 1 / (mean + SMOOTHING)),
    "logit": lambda mean: (
        np.log((mean + SMOOTHING) / (1 + SMOOTHING - mean)),
        1 / (mean + SMOOTHING) + 1 / (1 + SMOOTHING - mean),
    ),
}


@dataclass(frozen=True)
class Loss(ABC):
    n_outputs: int
    # Outer weights can soften a prediction but never sharpen it. So where scores are confidences,
    # a network that is trained alone is made this many times too sharp.
    temperature: float = field(default=2.0, kw_only=True)
    mean_link: ClassVar[str] = "identity"
    fits_mean: ClassVar[bool] = True  # the best score is that link of the mean target
    has_classes: ClassVar[bool] = True
    # The practical preset's beta over the paper's: loose enough to bind only on a runaway network.
    loose_truncation: ClassVar[float] = 3.0
    unit_scores: ClassVar[tuple[float, float]] = (-4.0, 4.0)  # that expect a target of 0, and of 1

    @abstractmethod
    def evaluate(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        """Each row's loss, and its derivatives by the row's scores."""

    @abstractmethod
    def mean_of(self, scores: Array) -> Array:
        """The mean of the targets that these scores predict."""

    def as_means(self, targets: Array) -> Array:
        """The targets as (n, n_outputs) numbers that can be averaged. A gap gets the usual one."""
        return np.where(np.isnan(targets), weighted_mean(targets, np.ones(len(targets))), targets)

    def expected(self, targets: Array) -> Array:
        """The same, for a least-squares fit to aim at."""
        return self.as_means(targets)

    def best_constant(self, targets: Array, row_weights: Array) -> Array:
        return MEAN_LINKS[self.mean_link](row_weights @ self.as_means(targets))[0]

    def less(self, targets: Array, trend: Array) -> Array:
        """The targets without a known part of the scores, if that can be taken out of them."""
        return targets

    def dispersion(self, scores: Array, targets: Array, row_weights: Array) -> float:
        """The loss that stands for one unit of log-likelihood."""
        return 1.0

    def truncation(self, n: float, targets: Array) -> float:
        """The paper's beta, c log n with c = 1."""
        return math.log(n)

    def offset(self, scores: Array, targets: Array, row_weights: Array) -> Array:
        """What to add to each output of a mixture, given these held-out scores of it."""
        return np.zeros(self.n_outputs)

    def imitation(self) -> "Loss":
        """The loss by which a network learns another's scores, with its `mean_of` them as targets.

        Probabilities are softened, so that a student also learns how sure its teacher is.
        """
        return replace(self, temperature=SOFTENING * self.temperature)

    def values(self, scores: Array, targets: Array) -> Array:
        return self.evaluate(scores, targets)[0]

    def total(self, scores: Array, targets: Array, row_weights: Array) -> tuple[float, Array]:
        """The weighted loss, and its derivatives by the scores."""
        values, slopes = self.evaluate(scores, targets)
        return float(row_weights @ values), slopes * row_weights[:, None]


class Softmax(Loss):
    """Cross-entropy. A row's one target is the number of the output that should win."""

    mean_link = "log"

    def evaluate(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        log_p = self.log_probabilities(scores)
        truth = np.arange(len(targets)), targets[:, 0].astype(np.intp)
        slopes = np.exp(log_p)
        slopes[truth] -= 1
        return -log_p[truth], slopes

    def log_probabilities(self, scores: Array) -> Array:
        """SciPy's checks would take a tenth of a small training step."""
        with np.errstate(invalid="ignore"):
            shifted = scores - scores.max(axis=1, keepdims=True)
            return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))

    def mean_of(self, scores: Array) -> Array:
        return np.exp(self.log_probabilities(scores))

    def as_means(self, targets: Array) -> Array:
        return (targets == np.arange(self.n_outputs)).astype(float)

    def imitation(self) -> Loss:
        return SoftSoftmax(self.n_outputs, temperature=SOFTENING * self.temperature)


class SoftSoftmax(Softmax):
    """Cross-entropy, with a teacher's probability of each class as the targets."""

    def evaluate(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        log_p = self.log_probabilities(scores)
        targets = targets.astype(scores.dtype)
        return -(targets * log_p).sum(axis=1), np.exp(log_p) - targets


class PerOutputLoss(Loss):
    """A sum over the outputs, each of which has a target of its own."""

    @abstractmethod
    def terms(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        """Each output's loss, and its derivative."""

    def evaluate(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        values, slopes = self.terms(scores, targets.astype(scores.dtype))
        gaps = np.isnan(targets)
        if gaps.any():
            values[gaps] = 0
            slopes[gaps] = 0
        return values.sum(axis=1), slopes


class Logistic(PerOutputLoss):
    """The paper's loss, log(1 + exp(-y f)). Targets are 0 or 1, or a teacher's probabilities."""

    mean_link = "logit"

    def mean_of(self, scores: Array) -> Array:
        return expit(scores)

    def terms(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        values = np.maximum(scores, 0) - scores * targets + np.log1p(np.exp(-np.abs(scores)))
        return values, (1 - targets) * expit(scores) - targets * expit(-scores)

    def log_probabilities(self, scores: Array) -> Array:
        """Those of 0 for each output, then those of 1; accurate in both tails."""
        with np.errstate(invalid="ignore"):
            return -np.logaddexp(0, np.hstack([scores, -scores]))


@dataclass(frozen=True)
class RegressionLoss(PerOutputLoss):
    """A value of the regressor's ``loss``. It also says how y and the scores correspond.

    A user's target y becomes ``z = (y - centre) / scale``, then `to_targets`.
    """

    name: ClassVar[str]  # saved models store it
    requirement: ClassVar[str] = ""  # what `accepts` asks of y, and the remedy
    has_classes = False
    unit_scores = (0.0, 1.0)

    temperature: float = field(default=1.0, kw_only=True)
    quantiles: tuple[float, ...] = ()  # each target has an output for each of them

    def accepts(self, y: Array) -> Array:
        return np.ones(y.shape, bool)

    def centre_and_scale(self, y: Array, weights: Array) -> tuple[Array, Array]:
        """For (n, targets) values of at most 1 in size. A constant target has a scale of 0."""
        first = y[np.isnan(y).argmin(axis=0), np.arange(y.shape[1])]
        mean = weighted_mean(y - first, weights)
        return first + mean, np.sqrt(weighted_mean((y - first - mean) ** 2, weights))

    def to_targets(self, z: Array) -> Array:
        return z

    def rounded(self, targets: Array) -> Array:
        """Coarse enough that the units of y leave no trace."""
        return np.round(targets, 6) + 0.0  # turns -0.0 into 0.0

    def inverse_link(self, scores: Array) -> Array:
        """The z that these scores predict."""
        return scores

    def mean_of(self, scores: Array) -> Array:
        return self.inverse_link(scores)

    def imitation(self) -> Loss:
        return Squared(self.n_outputs, temperature=self.temperature)

    def central(self, scores: Array) -> Array:
        """(n, targets): the typical value of each target, before `from_targets`."""
        return self.mean_of(scores)

    def errors(self, central: Array, targets: Array) -> Array:
        """(n, targets), although each target is repeated for its quantiles."""
        return targets[:, :: self.n_outputs // central.shape[1]] - central

    def from_targets(self, targets: Array) -> Array:
        """The z that `to_targets` would turn into these."""
        return targets

    def less(self, targets: Array, trend: Array) -> Array:
        return targets - trend

    def dispersion(self, scores: Array, targets: Array, row_weights: Array) -> float:
        return 2 * self.total(scores, targets, row_weights)[0] / self.n_outputs + 1e-6

    def absorb(self, offset: Array | float, centre: Array, scale: Array) -> tuple[Array, Array]:
        """The centre and scale under which scores predict what they would with this offset."""
        return centre + scale * offset, scale

    def truncation(self, n: float, targets: Array) -> float:
        """Large enough to reach every target."""
        return max(math.log(n), 1.25 * float(np.max(np.abs(self.expected(targets)))))


class Squared(RegressionLoss):
    """(f - y)²."""

    name = "squared_error"
    loose_truncation = 100.0  # a heavy tail, or a line, goes far beyond the training targets

    def terms(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        errors = scores - targets
        return np.square(errors), 2 * errors


class Pinball(RegressionLoss):
    """Twice the quantile loss, so that the median's is |f - y|."""

    name = "quantile"
    fits_mean = False
    # A rising map keeps every quantile. So beyond TAIL deviations, which saved models rely on,
    # targets grow only logarithmically: errors cannot swamp the rest, and giants stay in reach.
    TAIL = 8.0
    FARTHEST = 150.0

    @property
    def levels(self) -> Array:
        """Each output's quantile."""
        return np.resize(self.quantiles, self.n_outputs)

    def terms(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        errors = scores - targets
        slopes = (2 * ((errors > 0) - self.levels)).astype(scores.dtype)
        return errors * slopes, slopes

    def centre_and_scale(self, y: Array, weights: Array) -> tuple[Array, Array]:
        return robust_moments(y, weights)[:2]

    def central(self, scores: Array) -> Array:
        nearest = int(np.abs(np.subtract(self.quantiles, 0.5)).argmin())
        return scores[:, nearest :: len(self.quantiles)]

    def from_targets(self, targets: Array) -> Array:
        return self.inverse_link(targets)

    def best_constant(self, targets: Array, row_weights: Array) -> Array:
        return np.nan_to_num(weighted_quantile(targets, row_weights, self.levels))

    def to_targets(self, z: Array) -> Array:
        z = z.clip(-self.TAIL, self.TAIL) * (1 + np.log(np.maximum(np.abs(z) / self.TAIL, 1)))
        return z.clip(-self.FARTHEST, self.FARTHEST).repeat(len(self.quantiles), axis=1)

    def inverse_link(self, scores: Array) -> Array:
        excess = np.abs(scores).clip(self.TAIL, self.FARTHEST) / self.TAIL - 1
        return scores.clip(-self.TAIL, self.TAIL) * np.exp(excess)

    def offset(self, scores: Array, targets: Array, row_weights: Array) -> Array:
        """Each network keeps a margin for its own noise, which their average no longer needs.

        The offset closes that part of the gap in coverage which chance does not explain.
        """
        errors = targets - scores
        level = self.levels
        gap = level - weighted_mean(np.where(np.isnan(errors), np.nan, errors < 0), row_weights)
        chance = 4 * level * (1 - level) * (row_weights @ row_weights)  # (2 standard errors)²
        is_clear = gap**2 > chance
        levels = level - chance / np.where(is_clear, gap, np.inf)
        offsets = weighted_quantile(errors, row_weights, levels)
        return np.nan_to_num(np.where(is_clear, offsets, 0))


class LogLinkLoss(RegressionLoss):
    """A deviance. z is y over its mean, and the scores are logarithms."""

    mean_link = "log"

    def less(self, targets: Array, trend: Array) -> Array:
        return targets * np.exp(-trend)

    def from_targets(self, targets: Array) -> Array:
        return np.maximum(targets, 0)

    def centre_and_scale(self, y: Array, weights: Array) -> tuple[Array, Array]:
        return np.zeros(y.shape[1]), weighted_mean(y, weights)

    def inverse_link(self, scores: Array) -> Array:
        return np.exp(scores)

    def absorb(self, offset: Array | float, centre: Array, scale: Array) -> tuple[Array, Array]:
        return centre, scale * np.exp(offset)


class Poisson(LogLinkLoss):
    name = "poisson"
    requirement = "no negative y, and some positive y. Clip y at 0, or use loss='squared_error'"

    def accepts(self, y: Array) -> Array:
        return ~(y < 0)

    def terms(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        excess = np.exp(scores) - targets
        return 2 * (xlogy(targets, targets) - targets * scores + excess), 2 * excess

    def expected(self, targets: Array) -> Array:
        return np.log((self.as_means(targets) + 0.25) / 1.25)  # finite at 0, and 0 at the mean

    def offset(self, scores: Array, targets: Array, row_weights: Array) -> Array:
        """A mean of logarithms is too low. This restores the total, but for a row's worth."""
        prior = row_weights @ row_weights
        predicted = weighted_mean(np.exp(scores) + 0 * targets, row_weights)
        return np.log((weighted_mean(targets, row_weights) + prior) / (predicted + prior))


class Gamma(LogLinkLoss):
    name = "gamma"
    requirement = "y above 0. Drop the other rows, or use loss='poisson', which allows zeros"

    def accepts(self, y: Array) -> Array:
        return ~(y <= 0)

    def terms(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        ratio = targets * np.exp(-scores)
        return 2 * (scores - np.log(targets) + ratio - 1), 2 * (1 - ratio)

    def to_targets(self, z: Array) -> Array:
        return np.maximum(z, 1e-30)  # the networks train in float32

    def rounded(self, targets: Array) -> Array:
        """Only ratios matter to this loss, so a tiny target keeps as many digits as a large one."""
        return np.exp(super().rounded(np.log(targets)))

    def expected(self, targets: Array) -> Array:
        return np.log(self.as_means(targets))

    def offset(self, scores: Array, targets: Array, row_weights: Array) -> Array:
        prior = row_weights @ row_weights
        return np.log((weighted_mean(targets * np.exp(-scores), row_weights) + prior) / (1 + prior))


REGRESSION_LOSSES: dict[str, type[RegressionLoss]] = {
    loss.name: loss for loss in (Squared, Pinball, Poisson, Gamma)
}
