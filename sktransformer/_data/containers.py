"""What people hold their rows in, reduced to a frame, an array, or a list of arrays."""

from collections.abc import Iterator, Mapping, MappingView, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy import sparse

from .._checks import warn
from .cells import as_floats, cells_by_column
from .columns import numbers_as_floats
from .frames import as_frame, is_plain, labels_of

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
        raise TypeError(
            f"{name} is sparse, and dense data is required. Use {name}.toarray(), or put "
            "TruncatedSVD in front. In a pipeline, give the ColumnTransformer sparse_threshold=0, "
            "or the OneHotEncoder sparse_output=False. Pass sentences as a column of a data frame."
        )
    if (frame := as_frame(X)) is not None:
        return Container(_checked(frame, name))
    is_lazy = hasattr(X, "collect") or (hasattr(X, "compute") and hasattr(X, "columns"))
    if is_lazy or isinstance(X, Mapping | MappingView | Iterator):
        raise TypeError(
            f"{name} is a {type(X).__name__}. Pass pandas.DataFrame({name}) or list({name}); or of "
            f"a lazy frame, {name}.collect() or {name}.compute()."
        )
    X = X if isinstance(X, list | tuple | np.ma.MaskedArray) else np.asarray(X)
    if isinstance(X, np.ndarray) and (X.ndim != 1 or X.dtype.kind not in "OSUTV"):
        return Container(_checked(X.swapaxes(1, 2) if channels_first and X.ndim == 3 else X, name))
    if len(X) and isinstance(X[0], Mapping | np.void):
        raise TypeError(f"{name} is a list of records. Pass pandas.DataFrame({name}).")
    if len(X) and as_frame(X[0]) is not None:
        return _from_frames(list(map(as_frame, X)), name, like)
    try:
        rows = [_as_row(row) for row in X]
    except ValueError as error:
        raise ValueError(f"The tokens within a row of {name} differ in size. {AXES}") from error
    for row in (row for row in rows if not row.ndim):
        as_floats(row, name)  # refuses a string, with the remedy for sentences
    shapes = {row.shape for row in rows}
    dimensions = {len(shape) for shape in shapes}
    lists_are_series = like and like.any_length and like.token_dim == 1 and not like.columns
    if dimensions <= {0} or (dimensions == {1} and len(shapes) == 1 and not lists_are_series):
        return Container(_checked(np.array(rows), name), (), isinstance(X[0], np.ndarray))
    if not dimensions <= {1, 2}:
        raise ValueError(f"Each row of {name} must be an (l, d) array; got {sorted(shapes)[:3]}.")
    return Container([row.T for row in rows] if channels_first else rows)


def _checked(X: Any, name: str) -> Any:
    if len(X.shape) not in (2, 3):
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


def _from_frames(frames: list, name: str, like: Any) -> Container:
    """One frame for each row, with columns matched by name. Events become a table of lists."""
    for number in (number for number, frame in enumerate(frames) if frame is None):
        raise ValueError(f"Row {number} of {name} is not a frame, as row 0 is. Make all alike.")
    sorts = (c.sort for f in frames if not is_plain(f) for c in cells_by_column(f, name))
    has_events = any(like.columns if like else (s in ("string", "category", "time") for s in sorts))
    channels = list((like and like.channels) or _channel_names(frames[0], has_events))
    rows: Any = np.empty((len(frames), len(channels)), object) if has_events else []
    for number, frame in enumerate(frames):
        names, row_name = _channel_names(frame, has_events), f"row {number} of {name}"
        order: Any = slice(None)
        if names != channels and not has_events and set(names).isdisjoint(channels):
            warn(
                f"{name} has frames with none of the channels {channels}, so their columns are "
                "read by position. Give all frames the same column names."
            )
        elif names != channels:
            if sorted(names) != sorted(set(channels)):
                raise ValueError(
                    f"Row {number} of {name} has the channels {names}, but {channels} are "
                    "expected. Pass every row as a frame with those columns, in that order."
                )
            order = [names.index(channel) for channel in channels]
        if has_events:
            fields = (cells.objects for cells in cells_by_column(frame, row_name))
            rows[number] = np.fromiter(fields, object)[order]
        else:  # the order in memory changes the last bits
            rows.append(np.ascontiguousarray(numbers_as_floats(frame, row_name)[:, order]))
    return Container(rows, channels)


def _channel_names(frame: Any, has_events: bool) -> list[str]:
    """Channels that are only numbered have none."""
    labels = labels_of(frame)
    return [] if labels == list(range(len(labels))) and not has_events else list(map(str, labels))


def _as_row(row: Any) -> Array:
    array = row if np.ma.isMaskedArray(row) else np.asarray(row)
    if array.dtype == object and array.ndim == 1 and array.size and np.ndim(array[0]):
        array = np.array(array.tolist())  # polars and Parquet hold a row as an array of arrays
    # In a list that mixes numbers and strings, NumPy would turn the numbers into strings too.
    return np.array(row, object) if array.dtype.kind == "U" and array.ndim else array
