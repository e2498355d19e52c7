"""A Transformer that is still at its random start, and so needs only its seed.

The paper's networks have a start of their own. Such a network is useful to the outer weights only
if it differs from the others and is as large as the truncation. So its read-out looks mostly at a
few coordinates of the input, and its outputs may be centred and scaled on the training rows. Saved
models rely on every number in this file.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray as Array

from ..._splitmix import uniform
from .architecture import Architecture
from .network import Transformer, TransformerMember
from .weights import GAINS, initialise, n_weights, view

MAX_COORDINATES = 3  # of the input, that a read-out looks at
MAX_MATERIALISED = 512  # while more networks have weight, they stay seeds and only w moves


@dataclass(frozen=True, kw_only=True, eq=False)
class Seeded(TransformerMember):
    seed: int
    # For the paper's start: from 0, where the read-out looks at all coordinates alike, to 1.
    focus: float | None = None
    calibration: Array | None = None  # (2, C): each output's factor, and then its bias

    def materialised(self) -> Transformer:
        arch = self.architecture
        shared: dict[str, Any] = {f.name: getattr(self, f.name) for f in fields(TransformerMember)}
        if self.focus is None:
            flat = initialise(arch, self.seed, self.scale)
            return Transformer(**shared, weights=flat, start=flat)
        shared["seed"] = None  # it no longer gives the start
        flat = _start(arch, self.seed, self.scale, self.focus)
        if self.calibration is not None:
            w = view(arch, flat)
            w.readout_output[:] *= self.calibration[0]
            w.readout_output_bias[:] = self.calibration[1]
        return Transformer(**shared, weights=flat, start=flat)

    def arrays(self, initial: bool) -> dict[str, Array]:
        return self.materialised().arrays(initial)

    def template(self) -> tuple[Hashable, dict[str, Any]]:
        distinct: dict[str, Any] = {"seed": np.uint64(self.seed), "n_steps": np.int32(self.n_steps)}
        if self.calibration is not None:
            distinct["calibration"] = self.calibration
        domain_key = self.domain.key if self.domain else None
        shared = self.radius, self.scale, self.focus, domain_key
        return (self.team, shared, len(distinct)), distinct

    def calibrated(self, outputs: Array, deviation: float) -> "Seeded":
        """Given its (n, C) outputs so far, make their mean 0 and their deviation this."""
        spread = outputs.std(axis=0)
        factor = np.where(spread > 1e-4 * self.scale, deviation / np.maximum(spread, 1e-30), 1)
        calibration = np.array([factor, -factor * outputs.mean(axis=0)], np.float32)
        return replace(self, calibration=calibration)


def as_transformer(member: object) -> Transformer:
    """For the solvers that move a Transformer's weights."""
    assert isinstance(member, Seeded | Transformer)
    return member.materialised() if isinstance(member, Seeded) else member


def _start(arch: Architecture, seed: int, scale: float, focus: float) -> Array:
    deviations = _deviations(arch, scale, focus)
    numbers = uniform(seed, len(deviations) + 1 + MAX_COORDINATES * (1 + arch.d_readout))
    flat = numbers[: len(deviations)] * deviations
    # The other numbers say how many coordinates the read-out looks at, which, and how.
    rest = numbers[len(deviations) :]
    draws = (rest[: 1 + MAX_COORDINATES] + 1.0) / 2  # in [0, 1)
    slopes = rest[1 + MAX_COORDINATES :].reshape(-1, arch.d_readout)
    count = 1 + int(draws[0] * MAX_COORDINATES)
    hidden = view(arch, flat).readout_hidden
    for draw, row in zip(draws[1 : 1 + count], slopes, strict=False):
        slot, channel = divmod(int(float(draw) * arch.n_slots * arch.n_channels), arch.n_channels)
        hidden[slot * arch.d_model + channel] += row * np.float32(
            scale * focus * math.sqrt(3 / count)
        )
    return flat


@lru_cache(4)
def _deviations(arch: Architecture, scale: float, focus: float) -> Array:
    """What turns numbers uniform on [-1, 1) into the dense part of the weights."""
    flat = np.zeros(n_weights(arch), np.float32)
    for name, array in view(arch, flat)._asdict().items():
        if array.size and not name.endswith("_bias"):
            quiet = 1 - 0.9 * focus if name in ("qkv", "ffn_output", "readout_hidden") else 1
            array[...] = scale * quiet * GAINS.get(name, 1.0) * math.sqrt(3 / array.shape[-2])
    view(arch, flat).readout_hidden_bias[:] = 1.5 * scale * focus
    return flat
