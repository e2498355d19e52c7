"""What the network reads of a row and of its keys, all relative to the series' level and spread."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..._columns.levels import FALLBACK
from ..._data.panel import Place
from ..._model.losses import MEAN_LINKS
from .memory import N_RECENT, Keys, Memory, Running

# Saved models rely on these.
N_FORMS = 4  # in which a key offers its targets; see `Encoder._of_keys`
TAIL = 4.0  # relative values grow only logarithmically beyond about this
SHORT_SPREAD = 0.3  # of its size, is the spread of a series of one row
ENOUGH_PAST = 6  # rows
LONG_PAST = 100  # rows; the network is not told of more
LOG_FLOOR = 0.25  # of the level, is added to a count before its logarithm is taken


class Batch(NamedTuple):
    """The network's input, and how its output becomes scores."""

    query: Array  # (n, features)
    levels: Array  # (n, codes): rows of the embedding
    keys: Array  # (n, keys, features); the first features are the values that a head returns
    is_real: Array  # (n, keys)
    base: Array  # (n, C) the scores where the network says 0 ...
    gain: Array  # (n, C) ... and what each unit of its output adds
    spread: Array  # (n, C) of the targets


class _Now(NamedTuple):
    """Each row's series, as it stands at the latest row that it may see."""

    running: Running
    level: Array  # (n, C) of the targets
    spread: Array
    gain: Array
    distance: Array  # (n, 1) in steps
    columns: Array  # (n, changing): the row's own values
    columns_spread: Array


@dataclass(frozen=True, eq=False)
class Encoder:
    link: str  # from a mean of the targets to the scores
    zero: Array  # (C,) the target that stands for y = 0
    centre: Array  # (C,) the level of a series without rows ...
    wide_spread: Array  # (C,) ... and its spread
    usual_spread: Array  # (C,) that of a series which has not varied yet
    numbers: Array  # the places in the table of the query's numbers
    ranges: Array  # (2, numbers), to which they are clipped
    codes: Array  # the places of its codes
    first_levels: Array  # each one's first row of the embedding
    is_lasting: Array  # for each, whether it stays the same along every series
    changing: Array  # the places of the columns that keys are compared in ...
    changing_codes: Array  # ... and for a code, the level that counts as 1; else NaN
    farthest: float  # the greatest distance in training

    @property
    def n_targets(self) -> int:
        return len(self.zero)

    @property
    def n_values(self) -> int:
        """How many of a key's features a head returns."""
        return N_FORMS * self.n_targets + len(self.changing) + 1

    def changing_values(self, table: Array) -> Array:
        values = table[:, self.changing]
        return np.where(np.isnan(self.changing_codes), values, values == self.changing_codes)

    def batch(self, memory: Memory, place: Place, keys: Keys, dtype: type) -> Batch:
        latest = keys.rows[:, 0]
        running = Running(*(part[latest].astype(dtype) for part in memory.running))
        level, spread = self._level_and_spread(memory, latest)
        columns_spread = running.spread[:, self.n_targets :]
        now = _Now(
            running=running,
            level=level.astype(dtype),
            spread=spread.astype(dtype),
            gain=self._gain(level, spread).astype(dtype),
            distance=np.where(latest >= 0, place.times - memory.times[latest], 1)[:, None],
            columns=self.changing_values(place.table).astype(dtype),
            columns_spread=np.where(columns_spread > 1e-6, columns_spread, 1),
        )
        blocks = self._of_keys(memory, place, keys, now)
        key_features: Array = np.concatenate(blocks, axis=2, dtype=dtype)
        key_features[np.isnan(key_features) | ~keys.is_real[..., None]] = 0

        has_past = keys.is_real[:, :1]
        of_past = [has_past, key_features[:, 0, : self.n_targets], *self._of_past(now)]
        phases = 2 * np.pi * (place.times[:, None] / np.array(memory.seasons) % 1)
        query = [
            np.where(has_past, np.hstack(of_past), 0),
            np.sin(phases),
            np.cos(phases),
            place.table[:, self.numbers].clip(*self.ranges),
        ]
        # Once a series has a past, its name and its other lasting levels could only mislead.
        is_hidden = self.is_lasting & has_past & (running.n_rows[:, None] >= ENOUGH_PAST)
        codes = np.where(is_hidden, FALLBACK, np.nan_to_num(place.table[:, self.codes]))
        return Batch(
            query=np.nan_to_num(np.hstack(query, dtype=dtype)),
            levels=codes.astype(np.intp) + self.first_levels,
            keys=key_features,
            is_real=keys.is_real,
            base=MEAN_LINKS[self.link](level)[0],
            gain=now.gain,
            spread=now.spread,
        )

    def _of_keys(self, memory: Memory, place: Place, keys: Keys, now: _Now) -> list[Array]:
        """Blocks of (n, keys, any) features. The first `n_values` are what a head returns."""
        C = self.n_targets
        dtype = now.level.dtype
        values = memory.values[keys.rows].astype(dtype)
        lags = (place.times[:, None] - memory.times[keys.rows]).astype(dtype)[..., None]
        ages = (lags - lags[:, :1]).clip(0)  # before the latest row
        differences = values[..., C:] - now.columns[:, None]
        differences = _softened(differences / now.columns_spread[:, None])

        # A key's *origin* lies as far before it as the latest row lies before the query.
        origins = keys.rows - np.rint(np.minimum(now.distance, self.farthest)).astype(np.intp)
        has_origin = (origins >= 0) & (memory.series[origins.clip(0)] == place.series[:, None])
        origins = np.where(has_origin, origins, keys.rows)

        def excess_over(others: Array) -> Array:
            return self._relative(values[..., :C], others.astype(dtype), now)

        plain = excess_over(now.level[:, None])
        features = [
            # Each key suggests four forecasts, all relative to the series' level:
            plain,  # its target;
            excess_over(memory.running.level[keys.rows, :C]),  # its excess over the level then;
            excess_over(memory.running.level[origins, :C]),  # and over that at its origin;
            plain[:, :1] + excess_over(memory.values[origins, :C]),  # the same change again.
            differences,
            np.log1p(ages) / 2 - 1,
            np.abs(differences),
            np.exp(-ages / 2),
            has_origin[..., None],
            np.minimum(keys.misses, 1)[..., None],
            np.broadcast_to(np.arange(memory.n_keys)[:, None] >= N_RECENT, lags.shape),
        ]
        for season in memory.seasons:
            turns = lags / season
            features.append(np.exp(-season * np.abs(turns - np.rint(turns))))
        return features

    def _of_past(self, now: _Now) -> list[Array]:
        """Blocks of (n, any) features of the query, that sum up its series."""
        C = self.n_targets
        running = now.running
        distance = np.minimum(now.distance, self.farthest)
        offsets = _softened((now.columns - running.level[:, C:]) / now.columns_spread)
        return [
            np.log1p(np.minimum(running.n_rows[:, None], LONG_PAST)) / 2 - 1,
            2 * np.log(distance) / np.log(self.farthest + 1) - 1,
            2 * distance / self.farthest - 1,
            self._relative(running.slow_level[:, None, :C], now.level[:, None], now)[:, 0],
            np.arcsinh((now.level - self.zero) / now.spread) - 1,
            np.log(now.spread / self.usual_spread) / 3,
            np.minimum(running.change / now.spread, 3) - 0.5,
            offsets,
            offsets * running.correlation[:, C:],  # the effect that each has had in this series
        ]

    def _relative(self, targets: Array, others: Array, now: _Now) -> Array:
        """How far (n, any, C) targets are above others, in units of the network's output."""
        if self.link == "log":
            floor = LOG_FLOOR * now.level[:, None]
            return np.log((targets + floor) / (others + floor)) / now.gain[:, None]
        return _softened((targets - others) / now.spread[:, None])

    def scales(self, memory: Memory, latest: Array) -> tuple[Array, Array]:
        """The base and the gain of `Batch`, for rows that see up to these rows of the memory."""
        level, spread = self._level_and_spread(memory, latest)
        return MEAN_LINKS[self.link](level)[0], self._gain(level, spread)

    def _level_and_spread(self, memory: Memory, latest: Array) -> tuple[Array, Array]:
        """Of the targets. A short series cannot show its spread, nor that a count is always 0."""
        level = memory.running.level[latest, : self.n_targets].astype(np.float64)
        spread = memory.running.spread[latest, : self.n_targets].astype(np.float64)
        count = np.where(latest >= 0, memory.running.n_rows[latest], 0)[:, None]
        prior_share = 1 / (1 + count)
        if self.link == "logit":
            level = level + (self.centre - level) * np.maximum(prior_share, 0.05)
            return level, np.full_like(spread, 0.5)
        sizes = SHORT_SPREAD * (level - self.zero)
        has_varied = spread > 1e-4 * np.abs(sizes) + 1e-7
        own = np.sqrt(spread**2 + (sizes * prior_share) ** 2)
        is_sized = has_varied | (np.abs(sizes) > 1e-6)
        of_zeros = self.usual_spread * np.sqrt(prior_share)  # as if one more row had been usual
        spread = np.where(count > 0, np.where(is_sized, own, of_zeros), self.wide_spread)
        level = np.where(count > 0, level, self.centre)
        if self.link == "log":
            level = np.maximum(level, spread / 10)
        return level, spread

    def _gain(self, level: Array, spread: Array) -> Array:
        if self.link == "identity":
            return spread
        if self.link == "log":
            return spread / np.hypot(level, spread)
        return np.ones_like(level)


def _softened(values: Array) -> Array:
    return TAIL * np.arcsinh(values / TAIL)
