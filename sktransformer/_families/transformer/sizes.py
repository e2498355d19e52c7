"""The sizes and the training of each kind of Transformer.

The numbers were chosen with the accuracy benchmark's ``--develop``, on training parts alone.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..profile import Profile
from .architecture import Architecture
from .augmentation import Augmentation
from .training import TransformerRecipe

STEPS_PER_ROOT_ROW = 40  # steps grow as the root of the rows ...
MAX_STEPS = 40_000  # ... up to this
POOLED_TOKENS = 8  # to which filters reduce a typical series, so that attention stays cheap
ATTENDED_COLUMNS = 40  # a wider table's columns are grouped into this many tokens ...
UNATTENDED_COLUMNS = 96  # ... or this many, where there is no attention to pay for
TABLE_FEATURES = 4096  # the bins of all columns together
# A table's networks come in four sizes. The last three begin at these numbers of rows.
TABLE_SIZES = (700, 4000, 60_000)
TABLE_BINS = (16, 32, 64, 64)
TABLE_READOUTS = (128, 128, 128, 256)
TABLE_WIDTHS = (8, 8, 16, 16)  # of a token, where there is attention
TABLE_BATCHES = (32, 64, 128, 256)


def paper(profile: Profile, encoded: TransformerRecipe | None) -> TransformerRecipe:
    """The paper's network, behind its own encoding or that of another recipe."""
    n_cells = profile.n_rows * profile.n_outputs
    architecture = replace(
        (encoded or _base(profile)).architecture,
        readout="flatten",
        n_middle=0,
        layer_norm=False,
        n_layers=1,
        n_heads=2,
        d_model=32,
        d_key=8,
        d_ff=16,
        d_readout=16 * min(max(round(math.sqrt(n_cells) / 32), 1), 8),
    )
    return TransformerRecipe(
        kind="paper",
        view=profile.view,
        architecture=architecture,
        n_steps=1000,
        learning_rate=0.003,
    )


def _base(profile: Profile, n_tokens: int | None = None, **shape: Any) -> TransformerRecipe:
    """A linear embedding of the values, in at most ``n_tokens`` groups."""
    group = math.ceil(profile.length / (n_tokens or profile.length))
    n_codes = int(profile.code_counts.sum())
    architecture = Architecture(
        n_outputs=profile.n_outputs,
        n_channels=profile.n_channels,
        missing_flags=profile.has_missing,
        group=group,
        window=group,
        stride=group,
        n_levels=n_codes + 1 if n_codes else 0,
    )
    return TransformerRecipe(
        architecture=replace(architecture, **shape),
        n_steps=_n_steps(profile),
        learning_rate=0.006,
        weight_decay=0.1,
    )


def _n_steps(profile: Profile) -> int:
    eighty_epochs = 100 + 2.5 * profile.n_rows  # in batches of 32, after a warm-up
    n_steps = min(STEPS_PER_ROOT_ROW * math.sqrt(profile.n_rows), eighty_epochs, MAX_STEPS)
    # A few dozen observations need few steps; a few dozen patterns, much repeated, need more.
    return round(min(max(n_steps, 200), max(3.5 * profile.n_effective, 100)))


# Tables: a token for each column, with an embedding of its own, and a deep read-out.


def _table_size(profile: Profile) -> int:
    return int(np.searchsorted(TABLE_SIZES, profile.n_rows))


def table(profile: Profile, n_tokens: int, most_bins: int) -> TransformerRecipe:
    """Without attention layers. Other families build on it."""
    size = _table_size(profile)
    n_bins = min(TABLE_BINS[size], TABLE_FEATURES // profile.length, most_bins)
    base = _base(
        profile,
        n_tokens,
        encoding="bins" if n_bins else "linear",
        n_bins=n_bins,
        per_position=True,
        layer_norm=False,
        n_layers=0,
        n_heads=2,
        d_model=8,
        d_readout=TABLE_READOUTS[size],
        n_middle=1,
    )
    return replace(
        base,
        n_steps=min(base.n_steps, max(round(base.n_steps * 0.7), 300)),  # its batches are larger
        learning_rate=0.01,
        batch_size=TABLE_BATCHES[size],
        weight_decay=0.15 * profile.scarcity**2,
        stops=True,
    )


def columns(profile: Profile) -> TransformerRecipe:
    """Attention among the columns."""
    recipe = table(profile, ATTENDED_COLUMNS, most_bins=32)
    width = TABLE_WIDTHS[_table_size(profile)]
    architecture = replace(
        recipe.architecture, n_layers=1, d_model=width, d_key=width // 2, d_ff=width
    )
    return replace(recipe, architecture=architecture, weight_decay=2 * recipe.weight_decay)


def quick_table(profile: Profile, most_bins: int) -> TransformerRecipe:
    """A third of the usual steps, for inputs that have done most of the learning."""
    recipe = table(profile, UNATTENDED_COLUMNS, most_bins)
    return replace(recipe, n_steps=min(recipe.n_steps, max(recipe.n_steps // 3, 300)))


def bins(profile: Profile) -> TransformerRecipe:
    """Fine quantile bins, for thresholds and skewed values."""
    if profile.is_table:
        return table(profile, UNATTENDED_COLUMNS, most_bins=max(TABLE_BINS))
    recipe = flat(profile)
    n_bins = int(np.clip(TABLE_FEATURES // (2 * profile.length * profile.n_channels), 2, 8))
    architecture = replace(recipe.architecture, encoding="bins", n_bins=n_bins)
    return replace(recipe, architecture=architecture)


def flat(profile: Profile) -> TransformerRecipe:
    """For rows that are aligned: the read-out knows where each token stands."""
    if profile.is_table:
        return table(profile, UNATTENDED_COLUMNS, most_bins=0)
    return replace(
        _base(profile, POOLED_TOKENS),
        weight_decay=profile.scarcity**2,
        augmentation=Augmentation(noise=0.2 * profile.scarcity * profile.noise_unit),
    )


# Sequences


def token_set(profile: Profile) -> TransformerRecipe:
    """Relations between tokens. Without normalisation, a head can select and multiply."""
    base = _base(profile, 128, readout="max", n_layers=2, layer_norm=False, positional=False)
    return replace(base, learning_rate=0.005)


def binned_set(profile: Profile) -> TransformerRecipe:
    base = _base(profile, 128, encoding="bins", n_bins=16, readout="mean", positional=False)
    return replace(base, learning_rate=0.004, weight_decay=0.3 * profile.scarcity**2)


def _filters(profile: Profile, window: int, stride: int, n_tokens: int) -> Architecture:
    """Pooled filters: ``n_tokens`` for a typical row, and at most four times as many for any."""
    typical_length = max(profile.mean_length, profile.length / 4)
    group = stride * math.ceil(typical_length / (n_tokens * stride))
    architecture = _base(profile, encoding="window", readout="max", n_filters=64).architecture
    return replace(architecture, window=window, stride=stride, group=group)


def motif(profile: Profile) -> TransformerRecipe:
    """A small alphabet, as of DNA, needs longer words than a large one."""
    window = 9 if profile.is_long and profile.n_channels <= 8 else 3
    return replace(
        flat(profile),
        architecture=_filters(profile, window, stride=1, n_tokens=POOLED_TOKENS),
        weight_decay=0.3 * profile.scarcity**2,
    )


def window(profile: Profile) -> TransformerRecipe:
    """Shapes, wherever they occur. The stride never exceeds the window, so no step is skipped."""
    taps = 9 if profile.is_long and profile.n_channels <= 32 else 3
    most_windows = 160 if profile.n_channels == 1 else 80  # in a row; they set the cost
    stride = min(math.ceil(profile.length / most_windows), taps)
    architecture = _filters(profile, taps, stride, POOLED_TOKENS)
    # Hard-max scales its value by the score, which hurts with wide keys, so d_key is 1.
    architecture = replace(architecture, n_heads=8, d_key=1, d_ff=8)
    recipe = replace(
        _base(profile),
        architecture=architecture,
        batch_size=16,
        augmentation=Augmentation(shift=0.1, stretch=0.2, gain=0.1),
    )
    if not profile.is_long:
        return recipe
    # Four dilations in even ratios, the widest of which spans about a fifth of the row.
    widest = max(profile.length / 40, 1)
    dilations = tuple(sorted({round(widest ** (i / 3)) for i in range(4)}))
    n_steps = max(recipe.n_steps, 400)
    if profile.length <= 1000:  # warped rows are never seen twice, and these steps are quick
        n_steps = max(n_steps, min(2 * recipe.n_steps, 2000))
    return replace(
        recipe,
        architecture=replace(architecture, dilations=dilations, whiten=profile.n_channels <= 3),
        n_steps=n_steps,
        learning_rate=0.015,
    )


def phrases(profile: Profile) -> TransformerRecipe:
    """Wide tokens are memorised quickly, so they get fewer steps, and more noise and decay."""
    base = _base(profile)
    return replace(
        base,
        architecture=replace(_filters(profile, window=3, stride=1, n_tokens=24), positional=False),
        n_steps=base.n_steps * 2 // 3,
        weight_decay=float(np.clip(100 / profile.n_rows, base.weight_decay, 10)),
        augmentation=Augmentation(noise=0.7 * math.sqrt(profile.scarcity) * profile.noise_unit),
    )


def events(profile: Profile) -> TransformerRecipe:
    """Attention among a history's events. Their timing is in their values, not in positions."""
    base = _base(
        profile,
        encoding="bins",
        n_bins=4,
        readout="max",
        positional=False,
        n_layers=2 if profile.mean_length <= 32 else 1,  # where rows are short enough to afford it
        n_heads=8,
        d_key=1,  # as in `window`
    )
    recipe = replace(base, learning_rate=0.01, weight_decay=0.3 * profile.scarcity**2, stops=True)
    if profile.n_rows < 2000:
        return recipe
    return replace(
        recipe, batch_size=64, n_steps=base.n_steps // 2, weight_decay=profile.scarcity**2
    )
