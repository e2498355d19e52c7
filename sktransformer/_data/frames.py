"""The little that is done to a whole frame: telling its library and types, and taking its rows."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from numpy import ndarray as Array

from .._optional import importing


def as_frame(X: Any) -> Any:
    """A pandas frame as it is, since its names may repeat; another through narwhals; or None."""
    if isinstance(X, np.ndarray | list):  # asking narwhals takes a tenth of a one-row prediction
        return None
    arrow = dependencies.get_pyarrow()
    if is_pandas(X):
        odd = _unsliceable(getattr(t, "pyarrow_dtype", "") for t in _dtypes(X)) if arrow else []
        X = X.copy(deep=False) if odd else X
        for j in odd:
            X.isetitem(j, np.fromiter(arrow.array(X.iloc[:, j]).to_pylist(), object, len(X)))
        return X
    if arrow and isinstance(X, arrow.RecordBatch | arrow.Table):
        X = arrow.table(X)
        for j in _unsliceable(X.schema.types):
            X = X.set_column(j, X.column_names[j], [X[j].to_pylist()])
    with importing:  # narwhals imports its support for a library on first use
        return nw.from_native(X, eager_only=True) if dependencies.is_into_dataframe(X) else None


def _unsliceable(types: Any) -> list[int]:
    """The places of the Arrow types from which Arrow cannot take rows."""
    return [j for j, name in enumerate(map(str, types)) if "_view" in name or "run_end" in name]


def is_pandas(table: Any) -> bool:
    is_other = isinstance(table, nw.DataFrame | np.ndarray)
    return not is_other and dependencies.is_pandas_like_dataframe(table)


def labels_of(table: Any) -> list:
    """A frame's column labels, or an array's column numbers."""
    return list(table.columns if hasattr(table, "columns") else range(table.shape[1]))


def take_rows(table: Any, which: slice | Array) -> Any:
    if isinstance(which, slice) and which.indices(len(table)) == (0, len(table), 1):
        return table  # slicing a frame costs time for each column
    return table.iloc[which] if is_pandas(table) else table[which]


def _dtypes(frame: Any) -> Any:
    return frame.dtypes.values if is_pandas(frame) else frame.schema.dtypes()


def is_plain(table: Any) -> bool:
    """Whether the whole converts to a numeric array, without going through objects."""
    if isinstance(table, np.ndarray):
        return table.dtype.kind not in "OUT"
    return all(map(is_plain_number, set(_dtypes(table))))


def is_plain_number(dtype: Any) -> bool:
    """Whether this type of any library is one of NumPy's numbers."""
    if isinstance(dtype, nw.dtypes.DType):
        return (dtype.is_float() or dtype.is_integer()) and dtype not in (nw.Int128, nw.UInt128)
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def duration_columns(table: Any) -> list[int]:
    dtypes = enumerate([] if isinstance(table, np.ndarray | list) else _dtypes(table))
    return [j for j, t in dtypes if getattr(t, "kind", "") == "m" or type(t) is nw.Duration]
