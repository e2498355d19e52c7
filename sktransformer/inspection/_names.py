"""The row that a display shows, and the names of its tokens."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from .._checks import check_index
from ._subject import PAST, TIME_PARTS, Subject, as_frame, cells_by_column

MAX_GROUP_NAME = 24  # characters; a longer list of words is cut to its first and last
MAX_VALUE = 28  # characters; a longer label would crowd out the plot
MAX_EVENT_LEVELS = 2  # categories in the name of an event, which must fit beside an axis


class Row:
    """One row of X, with the ``names`` of its tokens and a table's ``values``, if it has any."""

    def __init__(self, subject: Subject, X: Any, row: int, tokens: Sequence[str] | None) -> None:
        row = check_index("row", row, X.shape[0] if hasattr(X, "shape") else len(X))
        self.subject = subject
        self.X = getattr(X, "iloc", X)[row : row + 1]
        self.reader = subject.read(self.X)
        self.views = subject.transform.rows(self.reader, slice(1))  # as the networks see it
        self.n_tokens = int(subject.token_counts(self.views)[0])
        if self.n_tokens == 0:
            raise ValueError(f"Row {row} of X has no tokens, so there is nothing to show.")
        columns = column_names(subject)
        self.values = self._values(columns)
        if tokens is None:
            tokens = self._default_names(columns)
        elif not isinstance(tokens, str) and len(tokens) == subject.width(self.reader):
            tokens = list(tokens)[: self.n_tokens]  # padding needs no names
        self.names = check_names(tokens, self.n_tokens)

    def _values(self, columns: list[str]) -> list | None:
        cells = cells_of(self.reader.source, self.subject)
        if cells is None:
            return None
        values = cells[0].tolist()
        given = as_frame(self.X)
        if given is None or len(columns) != self.n_tokens:
            return values
        # Behind a pipeline, a column that has kept its name shows the user's own value.
        given_values = dict(zip(given.columns, cells_of(given, self.subject)[0], strict=True))
        return [given_values.get(name, value) for name, value in zip(columns, values, strict=False)]

    def _default_names(self, columns: list[str]) -> list[str] | None:
        words = self.subject.tokenize(self.X)
        if words:
            return words[0]
        if self.subject.layout.token_dim == 1 and len(columns) >= self.n_tokens:
            return columns[: self.n_tokens]
        return None

    def names_for(self, network: Any) -> list[str] | None:
        """Those of a network's tokens, each of which stands for a group of input tokens."""
        description = network.describe()
        length = int(self.views[network.view].lengths[0])
        names = self._input_names(network.view)[-length:]  # a view has the latest events
        selected = description.get("columns")
        if selected:
            names = [names[j] if names else str(j) for j in selected]
            length = len(selected)

        group = description["group"]
        starts = range(0, length, group)
        is_thinned = len(starts) != network.attention_shape(length)[-1]
        if is_thinned:
            return None
        if names and length > 0:
            separator = ", " if network.view == "table" else " "
            return [_join(names[start : start + group], separator) for start in starts]
        if group == 1:
            return None
        return [_span(start, min(start + group, length) - 1) for start in starts]

    def _input_names(self, view: str) -> list[str]:
        """A name for each of the row's tokens in this view, if they have any."""
        subject = self.subject
        layout = subject.layout
        if view == "words":
            texts = [subject.words(self.reader, j)[0] for j in layout.columns_of("text")]
            return [word for text in texts for word in text]
        if view in subject.parts and view != PAST and not subject.readers[view].is_series:
            return self._event_names(subject.readers[view])
        if view != layout.view:
            return []
        if layout.columns or subject.transform.relations:
            return self._table_token_names()
        return self.names or []

    def _table_token_names(self) -> list[str]:
        """A column may give several tokens, and summaries of texts and histories follow them."""
        layout = self.subject.layout
        names = self.names or [str(j) for j in range(layout.n_tokens)]
        token_names = [] if layout.columns else list(names)
        for name, column in zip(names, layout.columns, strict=False):
            if column.one_hot:
                token_names += [f"{name}={_untagged(level)}" for level in column.levels] or [name]
            elif column.kind == "datetime":
                token_names += [f"{name}: {part}" for part in TIME_PARTS[: column.width]]
            else:
                token_names += column.value_names(name)
        for summary in self.subject.transform.summaries:
            token_names.append(f"{names[summary.owner]}: {summary.name}")
        return token_names

    def _event_names(self, history: Any) -> list[str]:
        """In the order of time: each event's place in the user's lists, and its first levels."""
        events = self.reader.events(history.columns, slice(None))
        categorical = [j for j, field in enumerate(history.fields) if field.n_codes]
        has_happened = history.have_happened(self.reader, slice(None), events)
        order = history.order(events)
        names = []
        for i in order[has_happened[order]]:
            levels = [
                _level_name(history.fields[j], int(events.values[i, j]))
                for j in categorical[:MAX_EVENT_LEVELS]
            ]
            names.append(" ".join([f"{i}:", *levels]).rstrip(": "))
        return names


def column_names(subject: Subject) -> list[str]:
    """Of the table that reaches the estimator, less a ``ColumnTransformer``'s prefixes; or none."""
    layout = subject.layout
    if subject.transform.names:
        return list(subject.transform.names)
    if layout.columns and layout.channels:
        return list(layout.channels)
    if not layout.is_table:
        return []
    full_names = _pipeline_names(subject.steps)
    short_names = [name.rpartition("__")[2] for name in full_names]
    are_distinct = len(set(short_names)) == len(short_names)
    return short_names if are_distinct else full_names


def _pipeline_names(steps: tuple) -> list[str]:
    """The names of the columns that these transformers give, if all of them can tell."""
    names: Any = None
    try:
        for step in steps:
            names = step.get_feature_names_out(names)
    except AttributeError:  # a transformer, or one within it, gives no names
        return []
    return [] if names is None else [str(name) for name in names]


def cells_of(table: Any, subject: Subject) -> Any:
    """A table's cells as objects, with a list shown by its length. None for sequences."""
    if not subject.layout.is_table or len(getattr(table, "shape", ())) != 2:
        return None
    cells = np.empty(table.shape, object)
    for j, column in enumerate(cells_by_column(table, "X")):
        shown: Iterable
        if column.sort == "sequence":
            shown = (f"{len(events)} events" for events in column.lists())
        else:
            shown = column.objects
        cells[:, j] = np.fromiter(shown, object, len(cells))
    return cells


def labels_of(cells: Any) -> Any:
    """The cells of `cells_of` as numbers or strings, which is what shap's plots can print."""

    def label(cell: Any) -> Any:
        if cell is None:
            return np.nan
        return cell if isinstance(cell, int | float) else str(cell)

    return np.frompyfunc(label, 1, 1)(cells)


def numbers_of(cells: Any) -> Any:
    """The cells of `cells_of` as floats. A column of other things gives their ranks."""
    numbers = np.empty(cells.shape)
    for j, column in enumerate(cells_by_column(cells, "X")):
        if column.sort in ("number", "blank"):
            numbers[:, j] = column.numbers()
        else:
            names, places = column.levels
            numbers[:, j] = np.where(np.array(names)[places] == "", np.nan, places)
    return numbers


def check_names(tokens: Sequence[str] | None, count: int) -> list[str] | None:
    if tokens is None:
        return None
    if isinstance(tokens, str) or len(tokens) != count or isinstance(next(iter(tokens)), list):
        raise ValueError(
            f"tokens must be a list of {count} names, one for each token of the row; got "
            f"{tokens!r:.80}. For a sentence, use embedder.tokenize([sentence])[0]."
        )
    return [str(token) for token in tokens]


def show_value(cell: Any) -> str:
    """A cell or a name, short enough for a label."""
    if cell is None:
        return "missing"
    text = f"{cell:.6g}" if isinstance(cell, float) else str(cell)
    if len(text) > MAX_VALUE:
        return text[: MAX_VALUE - 1] + "…"
    return text


def _untagged(level: str) -> str:
    """A level is stored behind one character, which tells its type."""
    return level[1:]


def _level_name(field: Any, code: int) -> str:
    """Code 0 stands for every level that has none of its own."""
    return "other" if code == 0 else _untagged(field.levels[code - 1])


def _span(first: int, last: int) -> str:
    return f"{first}-{last}" if last > first else str(first)


def _join(names: list[str], separator: str) -> str:
    """One name for a group of tokens. A run of equal names counts once."""
    names = [show_value(name) for name, _ in groupby(names)]
    text = separator.join(names)
    if len(names) > 2 and len(text) > MAX_GROUP_NAME:
        return f"{names[0]} … {names[-1]}"
    return text
