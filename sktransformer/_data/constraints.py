"""``monotonic_cst``: from the user's columns to places in the table that the networks read."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .column_types import column_number
from .reading import Layout
from .targets import Classes, Task


class Constraints(NamedTuple):
    """Each array has an entry for each place in the table."""

    signs: Array  # 1 where the output may only rise with it, and -1 where it may only fall
    is_hidden: Array  # it comes from a constrained column, as a date's cycles and a level's code do

    def widened(self, length: int) -> "Constraints":
        """With the free values that follow the user's columns."""
        return Constraints(*(np.pad(array, (0, length - len(array))) for array in self))


def read_constraints(
    given: Any, layout: Layout, names: list[str] | None, task: Task
) -> Constraints:
    _check_problem(layout, task)
    signs = np.zeros(layout.length, int)
    is_hidden = np.zeros(layout.length, bool)
    for number, sign in _by_number(given, layout.n_tokens, names or []).items():
        start = layout.token_of(number)
        signs[start + _ordered_value(layout, number, names)] = sign
        is_hidden[start : layout.token_of(number + 1)] = True
    return Constraints(signs, is_hidden)


def _check_problem(layout: Layout, task: Task) -> None:
    if isinstance(task, Classes) and len(task.classes) > 2:
        raise ValueError(
            f"monotonic_cst needs at most two classes, but y has {len(task.classes)}. If they are "
            "ordered, use the regressor; else fit one class against the rest."
        )
    if not layout.is_table or layout.columns_of("sequence"):
        raise ValueError(
            "monotonic_cst needs a table without histories, but X holds sequences. Turn them into "
            "columns of numbers, or set monotonic_cst=None."
        )


def _by_number(given: Any, n_columns: int, names: list[str]) -> dict[int, int]:
    """The signs that are not 0."""
    if isinstance(given, Mapping):
        signs = {column_number("monotonic_cst", key, names, n_columns): given[key] for key in given}
    elif len(given) == n_columns:
        signs = dict(enumerate(given))
    else:
        raise ValueError(
            f"monotonic_cst has {len(given)} entries, but X has {n_columns} columns. Give one for "
            "each column, or a dict by column name."
        )
    return {number: int(sign) for number, sign in signs.items() if sign}


def _ordered_value(layout: Layout, number: int, names: list[str] | None) -> int:
    """Which of a column's values holds its order."""
    kind = layout.kinds[number]
    if kind in ("numeric", "datetime"):
        return 0
    if kind == "categorical" and layout.widths[number] == 2:
        return 1
    raise ValueError(
        f"monotonic_cst constrains column {names[number] if names else number!r}, which is read as "
        f"{kind} and has no order. Make it numbers, or an ordered categorical as with "
        "pandas.Categorical(..., ordered=True); or give it 0."
    )
