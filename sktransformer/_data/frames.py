"""The little that is done to a whole frame: telling its library, and taking its rows."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    get_pyarrow,
    is_into_dataframe,
    is_pandas_like_dataframe,
    is_pyarrow_table,
)
from numpy import ndarray as Array

# Arrow cannot take rows of columns whose type has one of these in its name.
_UNSLICEABLE = ("_view", "run_end")


def as_frame(X: Any) -> Any:
    """A pandas frame as it is, since its names may repeat; another through narwhals; or None."""
    if isinstance(X, np.ndarray | list):  # asking narwhals takes a tenth of a one-row prediction
        return None
    if is_pandas(X):
        return _plain_pandas(X) if get_pyarrow() else X
    if (arrow := get_pyarrow()) and isinstance(X, arrow.RecordBatch):
        X = arrow.Table.from_batches([X])
    if is_pyarrow_table(X):
        for j in _unsliceable(X.schema.types):
            X = X.set_column(j, X.column_names[j], [X[j].to_pylist()])
    return nw.from_native(X, eager_only=True) if is_into_dataframe(X) else None


def _plain_pandas(frame: Any) -> Any:
    """pandas can hold those Arrow types too."""
    odd = _unsliceable(getattr(dtype, "pyarrow_dtype", "") for dtype in frame.dtypes.values)
    frame = frame.copy(deep=False) if odd else frame
    for j in odd:
        cells = frame.iloc[:, j].array.__arrow_array__().to_pylist()
        frame.isetitem(j, np.fromiter(cells, object, len(cells)))
    return frame


def _unsliceable(types: Any) -> list[int]:
    return [j for j, kind in enumerate(map(str, types)) if any(p in kind for p in _UNSLICEABLE)]


def is_pandas(table: Any) -> bool:
    return not isinstance(table, nw.DataFrame | np.ndarray) and is_pandas_like_dataframe(table)


def take_rows(table: Any, which: slice | Array) -> Any:
    if isinstance(which, slice) and which.indices(len(table)) == (0, len(table), 1):
        return table  # slicing a frame costs time for each column
    return table.iloc[which] if is_pandas(table) else table[which]


def is_plain(table: Any) -> bool:
    """Whether the whole converts to a numeric array, without going through objects."""
    if isinstance(table, np.ndarray):
        return table.dtype.kind not in "OUT"
    if is_pandas(table):
        return all(isinstance(t, np.dtype) and t.kind in "fiu" for t in set(table.dtypes.values))
    return all(map(is_plain_number, table.schema.dtypes()))


def is_plain_number(dtype: Any) -> bool:
    """Whether NumPy has this narwhals type."""
    return (dtype.is_float() or dtype.is_integer()) and dtype not in (nw.Int128, nw.UInt128)


def duration_columns(table: Any) -> list[int]:
    """The numbers of a frame's columns whose type is a duration."""
    if isinstance(table, nw.DataFrame):
        return [j for j, dtype in enumerate(table.schema.dtypes()) if dtype == nw.Duration]
    return (
        [j for j, t in enumerate(table.dtypes.values) if t.kind == "m"] if is_pandas(table) else []
    )
