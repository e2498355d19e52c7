"""The features of X in any of its forms, and copies of X in which one of them is shuffled."""

from collections.abc import Callable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy import ndarray as Array

from ._subject import Subject, as_container, as_frame, cells_by_column

# shuffle(j, donors) is X, with feature j of row i taken from row donors[i].
Shuffle = Callable[[int, Array], Any]


def features_of(subject: Subject, X: Any) -> tuple[list, Shuffle]:
    """The names of the features, and the function that shuffles one."""
    has_lists = bool(subject.parts)
    frame = as_frame(X)
    if frame is not None:
        return _table_features(frame, list(frame.columns), has_lists)

    first_row = next(iter(X))
    if subject.steps and (first_row is None or isinstance(first_row, str)):
        return ["text"], lambda _, donors: np.asarray(X, object)[donors]

    # A pipeline may change the channels, so the fitted layout says nothing about what enters it.
    fitted_layout = None if subject.steps else subject.layout
    container, channels = as_container(X, "X", subject.layout.channels_first, fitted_layout)[:2]
    if not isinstance(container, list) and container.ndim == 2:  # also from frames of events
        names = list(channels) or [f"x{j}" for j in range(container.shape[1])]
        return _table_features(container, names, has_lists)
    return _series_features(subject, container, list(channels), first_row)


def _series_features(
    subject: Subject, container: Any, channels: list, first_row: Any
) -> tuple[list, Shuffle]:
    """The channels of a 3-D array, or of a list of series."""
    token_dim = 1 if subject.steps else subject.layout.token_dim
    series = [
        np.asarray(row if np.ndim(row) == 2 else row.reshape(-1, token_dim), float)
        for row in container
    ]  # each is (steps, channels)
    names = channels or [f"channel {j}" for j in range(series[0].shape[1])]

    def in_given_form(rows: list[Array]) -> Any:
        if as_frame(first_row) is not None and channels:
            backend = nw.get_native_namespace(nw.from_native(first_row))
            return [nw.from_numpy(row, names, backend=backend).to_native() for row in rows]
        if subject.layout.channels_first:
            rows = [row.T for row in rows]
        return rows if isinstance(container, list) else np.array(rows)

    def shuffle(channel: int, donors: Array) -> Any:
        pairs = zip(series, donors, strict=True)
        return in_given_form([_with_channel(row, series[donor], channel) for row, donor in pairs])

    return names, shuffle


def _table_features(table: Any, names: list, has_lists: bool) -> tuple[list, Shuffle]:
    """The columns of a 2-D array or of a frame from `as_frame`, or the fields of their structs."""
    columns = list(cells_by_column(table, "X"))
    lists = {}  # for each column of lists, by its number: every row's list
    if has_lists:
        lists = {j: cells.lists() for j, cells in enumerate(columns) if cells.sort == "sequence"}
    features = [(j, field) for j in range(len(names)) for field in _fields(lists.get(j, []))]
    history_columns = _equally_long(lists)

    def shuffle(feature: int, donors: Array) -> Any:
        j, field = features[feature]
        column = columns[j].column
        if field is not None or j in history_columns:  # the fields of a history stay equally long
            pairs = zip(lists[j], donors, strict=True)
            cells = (_with_field(events, lists[j][donor], field) for events, donor in pairs)
            shuffled = np.fromiter(cells, object)
        else:
            shuffled = getattr(column, "array", column)[donors]  # or pandas would realign it
        return _with_column(table, j, column, shuffled)

    feature_names = [names[j] if field is None else f"{names[j]}.{field}" for j, field in features]
    return feature_names, shuffle


def _equally_long(lists: dict[int, list]) -> set[int]:
    """The columns whose lists are, in every row, as long as those of some other column."""
    lengths = {j: [len(events) for events in rows] for j, rows in lists.items()}
    all_lengths = list(lengths.values())
    return {j for j in lists if all_lengths.count(lengths[j]) > 1}


def _fields(rows: list) -> list:
    """Those of a column's structs; or only None, for the whole column."""
    structs = (event for row in rows for event in row if isinstance(event, Mapping))
    fields = dict.fromkeys(field for struct in structs for field in struct)
    return list(fields) or [None]


def _with_column(table: Any, j: int, old_column: Any, values: Any) -> Any:
    """A copy of the table, of the user's own type, with new values in column j."""
    if isinstance(table, nw.DataFrame):
        if isinstance(values, np.ndarray):
            backend = table.implementation
            values = nw.new_series(old_column.name, list(values), old_column.dtype, backend=backend)
        return table.with_columns(values).to_native()
    copy = table.copy()
    if isinstance(copy, np.ndarray):
        copy[:, j] = values
    else:
        copy.isetitem(j, values)
    return copy


def _with_field(events: list, donor: list, field: Any) -> list:
    """A row's events, with one field from the donor's; or all of each event, if that is None."""
    donated = _stretched(donor, len(events))
    if field is None:
        return donated
    return [
        {**_as_struct(event), field: _as_struct(donated_event).get(field)}
        for event, donated_event in zip(events, donated, strict=True)
    ]


def _as_struct(event: Any) -> Mapping:
    return event if isinstance(event, Mapping) else {}  # a missing event has no fields


def _with_channel(row: Array, donor: Array, channel: int) -> Array:
    """A (steps, channels) series, with one channel from the donor. Padding stays padding."""
    length = _unpadded_length(row)
    donated = donor[: _unpadded_length(donor), channel]
    row = row.copy()
    row[:length, channel] = _stretched(donated, length)
    return row


def _unpadded_length(series: Array) -> int:
    real_steps = np.flatnonzero(~np.isnan(series).all(axis=1))
    return real_steps.max(initial=-1) + 1


def _stretched(values: Any, length: int) -> list:
    """The values, evenly repeated or thinned to this length."""
    if len(values) == 0:
        return [None] * length
    return [values[k * len(values) // length] for k in range(length)]
