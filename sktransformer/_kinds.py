"""The practical preset's kinds of network, chosen from the shape of the data."""

import math
from dataclasses import dataclass
from typing import Any

from ._training.augmentation import Augmentation

# Fields of `Architecture` and `Recipe`, by name.
Kind = dict[str, Any]


@dataclass(frozen=True)
class Shape:
    """All that the defaults know about the training data."""

    n_rows: int  # distinct
    length: int  # of the longest row
    n_channels: int
    n_outputs: int
    is_ragged: bool
    has_missing: bool
    smoothness: float  # correlation of neighbouring tokens


def practical_kinds(shape: Shape, encoding: str | None) -> list[Kind]:
    """The kinds for this data, the most general first; given an encoding, the kinds with it."""
    length, d = shape.length, shape.n_channels
    steps = int(min(40 * math.sqrt(shape.n_rows), 20_000))
    common = dict(
        n_layers=1,
        d_model=32,
        d_key=8,
        d_ff=64,
        d_readout=64,
        layer_norm=True,
        n_steps=steps,
        batch_size=32,
        learning_rate=0.006,
        weight_decay=0.1,
        label_smoothing=0.1,
        temperature=2.0,
    )

    def grouped(n: int) -> Kind:
        group = -(-length // n)
        return dict(group=group, window=group, stride=group)

    table = d == 1 and not shape.is_ragged
    flat = (
        common
        | grouped(8)
        | dict(
            kind="flat",
            encoding="linear",
            readout="flatten",
            per_position=table,
            augmentation=Augmentation(noise=0.2),
        )
    )
    bins = (
        common
        | grouped(8)
        | dict(
            kind="bins",
            encoding="bins",
            n_bins=8,
            readout="flatten",
            per_position=table,
            augmentation=Augmentation(dropout=0.1),
        )
    )
    sets = (
        common
        | grouped(64)
        | dict(
            kind="set",
            encoding="linear",
            readout="max",
            n_layers=2,
            layer_norm=False,
            positional=table,
            label_smoothing=0.0,
        )
    )
    stride = -(-length // 96)
    widest = max(0.2 * length / 8, 1)
    window = common | dict(
        kind="window",
        encoding="window",
        readout="max",
        window=9,
        dilations=tuple(sorted({round(widest ** (i / 3)) for i in range(4)})),
        stride=stride,
        group=stride * -(-length // (8 * stride)),
        n_filters=64,
        whiten=d <= 3,
        batch_size=16,
        n_steps=2 * steps,
        learning_rate=0.015,
        augmentation=Augmentation(shift=0.1, stretch=0.2, gain=0.1),
    )
    if d > 32:
        window |= dict(window=3, dilations=(1,), augmentation=Augmentation(noise=0.2))
    kinds = [flat] + [window] * (length >= 12) + [bins] * (d <= 8) + [sets] * (not table)
    if encoding is None:
        return kinds
    return {"window": [window], "bins": [bins]}.get(encoding, [flat])
