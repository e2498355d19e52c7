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
        lengths, last = rows.lengths, rows.lengths - 1
        speed = 1 + rng.uniform(-self.stretch, self.stretch, len(last))
        origin = last * ((1 - speed) / 2 + rng.uniform(-self.shift, self.shift, len(last)))
        own, starts = np.array([origin, speed, last], np.float32), rows.starts
        if length := common_size(lengths):
            own, starts, steps = own[:, :, None], starts[:, None], np.arange(length)
        else:
            own, starts, steps = own.repeat(lengths, 1), starts.repeat(lengths), ranks(lengths)
        times = np.minimum(np.maximum(own[0] + own[1] * steps.astype(np.float32), 0), own[2])
        whole = np.floor(times)
        earlier, past = (whole.astype(np.intp) + starts).ravel(), (times - whole).ravel()
        before, values = (rows.values.take(at, axis=0) for at in (earlier, earlier + (past > 0)))
        values -= before
        values *= past[:, None]
        values += before
        return values


def _uniform(rng: np.random.Generator, shape: tuple[int, ...], deviation: float) -> Array:
    """Centred noise; uniform, since that is several times quicker to draw than normal."""
    noise = rng.random(shape, np.float32)
    noise -= 0.5
    noise *= deviation * 12**0.5
    return noise
