"""What a regressor says beyond its training range: a line where the data show one, else level."""

import numpy as np
from numpy import ndarray as Array

from .._data.examples import Examples
from .._data.hashing import digest
from .._model.domain import Domain
from .._model.losses import Loss
from .._model.views import TABLE

KNOTS = (0.0, 0.15, 0.5, 0.85, 1.0)  # quantiles; the outer segments are a column's extremes
MAX_COLUMNS, SAMPLE_ROWS = 100, 8192
CLEARLY = 4.0  # standard errors of an outer slope
BEND = 0.5  # by which fraction of itself it may differ from the next slope, and count as straight


def fit_domain(examples: Examples, is_code: Array, loss: Loss) -> Domain:
    """No training row lies outside, so this changes no held-out answer, and may see every label."""
    low, high = ranges(examples, is_code)
    slopes = np.zeros((2, len(low), loss.n_outputs))
    some = examples.subset(slice(SAMPLE_ROWS))
    table = some.rows[TABLE].take(slice(None)).as_table().astype(np.float64)
    numbers = np.flatnonzero(np.isfinite(low) & ~np.isnan(table).all(axis=0))
    if 0 < len(numbers) <= min(MAX_COLUMNS, len(table) / 8):
        slopes[:, numbers] = _outer_slopes(table[:, numbers], loss.expected(some.targets), some)
    return make_domain(low, high, slopes * loss.temperature)


def make_domain(low: Array, high: Array, slopes: Array, is_timed: bool = False) -> Domain:
    return Domain(low, high, slopes, digest([low, high, slopes]), is_timed)


def ranges(examples: Examples, is_code: Array) -> tuple[Array, Array]:
    """Each column's extremes, with a margin for rounding; none for codes."""
    low = high = np.full(len(is_code), np.nan)
    for _, chunk in examples.rows[TABLE].chunks(len(is_code)):
        low = np.fmin(low, np.fmin.reduce(chunk.as_table()))
        high = np.fmax(high, np.fmax.reduce(chunk.as_table()))
    is_free = is_code | np.isnan(low)
    return np.where(is_free, -np.inf, low), np.where(is_free, np.inf, high)


def _outer_slopes(table: Array, targets: Array, examples: Examples) -> Array:
    """(2, columns, C), from an additive model that is linear between the knots of each column."""
    knots, weights = np.nanquantile(table, KNOTS, axis=0), examples.row_weights
    table = np.where(np.isnan(table), knots[2], table)
    basis = table[:, None].clip(knots[:-1], knots[1:]).reshape(len(table), -1)
    basis, targets = basis - weights @ basis, targets - weights @ targets
    inverse = np.linalg.inv(basis.T * weights @ basis + 1e-7 * np.eye(basis.shape[1]))
    slopes = inverse @ (basis.T * weights @ targets)
    # The sandwich estimate, since the noise is often greatest at the extremes.
    influence, residuals = inverse @ basis.T * weights, targets - basis @ slopes
    errors = np.sqrt(influence**2 @ residuals**2) + 1e-6
    slopes, errors = (part.reshape(len(KNOTS) - 1, table.shape[1], -1) for part in (slopes, errors))
    outer, inner = slopes[[0, -1]], slopes[[1, -2]]
    is_clear = np.abs(outer) > CLEARLY * errors[[0, -1]]
    return outer * (is_clear & (np.abs(outer - inner) < BEND * np.abs(outer)))
