"""A Transformer encoder as a member of the mixture."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array

from ..._model import views
from ..._model.member import Forward, Member, Tables
from ..._model.views import Sequences
from ..._segments import ranks, row_numbers
from . import layers
from .architecture import Architecture
from .batch import Batch
from .encoding import encode, floats_per_row
from .weights import export, initialise, view

# Attention's scores take memory quadratic in a row's tokens: here, 1 GiB for four heads.
MAX_TOKENS = 8192
# The paper's read-out has as many weights as several rows have values, so rows share a pass.
PASS_ROWS = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class TransformerMember(Member):
    """What a Transformer is, whether it holds its weights or only their seed."""

    family = "transformer"

    architecture: Architecture
    tables: Tables
    tables_digest: int = 0  # tells the tables of one architecture apart
    seed: int | None = None  # if given, it and the scale give the starting weights
    scale: float = 1.0

    @property
    def team(self) -> Hashable:
        return self.kind, self.view, self.architecture, self.tables_digest

    def _description(self) -> dict[str, Any]:
        arch = self.architecture
        names = ["encoding", "readout", "layer_norm", "d_model", "d_readout", "n_tokens", "group"]
        if arch.n_layers:
            names += ["n_layers", "d_ff"]
        if arch.missing_flags:
            names += ["missing_flags"]
        if arch.has_attention:
            names += ["attention", "n_heads", "d_key"]
        description = {name: getattr(arch, name) for name in names}
        if "columns" in self.tables:
            description["columns"] = self.tables["columns"].tolist()
        return description

    def attention_shape(self, length: int) -> tuple[int, int, int, int]:
        arch = self.architecture
        if "columns" in self.tables:
            length = len(self.tables["columns"])
        n_tokens = math.ceil(min(length, arch.max_length or length) / arch.group)
        n_heads = 0 if arch.attention == "none" else arch.n_heads
        return arch.n_layers, n_heads, n_tokens, n_tokens

    def outputs(self, rows: Sequences, forward: Forward) -> Iterator[tuple[slice, Array]]:
        network = self.materialised()
        for _, part, values in network.team_outputs([network], rows, forward):
            yield part, values


@dataclass(frozen=True, kw_only=True, eq=False)
class Transformer(TransformerMember):
    weights: Array  # flat
    start: Array | None = None  # the starting weights; not saved if the seed gives them

    @property
    def initial_weights(self) -> Array:
        """The centre of its ball."""
        if self.start is not None:
            return self.start
        assert self.seed is not None
        return initialise(self.architecture, self.seed, self.scale)

    def to_save(self) -> Self:
        return self if self.seed is None else replace(self, start=None)

    def arrays(self, initial: bool) -> dict[str, Array]:
        return export(self.architecture, self.initial_weights if initial else self.weights)

    def weights_as(self, dtype: np.dtype) -> Array:
        """Writable, since numba would compile anew for a read-only array."""
        if dtype != np.float64:
            return np.require(self.weights, dtype, "W")
        return self.cached("doubles", lambda: self.weights.astype(np.float64))

    def batches(self, rows: Sequences) -> Iterator[tuple[slice, Batch]]:
        """The rows, encoded in chunks of bounded memory."""
        arch = self.architecture
        longest = int(rows.lengths.max(initial=0))
        if longest > MAX_TOKENS * arch.group and not arch.max_length:
            raise ValueError(
                f"A row has {longest} tokens, and this model reads at most "
                f"{MAX_TOKENS * arch.group}. Cut the row, or fit on rows of about its length."
            )
        floats = floats_per_row(arch, longest)
        if arch.has_paper_encoding:  # room for `PASS_ROWS`, within 16 times the usual memory
            floats = max(min(floats, views.CHUNK_FLOATS // PASS_ROWS), floats // 16)
        for part, chunk in rows.chunks(floats):
            yield part, encode(arch, self.tables, chunk)

    def team_outputs(
        self, team: Sequence["Transformer"], rows: Sequences, forward: Forward
    ) -> Iterator[tuple[int, slice, Array]]:
        wiring = layers.wire(self.architecture)
        flats = [network.weights_as(rows.values.dtype) for network in team]
        for part, batch in self.batches(rows):
            for place, weights in enumerate(flats):
                with np.errstate(all="ignore"):  # callers look for NaN
                    out = forward.outputs(wiring, weights, batch)
                yield place, part, out.astype(np.float64, copy=False)

    def fill_attention(self, out: Array, rows: Sequences) -> None:
        """The attention is read from the tape of the forward pass."""
        if not out.size:
            return
        arch = self.architecture
        weights = view(arch, self.weights_as(rows.values.dtype))
        for part, batch in self.batches(rows):
            with np.errstate(all="ignore"):
                outputs, tape = layers.forward(layers.wire(arch), weights, batch)
            for n, layer in enumerate(tape.layers):
                if arch.attention == "softmax":
                    _write_softmax(out[part, n], layer.attention, batch)
                else:
                    _write_winners(out[part, n], layer.winners, batch)
            out[part][np.isnan(outputs).any(axis=1)] = np.nan  # a winner among NaN means nothing


@dataclass(frozen=True, kw_only=True, eq=False)
class Composite(Member):
    """A member that is made of a Transformer and of what it stores from the training rows."""

    encoder: Transformer

    @abstractmethod
    def stored(self) -> dict[str, Array]: ...

    def arrays(self, initial: bool) -> dict[str, Array]:
        stored = {} if initial else {name: array.copy() for name, array in self.stored().items()}
        return self.encoder.arrays(initial) | stored

    def to_save(self) -> Self:
        return replace(self, encoder=self.encoder.to_save())

    def _description(self) -> dict[str, Any]:
        first_array = next(iter(self.stored().values()))
        return self.encoder._description() | {"n_stored": len(first_array)}


def _write_winners(out: Array, winners: Array, batch: Batch) -> None:
    """``out`` is (rows, h, query, key); ``winners`` is (T, h), counted over the whole batch."""
    sizes = np.diff(batch.row_bounds)
    row = row_numbers(sizes)[:, None]
    out[row, np.arange(out.shape[1]), ranks(sizes)[:, None], winners - batch.row_bounds[row]] = 1


def _write_softmax(out: Array, attention: Array, batch: Batch) -> None:
    """``attention`` is the flattened (key, rows, h, query), and not quite zero on padding."""
    sizes = np.diff(batch.row_bounds)
    longest = max(int(sizes.max()), 1)
    real = np.arange(longest) < sizes[:, None]
    attention = attention.reshape(longest, len(sizes), -1, longest).transpose(1, 2, 3, 0)
    out[:, :, :longest, :longest] = attention * (real[:, None, :, None] & real[:, None, None, :])
