"""Telling a real difference in held-out loss from luck. Evidence counts units, not rows."""

import numpy as np
from numpy import ndarray as Array

from .examples import Examples


def unit_sums(values: Array, units: Array) -> Array:
    """The sums of (n, ...) values over the rows of each unit."""
    order = np.argsort(units, kind="stable")
    return np.add.reduceat(values[order], np.unique(units[order], return_index=True)[1])


def mean_and_error(values: Array, examples: Examples) -> tuple[float, float]:
    """The weighted mean of a value for each row, and its standard error."""
    row_weights = examples.row_weights
    mean = float(row_weights @ values)
    terms = row_weights * (values - mean)
    by_unit = np.bincount(examples.units, terms)
    return mean, float(max(np.linalg.norm(terms), np.linalg.norm(by_unit)))


def clearly_worse(row_losses: Array, than: Array, examples: Examples, errors: float) -> bool:
    """Whether one set of losses exceeds another, on the same rows, by this many standard errors."""
    mean, error = mean_and_error(row_losses - than, examples)
    return not mean <= errors * error  # NaN counts as worse


def effective_rows(examples: Examples, expected: Array) -> float:
    """How many independent rows would say as much about these (n, C) targets.

    This is Kish's count for unequal weights, over the design effect of the units.
    """
    row_weights = examples.row_weights
    terms = row_weights[:, None] * (expected - row_weights @ expected)
    within, between = np.square(terms).sum(), np.square(unit_sums(terms, examples.units)).sum()
    if within < 1e-20:  # the targets are all equal
        return float(1 / np.square(unit_sums(row_weights, examples.units)).sum())
    return float(1 / (row_weights @ row_weights) / max(between / within, 1))
