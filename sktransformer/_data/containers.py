"""What people hold their rows in, reduced to a frame, an array, or a list of arrays."""

from collections.abc import Iterator, Mapping, MappingView, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy import sparse

from .._checks import warn
from .cells import Cells, strings_error
from .columns import table_as_floats
from .frames import as_frame, is_plain

AXES = (
    "The axes must be (n_samples, n_tokens, token_dim), that is (n, l, d). For aeon's and sktime's "
    "(n, d, l), set channels_first=True."
)


class Container(NamedTuple):
    source: Any  # a frame, a 2-D or 3-D array, or a list of 1-D or 2-D arrays; none of them empty
    channels: Sequence[str] = ()  # the names in a list of frames
    is_nested_list: bool = False  # of equally long lists of numbers: a plain 2-D array
    is_list_of_arrays: bool = False  # these may be of one length by chance, as in a small fold


def as_container(
    X: Any,
    name: str,
    channels_first: bool,
    lists_are_series: bool = False,
    channels: Sequence[str] = (),
    has_events: bool | None = None,
) -> Container:
    """``has_events`` says whether a list of frames was read as events in fit."""
    if sparse.issparse(X):
        raise TypeError(
            f"{name} is sparse, and dense data is required. Use {name}.toarray(), or put "
            "TruncatedSVD in front. In a pipeline, give the ColumnTransformer sparse_threshold=0, "
            "or the OneHotEncoder sparse_output=False. For text, pass the sentences as a column of a data frame."
        )
    if (frame := as_frame(X)) is not None:
        return Container(_checked(frame, name))
    if isinstance(X, Mapping | MappingView | Iterator) or hasattr(X, "collect"):
        raise TypeError(
            f"{name} is a {type(X).__name__}. Pass a data frame, an array or a list: try "
            f"pandas.DataFrame({name}), list({name}) or {name}.collect()."
        )
    if hasattr(X, "compute") and hasattr(X, "columns"):
        raise TypeError(f"{name} is a lazy frame, as Dask's are. Pass {name}.compute().")
    if not isinstance(X, list | tuple):
        X = X if np.ma.isMaskedArray(X) else np.asarray(X)
        if X.ndim != 1 or X.dtype != object:
            return Container(
                _checked(X.swapaxes(1, 2) if channels_first and X.ndim == 3 else X, name)
            )
    if len(X) and isinstance(X[0], Mapping):
        raise TypeError(f"{name} is a list of records. Pass pandas.DataFrame({name}).")
    if len(X) and as_frame(X[0]) is not None:
        if has_events or (has_events is None and any(map(_has_levels_or_times, X))):
            return _from_event_frames(X, name, channels)
        return _from_frames(X, name, channels)
    try:
        rows = [_as_row(row) for row in X]
    except ValueError as error:
        raise ValueError(f"The tokens within a row of {name} differ in size. {AXES}") from error
    for row in rows:
        if row.ndim == 0 and row.dtype.kind in "SUT":
            raise strings_error(name, row)
    shapes = {row.shape for row in rows}
    dimensions = {len(shape) for shape in shapes}
    if dimensions <= {0} or (dimensions == {1} and len(shapes) == 1 and not lists_are_series):
        has_arrays = len(X) > 0 and isinstance(X[0], np.ndarray)
        return Container(_checked(np.array(rows), name), (), not has_arrays, has_arrays)
    if not dimensions <= {1, 2}:
        raise ValueError(f"Each row of {name} must be an (l, d) array; got {sorted(shapes)[:3]}.")
    return Container([row.T for row in rows] if channels_first else rows)


def _checked(X: Any, name: str) -> Any:
    if len(X.shape) not in (2, 3):
        if X.dtype.kind in "SUT" and X.size:
            raise strings_error(name, X.flat[0])
        if X.dtype.names:
            raise TypeError(f"{name} is an array of records. Pass pandas.DataFrame({name}).")
        raise ValueError(
            f"{name} has shape {X.shape}, but must be (n, features), (n, l, d), or a list of "
            f"(l, d) arrays. Reshape your data with {name}.reshape(-1, 1) for a single feature, "
            f"or {name}.reshape(1, -1) for a single row."
        )
    for size, what in ((X.shape[0], "sample"), (X.shape[-1], "feature")):
        if not size:
            raise ValueError(
                f"Found {name} with 0 {what}(s) (shape={X.shape}) while a minimum of 1 is required."
            )
    return X


def _from_frames(X: Any, name: str, channels: Sequence[str]) -> Container:
    """One frame for each row, with a column for each channel. Columns are matched by name."""
    channels, rows, strangers = list(channels or _channel_names(X[0])), [], []
    for number, row in enumerate(X):
        if (frame := as_frame(row)) is None:
            raise ValueError(f"Row {number} of {name} is not a frame, as row 0 is. Make all alike.")
        names, values = _channel_names(row), table_as_floats(frame, (), f"row {number} of {name}")
        if not set(names) & set(channels):
            strangers += [(number, names)] * (names != channels)
        elif names != channels:
            if sorted(names) != sorted(set(channels)):
                raise ValueError(
                    f"Row {number} of {name} has the channels {names}, but {channels} are "
                    "expected. Pass every row as a frame with those columns, in that order."
                )
            values = values[:, [names.index(channel) for channel in channels]]
        rows.append(np.ascontiguousarray(values))  # the order in memory changes the last bits
    for number, names in strangers[:1]:
        warn(
            f"Row {number} of {name} has the channels {names}, none of which is among {channels}, "
            "so they are read by position. Give all rows the same column names."
        )
    return Container(rows, channels)


def _has_levels_or_times(row: Any) -> bool:
    if (frame := as_frame(row)) is None or is_plain(frame):
        return False
    sorts = (Cells(frame, j, "X").sort for j in range(frame.shape[1]))
    return any(sort in ("string", "category", "time") for sort in sorts)


def _from_event_frames(X: Any, name: str, channels: Sequence[str]) -> Container:
    """One frame of events for each row, as a table with a column of lists for each field."""
    channels = list(channels or map(str, as_frame(X[0]).columns))
    table = np.empty((len(X), len(channels)), object)
    for number, row in enumerate(X):
        names = [] if (frame := as_frame(row)) is None else list(map(str, frame.columns))
        if sorted(names) != sorted(channels):
            raise ValueError(
                f"Row {number} of {name} has the columns {names}, but {channels} are expected. "
                "Pass every row as a frame with those columns."
            )
        for j, channel in enumerate(channels):
            table[number, j] = Cells(frame, names.index(channel), f"row {number} of {name}").objects
    return Container(table, channels)


def _channel_names(row: Any) -> list[str]:
    """None if the columns are only numbered."""
    columns = list(as_frame(row).columns)
    return [] if columns == list(range(len(columns))) else list(map(str, columns))


def _as_row(row: Any) -> Array:
    if np.ma.isMaskedArray(row):
        return row
    array = np.asarray(row)
    if array.dtype == object and array.ndim == 1 and array.size and np.ndim(array[0]):
        array = np.array(array.tolist())  # polars and Parquet hold a row as an array of arrays
    # In a list that mixes numbers and strings, NumPy would turn the numbers into strings too.
    return np.array(row, object) if array.dtype.kind == "U" and array.ndim else array
