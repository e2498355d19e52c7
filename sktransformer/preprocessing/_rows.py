"""Reading the user's X, in any container, as one Python object for each row."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._checks import is_missing
from .._data.frames import as_frame


def is_ordered_collection(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)


def as_string(value: str | bytes, row: int) -> str:
    """Return a plain `str` that can be written as UTF-8."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # a lone surrogate becomes "?"
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        raise ValueError(f"Row {row} of X holds bytes that are not UTF-8. Decode them.") from error


def read_rows(X: Any) -> list[Any]:
    """Return one object per row: a one-column table gives its cells, a wider table lists."""
    if isinstance(X, str | bytes):
        raise ValueError(f"X is a single string, {X[:30]!r}, and not a list of rows. Pass [X].")
    frame = as_frame(X)
    if frame is not None:
        X = frame
    elif issparse(X) or not is_ordered_collection(X):
        raise TypeError(f"X is a {type(X).__name__}. Pass a list, an array, a Series or a frame.")

    shape = getattr(X, "shape", (1,))
    if len(shape) > 2:
        raise ValueError(f"X has shape {shape}, but must have one or two axes.")
    # Methods are sought on the type, since pandas also answers to the names of columns and rows.
    if len(shape) == 2:
        rows = X.rows() if hasattr(type(X), "rows") else np.asarray(X, object).tolist()
        return [row[0] if len(row) == 1 else row for row in rows]
    for method in ("to_list", "to_pylist"):  # pandas and polars; pyarrow
        if hasattr(type(X), method):
            return getattr(X, method)()
    return list(X)


def read_texts(X: Any) -> list[str]:
    """Return one string per row; a missing text is empty."""
    return [_read_text(value, row) for row, value in enumerate(read_rows(X))]


def _read_text(value: Any, row: int) -> str:
    if isinstance(value, list | tuple) and len(value) == 1:  # a column, as nested lists
        value = value[0]
    if is_missing(value):
        return ""
    if not isinstance(value, str | bytes):
        raise TypeError(
            f"Row {row} of X is {value!r:.60}, but TextEmbedder takes one string or None per "
            "row. Select one column, join words into one string, or convert it with str()."
        )
    return as_string(value, row)
