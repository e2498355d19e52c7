"""Pairs of columns that nearly follow a straight line, and each row's distance from that line.

A bill and its payment, or two ratios of one balance sheet, agree in most rows. What matters is
where they do not, and that is too small for a network to find among the values themselves.
The line is fitted, so neither column's unit matters. No label is used.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.stats import rankdata

from .._model.domain import uncompressed, uncompressed_definition
from .discreteness import MAX_DISCRETE_VALUES

# These four bound the time of the search, and the width that it adds.
SEARCH_ROWS = 512
MAX_COLUMNS = 256
MAX_PAIRS = 256
MAX_DIFFERENCES = 24
MIN_POINTS = 100  # with fewer, some line passes close to a quarter of them by chance
MIN_CORRELATION = 0.5  # of the ranks, for a pair to be tried
N_LINES = 48  # through two points each; if a third of the points are on a line, one finds it
CLOSE = 0.01  # of a column's spread; a quarter of the points must be this close to the line
ROUNDING = 1e-5  # relative; a smaller distance comes from float32, and counts as none


class _Line(NamedTuple):
    """``x[first]`` is about ``slope * x[second] + intercept``."""

    closeness: float
    first: int
    second: int
    slope: float
    intercept: float


@dataclass(frozen=True)
class Differences:
    """Each array has an entry for each pair, as in `_Line`."""

    first: Array
    second: Array
    slopes: Array
    intercepts: Array
    scales: Array  # the typical distance of the rows that are off the line
    tail: float  # as in `uncompressed`

    def values(self, table: Array) -> Array:
        """(n, pairs). They grow logarithmically, since distances span orders of magnitude."""
        first = uncompressed(table[:, self.first], self.tail)
        on_line = uncompressed(table[:, self.second], self.tail) * self.slopes
        distances = _beyond_rounding(np, first, on_line, self.intercepts)
        return np.arcsinh(distances / self.scales)

    def definition(self, xp: Any, table: Any) -> Any:
        """`values` as dense array code."""
        first = uncompressed_definition(xp, xp.columns(table, self.first), self.tail)
        second = uncompressed_definition(xp, xp.columns(table, self.second), self.tail)
        z = _beyond_rounding(xp, first, second * self.slopes, self.intercepts) / self.scales
        size = xp.log(xp.abs(z) + xp.sqrt(z * z + 1))
        return xp.where(z < 0, -size, size)


def _beyond_rounding(xp: Any, first: Any, on_line: Any, intercepts: Array) -> Any:
    distances = first - on_line - intercepts
    rounding = ROUNDING * (xp.abs(first) + xp.abs(on_line) + np.abs(intercepts))
    shrunk = distances - xp.where(distances < 0, -rounding, rounding)
    return xp.where(xp.abs(distances) <= rounding, 0.0, shrunk)


def find_differences(table: Array, candidates: Array, tail: float) -> Differences | None:
    """From standardised rows in a random order, and the places of their quantities."""
    sample = uncompressed(table[:SEARCH_ROWS], tail)
    lines = [_fit_line(sample, *pair) for pair in _correlated_pairs(sample, candidates)]
    component = np.arange(table.shape[1])  # a pair within one would add nothing to those chosen
    chosen: list[_Line] = []
    scales = []
    for line in sorted(line for line in lines if line and line.closeness < CLOSE):
        if component[line.first] == component[line.second]:
            continue
        component[component == component[line.second]] = component[line.first]
        first = uncompressed(table[:, line.first], tail)
        on_line = uncompressed(table[:, line.second], tail) * line.slope
        sizes = np.abs(_beyond_rounding(np, first, on_line, np.array(line.intercept)))
        if (sizes > 0).any() and len(chosen) < MAX_DIFFERENCES:  # else one is the other's copy
            chosen.append(line)
            scales.append(np.median(sizes[sizes > 0]))
    if not chosen:
        return None
    _, firsts, seconds, slopes, intercepts = map(np.array, zip(*chosen, strict=True))
    return Differences(firsts, seconds, slopes, intercepts, np.array(scales), tail)


def _correlated_pairs(sample: Array, candidates: Array) -> list[tuple[int, int]]:
    n_values = (np.diff(np.sort(sample[:, candidates], axis=0), axis=0) > 0).sum(axis=0) + 1
    columns = candidates[n_values > MAX_DISCRETE_VALUES][:MAX_COLUMNS]
    if len(columns) < 2:
        return []
    ranks = rankdata(np.nan_to_num(sample[:, columns]), axis=0)
    firsts, seconds = np.triu_indices(len(columns), 1)
    correlations = np.abs(np.corrcoef(ranks.T)[firsts, seconds])
    best = np.argsort(-correlations, kind="stable")[:MAX_PAIRS]
    best = best[correlations[best] > MIN_CORRELATION]
    return list(zip(columns[firsts[best]].tolist(), columns[seconds[best]].tolist(), strict=True))


def _fit_line(sample: Array, first: int, second: int) -> _Line | None:
    """The line with the least lower quartile of distances, as in least median of squares.

    Each value of either column counts once. Else a level line through a common one would win.
    """
    points = sample[:, [first, second]]
    points = points[~np.isnan(points).any(axis=1)]
    for axis in range(2):
        points = points[np.sort(np.unique(points[:, axis], return_index=True)[1])]
    if len(points) < MIN_POINTS:
        return None
    y, x = points.T
    starts = np.arange(N_LINES)
    slopes = (y[starts + N_LINES] - y[starts]) / (x[starts + N_LINES] - x[starts])
    intercepts = y[starts] - slopes * x[starts]
    distances = np.abs(y - slopes[:, None] * x - intercepts[:, None])  # (lines, points)
    quarter = len(points) // 4
    spreads = np.minimum(_spread(y), np.abs(slopes) * _spread(x))
    closeness = np.partition(distances, quarter, axis=1)[:, quarter] / spreads
    best = int(closeness.argmin())

    # Two points give a line only as exact as they are far apart, so fit all that are on it.
    is_on_line = distances[best] <= max(closeness[best], ROUNDING) * spreads[best]
    slope, intercept = np.polyfit(x[is_on_line], y[is_on_line], 1)
    # All exact lines tie, so that rounding does not decide their order.
    return _Line(round(float(closeness[best]), 4), first, second, slope, intercept)


def _spread(values: Array) -> float:
    ordered = np.sort(values)
    return float(ordered[3 * len(values) // 4] - ordered[len(values) // 4])
