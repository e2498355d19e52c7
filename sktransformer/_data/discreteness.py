"""Whether a table's rows can be equal by chance."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

MAX_DISCRETE_VALUES = 32  # a column of numbers with more is a measurement
SPACE_FACTOR = 4  # discrete rows fill their space if its size is at most this many times theirs


class Table(NamedTuple):
    """Some rows and columns of the standardised X, which is not copied."""

    values: Array  # (all rows, all columns)
    rows: Array
    columns: Array
    is_code: Array  # (all columns,)
    owners: Array  # (all columns,) the user's column that each comes from

    def iter_columns(self) -> Iterator[tuple[Array, bool]]:
        """Each column's values, and whether they are codes."""
        for column in self.columns:
            yield self.values[self.rows, column], self.is_code[column]


def fills_its_space(distinct: Table) -> bool:
    """Whether these distinct rows are a good part of all that their columns' values can make."""
    n_rows = len(distinct.rows)
    entropy = 0.0
    partitions = set()
    for column, is_code in distinct.iter_columns():
        values = np.nan_to_num(column, nan=np.inf)
        _, first_rows, places = np.unique(values, return_index=True, return_inverse=True)
        if is_code:
            partition = first_rows[places].tobytes()
            if partition in partitions:  # another name for the same levels
                continue
            partitions.add(partition)
        elif len(first_rows) > MAX_DISCRETE_VALUES:
            return False
        shares = np.bincount(places) / n_rows
        entropy -= float(shares @ np.log(shares))
        if entropy > np.log(SPACE_FACTOR * n_rows):
            return False
    return True


def tells_rows_apart(distinct: Table) -> bool:
    """Whether some column has another value in most of these rows."""
    n_rows = len(distinct.rows)
    return any(2 * len(np.unique(column)) > n_rows for column, _ in distinct.iter_columns())
