"""Any accepted X as rows of tokens. X is read a chunk at a time, and never copied whole."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .._columns.base import Column
from .._columns.cells import Cells, as_floats
from .._columns.numeric import NumericColumn, check_duration_unit
from .._columns.sequence import event_values
from .._columns.text import TextColumn, as_texts
from .._model.views import SEQUENCE, TABLE, Sequences
from .._segments import chunks
from .._settings import Settings
from .column_types import Needs, find_columns
from .containers import AXES, Container, as_container
from .frames import cells_by_column, is_plain, labels_of, numbers_as_floats, take_rows
from .sparse import SparseTable

CHUNK_VALUES = 1 << 17  # read at once: a megabyte of float64
MIN_FRAME_ROWS = 256  # in a chunk of a frame, whose reading has a fixed cost for each column
MAX_ROWS_WITH_TOKENS = 1024  # in a chunk with texts or events, whose size is not known beforehand


@dataclass(frozen=True)
class Layout:
    """How ``fit`` read its input, which is how later input must be read."""

    token_dim: int
    n_tokens: int  # padding included; in a table, the user's columns
    view: str  # TABLE, in which every NaN is a missing value, or SEQUENCE, which may be padded
    any_length: bool  # a list may hold rows of other lengths
    columns: Sequence[Column] = ()  # none if all are numbers
    channels_first: bool = False
    channels: Sequence[str] = ()  # the names in a list of frames
    durations: Sequence[int] = ()  # the columns of that type
    series: Sequence[list[int]] = ()  # runs of a table that are series: [column, start, stop token]

    @property
    def is_table(self) -> bool:
        return self.view == TABLE

    @property
    def kinds(self) -> list[str]:
        """The `Column.kind` of each of a table's columns."""
        return [column.kind for column in self.columns] or [NumericColumn.kind] * self.n_tokens

    @property
    def widths(self) -> Array:
        """How many tokens each of a table's columns becomes."""
        return np.array([column.width for column in self.columns] or [1] * self.n_tokens)

    @property
    def length(self) -> int:
        """How many tokens a row becomes, before any summaries of words and events."""
        return sum(column.width for column in self.columns) if self.columns else self.n_tokens

    @property
    def code_counts(self) -> Array:
        """For each token of a table, how many codes it can hold; 0 for a quantity."""
        if not self.columns:
            return np.zeros(self.n_tokens, int)
        return np.array([count for column in self.columns for count in column.code_counts], int)

    def columns_of(self, *kinds: str) -> list[int]:
        """The numbers of the `columns` of these kinds."""
        return [number for number, column in enumerate(self.columns) if column.kind in kinds]

    def token_of(self, number: int) -> int:
        """The first of the tokens that a table's column becomes."""
        return int(self.widths[:number].sum())


@dataclass(frozen=True)
class Reader:
    """The rows of a 2-D or 3-D array, a data frame, or a list of arrays."""

    source: Any
    layout: Layout
    name: str  # as messages call it
    cached_cells: Sequence[Cells] = ()  # a small table's columns, if they have been read already

    def __len__(self) -> int:
        return len(self.source)

    @property
    def sizes(self) -> Array:
        """The number of tokens in each row, padding included."""
        if isinstance(self.source, list):
            return np.array([row.size // self.layout.token_dim for row in self.source], np.intp)
        return np.broadcast_to(self._common_size, len(self))

    @property
    def _common_size(self) -> int:
        """Unless the source is a list."""
        return self.layout.length if _is_flat(self.source) else self.source.shape[1]

    def parts(self, max_rows: int = CHUNK_VALUES) -> Iterator[slice]:
        """Runs of at most so many rows, which are small enough to read at once."""
        max_tokens = max(CHUNK_VALUES // self.layout.token_dim, 1)
        if isinstance(self.source, list):
            # With this least cost for a row, no run has more than max_rows.
            min_cost = math.ceil(max_tokens / max_rows)
            return iter(chunks(np.maximum(self.sizes, min_cost), max_tokens))
        min_rows = 1 if isinstance(self.source, np.ndarray | SparseTable) else MIN_FRAME_ROWS
        if any(column.has_tokens for column in self.layout.columns):
            max_rows = min(max_rows, MAX_ROWS_WITH_TOKENS)
        tokens_per_row = max(self._common_size, 1)
        step = min(max(max_tokens // tokens_per_row, min_rows), max_rows)
        return (slice(start, min(start + step, len(self))) for start in range(0, len(self), step))

    def take(self, which: slice | Array) -> Sequences:
        """These rows as floats, packed, without their padding."""
        source = self.source
        d = self.layout.token_dim
        if isinstance(source, list):
            rows = source[which] if isinstance(which, slice) else [source[i] for i in which]
            packed = Sequences.of_rows([as_floats(row, self.name).reshape(-1, d) for row in rows])
        elif self.layout.columns:
            values = [column.values(cells) for column, cells in self.cells(which)]
            packed = Sequences.of_table(np.hstack(values, dtype=float))
        else:
            block = numbers_as_floats(take_rows(source, which), self.name)
            packed = Sequences.of_block(block.reshape(len(block), block[0].size // d, d))
        return packed if self.layout.is_table else _without_padding(packed)

    def cells(self, which: slice | Array) -> list[tuple[Column, Cells]]:
        """Each column of the table, beside its cells in these rows."""
        part = take_rows(self.source, which)
        is_cached = part is self.source and self.cached_cells
        cells = self.cached_cells if is_cached else cells_by_column(part, self.name)
        return list(zip(self.layout.columns, cells, strict=True))

    def texts(self, which: slice | Array) -> list[list[str]]:
        """These rows of each text column."""
        columns = self.cells(which)
        return [as_texts(cells) for column, cells in columns if isinstance(column, TextColumn)]

    def events(self, numbers: Sequence[int], which: slice | Array) -> Sequences:
        """These rows of the columns that are the fields of one sequence, packed."""
        columns = self.cells(which)
        return event_values(columns[number] for number in numbers)


def _without_padding(packed: Sequences) -> Sequences:
    """Padding is the tokens at the end of a row that are all NaN."""
    is_missing = np.isnan(packed.values)
    if not is_missing.any():
        return packed
    real_tokens = np.append(-1, np.flatnonzero(~is_missing.all(axis=1)))
    # The last real token before each row's end; that of an earlier row, if it is all padding.
    last_real = real_tokens[np.searchsorted(real_tokens, packed.starts + packed.lengths) - 1]
    lengths = np.maximum(last_real + 1 - packed.starts, 0)
    return packed._replace(lengths=lengths).take(slice(None))


def read_training_input(X: Container, settings: Settings, needs: Needs, copies: Array) -> Reader:
    """Decide the layout of X. A block of numbers is a table unless the settings say otherwise."""
    source = X.source
    columns: list[Column] = []
    durations: list[int] = []
    if isinstance(source, SparseTable):
        source.check_size_for_training()
    if _is_flat(source):
        token_dim = settings.token_dim or 1
        n_tokens = _count_flat_tokens(source, token_dim)
        columns = find_columns(source, settings, needs, copies)
        durations = _duration_columns(source)
        _check_numbers_if_sequence(source, columns, settings)
        default_structure = "sequence" if settings.token_dim and not columns else "table"
        is_table = (settings.structure or default_structure) == "table"
    else:
        token_dim = settings.token_dim or next((row.shape[1] for row in source if row.ndim == 2), 1)
        n_tokens = max(_row_sizes(source, token_dim, "X")) // token_dim
        _check_sequence_settings(settings)
        is_table = False

    if settings.token_dim:
        any_length = True
    elif X.any_length is None:
        any_length = not is_table
    else:
        any_length = X.any_length
    layout = Layout(
        token_dim=token_dim,
        n_tokens=n_tokens,
        view=TABLE if is_table else SEQUENCE,
        any_length=any_length,
        columns=columns,
        channels_first=settings.channels_first,
        channels=X.channels,
        durations=durations,
        series=list(needs.series),
    )
    return Reader(source, layout, "X")


def _count_flat_tokens(table: Any, token_dim: int) -> int:
    n_columns = table.shape[1]
    if n_columns % token_dim:
        raise ValueError(
            f"X has {n_columns} feature(s), which is not a multiple of token_dim={token_dim}. A "
            "row must be whole tokens laid end to end: correct token_dim, or leave it at 'auto'."
        )
    return n_columns // token_dim


def _duration_columns(table: Any) -> list[int]:
    if is_plain(table):
        return []
    return [number for number, cells in enumerate(cells_by_column(table, "X")) if cells.is_duration]


def _check_numbers_if_sequence(table: Any, columns: list[Column], settings: Settings) -> None:
    """2-D input can be read as a sequence only if it is all numbers."""
    if (settings.token_dim or 1) > 1:
        setting = f"token_dim={settings.token_dim}"
    elif settings.structure == "sequence":
        setting = "structure='sequence'"
    else:
        return
    for number, column in enumerate(columns):
        if not isinstance(column, NumericColumn):
            raise ValueError(
                f"{setting} needs numbers, but column {labels_of(table)[number]!r} is "
                f"{column.kind}. Drop the column, or leave that parameter at 'auto'."
            )


def _check_sequence_settings(settings: Settings) -> None:
    for parameter in ("categorical_features", "text_features"):
        chosen = getattr(settings, parameter)
        if chosen:
            raise ValueError(
                f"{parameter}={chosen} needs a table, but X holds sequences. Leave it at its "
                "default; for sequences of symbols or words, see sktransformer.preprocessing."
            )
    if settings.structure == "table":
        warn(
            "structure='table' applies to 2-D input, and X holds sequences, so it is read as such. "
            "To make it a table, use X.reshape(len(X), -1)."
        )


def read_like(X: Any, layout: Layout, estimator: str, name: str = "X") -> Reader:
    """Read X as the training input was read."""
    source = as_container(X, name, layout.channels_first, layout).source
    _check_widths(source, layout, estimator, name)
    reader = Reader(source, layout, name)
    if not _is_flat(source) or (not layout.columns and not layout.durations and is_plain(source)):
        return reader
    # The first chunk is enough to find a column that is not as in fit.
    first_rows = take_rows(source, next(reader.parts()))
    first_cells = list(cells_by_column(first_rows, name))
    for number, cells in enumerate(first_cells):
        check_duration_unit(cells, was_duration=number in layout.durations)
        if layout.columns:
            layout.columns[number].check(cells)
    return Reader(source, layout, name, first_cells) if first_rows is source else reader


def grown(layout: Layout, X: Any, estimator: str) -> Layout:
    """As `Column.grown`. `read_like` goes on to check X, and a failure discards the result."""
    if not layout.columns:
        return layout
    source = as_container(X, "X", layout.channels_first, layout).source
    _check_widths(source, layout, estimator, "X")
    pairs = zip(layout.columns, cells_by_column(source, "X"), strict=True)
    return replace(layout, columns=[column.grown(cells) for column, cells in pairs])


def _check_widths(source: Any, layout: Layout, estimator: str, name: str) -> None:
    """Rows must have as many values as in fit, unless they are sequences of any length."""
    any_length = layout.any_length and not layout.columns
    if _is_flat(source):
        widths = {source.shape[1]}
    else:
        widths = _row_sizes(source, layout.token_dim, name)
        if layout.columns:
            raise ValueError(f"{name} must be a table, since not all of its columns are numbers.")
        if any_length:
            return
    expected = layout.n_tokens * layout.token_dim
    if widths <= {expected}:
        return
    width = min(widths - {expected})
    if any_length and layout.token_dim > 1 and width == layout.token_dim:
        remedy = f"If it is a single sequence, pass [{name}]."
    else:
        remedy = (
            "If rows are sequences whose length varies, fit and predict on a 3-D array or a list "
            "of (n_tokens, token_dim) arrays."
        )
    raise ValueError(
        f"{name} has {width} features, but {estimator} is expecting {expected} features as input. "
        f"{remedy}"
    )


def _is_flat(source: Any) -> bool:
    """Whether it is a frame or a 2-D array."""
    return not isinstance(source, list) and len(source.shape) == 2


def _row_sizes(source: Any, token_dim: int, name: str) -> set[int]:
    """The numbers of values in rows of sequences, whose tokens must have ``token_dim`` each."""
    rows = source if isinstance(source, list) else source[:1]  # an array's rows are all alike
    for number, row in enumerate(rows):
        if not _has_whole_tokens(row, token_dim):
            raise ValueError(
                f"Row {number} of {name} does not fit token_dim={token_dim}: its tokens have "
                f"{row.shape[-1]} values. {AXES}"
            )
    return {row.size for row in rows}


def _has_whole_tokens(row: Array, token_dim: int) -> bool:
    if not token_dim:
        return False
    return row.shape[1] == token_dim if row.ndim == 2 else row.size % token_dim == 0
