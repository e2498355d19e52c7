"""A table's values in their own units, however far out, for an ordinary linear model.

Every other network sees compressed tails. This one alone can follow a straight line through
heavy-tailed columns.
"""

import numpy as np
from numpy import ndarray as Array

from ..._model.domain import uncompressed
from ..._model.member import Tables
from . import points

ONE_HOT_ROOM = 2500  # coordinates that a table's levels share, in a linear read-out


def draw(block: Array, _size: int, rng: np.random.Generator, given: Tables) -> Tables:
    """``given`` marks the table's codes, and has the "tail" beyond which values are compressed."""
    is_code = given.get("first_levels", np.zeros(block.shape[1])) > 0
    values = np.where(is_code[:, None], block, uncompressed(block, float(given["tail"])))
    return points.draw(values, 0, rng, given, ONE_HOT_ROOM) | {"tail": given["tail"]}


def coordinates(tables: Tables, block: Array, *_: object) -> Array:
    """As `points.coordinates`."""
    return np.hstack([numbers(tables, block), *points.level_vectors(tables, block)])


def numbers(tables: Tables, block: Array) -> Array:
    """As `points.numbers`, but with nothing squashed."""
    values = uncompressed(block[:, ~tables["is_code"], 0], float(tables["tail"]))
    z = (values - tables["centre"]) * tables["gain"]
    z[np.isnan(z)] = 0
    return np.hstack([z, np.isnan(values[:, tables["flagged"]])])
