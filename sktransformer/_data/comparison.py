"""Telling a real difference in held-out loss from luck. Evidence counts units, not rows."""

import numpy as np
from numpy import ndarray as Array

from .examples import Examples


def unit_sums(values: Array, units: Array) -> Array:
    """The sums of (n, ...) values over the rows of each unit, in the order of the units."""
    order = np.argsort(units, kind="stable")
    starts = np.unique(units[order], return_index=True)[1]
    return np.add.reduceat(values[order], starts)


def clearly_worse(row_losses: Array, than: Array, examples: Examples, errors: float) -> bool:
    """Whether one set of losses exceeds another, on the same rows, by this many standard errors."""
    differences = row_losses - than
    mean = float(examples.row_weights @ differences)
    terms = examples.row_weights * (differences - mean)
    by_unit = np.bincount(examples.units, terms)
    standard_error = max(np.linalg.norm(terms), np.linalg.norm(by_unit))
    return not mean <= errors * standard_error  # NaN counts as worse


def effective_rows(examples: Examples, expected: Array) -> float:
    """How many independent rows would say as much about these (n, C) targets.

    This is Kish's count for unequal weights, over the design effect of the units.
    """
    row_weights = examples.row_weights
    terms = row_weights[:, None] * (expected - row_weights @ expected)
    within = np.square(terms).sum()
    between = np.square(unit_sums(terms, examples.units)).sum()
    if within < 1e-20:  # the targets are all equal
        return float(1 / np.square(unit_sums(row_weights, examples.units)).sum())
    design_effect = max(between / within, 1)
    return float(1 / (row_weights @ row_weights) / design_effect)
