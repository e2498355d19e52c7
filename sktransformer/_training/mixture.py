"""Networks as plain data, and the mixture's output."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from types import ModuleType
from typing import Any, TypedDict

import numpy as np
from numpy import ndarray as Array

from .._network.architecture import Architecture
from .._network.batch import Batch, Sequences
from .._network.encoding import Tables, encode, floats_per_row
from .._network.model import wire
from .._network.weights import initialise, multiply_adds
from .augmentation import Augmentation

# The working memory of one chunk of rows, in floats.
CHUNK_FLOATS = 1 << 20
# Attention's scores take memory quadratic in a row's tokens: here, 1 GiB for four heads.
MAX_TOKENS = 8192


class Network(TypedDict):
    """One member of the mixture, as it is saved."""

    architecture: dict[str, Any]
    tables: Tables
    weights: Array
    initial_weights: Array
    radius: float
    n_steps: int  # taken


@dataclass(frozen=True)
class Recipe:
    """How to make and train networks of one kind."""

    architecture: Architecture
    tables: Tables
    init_scale: float
    radius: float
    n_steps: int
    learning_rate: float | None  # None lets "pgd" find its own
    batch_size: int
    weight_decay: float = 0.0
    # Under "adam", outputs are divided by this in the network's own loss. Outer weights can soften
    # a prediction but never sharpen it, so networks are trained to be somewhat too sharp.
    temperature: float = 1.0
    augmentation: Augmentation = field(default_factory=Augmentation)

    @property
    def work(self) -> int:
        """The multiply-adds of one network's forward passes under "adam"."""
        return self.n_steps * self.batch_size * multiply_adds(self.architecture)

    def start(self, rng: np.random.Generator) -> Network:
        initial = initialise(self.architecture, self.init_scale, rng)
        return Network(
            architecture=asdict(self.architecture),
            tables=self.tables,
            weights=initial,
            initial_weights=initial,
            radius=self.radius,
            n_steps=0,
        )


def batches(a: Architecture, tables: Tables, rows: Sequences) -> Iterator[tuple[slice, Batch]]:
    """The rows, encoded in chunks of bounded memory."""
    longest = int(rows.lengths.max(initial=0))
    if longest > MAX_TOKENS * a.group:
        raise ValueError(
            f"A row has {longest} tokens, and this model reads at most {MAX_TOKENS * a.group}. "
            "Cut the row, or fit on rows of about its length."
        )
    size = max(CHUNK_FLOATS // floats_per_row(a, longest), 1)
    for start in range(0, len(rows.lengths), size):
        part = slice(start, start + size)
        yield part, encode(a, tables, rows.take(part))


def by_kind(networks: Sequence[Network]) -> Iterator[tuple[Architecture, Tables, list[int]]]:
    """The networks that share an encoding, which then needs computing only once.

    The order of the kinds does not depend on which networks are present, nor then do sums.
    """
    members: dict[tuple, list[int]] = {}
    for k, network in enumerate(networks):
        members.setdefault(tuple(network["architecture"].items()), []).append(k)
    for fields, group in sorted(members.items(), key=lambda item: repr(item[0])):
        yield Architecture(**dict(fields)), networks[group[0]]["tables"], group


def truncated_outputs(
    engine: ModuleType, networks: Sequence[Network], rows: Sequences, beta: float
) -> Iterator[tuple[int, slice, Array]]:
    """Each network's number, a slice of the rows, and its truncated (rows, C) outputs there."""
    for a, tables, group in by_kind(networks):
        # Copies, since numba would compile anew for a read-only array.
        copies = [networks[k]["weights"].astype(rows.values.dtype) for k in group]
        for part, batch in batches(a, tables, rows):
            for k, weights in zip(group, copies, strict=True):
                with np.errstate(all="ignore"):  # callers look for NaN
                    out = engine.outputs(wire(a), weights, batch)
                yield k, part, out.astype(np.float64).clip(-beta, beta)


def network_outputs(
    engine: ModuleType, networks: Sequence[Network], rows: Sequences, beta: float
) -> Array:
    """(n, K, C)."""
    out = np.empty((len(rows.lengths), len(networks), networks[0]["architecture"]["n_outputs"]))
    for k, part, values in truncated_outputs(engine, networks, rows, beta):
        out[part, k] = values
    return out


def mixture_outputs(
    engine: ModuleType, networks: Sequence[Network], w: Array, rows: Sequences, beta: float
) -> Array:
    """(n, C). Networks without weight are skipped."""
    out = np.zeros((len(rows.lengths), networks[0]["architecture"]["n_outputs"]))
    active = np.flatnonzero(w).tolist()
    for k, part, values in truncated_outputs(engine, [networks[k] for k in active], rows, beta):
        out[part] += w[active[k]] * values
    return out


@dataclass(frozen=True)
class Problem:
    """What a solver is asked for."""

    recipes: list[Recipe]  # one for each kind, the most general first
    existing: list[Network]  # from an earlier fit; they stay as they are
    seeds: list[int]  # one for each network, the existing ones included
    beta: float
    early_stopping: bool
    engine: str


@dataclass(frozen=True)
class Solution:
    networks: list[Network]
    outer_weights: Array
    loss_curve: Array
    outer_weights_path: Array | None = None


def divergence(learning_rate: float | None) -> ValueError:
    rate = "'auto'" if learning_rate is None else f"{learning_rate:g}"
    return ValueError(
        f"Training diverged with learning_rate={rate}: the loss overflowed or never fell. Lower "
        "learning_rate or init_scale, or use standardize=True if X has very large values."
    )
