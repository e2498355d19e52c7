"""Recipes for the frozen kinds, whose read-outs are fitted in closed form."""

import numpy as np

from ..._model.member import Tables
from ..profile import Profile
from ..transformer.encoding import level_tables
from . import points
from .fitting import FrozenRecipe

MAX_STEPS = 3000  # of a series; a longer one is shrunk to this
# A fit takes time cubic in its rows, and holds all their values.
MIN_ROWS, MAX_ROWS, MAX_VALUES = 500, 4000, 2e7
# Up to this many time steps in all, a network has every filter; beyond, fewer, down to MIN_FILTERS.
FILTERED_STEPS, MIN_FILTERS = 160_000, 512


def recipe(encoding: str, p: Profile) -> FrozenRecipe:
    # How many filters, queries, features or ramps it draws, and its claim on further networks.
    size, priority = {
        "shares": (_n_filters(p, most=8192), 1.0),
        "winners": (_n_filters(p, most=4096), 1.0),
        "shapelets": (_n_filters(p, most=4096) // 4, 1.0),
        "intervals": (8192, 0.6),  # its draws differ less from each other than those of filters do
        "exemplars": (2 * _n_filters(p, most=1024), 0.0),
        "n-grams": (0, 0.5 * (p.n_rows > _max_rows(p))),  # a further network takes other rows
        "prototypes": (points.n_ramps(p.length) if p.is_table else 0, 0.0),
        "values": (0, 0.0),
    }[encoding]
    return FrozenRecipe(
        encoding=encoding,
        stores_rows=encoding in ("prototypes", "shapelets", "exemplars"),
        length=None if p.is_embedded else _length(p),  # the words of a sentence are pooled
        size=size,
        priority=priority,
        max_rows=_max_rows(p),
        tables=_event_tables(p) if p.is_events else level_tables(p.code_counts),
        owners=p.owners,
    )


def _event_tables(p: Profile) -> Tables:
    """A query compares about two of an event's own fields, and one static column or time."""
    is_field = np.arange(p.n_channels) < p.n_fields
    chances = np.where(is_field, 2 / max(p.n_fields, 2), 1 / (p.n_channels - p.n_fields))
    return {"is_code": p.code_counts > 0, "chances": chances}


def _length(p: Profile) -> int:
    """Rows are stretched to their usual length."""
    length = p.length if p.mean_length == p.length else max(round(p.mean_length), 2)
    return length if p.is_table else min(length, MAX_STEPS)


def _max_rows(p: Profile) -> int:
    return int(np.clip(MAX_VALUES / (_length(p) * p.n_channels), MIN_ROWS, MAX_ROWS))


def _n_filters(p: Profile, most: int) -> int:
    n_steps = min(p.n_rows, _max_rows(p)) * _length(p)
    return int(np.clip(most * FILTERED_STEPS / n_steps, MIN_FILTERS, most))
