"""Discrete columns that together name something that recurs, such as a respondent or a product.

A survey repeats a person's age, job and income in each of their rows, and may have no column for
the person. Such a set of columns shows far fewer combinations than its columns could make. Each
combination then becomes a level of one more column. No label is used.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._columns.levels import FEW_LEVELS, LEAST_ROWS
from . import lookup
from .discreteness import MAX_DISCRETE_VALUES

# These four bound the time of the search.
SEARCH_ROWS = 8192
MAX_COLUMNS = 48
MAX_COMBINATIONS = 2
N_STARTS = 6
LEAST_MEAN_ROWS = 4  # for each combination; with fewer, chance alone makes columns look related
REDUNDANCY = 2.0  # the columns' entropies must sum to this many times that of their combinations
LEAST_GAIN = 1.0  # of entropy over the richest column, which else names nearly the same thing
# Keys are cut to this many for each level. So a new combination is rarely taken for a known one,
# while many that never occurred share each key, and the known ones cannot be listed.
KEYS_PER_LEVEL = 4096


@dataclass(frozen=True)
class Combination:
    columns: Array  # their places in the table
    modulus: int
    keys: Array  # sorted; the code of a combination is its place here from 1, or else 0

    @property
    def n_codes(self) -> int:
        return len(self.keys) + 1

    def values(self, table: Array) -> Array:
        """(n, 1) codes."""
        keys = _hashes(table[:, self.columns]) % self.modulus
        return lookup.look_up(keys, self.keys, self._codes)

    def definition(self, xp: Any, table: Any) -> Any:
        """`values` as dense array code."""
        factors = lookup.whole_row_multipliers(len(self.columns))
        hashes = lookup.keys_definition(xp, xp.columns(table, self.columns), factors)
        places = xp.place_among(xp.modulo(hashes, self.modulus), self.keys.tolist())
        return xp.rows(self._codes, places)

    @property
    def _codes(self) -> Array:
        return np.roll(np.arange(self.n_codes), -1)


def _hashes(values: Array) -> Array:
    return lookup.keys_of(values, lookup.whole_row_multipliers(values.shape[1]))


def find_combinations(table: Array, candidates: Array, is_code: Array) -> list[Combination]:
    """From standardised rows in a random order, and the places of the columns to try."""
    # Rows that are equal throughout are copies, which are held out together.
    first_rows = np.unique(_hashes(table), return_index=True)[1]
    table = table[np.sort(first_rows)]
    levels: dict[int, Array] = {}
    for column in candidates.tolist():
        values = np.nan_to_num(table[:SEARCH_ROWS, column], nan=np.inf)
        distinct, places = np.unique(values, return_inverse=True)
        most = len(values) / LEAST_MEAN_ROWS if is_code[column] else MAX_DISCRETE_VALUES
        if 1 < len(distinct) <= most:
            levels[column] = places
        if len(levels) == MAX_COLUMNS:
            break

    combinations: list[Combination] = []
    while len(levels) > 1 and len(combinations) < MAX_COMBINATIONS:
        columns = _most_redundant(levels)
        if not columns:
            break
        combination = _fit(table, np.array(sorted(columns)))
        if len(combination.keys) <= FEW_LEVELS:  # so few are learned from the columns themselves
            break
        combinations.append(combination)
        levels = {column: levels[column] for column in levels if column not in columns}
    return combinations


def _most_redundant(levels: dict[int, Array]) -> list[int]:
    """The best set that grows from one of the richest columns; empty if none is good."""
    entropies = {column: _entropy(places) for column, places in levels.items()}
    richest = sorted(entropies, key=lambda column: -entropies[column])[:N_STARTS]
    sets = [found for start in richest for found in _growing_sets(start, levels, entropies)]
    redundancy, columns = max(sets, default=(0, []))
    return columns if redundancy > REDUNDANCY else []


def _growing_sets(
    start: int, levels: dict[int, Array], entropies: dict[int, float]
) -> Iterator[tuple[float, list[int]]]:
    """Keep adding the column that those so far determine best. Each set has its redundancy."""
    chosen = [start]
    joint = levels[start]
    joint_entropy = entropies[start]
    while len(chosen) < len(levels):
        unexplained = {
            column: (_entropy(_paired(joint, places)) - joint_entropy) / entropies[column]
            for column, places in levels.items()
            if column not in chosen
        }
        chosen = [*chosen, min(unexplained, key=unexplained.__getitem__)]
        joint = np.unique(_paired(joint, levels[chosen[-1]]), return_inverse=True)[1]
        if (joint.max() + 1) * LEAST_MEAN_ROWS > len(joint):
            return
        joint_entropy = _entropy(joint)
        own_entropies = [entropies[column] for column in chosen]
        if joint_entropy > max(own_entropies) + LEAST_GAIN:
            yield sum(own_entropies) / joint_entropy, chosen


def _paired(first: Array, second: Array) -> Array:
    return first * (second.max() + 1) + second


def _entropy(places: Array) -> float:
    shares = np.unique(places, return_counts=True)[1] / len(places)
    return float(-shares @ np.log(shares))


def _fit(table: Array, columns: Array) -> Combination:
    hashes, counts = np.unique(_hashes(table[:, columns]), return_counts=True)
    modulus = KEYS_PER_LEVEL * len(hashes) + 1
    return Combination(columns, modulus, np.unique(hashes[counts >= LEAST_ROWS] % modulus))
