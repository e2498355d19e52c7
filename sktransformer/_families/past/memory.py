"""The rows of every series, in order of time, and which of them a later row may attend to."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..._data.panel import Place
from ..._data.seasons import LONG_SEASON, main_season
from ..._segments import changes

# Saved models rely on these.
N_RECENT = 14  # rows, that each row attends to
N_TURNS = 8  # of a season; of a long one, two, with the steps on either side
FAST_MEMORY = 1.0  # main seasons, over which the level is a mean ...
SLOW_MEMORY = 6.0  # ... and the slow level and the spread
LEAST_MEMORY = 8.0  # rows, where the season is shorter


class Running(NamedTuple):
    """For each row, means over it and the earlier rows of its series. None sees a later row."""

    level: Array  # (rows, values)
    slow_level: Array
    spread: Array  # the deviation around the slow level
    correlation: Array  # (rows, values), with the first target
    change: Array  # (rows, targets): the mean size of a step
    n_rows: Array  # (rows,)


class Keys(NamedTuple):
    """Places in a `Memory`."""

    rows: Array  # (n, keys); the first is the latest that a row may see; -1 for none
    is_real: Array  # (n, keys)
    misses: Array  # (n, keys) how many steps each lies from the time that was looked for


@dataclass(frozen=True, eq=False)
class Memory:
    series: Array  # (rows,) ascending
    times: Array  # (rows,) in steps from 0, ascending in each series
    values: Array  # (rows, values): the targets, and then the known columns that change
    running: Running
    sources: Array  # (rows,) places in the X of ``fit``
    seasons: list[float]

    @classmethod
    def of(
        cls, place: Place, values: Array, n_targets: int, sources: Array, seasons: list[float]
    ) -> "Memory":
        order = np.lexsort((place.times, place.series))
        series = place.series[order]
        memory = max(main_season(seasons), LEAST_MEMORY)
        running = _running(values[order], changes(series), memory, n_targets)
        values = values[order].astype(np.float32)
        return cls(series, place.times[order], values, running, sources[order], seasons)

    @cached_property
    def _turns(self) -> Array:
        """(3, seasonal keys): each one's season, how many turns back it is, and its shift."""
        turns: list[tuple[float, int, float]] = []
        for season in self.seasons:
            if season <= LONG_SEASON:
                turns += [(season, turn, 0) for turn in range(N_TURNS)]
            else:
                side = self.seasons[0] if season > self.seasons[0] else 1
                turns += [(season, turn, shift) for turn in (0, 1) for shift in (0, -side, side)]
        return np.array(turns, float).reshape(-1, 3).T

    @property
    def n_keys(self) -> int:
        return N_RECENT + self._turns.shape[1]

    @cached_property
    def _span(self) -> float:
        return float(self.times.max()) + 2

    @cached_property
    def _addresses(self) -> Array:
        """Ascending, so that one search serves all series."""
        return self.series * self._span + self.times

    def _count_before(self, series: Array, times: Array) -> Array:
        """The place of the series' first row that is not before this time."""
        return np.searchsorted(self._addresses, series * self._span + times.clip(0, self._span - 1))

    def latest(self, place: Place) -> Array:
        """The latest row that each may see, or -1."""
        last = self._count_before(place.series, place.times - place.distances + 0.5) - 1
        return np.where(self.series[last] == place.series, last, -1)

    def keys(self, place: Place) -> Keys:
        """The latest rows that each row may see, and those at its place in earlier seasons."""
        last = self.latest(place)[:, None]
        recent = last - np.arange(N_RECENT)

        season, turn, shift = self._turns
        times = place.times[:, None]
        first_turn = np.ceil((times - self.times[last.clip(0)] - 0.5) / season).clip(1)
        wanted = times - (first_turn + turn) * season + shift
        after = self._count_before(place.series[:, None], wanted - 0.5)
        seasonal = np.minimum(after, last)
        misses = np.abs(self.times[seasonal.clip(0)] - wanted)
        is_near = misses < np.maximum(season / 8, 0.5)

        rows = np.hstack([recent, seasonal])
        is_real = (rows >= 0) & (self.series[rows.clip(0)] == place.series[:, None])
        is_real[:, N_RECENT:] &= is_near
        rows = np.where(is_real, rows, -1)
        return Keys(rows, is_real, np.hstack([np.zeros(recent.shape), misses]))

    def recent(self, n_further: int) -> "Memory":
        """Only the rows that a later row could attend to, and so many before them."""
        last = np.searchsorted(self.series, self.series, side="right") - 1
        season, turn, shift = self._turns
        reach = np.max((turn + 1) * season - shift + 1, initial=0)
        in_seasons = self._count_before(self.series, self.times[last] - reach)
        is_kept = np.arange(len(last)) >= np.minimum(in_seasons, last - N_RECENT + 1) - n_further
        return replace(
            self,
            series=self.series[is_kept],
            times=self.times[is_kept],
            values=self.values[is_kept],
            running=Running(*(part[is_kept] for part in self.running)),
            sources=self.sources[is_kept],
        )


def _running(values: Array, is_first: Array, memory: float, n_targets: int) -> Running:
    """Values are taken from their series' first, so that a small spread is not lost in rounding."""
    first_rows = np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
    start = np.nan_to_num(values[first_rows])
    offsets = values - start
    steps = np.abs(np.diff(values[:, :n_targets], axis=0, prepend=np.nan))
    steps[is_first] = np.nan

    def mean(terms: Array, seasons: float) -> Array:
        return _decaying_means(terms, is_first, math.exp(-1 / (seasons * memory)))

    slow = mean(offsets, SLOW_MEMORY)
    spread = np.sqrt(np.maximum(mean(offsets**2, SLOW_MEMORY) - slow**2, 0))
    level = mean(offsets, FAST_MEMORY)
    residuals = offsets - level
    sizes = np.sqrt(mean(residuals**2, SLOW_MEMORY))
    correlation = mean(residuals * residuals[:, :1], SLOW_MEMORY) / (sizes * sizes[:, :1] + 1e-20)
    count = 1 + np.arange(len(values)) - first_rows
    change = mean(steps, FAST_MEMORY)
    parts = start + level, start + slow, spread, correlation, change, count
    return Running(*(part.astype(np.float32) for part in parts))


def _decaying_means(terms: Array, is_first: Array, decay: float) -> Array:
    """Exponentially weighted, along each series. Gaps are skipped; 0 until there is a term.

    Each pass doubles how far the sums reach, so no loop runs over the series.
    """
    sums = np.hstack([np.nan_to_num(terms), ~np.isnan(terms)])
    factors = np.where(is_first, 0.0, decay)  # from a row's sum to the one `reach` rows later
    reach = 1
    while factors.max() > 1e-9:
        sums[reach:] += factors[reach:, None] * sums[:-reach]
        factors[reach:] *= factors[:-reach].copy()
        reach *= 2
    totals, counts = np.hsplit(sums, 2)
    return totals / np.maximum(counts, 1e-30)
