"""Recipes for the frozen kinds, whose read-outs are fitted in closed form."""

import numpy as np

from .._model.features import points
from .._model.transformer.encoding import level_tables
from .._solvers.closed_form import FrozenRecipe
from .profile import Profile

MAX_STEPS = 3000  # of a series; a longer one is shrunk to this
# A fit takes time cubic in its rows, and holds all their values.
MIN_ROWS, MAX_ROWS, MAX_VALUES = 500, 4000, 2e7
# Up to this many time steps in all, a network has every filter; beyond, fewer, down to MIN_FILTERS.
FILTERED_STEPS, MIN_FILTERS = 160_000, 512


def proportions(p: Profile) -> FrozenRecipe:
    return _recipe(p, "shares", _n_filters(p, most=8192), priority=1.0)


def winners(p: Profile) -> FrozenRecipe:
    return _recipe(p, "winners", _n_filters(p, most=4096), priority=1.0)


def shapelets(p: Profile) -> FrozenRecipe:
    return _recipe(p, "shapelets", _n_filters(p, most=4096) // 4, priority=1.0)


def intervals(p: Profile) -> FrozenRecipe:
    """Its draws differ less from each other than those of filters do."""
    return _recipe(p, "intervals", 8192, priority=0.6)


def ngrams(p: Profile) -> FrozenRecipe:
    """If the rows are too many for one network, each further one takes others."""
    return _recipe(p, "n-grams", priority=0.5 * (p.n_rows > _max_rows(p)))


def prototypes(p: Profile) -> FrozenRecipe:
    return _recipe(p, "prototypes", points.n_ramps(p.length) if p.is_table else 0)


def linear(p: Profile) -> FrozenRecipe:
    return _recipe(p, "values")


def _recipe(p: Profile, encoding: str, size: int = 0, priority: float = 0.0) -> FrozenRecipe:
    return FrozenRecipe(
        encoding=encoding,
        stores_rows=encoding in ("prototypes", "shapelets"),
        length=None if p.is_embedded else _length(p),  # the words of a sentence are pooled
        size=size,
        priority=priority,
        max_rows=_max_rows(p),
        tables=level_tables(p.code_counts),
        owners=p.owners,
    )


def _length(p: Profile) -> int:
    """Rows are stretched to their usual length."""
    length = p.length if p.mean_length == p.length else max(round(p.mean_length), 2)
    return length if p.is_table else min(length, MAX_STEPS)


def _max_rows(p: Profile) -> int:
    return int(np.clip(MAX_VALUES / (_length(p) * p.n_channels), MIN_ROWS, MAX_ROWS))


def _n_filters(p: Profile, most: int) -> int:
    n_steps = min(p.n_rows, _max_rows(p)) * _length(p)
    return int(np.clip(most * FILTERED_STEPS / n_steps, MIN_FILTERS, most))
