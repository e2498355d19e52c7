"""What is done to a frame as a whole: telling its library, types and labels, and taking rows."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from numpy import ndarray as Array

from .._checks import warn
from .._optional import importing


def as_frame(X: Any) -> Any:
    """A pandas frame as it is, since its names may repeat; another through narwhals; or None."""
    if isinstance(X, np.ndarray | list):  # asking narwhals takes a tenth of a one-row prediction
        return None
    arrow = dependencies.get_pyarrow()
    if is_pandas(X):
        for j in _unsliceable(getattr(t, "pyarrow_dtype", "") for t in X.dtypes) if arrow else ():
            X = X.copy(deep=False)
            X.isetitem(j, np.fromiter(arrow.array(X.iloc[:, j]).to_pylist(), object, len(X)))
        return X
    if arrow and isinstance(X, arrow.RecordBatch | arrow.Table):
        for j in _unsliceable((X := arrow.table(X)).schema.types):
            X = X.set_column(j, X.column_names[j], [X[j].to_pylist()])
    with importing:  # narwhals imports its support for a library on first use
        return nw.from_native(X, eager_only=True) if dependencies.is_into_dataframe(X) else None


def _unsliceable(types: Any) -> list[int]:
    """The places of the Arrow types from which Arrow cannot take rows."""
    return [j for j, name in enumerate(map(str, types)) if "_view" in name or "run_end" in name]


def is_pandas(table: Any) -> bool:
    is_other = isinstance(table, nw.DataFrame | np.ndarray)
    return not is_other and dependencies.is_pandas_like_dataframe(table)


def take_rows(table: Any, which: slice | Array) -> Any:
    if isinstance(which, slice) and which.indices(len(table)) == (0, len(table), 1):
        return table  # slicing a frame costs time for each column
    return table.iloc[which] if is_pandas(table) else table[which]


def is_plain(table: Any) -> bool:
    """Whether the whole converts to a numeric array, without going through objects."""
    if isinstance(table, np.ndarray):
        return table.dtype.kind not in "OUT"
    dtypes = table.dtypes.values if is_pandas(table) else table.schema.dtypes()
    return all(map(is_plain_number, set(dtypes)))


def is_plain_number(dtype: Any) -> bool:
    """Whether this type of any library is one of NumPy's numbers."""
    if isinstance(dtype, nw.dtypes.DType):
        return (dtype.is_float() or dtype.is_integer()) and dtype not in (nw.Int128, nw.UInt128)
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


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
    return (list(map(str, labels)), []) if are_strings == {True} else (None, list(map(str, labels)))


def check_names(X: Any, fitted: list[str] | None, others: Sequence[str], estimator: str) -> None:
    """Against `column_names` in fit. scikit-learn's checks look for these exact words."""
    names, labels = column_names(X)
    if labels != list(others) and sorted(labels) == sorted(others):
        now, then = next(pair for pair in zip(labels, others, strict=True) if pair[0] != pair[1])
        warn(
            f"X has its columns in another order than in fit ({now} where {then} was), but columns "
            "that are not named by strings are read by position. Put them in the old order."
        )
    if names and fitted and names != fitted:
        message = "The feature names should match those that were passed during fit.\n"
        for heading, odd in (
            ("unseen at fit time", sorted(set(names) - set(fitted))),
            ("seen at fit time, yet now missing", sorted(set(fitted) - set(names))),
        ):
            listed = "".join(f"- {name}\n" for name in odd[:5] + ["..."] * (len(odd) > 5))
            message += f"Feature names {heading}:\n{listed}" if odd else ""
        order = "Feature names must be in the same order as they were in fit.\n"
        raise ValueError(message + order * (set(names) == set(fitted)))
    if names != fitted:
        has, was = ("has", "without") if names else ("does not have valid", "with")
        warn(f"X {has} feature names, but {estimator} was fitted {was} feature names")
