"""The row that a display shows, and the names of its tokens."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from .._checks import check_index
from ._subject import TIME_PARTS, Subject, as_frame, cells_by_column

MAX_GROUP_NAME = 24  # characters; a longer list of words is cut to its first and last
MAX_VALUE = 28  # characters


class Row:
    """One row of X, with the ``names`` of its tokens and a table's ``values``, if it has any."""

    def __init__(self, subject: Subject, X: Any, row: int, tokens: Sequence[str] | None) -> None:
        row = check_index("row", row, X.shape[0] if hasattr(X, "shape") else len(X))
        self.subject, self.X = subject, getattr(X, "iloc", X)[row : row + 1]
        self.reader, layout, columns = subject.read(self.X), subject.layout, column_names(subject)
        self.views = subject.transform.rows(self.reader, slice(1))  # as the networks see it
        self.n_tokens = count = int(subject.token_counts(self.views)[0])
        if not count:
            raise ValueError(f"Row {row} of X has no tokens, so there is nothing to show.")
        cells = cells_of(self.reader.source, subject)
        self.values = None if cells is None else cells[0].tolist()
        if len(columns) == count and self.values and (given := as_frame(self.X)) is not None:
            # Behind a pipeline, a column that has kept its name shows the user's own value.
            own = dict(zip(given.columns, cells_of(given, subject)[0], strict=True))
            self.values = list(map(own.get, columns, self.values))
        if tokens is None and (words := subject.tokenize(self.X)):
            tokens = words[0]
        elif tokens is None:
            tokens = columns[:count] if layout.token_dim == 1 and len(columns) >= count else None
        elif not isinstance(tokens, str) and len(tokens) == subject.width(self.reader):
            tokens = list(tokens)[:count]  # padding needs no names
        self.names = check_names(tokens, count)

    def names_for(self, network: Any) -> list[str] | None:
        """Those of a network's tokens, each of which stands for a group of input tokens."""
        length, group = int(self.views[network.view].lengths[0]), network.describe()["group"]
        names = self._input_names(network.view)[-length:]  # a view has the latest events
        if columns := network.describe().get("columns"):
            names, length = [names[j] if names else str(j) for j in columns], len(columns)
        if len(starts := range(0, length, group)) != network.attention_shape(length)[-1]:  # thinned
            return None
        if names and length:
            separator = ", " if network.view == "table" else " "
            return [_join(names[start : start + group], separator) for start in starts]
        spans = ((start, min(start + group, length) - 1) for start in starts)
        return None if group == 1 else [f"{a}-{b}" if b > a else str(a) for a, b in spans]

    def _input_names(self, view: str) -> list[str]:
        """A name for each of the row's tokens in this view, if they have any."""
        subject, layout, parts = self.subject, self.subject.layout, []
        if view == "words":
            return [w for j in layout.columns_of("text") for w in subject.words(self.reader, j)[0]]
        if view in subject.parts and not subject.readers[view].is_series:
            return self._event_names(subject.readers[view])
        if view != layout.view or not layout.columns:
            return (self.names or []) if view == layout.view else []
        names = self.names or [str(j) for j in range(layout.n_tokens)]
        for name, column in zip(names, layout.columns, strict=True):
            if column.one_hot:
                parts += [f"{name}={level[1:]}" for level in column.levels] or [name]
            elif column.kind == "datetime":
                parts += [f"{name}: {part}" for part in TIME_PARTS[: column.width]]
            else:
                parts += [name] * column.width
        return parts + [f"{names[own.owner]}: {own.name}" for own in subject.transform.summaries]

    def _event_names(self, history: Any) -> list[str]:
        """In the order of time: each event's place in the user's lists, and two of its levels."""
        events, names = self.reader.events(history.columns, slice(None)), []
        levels = {j: ["=other", *own.levels] for j, own in enumerate(history.fields) if own.n_codes}
        for i in history.order(events):
            own = [levels[j][int(events.values[i, j])][1:] for j in list(levels)[:2]]
            names.append(" ".join([f"{i}:", *own]).rstrip(": "))
        return names


def column_names(subject: Subject) -> list[str]:
    """Of the table that reaches the estimator, less a ``ColumnTransformer``'s prefixes; or none."""
    if own := subject.transform.names or (subject.layout.columns and subject.layout.channels):
        return list(own)
    names: Any = None
    try:
        for step in subject.steps if subject.layout.is_table else ():
            names = step.get_feature_names_out(names)
    except AttributeError:  # a transformer, or one within it, gives no names
        return []
    whole = [] if names is None else list(map(str, names))
    short = [name.rpartition("__")[2] for name in whole]
    return short if len(set(short)) == len(short) else whole


def cells_of(table: Any, subject: Subject) -> Any:
    """A table's cells as objects, with a list shown by its length. None for sequences."""
    if not (subject.layout.is_table and len(getattr(table, "shape", ())) == 2):
        return None
    out = np.empty(table.shape, object)
    for j, own in enumerate(cells_by_column(table, "X")):
        shown = (f"{len(c)} events" for c in own.lists()) if own.sort == "sequence" else own.objects
        out[:, j] = np.fromiter(shown, object, len(out))
    return out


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
    text = "missing" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
    return text if len(text) <= MAX_VALUE else text[: MAX_VALUE - 1] + "…"


def _join(names: list[str], separator: str) -> str:
    names = [show_value(name) for name, _ in groupby(names)]
    text = separator.join(names)
    return text if len(names) < 3 or len(text) <= MAX_GROUP_NAME else f"{names[0]} … {names[-1]}"
