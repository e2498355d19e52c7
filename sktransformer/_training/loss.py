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


def one_hot(labels: Array, n_outputs: int) -> Array:
    """The labels as probabilities, one for each output."""
    classes = np.arange(n_outputs) if n_outputs > 1 else 1
    return (labels[:, None] == classes).astype(np.float32)


def loss_and_slopes(scores: Array, labels: Array, shares: Array) -> tuple[float, Array]:
    """The loss weighted by ``shares``, and its derivative with respect to the scores."""
    n_outputs, log_p = scores.shape[1], log_probabilities(scores)
    slopes = (np.exp(log_p[:, -n_outputs:]) - one_hot(labels, n_outputs)) * shares[:, None]
    return float(-shares @ log_p[np.arange(len(labels)), labels]), slopes


def clearly_worse(row_losses: Array, than: Array, weights: Array, errors: float) -> bool:
    """Whether one set of losses exceeds another, on the same rows, by this many standard errors."""
    shares, gaps = weights / weights.sum(), row_losses - than
    mean = shares @ gaps
    return not mean <= errors * np.linalg.norm(shares * (gaps - mean))  # NaN counts as worse
