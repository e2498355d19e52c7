"""The row that a display shows, and the names of its tokens."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from .._checks import check_index
from ._subject import Reader, Subject, Views, as_frame, cells_of

MAX_GROUP_NAME = 24  # characters; a longer list of words is cut to its first and last
MAX_VALUE = 28  # characters


class Row(NamedTuple):
    reader: Reader
    number: int
    rows: Views  # just this one, standardised
    names: list[str] | None  # of its tokens or columns, if any are known
    values: list | None  # in a table's columns


def read_row(subject: Subject, X: Any, row: int, tokens: Sequence[str] | None) -> Row:
    layout, steps, words, given = subject.layout, subject.steps, None, as_frame(X)
    for step in steps:
        if tokens is None and step is steps[-1] and hasattr(step, "tokenize"):
            words = step.tokenize(X)
        X = step.transform(X)
    reader = subject.read(X, steps=[])
    row = check_index("row", row, len(reader))
    rows = subject.rows(reader, slice(row, row + 1))
    count = len(layout.columns) or int(rows.main.lengths[0])
    if not count:
        raise ValueError(f"Row {row} of X has no tokens, so there is nothing to show.")
    columns, values = column_names(subject), subject.cells(reader, row)
    if steps and values is not None and given is not None and len(columns) == len(values):
        own = dict(zip(given.columns, cells_of(given, slice(row, row + 1))[0], strict=True))
        values = [own.get(name, value) for name, value in zip(columns, values, strict=True)]
    if words is not None:
        tokens = words[row]
    elif tokens is None and layout.token_dim == 1 and len(columns) >= count:
        tokens = list(columns)[:count]
    elif tokens is not None and not isinstance(tokens, str) and len(tokens) == reader.sizes[row]:
        tokens = tokens if layout.columns else list(tokens)[:count]  # padding needs no names
    return Row(reader, row, rows, check_names(tokens, count), values)


def column_names(subject: Subject) -> list[str]:
    """Of the table that reaches the estimator; none if they are not known."""
    if names := subject.transform.names or (subject.layout.columns and subject.layout.channels):
        return list(names)
    return _names_after(subject.steps) if subject.steps and subject.layout.is_table else []


def _names_after(steps: list[Any]) -> list[str]:
    """The transformers' names for their columns, less the prefixes of a ``ColumnTransformer``."""
    names = None
    try:
        for step in steps:
            names = step.get_feature_names_out(names)
    except AttributeError:  # a transformer, or one within it, gives no names
        return []
    whole = np.asarray(names).tolist()
    short = [name.rpartition("__")[2] for name in whole]
    return short if len(set(short)) == len(short) else whole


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


def group_names(subject: Subject, row: Row, k: int) -> list[str] | None:
    """Names for network k's tokens, each of which stands for a group of input tokens."""
    network, names, layout = subject.networks[k], row.names, subject.layout
    length, is_table = (
        int(row.rows[network.view].lengths[0]),
        layout.is_table and network.view == layout.view,
    )
    if network.view != layout.view:  # of a long history, the view has the latest events
        names = (subject.token_names(row.reader, row.number, network.view) or [])[-length:] or None
    elif layout.columns:
        names = subject.part_names(names or [str(j) for j in range(layout.n_tokens)])
    if columns := network.describe().get("columns"):
        names, length = [names[j] if names else str(j) for j in columns], len(columns)
    starts = range(0, length, group := network.describe()["group"])
    if len(starts) != network.attention_shape(length)[-1]:  # thinned
        return None
    if names is not None:
        separator = ", " if is_table else " "
        return [_join(names[start : start + group], separator) for start in starts]
    if group == 1:
        return None
    spans = ((start, min(start + group, length) - 1) for start in starts)
    return [f"{first}-{last}" if last > first else str(first) for first, last in spans]


def _join(names: list[str], separator: str) -> str:
    names = [show_value(name) for name, _ in groupby(names)]
    text = separator.join(names)
    return text if len(names) < 3 or len(text) <= MAX_GROUP_NAME else f"{names[0]} … {names[-1]}"
