"""Hashed look-up tables, keyed by a row's values in some of its columns."""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._splitmix import mix

# Saved models rely on these four numbers.
RESOLUTION = 1024  # standardised values count as equal on this grid, so rounding changes no key
SHIFT = 0.318  # keeps whole numbers off the grid's edges
GAP = -30_001  # stands for a missing value
LARGEST = 2**34


def multipliers(n_columns: int, subsets: list[tuple[int, ...]]) -> Array:
    """(columns + 1, subsets): a key is a random sum of a subset's integers and of a final 1."""
    factors = np.zeros((n_columns + 1, len(subsets)), np.int64)
    draws = mix(np.arange(1, factors.size + 1, dtype=np.uint64))
    draws = draws.view(np.int64).reshape(factors.shape)
    for number, subset in enumerate(subsets):
        factors[[*subset, -1], number] = draws[[*subset, -1], number]
    return factors


def whole_row_multipliers(n_columns: int) -> Array:
    return multipliers(n_columns, [tuple(range(n_columns))])


def keys_of(table: Array, factors: Array) -> Array:
    """(n, subsets). The sums wrap around at 64 bits."""
    with np.errstate(over="ignore"):
        coarse = np.floor(table.astype(np.float64) * RESOLUTION + SHIFT).clip(-LARGEST, LARGEST)
    integers = np.where(np.isnan(coarse), GAP, coarse).astype(np.int64)
    return integers @ factors[:-1] + factors[-1]


def look_up(keys: Array, known: Array, values: Array) -> Array:
    """The values of these keys among the sorted ``known`` ones; the last row is for all others."""
    places = np.searchsorted(known, keys)
    is_known = known.take(places, mode="clip") == keys if len(known) else False
    return values.take(np.where(is_known, places, len(known)), axis=0)


def keys_definition(xp: Any, table: Any, factors: Array) -> Any:
    """`keys_of` as dense array code."""
    coarse = xp.floor(table * RESOLUTION + SHIFT)
    coarse = xp.filled(xp.clip(coarse, -LARGEST, LARGEST), GAP)
    return xp.dot(xp.astype(coarse, xp.int64), factors[:-1]) + factors[-1]


def definition(xp: Any, x: Any, factors: Array, known: Array, values: Array) -> Any:
    """`keys_of` and `look_up` as dense array code, for rows ``x`` of shape (n, columns, 1)."""
    keys = keys_definition(xp, x[..., 0], factors)
    return xp.rows(values, xp.place_among(keys, known.tolist()))
