"""The practical preset's kinds of network, chosen from the shape of the data.

``examples/benchmarks/ablation.py`` measures what each kind and setting is worth.
"""

import math
from dataclasses import dataclass
from typing import Any

from ._training.augmentation import Augmentation

# Fields of `Architecture` and `Recipe`, by name.
Kind = dict[str, Any]

COMMON: Kind = {
    "n_layers": 1,
    "d_model": 32,
    "d_key": 8,
    "d_ff": 64,
    "d_readout": 64,
    "layer_norm": True,
    "batch_size": 32,
    "learning_rate": 0.006,
    "weight_decay": 0.1,
    "label_smoothing": 0.1,
    "temperature": 2.0,
}


@dataclass(frozen=True)
class Shape:
    """All that the defaults know about the training data."""

    n_rows: int  # distinct
    length: int  # of the longest row
    mean_length: float
    n_channels: int
    n_outputs: int
    has_missing: bool
    has_common_units: bool  # all positions are on one scale, as in a series but few tables
    is_symbolic: bool  # no channel has more than two values, as with one-hot symbols
    smoothness: float  # the correlation of neighbouring tokens

    @property
    def is_table(self) -> bool:
        """Whether each position may mean something else."""
        return self.n_channels == 1 and self.mean_length == self.length

    @property
    def is_smooth(self) -> bool:
        """Whether it makes sense to interpolate between tokens."""
        return self.smoothness > 0.3 and not self.is_symbolic and not self.is_embedded

    @property
    def is_embedded(self) -> bool:
        """Whether tokens are long vectors that little resemble their neighbours, as words are."""
        return self.n_channels > 32 and self.smoothness < 0.6 and not self.is_symbolic


def practical_kinds(shape: Shape, encoding: str | None) -> list[Kind]:
    """The kinds for this data, the most promising first; given an encoding, those that have it."""
    if encoding == "fixed":
        return [_flat(shape)]
    if encoding == "bins":
        return [_bins(shape)]
    windows = [_motif(shape)] if not shape.is_smooth else [_window(shape)]
    if shape.is_smooth and shape.n_channels <= 3 and shape.length >= 16:
        windows.insert(0, _window(shape) | {"kind": "whitened window", "whiten": True})
    if encoding == "window":
        return windows

    if shape.is_embedded:
        kinds = [*windows, _set(shape)]
    else:
        kinds = [_flat(shape), _flat(shape) | {"kind": "decayed flat", "weight_decay": 1.0}]
        if shape.n_channels <= 4 and not shape.is_symbolic:
            kinds.insert(1, _bins(shape))
        if not shape.is_table and 1 < shape.mean_length <= 32:
            kinds.insert(1, _set(shape))
        if shape.has_common_units and shape.length >= 16 if shape.is_table else shape.length >= 6:
            is_series = shape.is_smooth and shape.length >= 16 and shape.smoothness > 0.6
            first = is_series or shape.mean_length < shape.length
            kinds = windows + kinds if first else kinds + windows
    return [kind for kind in kinds if encoding in (None, kind["encoding"])]


def _common(shape: Shape) -> Kind:
    return COMMON | {"n_steps": min(round(40 * math.sqrt(shape.n_rows)), 40_000)}


def _grouped(length: float, n_tokens: int) -> Kind:
    group = math.ceil(length / n_tokens)
    return {"group": group, "window": group, "stride": group}


def _flat(shape: Shape) -> Kind:
    """For rows that are aligned: the read-out knows where each token stands."""
    return {
        **_common(shape),
        **_grouped(shape.length, 8),
        "kind": "flat",
        "encoding": "linear",
        "readout": "flatten",
        "per_position": shape.is_table,
        "augmentation": Augmentation(noise=0.2),
    }


def _bins(shape: Shape) -> Kind:
    """For thresholds and skewed values, where trees do well."""
    return {
        **_flat(shape),
        "kind": "bins",
        "encoding": "bins",
        "n_bins": max(min(8, 4096 // (shape.length * shape.n_channels)), 2),
        "augmentation": Augmentation(dropout=0.1),
    }


def _set(shape: Shape) -> Kind:
    """For relations between tokens, wherever they stand. Here attention does the work."""
    kind = {
        **_common(shape),
        **_grouped(shape.length, 128),
        "kind": "set",
        "encoding": "linear",
        "readout": "max",
    }
    if shape.is_embedded:
        return kind | {"n_steps": kind["n_steps"] * 2 // 3, "augmentation": Augmentation(noise=0.7)}
    # Without normalisation a hard-max layer is cubic in its input, which suits selection.
    return kind | {
        "n_layers": 2,
        "layer_norm": False,
        "positional": False,
        "learning_rate": 0.005,
        "label_smoothing": 0.0,
    }


def _filters(shape: Shape, stride: int, n_tokens: int) -> Kind:
    length = max(shape.mean_length, shape.length / 4)
    return {
        **_common(shape),
        "encoding": "window",
        "readout": "max",
        "n_filters": 64,
        "stride": stride,
        "group": stride * math.ceil(length / (n_tokens * stride)),
    }


def _window(shape: Shape) -> Kind:
    """For shapes in smooth series, at several scales, wherever and however fast they occur."""
    window = 9 if shape.length >= 16 else 3
    widest = max(shape.length / 40, 1)
    kind = _filters(shape, stride=min(math.ceil(shape.length / 96), 8), n_tokens=8)
    return kind | {
        "kind": "window",
        "window": window,
        "dilations": tuple(sorted({round(widest ** (i / 3)) for i in range(4)})),
        "batch_size": 16,
        "n_steps": kind["n_steps"] * (2 if shape.length >= 16 else 1),
        "learning_rate": 0.015 if shape.length >= 16 else 0.006,
        "augmentation": Augmentation(shift=0.1, stretch=0.2, gain=0.1),
    }


def _motif(shape: Shape) -> Kind:
    """For short patterns in words, symbols or noisy series, wherever they occur."""
    kind = _filters(shape, stride=1, n_tokens=24 if shape.is_embedded else 8) | {
        "kind": "motif",
        "window": 9 if shape.length >= 16 and shape.n_channels <= 8 else 3,
        "augmentation": Augmentation(noise=0.2),
    }
    if shape.is_embedded:
        kind |= {"n_steps": kind["n_steps"] * 2 // 3, "augmentation": Augmentation(noise=0.7)}
        kind |= {"positional": False}
    return kind
