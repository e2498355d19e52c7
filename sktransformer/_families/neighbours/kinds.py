"""Recipes for the kinds that attend to training rows, or choose among a table's columns."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy import ndarray as Array

from ..levels.fitting import LevelRecipe
from ..profile import Profile
from ..transformer import sizes as transformers
from ..transformer.column_selection import SelectionRecipe
from ..transformer.training import TransformerRecipe
from .fitting import RowAttentionRecipe

EMBEDDING_WIDTH = 32
CANDIDATES = 1024  # rows in a batch, to which its queries attend
FEW_BINS = 8  # keep distances smooth, and suffice for statistics that are already informative
MIN_STEPS, MAX_STEPS = 60, 400  # between these, twice the root of the rows


def neighbours(p: Profile) -> RowAttentionRecipe:
    """Its encoder is that of the data's own trained kind, without the layer among tokens."""
    if p.is_table:
        base, size = transformers.bins(p), CANDIDATES
        a = replace(base.architecture, n_bins=min(base.architecture.n_bins, FEW_BINS), n_middle=0)
    else:  # a sequence costs far more to embed, so its batches are smaller
        choices = transformers.phrases, transformers.window, transformers.flat
        base, size = choices[[p.is_embedded, p.is_signal, True].index(True)](p), CANDIDATES // 8
        a = replace(base.architecture, n_layers=0)
    n_steps = int(np.clip(2 * math.sqrt(p.n_rows), MIN_STEPS, MAX_STEPS))
    encoder = replace(
        base,
        architecture=replace(a, n_outputs=EMBEDDING_WIDTH, d_readout=128),
        n_steps=n_steps if p.is_table else 3 * n_steps,
        learning_rate=0.015 if p.is_table else base.learning_rate,
        batch_size=size,
        weight_decay=0.3,
        stops=True,
    )
    return RowAttentionRecipe(encoder=encoder)


def levels(p: Profile) -> LevelRecipe:
    return LevelRecipe(code_counts=p.code_counts, design=partial(_design, _level_readout, p))


def selected(p: Profile) -> SelectionRecipe:
    design = partial(_design, transformers.columns, p)
    return SelectionRecipe(code_counts=p.code_counts, design=design)


def probe(p: Profile) -> TransformerRecipe:
    """A quick network, on which the uses of time are tried."""
    recipe = _level_readout(p)
    a = recipe.architecture
    a = replace(a, n_bins=2 * a.n_bins, n_tokens=-(-p.length // a.group))
    return replace(recipe, kind="probe", view=p.view, architecture=a)


def _level_readout(p: Profile) -> TransformerRecipe:
    """The statistics have done most of the learning, so a third of the usual steps suffice."""
    recipe = transformers.bins(p)
    a = replace(recipe.architecture, n_bins=min(recipe.architecture.n_bins, FEW_BINS))
    n_steps = min(recipe.n_steps, max(recipe.n_steps // 3, 300))
    return replace(recipe, architecture=a, n_steps=n_steps)


def _design(recipe: Callable, p: Profile, code_counts: Array) -> TransformerRecipe:
    return recipe(p.of_table(code_counts))
