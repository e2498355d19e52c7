"""What people hold their rows in, reduced to a frame, an array, or a list of arrays."""

from collections.abc import Iterator, Mapping, MappingView, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy import sparse

from .._columns.cells import as_floats
from .frames import as_frame, cells_by_column, is_plain, labels_of, numbers_as_floats
from .sparse import SparseTable

# The end of each error about the shape of sequences.
AXES = (
    "The axes must be (n_samples, n_tokens, token_dim), that is (n, l, d). For aeon's and sktime's "
    "(n, d, l), set channels_first=True."
)


class Container(NamedTuple):
    source: Any  # a frame, a 2-D or 3-D array, or a list of 1-D or 2-D arrays; none of them empty
    channels: Sequence[str] = ()  # the names in a list of frames
    any_length: bool | None = None  # of equally long rows: arrays are so by chance, lists are not


def as_container(X: Any, name: str, channels_first: bool, like: Any = None) -> Container:
    """``like`` is the `Layout` of the training input, if X comes later."""
    if sparse.issparse(X):
        _check_shape(X, name)
        return Container(SparseTable(X, name))
    frame = as_frame(X)
    if frame is not None:
        _check_shape(frame, name)
        return Container(frame)
    _refuse_lazy(X, name)
    if not isinstance(X, list | tuple | np.ma.MaskedArray):
        X = np.asarray(X)
    # A 1-D array of objects, strings or records is treated as a list of rows.
    if isinstance(X, np.ndarray) and (X.ndim != 1 or X.dtype.kind not in "OSUTV"):
        if channels_first and X.ndim == 3:
            X = X.swapaxes(1, 2)
        _check_shape(X, name)
        return Container(X)
    if len(X) and isinstance(X[0], Mapping | np.void):
        raise TypeError(f"{name} is a list of records. Pass pandas.DataFrame({name}).")
    if len(X) and as_frame(X[0]) is not None:
        return _from_frames(list(map(as_frame, X)), name, like)
    return _from_rows(X, name, channels_first, like)


def refuse_row_as_series(X: Any, name: str, like: Any) -> None:
    is_series = hasattr(type(X), "to_frame") and len(X.shape) == 1
    if is_series and like.is_table and len(X) == like.n_tokens > 1:
        raise ValueError(
            f"{name} is a Series, with a value for each column. Pass one row as a frame, such as "
            "frame.iloc[[0]], which keeps each column's dtype."
        )


def _refuse_lazy(X: Any, name: str) -> None:
    """Lazy frames, iterators and dicts have no rows to count or to take."""
    is_lazy_frame = hasattr(X, "collect") or (hasattr(X, "compute") and hasattr(X, "columns"))
    if is_lazy_frame or isinstance(X, Mapping | MappingView | Iterator):
        raise TypeError(
            f"{name} is a {type(X).__name__}. Pass pandas.DataFrame({name}) or list({name}); or of "
            f"a lazy frame, {name}.collect() or {name}.compute()."
        )


def _check_shape(X: Any, name: str) -> None:
    if len(X.shape) not in (2, 3):
        raise ValueError(
            f"{name} has shape {X.shape}, but must be (n, features), (n, l, d), or a list of "
            f"(l, d) arrays. Reshape your data with {name}.reshape(-1, 1) for a single feature, "
            f"or {name}.reshape(1, -1) for a single row."
        )
    for size, axis in ((X.shape[0], "sample"), (X.shape[-1], "feature")):
        if not size:
            raise ValueError(
                f"Found {name} with 0 {axis}(s) (shape={X.shape}) while a minimum of 1 is required."
            )


def _from_rows(X: Any, name: str, channels_first: bool, like: Any) -> Container:
    """A list of lists or arrays: a table if they are flat and equally long, else sequences."""
    try:
        rows = [_as_row(row) for row in X]
    except ValueError as error:
        raise ValueError(f"The tokens within a row of {name} differ in size. {AXES}") from error
    for row in rows:
        if not row.ndim:
            as_floats(row, name)  # refuses a string, with the remedy for sentences
    shapes = {row.shape for row in rows}
    dimensions = {len(shape) for shape in shapes}
    are_flat_and_alike = dimensions == {1} and len(shapes) == 1
    were_series_in_fit = like and like.any_length and like.token_dim == 1 and not like.columns
    if dimensions <= {0} or (are_flat_and_alike and not were_series_in_fit):
        table = np.array(rows)
        _check_shape(table, name)  # refuses a list of single numbers, or of nothing
        return Container(table, any_length=isinstance(X[0], np.ndarray))
    if not dimensions <= {1, 2}:
        raise ValueError(f"Each row of {name} must be an (l, d) array; got {sorted(shapes)[:3]}.")
    return Container([row.T for row in rows] if channels_first else rows)


def _as_row(row: Any) -> Array:
    array = row if np.ma.isMaskedArray(row) else np.asarray(row)
    if array.dtype == object and array.ndim == 1 and array.size and np.ndim(array[0]):
        array = np.array(array.tolist())  # polars and Parquet hold a row as an array of arrays
    if array.dtype.kind == "U" and array.ndim:
        return np.array(row, object)  # beside strings, NumPy has turned numbers into strings too
    return array


def _from_frames(frames: list, name: str, like: Any) -> Container:
    """One frame for each row, with columns matched by name. Events become a table of lists."""
    for number, frame in enumerate(frames):
        if frame is None:
            raise ValueError(f"Row {number} of {name} is not a frame, as row 0 is. Make all alike.")
    has_events = bool(like.columns) if like else _hold_events(frames, name)
    if like and like.channels:
        channels = list(like.channels)
    else:
        channels = _channel_names(frames[0], has_events)

    rows: Any = np.empty((len(frames), len(channels)), object) if has_events else []
    for number, frame in enumerate(frames):
        row_name = f"row {number} of {name}"
        order = _channel_order(frame, channels, has_events, number, name)
        if has_events:
            fields = (cells.objects for cells in cells_by_column(frame, row_name))
            rows[number] = np.fromiter(fields, object)[order]
        else:
            values = numbers_as_floats(frame, row_name)[:, order]
            rows.append(np.ascontiguousarray(values))  # the order in memory changes the last bits
    return Container(rows, channels)


def _hold_events(frames: list, name: str) -> bool:
    """Frames with categories or dates are histories; those of numbers alone are series."""
    return any(
        cells.sort in ("string", "category", "time")
        for frame in frames
        if not is_plain(frame)
        for cells in cells_by_column(frame, name)
    )


def _channel_names(frame: Any, has_events: bool) -> list[str]:
    """The channels of a series that are only numbered have none."""
    labels = labels_of(frame)
    if labels == list(range(len(labels))) and not has_events:
        return []
    return list(map(str, labels))


def _channel_order(
    frame: Any, channels: list[str], has_events: bool, number: int, name: str
) -> list[int] | slice:
    """Where each of the channels is among the columns of the frame in row ``number``."""
    names = _channel_names(frame, has_events)
    if names == channels:
        return slice(None)
    if not has_events and not (names and channels):  # those without names go by position
        return slice(None)
    if sorted(names) != sorted(set(channels)):
        raise ValueError(
            f"Row {number} of {name} has the channels {names}, but {channels} are expected. Pass "
            "every row as a frame with those columns, in that order."
        )
    return [names.index(channel) for channel in channels]
