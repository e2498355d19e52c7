"""The frozen kinds: which data each can read, where a fit tries it unasked, and its sizes."""

from dataclasses import replace

import numpy as np

from ..family import Family, Kind
from ..profile import Profile
from ..transformer.encoding import level_tables
from . import points
from .definition import definition
from .fitting import FrozenRecipe
from .member import Frozen

MAX_STEPS = 3000  # of a series; a longer one is shrunk to this
# A fit takes time cubic in its rows, and holds all their values.
MIN_ROWS = 500
MAX_ROWS = 4000
MAX_VALUES = 2e7
FILTERED_STEPS = 160_000  # up to this many time steps in all, a network has every filter ...
MIN_FILTERS = 512  # ... and beyond, fewer, down to this
LARGE_TABLE = 2 * MAX_ROWS  # beyond this, a frozen network sees too small a part of the rows
MANY_SEQUENCES = 2000  # with more, a trained network learns what a linear one does, and more


def _recipe(encoding: str, profile: Profile, size: int, is_random: bool) -> FrozenRecipe:
    return FrozenRecipe(
        encoding=encoding,
        length=None if profile.is_embedded else _length(profile),  # a sentence's words are pooled
        size=size,
        is_random=is_random,
        max_rows=_max_rows(profile),
        tables=level_tables(profile.code_counts),
        owners=profile.owners,
    )


def _length(profile: Profile) -> int:
    """Rows are stretched to their usual length."""
    if profile.is_table:
        return profile.length
    if profile.mean_length == profile.length:
        return min(profile.length, MAX_STEPS)
    return int(np.clip(round(profile.mean_length), 2, MAX_STEPS))


def _max_rows(profile: Profile) -> int:
    values_per_row = _length(profile) * profile.n_channels
    return int(np.clip(MAX_VALUES / values_per_row, MIN_ROWS, MAX_ROWS))


def _n_filters(profile: Profile, most: int) -> int:
    n_steps = min(profile.n_rows, _max_rows(profile)) * _length(profile)
    return int(np.clip(most * FILTERED_STEPS / n_steps, MIN_FILTERS, most))


def _shares(profile: Profile) -> FrozenRecipe:
    return _recipe("shares", profile, _n_filters(profile, most=8192), is_random=True)


def _winners(profile: Profile) -> FrozenRecipe:
    return _recipe("winners", profile, _n_filters(profile, most=4096), is_random=True)


def _shapelets(profile: Profile) -> FrozenRecipe:
    return _recipe("shapelets", profile, _n_filters(profile, most=4096) // 4, is_random=True)


def _intervals(profile: Profile) -> FrozenRecipe:
    return _recipe("intervals", profile, 8192, is_random=True)


def _ngrams(profile: Profile) -> FrozenRecipe:
    takes_a_sample = profile.n_rows > _max_rows(profile)
    return _recipe("n-grams", profile, 0, is_random=takes_a_sample)


def _prototypes(profile: Profile) -> FrozenRecipe:
    n_ramps = points.n_ramps(profile.length) if profile.is_table else 0
    return replace(_recipe("prototypes", profile, n_ramps, is_random=False), stores_rows=True)


def _linear(profile: Profile) -> FrozenRecipe:
    if not profile.is_table:
        return _recipe("values", profile, 0, is_random=False)
    recipe = _recipe("line", profile, 0, is_random=False)
    return replace(recipe, tables=recipe.tables | {"tail": np.array(profile.tail)})


def _suits_prototypes(profile: Profile) -> bool:
    return profile.n_rows <= LARGE_TABLE or not profile.is_table


def _suits_linear(profile: Profile) -> bool:
    return profile.is_table or profile.is_embedded or profile.n_rows <= MANY_SEQUENCES


FAMILY = Family(
    name=Frozen.family,
    kinds=[
        Kind("n-grams", _ngrams, lambda p: p.is_symbols),
        Kind("shares", _shares, lambda p: p.is_signal),
        Kind("winners", _winners, lambda p: p.is_signal),
        Kind("shapelets", _shapelets, lambda p: p.is_signal),
        Kind("intervals", _intervals, lambda p: p.is_signal),
        Kind(
            "prototypes", _prototypes, lambda p: p.is_plain and not p.is_symbolic, _suits_prototypes
        ),
        Kind("linear", _linear, lambda p: p.is_plain, _suits_linear),
    ],
    records={"frozen": Frozen},
    definition=definition,
)
