"""Further columns of a table, each of which says how some of the user's columns are related."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._model.views import TABLE, Sequences, Views
from .combinations import Combination, find_combinations
from .differences import Differences, find_differences
from .examples import Examples
from .reading import Layout

SAMPLE_VALUES = 1 << 23  # of the table, which bounds the memory of the search


@dataclass(frozen=True)
class Relations:
    differences: Differences | None
    combinations: list[Combination]

    @property
    def sources(self) -> list[tuple[str, list[int]]]:
        """For each further column: what it is, and the places of the columns that it comes from."""
        sources = [("combination", one.columns.tolist()) for one in self.combinations]
        if self.differences:
            pairs = np.column_stack([self.differences.first, self.differences.second])
            sources += [("difference", pair) for pair in pairs.tolist()]
        return sources

    @property
    def code_counts(self) -> list[int]:
        counts = [combination.n_codes for combination in self.combinations]
        return counts + [0] * (len(self.sources) - len(counts))

    def extend(self, rows: Views) -> Views:
        """The rows, with these columns at the end of their table."""
        table = rows[TABLE].take(slice(None)).as_table()
        blocks = [table, *(part.values(table) for part in self._parts)]
        wide_table = np.hstack(blocks, dtype=table.dtype, casting="unsafe")
        return Views(rows | {TABLE: Sequences.of_table(wide_table)})

    def definition(self, xp: Any, x: Any) -> Any:
        """`extend` as dense array code, for rows ``x`` of shape (n, columns, 1)."""
        table = x[..., 0]
        blocks = [table, *(part.definition(xp, table) for part in self._parts)]
        return xp.concat(blocks, axis=1)[..., None]

    @property
    def _parts(self) -> list[Combination | Differences]:
        return [*self.combinations, *filter(None, [self.differences])]


def find_relations(
    train: Examples, layout: Layout, is_barred: Array, tail: float
) -> Relations | None:
    """``is_barred`` marks the places in the table that take no part."""
    first_places = np.cumsum(layout.widths) - layout.widths  # a date's first value is its time
    is_tried = np.isin(layout.kinds, ["numeric", "categorical", "datetime"])
    for _, start, stop in layout.series:
        is_tried &= (first_places < start) | (first_places >= stop)
    places = first_places[is_tried]
    places = places[~is_barred[places]]

    rows = train.rows[TABLE]
    table = rows.take(slice(SAMPLE_VALUES // int(rows.lengths[0]) + 1)).as_table()
    is_code = layout.code_counts > 0
    differences = find_differences(table, places[~is_code[places]], tail)
    combinations = find_combinations(table, places, is_code)
    return Relations(differences, combinations) if differences or combinations else None
