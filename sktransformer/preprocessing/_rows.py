"""Read the containers that people hold texts and symbols in."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._checks import is_missing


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
        raise ValueError(
            f"X is a single string ({X[:30]!r}), but must hold one entry per row. Pass [X]."
        )
    if issparse(X) or not (is_ordered_collection(X) or hasattr(X, "to_pydict")):
        raise TypeError(
            f"X is of type {type(X).__name__}, but must be a list, an array, a Series or a "
            "one-column frame, with one entry per row."
        )
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) > 2:
        raise ValueError(f"X has shape {shape}, but must have one or two axes.")
    if len(shape) == 2:
        if hasattr(X, "to_pydict"):  # pyarrow
            X = np.array(list(X.to_pydict().values()), object).T
        rows = X.rows() if hasattr(type(X), "rows") else np.asarray(X, object).tolist()  # polars
        return [row[0] for row in rows] if shape[1] == 1 else rows
    for method in ("to_list", "to_pylist"):  # pandas and polars; pyarrow
        if hasattr(type(X), method):
            return getattr(X, method)()
    return list(X)


def read_texts(X: Any) -> list[str]:
    """Return one string per row; a missing text is empty."""
    texts = []
    for row, value in enumerate(read_rows(X)):
        if isinstance(value, list | tuple) and len(value) == 1:  # a column, as nested lists
            value = value[0]
        if isinstance(value, str | bytes):
            texts.append(as_string(value, row))
        elif is_missing(value):
            texts.append("")
        else:
            remedy = (
                "Select one column, or join the columns or words into one string per row."
                if is_ordered_collection(value)
                else "Convert it with str()."
            )
            raise TypeError(
                f"Row {row} of X is {value!r:.60} ({type(value).__name__}), but TextEmbedder "
                f"takes one string or None per row. {remedy}"
            )
    return texts
