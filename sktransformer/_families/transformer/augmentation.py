"""Random changes to the training rows, drawn anew for every batch."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from ..._model.views import Sequences
from ..._segments import common_size, ranks


@dataclass(frozen=True)
class Augmentation:
    """How much of each change; 0 switches it off."""

    shift: float = 0.0  # in time, as a share of the row's length
    stretch: float = 0.0  # in time, about the row's middle
    gain: float = 0.0  # deviation of a factor for each row and channel
    noise: float = 0.0  # deviation, added to each value

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __call__(self, rows: Sequences, rng: np.random.Generator) -> Sequences:
        """Change packed float32 rows, which hold no codes, and whose values may be overwritten."""
        values = self._resample(rows, rng) if self.shift or self.stretch else rows.values
        if self.gain:
            factors = 1 + _uniform(rng, (len(rows.lengths), values.shape[1]), self.gain)
            values *= np.repeat(factors, rows.lengths, axis=0)
        if self.noise:
            values += _uniform(rng, values.shape, self.noise)
        return rows._replace(values=values)

    def _resample(self, rows: Sequences, rng: np.random.Generator) -> Array:
        """Read each row at shifted, stretched times, by linear interpolation."""
        times, starts = self._draw_times(rows, rng)
        floors = np.floor(times)
        fractions = (times - floors).ravel()
        earlier = (floors.astype(np.intp) + starts).ravel()
        later = earlier + (fractions > 0)  # never past the row's end, where the fraction is 0
        before = rows.values.take(earlier, axis=0)
        values = rows.values.take(later, axis=0)
        # before + fraction * (after - before), in place
        values -= before
        values *= fractions[:, None]
        values += before
        return values

    def _draw_times(self, rows: Sequences, rng: np.random.Generator) -> tuple[Array, Array]:
        """For each token, the time in its row at which to read, and where that row starts.

        They are (rows, l) and (rows, 1) if the rows are equally long, and otherwise (tokens,).
        """
        lengths = rows.lengths
        last = lengths - 1
        speed = 1 + rng.uniform(-self.stretch, self.stretch, len(lengths))
        shift = rng.uniform(-self.shift, self.shift, len(lengths))
        origin = last * ((1 - speed) / 2 + shift)  # so that the stretch is about the middle
        warps = np.array([origin, speed, last], np.float32)  # (3, rows)

        length = common_size(lengths)
        if length:  # broadcasting is quicker than repeating
            warps = warps[:, :, None]
            starts = rows.starts[:, None]
            steps = np.arange(length)
        else:
            warps = warps.repeat(lengths, axis=1)
            starts = rows.starts.repeat(lengths)
            steps = ranks(lengths)
        origin, speed, last = warps
        times = origin + speed * steps.astype(np.float32)
        return np.minimum(np.maximum(times, 0), last), starts


def _uniform(rng: np.random.Generator, shape: tuple[int, ...], deviation: float) -> Array:
    """Centred noise; uniform, since that is several times quicker to draw than normal."""
    noise = rng.random(shape, np.float32)
    noise -= 0.5
    noise *= deviation * 12**0.5  # a uniform number of range 1 has a variance of 1 / 12
    return noise
