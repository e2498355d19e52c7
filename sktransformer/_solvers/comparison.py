"""Telling a real difference in held-out loss from luck."""

import numpy as np
from numpy import ndarray as Array


def clearly_worse(row_losses: Array, than: Array, weights: Array, errors: float) -> bool:
    """Whether one set of losses exceeds another, on the same rows, by this many standard errors."""
    row_weights, gaps = weights / weights.sum(), row_losses - than
    mean = row_weights @ gaps
    return not mean <= errors * np.linalg.norm(row_weights * (gaps - mean))  # NaN counts as worse
