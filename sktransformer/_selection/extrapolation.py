"""What a regressor says beyond its training range: a line where the data show one, else level."""

import numpy as np
from numpy import ndarray as Array

from .._data.constraints import Constraints
from .._data.examples import Examples
from .._data.hashing import digest
from .._model.domain import Domain, uncompressed
from .._model.losses import Loss, Squared
from .._model.views import TABLE

KNOTS = (0.0, 0.15, 0.5, 0.85, 1.0)  # quantiles; the outer segments are a column's extremes
MAX_COLUMNS = 100  # a wider table stays level; so does one with under eight rows for each column
SAMPLE_ROWS = 8192
CLEARLY = 4.0  # standard errors of an outer slope
BEND = 0.5  # by which fraction of itself it may differ from the next slope, and count as straight


def fit_domain(examples: Examples, is_code: Array, loss: Loss, tail: float) -> Domain:
    """No training row lies outside, so this changes no held-out answer, and may see every label."""
    low, high = ranges(examples, is_code)
    slopes = np.zeros((2, len(low), loss.n_outputs))
    sample = examples.subset(slice(SAMPLE_ROWS))
    table = sample.rows[TABLE].take(slice(None)).as_table()
    numbers = np.flatnonzero(np.isfinite(low) & ~np.isnan(table).all(axis=0))
    if 0 < len(numbers) <= min(MAX_COLUMNS, len(table) / 8):
        values = uncompressed(table[:, numbers], tail)
        slopes[:, numbers] = _outer_slopes(
            values, loss.expected(sample.targets), sample.row_weights
        )
    return make_domain(low, high, slopes * loss.temperature, tail)


def constrained(domain: Domain, constraints: Constraints | None) -> Domain:
    """Without the slopes that go against ``monotonic_cst``."""
    if constraints is None:
        return domain
    signs, is_hidden = constraints.widened(len(domain.low))
    is_wrong = is_hidden[:, None] & (signs[:, None] * domain.slopes <= 0)
    slopes = np.where(is_wrong, 0.0, domain.slopes)
    return make_domain(domain.low, domain.high, slopes, domain.tail)


def line_tail(loss: Loss, tail: float) -> float:
    """A line is drawn in the columns' own units only where the scores are in those of y.

    Other losses put the scores through an exponential, which must not be fed a far outlier.
    """
    return tail if isinstance(loss, Squared) else np.inf


def make_domain(low: Array, high: Array, slopes: Array, tail: float) -> Domain:
    return Domain(low, high, slopes, digest([low, high, slopes]), tail)


def ranges(examples: Examples, is_code: Array) -> tuple[Array, Array]:
    """Each column's extremes; none for codes."""
    low = np.full(len(is_code), np.nan)
    high = np.full(len(is_code), np.nan)
    for _, chunk in examples.rows[TABLE].chunks(len(is_code)):
        low = np.fmin(low, np.fmin.reduce(chunk.as_table()))
        high = np.fmax(high, np.fmax.reduce(chunk.as_table()))
    is_free = is_code | np.isnan(low)
    return np.where(is_free, -np.inf, low), np.where(is_free, np.inf, high)


def _outer_slopes(table: Array, targets: Array, weights: Array) -> Array:
    """(2, columns, C), from an additive model that is linear between the knots of each column."""
    knots = np.nanquantile(table, KNOTS, axis=0)
    table = np.where(np.isnan(table), knots[2], table)
    basis = table[:, None].clip(knots[:-1], knots[1:]).reshape(len(table), -1)
    basis = basis - weights @ basis
    targets = targets - weights @ targets
    inverse = np.linalg.inv(basis.T * weights @ basis + 1e-7 * np.eye(basis.shape[1]))
    slopes = inverse @ (basis.T * weights @ targets)
    # The sandwich estimate, since the noise is often greatest at the extremes.
    influence = inverse @ basis.T * weights
    residuals = targets - basis @ slopes
    errors = np.sqrt(influence**2 @ residuals**2) + 1e-6

    by_segment = len(KNOTS) - 1, table.shape[1], -1
    slopes = slopes.reshape(by_segment)
    errors = errors.reshape(by_segment)
    outer = slopes[[0, -1]]
    is_clear = np.abs(outer) > CLEARLY * errors[[0, -1]]
    is_straight = np.abs(outer - slopes[[1, -2]]) < BEND * np.abs(outer)
    return np.where(is_clear & is_straight, outer, 0.0)
