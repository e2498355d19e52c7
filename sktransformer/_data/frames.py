"""What is done to a frame as a whole: telling its library, types and labels, and taking rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from numpy import ndarray as Array

from .._checks import warn
from .._columns.cells import Cells, as_floats, is_plain_number
from .._optional import importing
from .sparse import SparseTable

MAX_LISTED_NAMES = 5  # in an error about feature names, as in scikit-learn's


def as_frame(X: Any) -> Any:
    """A pandas frame as it is, since its names may repeat; another through narwhals; or None."""
    if isinstance(X, np.ndarray | list):  # asking narwhals takes a tenth of a one-row prediction
        return None
    arrow = dependencies.get_pyarrow()  # None unless the user has imported it
    if is_pandas(X):
        return _sliceable_pandas(X, arrow) if arrow else X
    if arrow and isinstance(X, arrow.RecordBatch | arrow.Table):
        X = _sliceable_arrow(arrow.table(X))
    with importing:  # narwhals imports its support for a library on first use
        return nw.from_native(X, eager_only=True) if dependencies.is_into_dataframe(X) else None


def _sliceable_pandas(frame: Any, arrow: Any) -> Any:
    arrow_types = (getattr(dtype, "pyarrow_dtype", "") for dtype in frame.dtypes)
    for number in _unsliceable(arrow_types):
        cells = arrow.array(frame.iloc[:, number]).to_pylist()
        frame = frame.copy(deep=False)  # the user's frame stays as it is
        frame.isetitem(number, np.fromiter(cells, object, len(frame)))
    return frame


def _sliceable_arrow(table: Any) -> Any:
    for number in _unsliceable(table.schema.types):
        table = table.set_column(number, table.column_names[number], [table[number].to_pylist()])
    return table


def _unsliceable(arrow_types: Iterable) -> list[int]:
    """The places of the Arrow types from which Arrow cannot take rows."""
    names = map(str, arrow_types)
    return [number for number, name in enumerate(names) if "_view" in name or "run_end" in name]


def is_pandas(table: Any) -> bool:
    if isinstance(table, nw.DataFrame | np.ndarray | SparseTable):
        return False
    return dependencies.is_pandas_like_dataframe(table)


def take_rows(table: Any, which: slice | Array) -> Any:
    if isinstance(table, SparseTable):
        return table[which]
    if isinstance(which, slice) and which.indices(len(table)) == (0, len(table), 1):
        return table  # slicing a frame costs time for each column
    return table.iloc[which] if is_pandas(table) else table[which]


def is_plain(table: Any) -> bool:
    """Whether the whole converts to a numeric array, without going through objects."""
    if isinstance(table, SparseTable):
        return True
    if isinstance(table, np.ndarray):
        return table.dtype.kind not in "OUT"  # objects and strings
    dtypes = table.dtypes.values if is_pandas(table) else table.schema.dtypes()
    return all(map(is_plain_number, set(dtypes)))


def cells_by_column(table: Any, name: str) -> Iterator[Cells]:
    """For a frame from `as_frame`, or a 2-D array."""
    columns: Iterable[tuple[Any, Any]]
    if isinstance(table, nw.DataFrame):
        columns = ((column.name, column) for column in table.iter_columns())
    elif is_pandas(table):
        columns = table.items()
    else:
        columns = enumerate(table[:].T)
    return (Cells(column, f"Column {label!r} of {name}") for label, column in columns)


def numbers_as_floats(table: Any, name: str) -> Array:
    """A frame or array of numbers alone. An error names the column, if there is one."""
    if isinstance(table, np.ndarray):
        if table.ndim == 3 or is_plain(table):
            return as_floats(table, name)
    elif is_plain(table):
        values = table.to_numpy()
        if not np.isinf(values).any():
            return as_floats(values, name)
    columns = [cells.numbers() for cells in cells_by_column(table, name)]
    return np.stack(columns, axis=1, dtype=float)


def labels_of(table: Any) -> list:
    """A frame's column labels, or an array's column numbers."""
    return list(table.columns if hasattr(table, "columns") else range(table.shape[1]))


def column_names(X: Any, name: str = "X") -> tuple[list[str] | None, list[str]]:
    """A frame's labels if they are strings; and else, spelt out, its numbers, dates or tuples."""
    frame = X if is_pandas(X) else as_frame(X)
    labels = [] if frame is None else list(frame.columns)
    are_strings = {isinstance(label, str) for label in labels}
    if len(are_strings) > 1 and name == "X":
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X "
            "mixes strings with other types. Use X.columns = X.columns.astype(str)."
        )
    spelt_out = list(map(str, labels))
    if are_strings == {True}:
        return spelt_out, []
    return None, spelt_out


def check_names(
    X: Any, fitted_names: list[str] | None, fitted_labels: Sequence[str], estimator: str
) -> None:
    """Against `column_names` in fit. scikit-learn's checks look for these exact words."""
    names, labels = column_names(X)
    _check_label_order(labels, list(fitted_labels))
    if names == fitted_names:
        return
    if names and fitted_names:
        raise ValueError(_describe_other_names(names, fitted_names))
    if names:
        warn(f"X has feature names, but {estimator} was fitted without feature names")
    else:
        warn(f"X does not have valid feature names, but {estimator} was fitted with feature names")


def _check_label_order(labels: list[str], fitted_labels: list[str]) -> None:
    if labels == fitted_labels or sorted(labels) != sorted(fitted_labels):
        return
    pairs = zip(labels, fitted_labels, strict=True)
    label, fitted_label = next(pair for pair in pairs if pair[0] != pair[1])
    raise ValueError(
        f"X has its columns in another order than in fit ({label} where {fitted_label} was), but "
        "columns that are not named by strings are read by position. Put them in the old order."
    )


def _describe_other_names(names: list[str], fitted_names: list[str]) -> str:
    unseen = sorted(set(names) - set(fitted_names))
    missing = sorted(set(fitted_names) - set(names))
    message = "The feature names should match those that were passed during fit.\n"
    if unseen:
        message += f"Feature names unseen at fit time:\n{_as_bullets(unseen)}"
    if missing:
        message += f"Feature names seen at fit time, yet now missing:\n{_as_bullets(missing)}"
    if not unseen and not missing:
        message += "Feature names must be in the same order as they were in fit.\n"
    return message


def _as_bullets(names: list[str]) -> str:
    if len(names) > MAX_LISTED_NAMES:
        names = [*names[:MAX_LISTED_NAMES], "..."]
    return "".join(f"- {name}\n" for name in names)
