"""The logistic loss. Scores are (n, 1) for two classes, and otherwise (n, classes)."""

import numpy as np
from numpy import ndarray as Array


@np.errstate(invalid="ignore")  # NaN, from a network that overflowed, passes through
def log_probabilities(scores: Array) -> Array:
    """(n, classes), accurate in both tails."""
    if scores.shape[1] == 1:
        return -np.logaddexp(0, np.hstack([scores, -scores]))
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def losses(scores: Array, labels: Array) -> Array:
    """Each row's loss."""
    return -log_probabilities(scores)[np.arange(len(labels)), labels]


def loss_and_slopes(scores: Array, labels: Array, shares: Array) -> tuple[float, Array]:
    """The loss weighted by ``shares``, and its derivative with respect to the scores."""
    log_p, truth = log_probabilities(scores), (np.arange(len(labels)), labels)
    errors = np.exp(log_p)
    errors[truth] -= 1
    return -float(shares @ log_p[truth]), errors[:, -scores.shape[1] :] * shares[:, None]
