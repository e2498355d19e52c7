"""A network that forecasts a row from the earlier rows of its series."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array

from ..._data.panel import Place
from ..._model.member import Forward, Member
from ..._model.views import PAST, Sequences, Views
from . import network
from .features import Batch, Encoder
from .memory import Keys, Memory

CHUNK_ROWS = 512
MAX_LOG_NOISE = 6.0
WIDENING = 0.5  # no error was measured beyond the horizon, so the noise grows there as a walk's


@dataclass(frozen=True, kw_only=True, eq=False)
class PastAttention(Member):
    family = "past attention"

    memory: Memory
    encoder: Encoder
    sizes: network.Sizes
    horizon: int
    weights: Array  # flat
    seed: int  # of the starting weights
    temperature: float  # its outputs are this many times its forecast

    @property
    def initial_weights(self) -> Array:
        return network.initialise(self.sizes, self.seed)

    @property
    def stores(self) -> str:
        n_series = len(np.unique(self.memory.series))
        return (
            f"the names of {n_series} series, and their latest {len(self.memory.series)} rows: "
            "the times, the targets, and the columns that change"
        )

    @property
    def team(self) -> Hashable:
        return self.family

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        for _, part, values in self.team_outputs([self], rows, forward):
            yield part, values

    def team_outputs(
        self, team: Sequence[Self], rows: Sequences, forward: Forward
    ) -> Iterator[tuple[int, slice, Array]]:
        for part, _, batch in self._batches(rows):
            for place, member in enumerate(team):
                scores = batch.base + batch.gain * member._forward(batch)[0]
                yield place, part, self.temperature * scores

    def noise(self, rows: Sequences) -> Array:
        """(n, C): how far from its forecast it expects each target to lie."""
        place = Place.of(rows)
        noise = np.empty((len(place.times), self.sizes.n_outputs))
        for part, keys, batch in self._batches(rows):
            logarithm = self._forward(batch)[1]
            distances = (place.times[part] - self.memory.times[keys.rows[:, 0]])[:, None]
            beyond = np.maximum(distances * keys.is_real[:, :1] / self.horizon, 1)
            relative = np.exp(logarithm.clip(-MAX_LOG_NOISE, MAX_LOG_NOISE))
            noise[part] = batch.spread * relative * beyond**WIDENING
        return noise

    @property
    def sources(self) -> Array:
        return self.memory.sources

    def attention_to_rows(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        """The mean over the heads, each by how much it counts in the forecast."""
        for part, keys, batch in self._batches(rows):
            tape = self._forward(batch)[2]
            factors = tape.factors.reshape(len(keys.rows), self.sizes.n_heads, -1)
            counts = np.abs(factors).sum(axis=2) + 1e-12
            means = (counts[:, None] @ tape.attention)[:, 0] / counts.sum(axis=1, keepdims=True)
            attention = np.zeros((len(means), len(self.sources)))
            np.add.at(attention, (np.arange(len(means))[:, None], keys.rows), means * keys.is_real)
            yield part, attention

    def arrays(self, initial: bool) -> dict[str, Array]:
        weights = network.view(self.sizes, self.initial_weights if initial else self.weights)
        return {f"past_{name}": array.T.copy() for name, array in weights._asdict().items()}

    def _description(self) -> dict[str, Any]:
        return {
            "attention": "softmax",
            "n_heads": self.sizes.n_heads,
            "d_model": self.sizes.d_query,
            "d_key": self.sizes.d_key,
            "d_readout": self.sizes.d_readout,
            "n_stored": len(self.sources),
        }

    def _batches(self, rows: Sequences) -> Iterator[tuple[slice, Keys, Batch]]:
        for start in range(0, len(rows.lengths), CHUNK_ROWS):
            part = slice(start, start + CHUNK_ROWS)
            place = Place.of(rows.select(part))
            keys = self.memory.keys(place)
            yield part, keys, self.encoder.batch(self.memory, place, keys, np.float64)

    def _forward(self, batch: Batch) -> tuple[Array, Array, network.Tape]:
        weights = network.view(self.sizes, self.weights.astype(np.float64))
        return network.forward(self.sizes, weights, batch)


def count_forgotten(networks: Sequence[Member], rows: Views) -> int:
    """The rows whose past was known in ``fit``, but is too old to have been kept."""
    memory = next((one.memory for one in networks if isinstance(one, PastAttention)), None)
    if memory is None:
        return 0
    place = Place.of(rows[PAST])
    first = np.searchsorted(memory.series, place.series).clip(max=len(memory.series) - 1)
    was_cut = (memory.series[first] == place.series) & (memory.running.n_rows[first] > 1)
    return int(np.sum(was_cut & (place.times <= memory.times[first])))
