"""Recipes for the kinds that are trained by gradient descent.

The numbers were chosen by ``python -m benchmarks.accuracy --develop``, on training parts alone.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..profile import Profile
from ..recipe import Recipe
from .architecture import Architecture
from .augmentation import Augmentation
from .training import TransformerRecipe

STEPS_PER_ROOT_ROW = 40  # steps grow as the root of the rows ...
MAX_STEPS = 40_000  # ... up to this
POOLED_TOKENS = 8  # to which filters reduce a typical series, so that attention stays cheap
ATTENDED_COLUMNS = 40  # a wider table's columns are grouped into this many tokens ...
UNATTENDED_COLUMNS = 96  # ... or this many, where there is no attention to pay for
TABLE_FEATURES = 4096  # the bins of all columns together
# A table's networks come in four sizes, which begin at these numbers of rows.
TABLE_SIZES = (700, 4000, 60_000)
TABLE_BINS = (16, 32, 64, 64)
TABLE_READOUTS = (48, 128, 128, 256)
TABLE_BATCHES = (32, 64, 128, 256)


def paper(p: Profile, encoded: list[Recipe]) -> TransformerRecipe:
    """The paper's network, behind its own encoding or that of the first of these recipes."""
    own = encoded[0] if encoded else _base(p)
    assert isinstance(own, TransformerRecipe)
    a = replace(own.architecture, readout="flatten", n_middle=0, layer_norm=False)
    d_readout = 16 * min(max(round(math.sqrt(p.n_rows * p.n_outputs) / 32), 1), 8)
    a = replace(a, n_layers=1, d_model=32, d_key=8, d_ff=16, d_readout=d_readout, n_heads=2)
    recipe = TransformerRecipe(architecture=a, n_steps=1000, learning_rate=0.003)
    return replace(recipe, kind="paper", view=p.view)


def _base(p: Profile, n_tokens: int | None = None, **shape: Any) -> TransformerRecipe:
    """A linear embedding of the values, in at most ``n_tokens`` groups."""
    group, n_levels = math.ceil(p.length / (n_tokens or p.length)), int(p.code_counts.sum())
    a = Architecture(p.n_outputs, p.n_channels, missing_flags=p.has_missing)
    a = replace(a, group=group, window=group, stride=group, n_levels=n_levels and n_levels + 1)
    a, n_steps = replace(a, **shape), _n_steps(p)
    return TransformerRecipe(architecture=a, n_steps=n_steps, learning_rate=0.006, weight_decay=0.1)


def _n_steps(p: Profile) -> int:
    eighty_epochs = 100 + 2.5 * p.n_rows  # in batches of 32, after a warm-up
    n_steps = min(STEPS_PER_ROOT_ROW * math.sqrt(p.n_rows), eighty_epochs, MAX_STEPS)
    # A few dozen observations need few steps; a few dozen patterns, much repeated, need more.
    return round(min(max(n_steps, 200), max(3.5 * p.n_effective, 100)))


# Tables: a token for each column, with an embedding of its own, and a deep read-out.


def _table(p: Profile, n_tokens: int, with_bins: bool) -> TransformerRecipe:
    size = int(np.searchsorted(TABLE_SIZES, p.n_rows))
    n_bins = min(TABLE_BINS[size], TABLE_FEATURES // p.length) * with_bins
    base = _base(p, n_tokens, per_position=True, layer_norm=False, n_layers=0, d_model=8, n_heads=2)
    a = replace(base.architecture, encoding="bins" if n_bins else "linear", n_bins=n_bins)
    return TransformerRecipe(
        architecture=replace(a, d_readout=TABLE_READOUTS[size], n_middle=1),
        n_steps=min(base.n_steps, max(round(base.n_steps * 0.7), 300)),  # its batches are larger
        learning_rate=0.01,
        batch_size=TABLE_BATCHES[size],
        weight_decay=0.15 * p.scarcity**2,
        stops=True,
    )


def columns(p: Profile) -> TransformerRecipe:
    """Attention among the columns."""
    recipe = _table(p, ATTENDED_COLUMNS, with_bins=True)
    a, width = recipe.architecture, 16 if recipe.architecture.d_readout >= 128 else 8
    a = replace(a, n_layers=1, d_model=width, d_key=width // 2, d_ff=2 * width)
    a = replace(a, n_bins=min(a.n_bins, 32))
    return replace(recipe, architecture=a, weight_decay=2 * recipe.weight_decay)


def bins(p: Profile) -> TransformerRecipe:
    """Fine quantile bins, for thresholds and skewed values."""
    if p.is_table:
        return _table(p, UNATTENDED_COLUMNS, with_bins=True)
    recipe, n_bins = flat(p), max(min(8, TABLE_FEATURES // (2 * p.length * p.n_channels)), 2)
    a = replace(recipe.architecture, encoding="bins", n_bins=n_bins)
    return replace(recipe, architecture=a)


def flat(p: Profile) -> TransformerRecipe:
    """For rows that are aligned: the read-out knows where each token stands."""
    if p.is_table:
        return _table(p, UNATTENDED_COLUMNS, with_bins=False)
    noise = Augmentation(noise=0.2 * p.scarcity * p.noise_unit)
    return replace(_base(p, POOLED_TOKENS), weight_decay=p.scarcity**2, augmentation=noise)


# Sequences


def token_set(p: Profile) -> TransformerRecipe:
    """Relations between tokens. Without normalisation, a head can select and multiply."""
    base = _base(p, 128, readout="max", n_layers=2, layer_norm=False, positional=False)
    return replace(base, learning_rate=0.005)


def binned_set(p: Profile) -> TransformerRecipe:
    base = _base(p, 128, encoding="bins", n_bins=16, readout="mean", positional=False)
    return replace(base, learning_rate=0.004, weight_decay=0.3 * p.scarcity**2)


def _filters(p: Profile, window: int, stride: int, n_tokens: int) -> Architecture:
    """Pooled filters: ``n_tokens`` for a typical row, and at most four times as many for any."""
    group = stride * math.ceil(max(p.mean_length, p.length / 4) / (n_tokens * stride))
    a = _base(p, encoding="window", readout="max", n_filters=64).architecture
    return replace(a, window=window, stride=stride, group=group)


def motif(p: Profile) -> TransformerRecipe:
    """A small alphabet, as of DNA, needs longer words than a large one."""
    window, decay = 9 if p.is_long and p.n_channels <= 8 else 3, 0.3 * p.scarcity**2
    a = _filters(p, window, 1, POOLED_TOKENS)
    # One such network is far weaker than their average, so a trial of one cannot rule them out.
    return replace(flat(p), architecture=a, weight_decay=decay, errors_to_drop=math.inf)


def window(p: Profile) -> TransformerRecipe:
    """Shapes, wherever they occur. The stride never exceeds the window, so no step is skipped."""
    taps = 9 if p.is_long and p.n_channels <= 32 else 3
    n_windows = 160 if p.n_channels == 1 else 80  # in a row, at most: they set the cost
    a = _filters(p, taps, min(math.ceil(p.length / n_windows), taps), POOLED_TOKENS)
    # Hard-max scales its value by the score, which hurts with wide keys, so d_key is 1.
    a = replace(a, n_heads=8, d_key=1, d_ff=8)
    warp = Augmentation(shift=0.1, stretch=0.2, gain=0.1)
    recipe = replace(_base(p), architecture=a, batch_size=16, augmentation=warp, priority=0.5)
    if not p.is_long:
        return recipe
    # Four dilations in even ratios, the widest of which spans about a fifth of the row.
    dilations = tuple(sorted({round(max(p.length / 40, 1) ** (i / 3)) for i in range(4)}))
    # Warped rows are never seen twice, so it trains twice as long, unless each step is slow.
    longer = min(2 * recipe.n_steps, 2000) if p.length <= 1000 else 0
    a = replace(a, dilations=dilations, whiten=p.n_channels <= 3)
    n_steps = max(recipe.n_steps, longer, 400)
    return replace(recipe, architecture=a, n_steps=n_steps, learning_rate=0.015)


def phrases(p: Profile) -> TransformerRecipe:
    """Wide tokens are memorised quickly, so they get fewer steps, and more noise and decay."""
    base, noise = _base(p), Augmentation(noise=0.7 * math.sqrt(p.scarcity) * p.noise_unit)
    a = replace(_filters(p, window=3, stride=1, n_tokens=24), positional=False)
    n_steps, decay = base.n_steps * 2 // 3, float(np.clip(100 / p.n_rows, base.weight_decay, 10))
    return replace(base, architecture=a, n_steps=n_steps, weight_decay=decay, augmentation=noise)


def events(p: Profile) -> TransformerRecipe:
    """Attention among a history's events. Their timing is in their values, not in positions."""
    deep = p.mean_length <= 32  # a second layer, where rows are short enough to afford it
    base = _base(p, readout="max", n_layers=1 + deep, positional=False, encoding="bins", n_bins=4)
    a, decay = replace(base.architecture, n_heads=8, d_key=1), 0.3 * p.scarcity**2  # as in `window`
    recipe = replace(base, architecture=a, learning_rate=0.01, weight_decay=decay, stops=True)
    if p.n_rows < 2000:
        return recipe
    return replace(recipe, batch_size=64, n_steps=base.n_steps // 2, weight_decay=p.scarcity**2)
