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
    "temperature": 2.0,
}


@dataclass(frozen=True)
class Shape:
    """All that the defaults know about the training data."""

    n_rows: int  # distinct
    n_effective: float  # with their repeats
    longest: int  # in tokens
    length: int  # the longest, unless that is far above the mean
    mean_length: float
    n_channels: int
    n_outputs: int
    has_missing: bool
    has_common_units: bool  # all positions are on one scale, as in a series but few tables
    is_symbolic: bool  # no channel has more than two values, as with one-hot symbols
    noise_unit: float  # the deviation of the values, which is 1 once they are standardised
    smoothness: float  # the correlation of neighbouring tokens

    @property
    def is_table(self) -> bool:
        """Whether each position may mean something else."""
        return self.n_channels == 1 and self.mean_length == self.length

    @property
    def is_smooth(self) -> bool:
        """Whether it makes sense to interpolate between tokens."""
        return self.smoothness > 0.2 and not self.is_symbolic and not self.is_embedded

    @property
    def is_series(self) -> bool:
        """Whether a table is evidently one series in each row."""
        return self.has_common_units and self.is_long and self.smoothness > 0.6

    @property
    def has_columns(self) -> bool:
        """Whether a table's positions are separate quantities, rather than a series."""
        return self.is_table and not self.is_series

    @property
    def is_long(self) -> bool:
        """Whether a row has room for wide windows."""
        return self.length >= 16

    @property
    def scarcity(self) -> float:
        """Scales noise and weight decay: 1 up to 5,000 rows, and fading beyond."""
        return min(math.sqrt(5000 / self.n_rows), 1.0)

    @property
    def is_embedded(self) -> bool:
        """Whether tokens are long vectors that little resemble their neighbours, as words are."""
        return self.n_channels > 32 and self.smoothness < 0.6 and not self.is_symbolic


def practical_kinds(shape: Shape, encoding: str | None) -> list[Kind]:
    """The kinds for this data, the most promising first; given an encoding, those that have it."""
    families = {"linear": _linear(shape), "bins": _bins(shape), "window": _windows(shape)}
    if encoding is not None:
        return families.get(encoding, [_flat(shape)])
    if shape.is_embedded:
        return families["window"] + families["linear"]
    kinds = families["linear"]
    if shape.n_channels <= 4 and not shape.is_symbolic:
        # In a sequence, the flat kind finds thresholds as well as bins do.
        flat_bins, *set_bins = families["bins"]
        kinds = [flat_bins, *kinds] if shape.has_columns else [*kinds, *set_bins]
    has_order = (shape.is_long and shape.has_common_units) if shape.is_table else shape.length >= 6
    if not has_order:
        return kinds
    is_signal = shape.is_series if shape.is_table else shape.is_long and shape.is_smooth
    if is_signal or shape.mean_length < shape.length:
        return families["window"] + kinds
    return kinds + families["window"]


def _linear(shape: Shape) -> list[Kind]:
    """Linear embeddings of the values."""
    flat = _flat(shape)
    ungrouped = _common(shape) | _grouped(shape.length, 128) | {"encoding": "linear"}
    if shape.is_embedded:
        return [ungrouped | _for_words(shape) | {"kind": "words", "readout": "max"}]
    if shape.has_columns:
        # Much noise and decay leave a nearly linear function, which wins on few, noisy rows.
        noise = _noise(shape, 0.8 * shape.scarcity)
        decay = 3 * flat["weight_decay"]
        return [flat, flat | {"kind": "smooth flat", "weight_decay": decay, "augmentation": noise}]
    if shape.is_table or not 1 < shape.mean_length <= 32:
        return [flat]
    # Relations between tokens, wherever they stand. Without normalisation a hard-max layer is
    # cubic in its input, which suits selecting a token and multiplying by it.
    relations = {
        "kind": "set",
        "readout": "max",
        "n_layers": 2,
        "layer_norm": False,
        "positional": False,
        "learning_rate": 0.005,
    }
    return [flat, ungrouped | relations]


def _flat(shape: Shape) -> Kind:
    """For rows that are aligned: the read-out knows where each token stands."""
    return {
        **_common(shape),
        **_grouped(shape.length, 8),
        "kind": "flat",
        "encoding": "linear",
        "readout": "flatten",
        "per_position": shape.is_table,
        "weight_decay": shape.scarcity**2,
        "augmentation": _noise(shape, 0.2 * shape.scarcity),
    }


def _bins(shape: Shape) -> list[Kind]:
    """Quantile bins, for thresholds and skewed values, where trees do well."""
    bins: Kind = _flat(shape) | {
        "kind": "bins",
        "encoding": "bins",
        "n_bins": max(min(8, 2048 // (shape.length * shape.n_channels)), 2),
        "weight_decay": 0.3 * shape.scarcity**2,
        "augmentation": Augmentation(dropout=0.15 * shape.scarcity),
    }
    if shape.has_columns:  # strong decay silences those that do not matter
        return [bins | {"weight_decay": 3 * shape.scarcity**2}]
    if shape.is_table or not 1 < shape.length <= 16:
        return [bins]
    unordered = {
        "kind": "set bins",
        "n_bins": 16,
        "readout": "mean",
        "positional": False,
        "learning_rate": 0.004,
        "augmentation": Augmentation(),
    }
    return [bins, bins | _grouped(shape.length, 16) | unordered]


def _windows(shape: Shape) -> list[Kind]:
    """Learned filters, pooled over stretches of the row: patterns wherever they occur."""
    if shape.is_embedded:
        phrases = {"kind": "phrases", "window": 3, "positional": False}
        return [_filters(shape, stride=1, n_tokens=24) | _for_words(shape) | phrases]
    if not shape.is_smooth:
        motif = {
            "kind": "motif",
            "window": 9 if shape.is_long and shape.n_channels <= 8 else 3,
            "weight_decay": 0.3 * shape.scarcity**2,
            "augmentation": _noise(shape, 0.2 * shape.scarcity),
        }
        return [_filters(shape, stride=1, n_tokens=8) | motif]
    # The stride never exceeds the window, so that no step of a long series is skipped.
    taps = 9 if shape.is_long and shape.n_channels <= 32 else 3
    n_windows = 160 if shape.n_channels == 1 else 80
    window = _filters(shape, stride=min(math.ceil(shape.length / n_windows), taps), n_tokens=8) | {
        "kind": "window",
        "window": taps,
        "batch_size": 16,
        "augmentation": Augmentation(shift=0.1, stretch=0.2, gain=0.1),
    }
    if not shape.is_long:
        return [window]
    widest, n_steps = max(shape.length / 40, 1), _common(shape)["n_steps"]
    affordable = 3000 if shape.length <= 1000 else 0  # extra steps, unless each is slow
    window |= {
        "dilations": tuple(sorted({round(widest ** (i / 3)) for i in range(4)})),
        "n_steps": max(n_steps, min(3 * n_steps, affordable), 1000),
        "learning_rate": 0.015,
    }
    if shape.n_channels > 3:
        return [window]
    return [window | {"kind": "whitened window", "whiten": True}, window]


def _common(shape: Shape) -> Kind:
    n_steps = min(40 * math.sqrt(shape.n_rows), 100 + 2.5 * shape.n_rows, 40_000)
    # A few dozen observations need few steps; a few dozen patterns, much repeated, need more.
    n_steps = min(max(n_steps, 200), max(3.5 * shape.n_effective, 100))
    return COMMON | {"n_steps": round(n_steps)}


def _noise(shape: Shape, deviations: float) -> Augmentation:
    return Augmentation(noise=deviations * shape.noise_unit)


def _grouped(length: int, n_tokens: int) -> Kind:
    group = math.ceil(length / n_tokens)
    return {"group": group, "window": group, "stride": group}


def _filters(shape: Shape, stride: int, n_tokens: int) -> Kind:
    """``n_tokens`` for a typical row, and at most four times as many for the longest."""
    length = max(shape.mean_length, shape.length / 4)
    return {
        **_common(shape),
        "encoding": "window",
        "readout": "max",
        "n_filters": 64,
        "stride": stride,
        "group": stride * math.ceil(length / (n_tokens * stride)),
    }


def _for_words(shape: Shape) -> Kind:
    """Wide tokens are memorised quickly, so they get fewer steps and much more noise."""
    return {
        "n_steps": _common(shape)["n_steps"] * 2 // 3,
        "augmentation": _noise(shape, 0.7 * math.sqrt(shape.scarcity)),
    }
