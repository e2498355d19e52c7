"""Any accepted X as rows of tokens. X is read a chunk at a time, and never copied whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .._model.views import SEQUENCE, TABLE, Sequences
from .._segments import chunks
from .._settings import Settings
from .cells import Cells, as_floats, cells_by_column
from .column_types import Needs, find_columns
from .columns import Column, as_texts, event_values, numbers_as_floats
from .containers import AXES, Container, as_container
from .frames import is_plain, labels_of, take_rows

CHUNK_VALUES = 1 << 17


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
        return [column.kind for column in self.columns] or ["numeric"] * self.n_tokens

    @property
    def widths(self) -> Array:
        """How many tokens each of a table's columns becomes."""
        return np.array([column.width for column in self.columns] or [1] * self.n_tokens)

    @property
    def length(self) -> int:
        return sum(column.width for column in self.columns) if self.columns else self.n_tokens

    @property
    def code_counts(self) -> Array:
        """For each token of a table, how many codes it can hold; 0 for a quantity."""
        counts = [column.n_codes for column in self.columns] or [0] * self.n_tokens
        return np.repeat(counts, self.widths)

    def columns_of(self, *kinds: str) -> list[int]:
        return [number for number, column in enumerate(self.columns) if column.kind in kinds]

    def token_of(self, number: int) -> int:
        """The first of the tokens that a table's column becomes."""
        return int(self.widths[:number].sum())


@dataclass(frozen=True)
class Reader:
    """The rows of a 2-D or 3-D array, a data frame, or a list of arrays."""

    source: Any
    layout: Layout
    name: str
    whole: Sequence[Cells] = ()  # a small table's columns, if they have been read already

    def __len__(self) -> int:
        return len(self.source)

    @property
    def sizes(self) -> Array:
        """The number of tokens in each row, padding included."""
        source, layout = self.source, self.layout
        if isinstance(source, list):
            return np.array([row.size // layout.token_dim for row in source], np.intp)
        return np.broadcast_to(layout.length if _is_flat(source) else source.shape[1], len(self))

    def parts(self, most: int = CHUNK_VALUES) -> Iterator[slice]:
        """Runs of at most so many rows, which are small enough to read at once."""
        budget = max(CHUNK_VALUES // self.layout.token_dim, 1)
        if isinstance(self.source, list):
            return iter(chunks(np.maximum(self.sizes, -(-budget // most)), budget))
        # Reading a frame has a cost for each column, so it takes more rows at a time.
        least = 1 if isinstance(self.source, np.ndarray) else 256
        most = min(most, 1024) if self.layout.columns_of("text", "sequence") else most
        step = min(max(budget // max(int(self.sizes[0]), 1), least), most)
        return (slice(start, min(start + step, len(self))) for start in range(0, len(self), step))

    def take(self, which: slice | Array) -> Sequences:
        """These rows as floats, packed, without their padding."""
        source, d = self.source, self.layout.token_dim
        if isinstance(source, list):
            rows = source[which] if isinstance(which, slice) else [source[i] for i in which]
            packed = Sequences.of_rows([as_floats(row, self.name).reshape(-1, d) for row in rows])
        elif self.layout.columns:
            values = [column.values(cells) for column, cells in self.cells(which)]
            packed = Sequences.of_table(np.hstack(values, dtype=float))
        else:
            block = numbers_as_floats(take_rows(source, which), self.name)
            packed = Sequences.of_block(block.reshape(len(block), block[0].size // d, d))
        if self.layout.is_table or not (missing := np.isnan(packed.values)).any():
            return packed
        real = np.append(-1, np.flatnonzero(~missing.all(axis=1)))
        ends = real[np.searchsorted(real, packed.starts + packed.lengths) - 1] + 1
        return packed._replace(lengths=np.maximum(ends - packed.starts, 0)).take(slice(None))

    def cells(self, which: slice | Array) -> list[tuple[Column, Cells]]:
        """Each column of the table, beside its cells in these rows."""
        part = take_rows(self.source, which)
        cells = (part is self.source and self.whole) or cells_by_column(part, self.name)
        return list(zip(self.layout.columns, cells, strict=True))

    def texts(self, which: slice | Array) -> list[list[str]]:
        """These rows of each text column."""
        return [as_texts(cells) for column, cells in self.cells(which) if column.kind == "text"]

    def events(self, numbers: Sequence[int], which: slice | Array) -> Sequences:
        """These rows of the columns that are the fields of one sequence, packed."""
        return event_values(map(self.cells(which).__getitem__, numbers))


def read_training_input(X: Container, settings: Settings, needs: Needs, copies: Array) -> Reader:
    """Decide the layout of X. A block of numbers is a table unless the settings say otherwise."""
    source, given = X.source, settings.token_dim
    columns, durations = list[Column](), []
    if _is_flat(source):
        d, width = given or 1, source.shape[1]
        if width % d:
            raise ValueError(
                f"X has {width} feature(s), which is not a multiple of token_dim={d}. A row must "
                "be whole tokens laid end to end: correct token_dim, or leave it at 'auto'."
            )
        n_tokens, columns = width // d, find_columns(source, settings, needs, copies)
        cells = () if is_plain(source) else cells_by_column(source, "X")
        durations = [j for j, own in enumerate(cells) if own.is_duration]
        if columns and (d > 1 or settings.structure == "sequence"):
            number, column = next((j, c) for j, c in enumerate(columns) if c.kind != "numeric")
            setting = f"token_dim={d}" if d > 1 else "structure='sequence'"
            raise ValueError(
                f"{setting} needs numbers, but column {labels_of(source)[number]!r} is "
                f"{column.kind}. Drop the column, or leave that parameter at 'auto'."
            )
    else:
        d = given or next((row.shape[1] for row in source if row.ndim == 2), 1)
        n_tokens = max(_row_sizes(source, d, "X")) // d
        _check_sequence_settings(settings)
    structure = settings.structure or ("sequence" if given and not columns else "table")
    is_table = _is_flat(source) and structure == "table"
    any_length = bool(given) or (not is_table if X.any_length is None else X.any_length)
    reading = columns, settings.channels_first, X.channels, durations, list(needs.series)
    layout = Layout(d, n_tokens, TABLE if is_table else SEQUENCE, any_length, *reading)
    return Reader(source, layout, "X")


def read_like(X: Any, layout: Layout, estimator: str, name: str = "X") -> Reader:
    """Read X as the training input was read."""
    d, any_length = layout.token_dim, layout.any_length and not layout.columns
    source = as_container(X, name, layout.channels_first, layout).source
    expected, is_flat = layout.n_tokens * d, _is_flat(source)
    widths = {source.shape[1]} if is_flat else _row_sizes(source, d, name)
    if layout.columns and not is_flat:
        raise ValueError(f"{name} must be a table, since not all of its columns are numbers.")
    for width in widths - {expected} if is_flat or not any_length else ():
        remedy = (
            f"If it is a single sequence, pass [{name}]."
            if any_length and width == d > 1
            else "If rows are sequences whose length varies, fit and predict on a 3-D array or a "
            "list of (n_tokens, token_dim) arrays."
        )
        raise ValueError(
            f"{name} has {width} features, but {estimator} is expecting {expected} features as "
            f"input. {remedy}"
        )
    reader, was = Reader(source, layout, name), layout.durations
    if not is_flat or (not layout.columns and not was and is_plain(source)):
        return reader
    part = take_rows(source, next(reader.parts()))  # enough to find a column that is not as in fit
    for j, cells in enumerate(head := list(cells_by_column(part, name))):
        (layout.columns[j] if layout.columns else Column()).check(cells, was_duration=j in was)
    return Reader(source, layout, name, head if part is source else ())


def _is_flat(source: Any) -> bool:
    return not isinstance(source, list) and len(source.shape) == 2


def _check_sequence_settings(settings: Settings) -> None:
    for parameter in ("categorical_features", "text_features"):
        if chosen := getattr(settings, parameter):
            raise ValueError(
                f"{parameter}={chosen} needs a table, but X holds sequences. Leave it at its "
                "default; for sequences of symbols or words, see sktransformer.preprocessing."
            )
    if settings.structure == "table":
        warn(
            "structure='table' applies to 2-D input, and X holds sequences, so it is read as such. "
            "To make it a table, use X.reshape(len(X), -1)."
        )


def _row_sizes(source: Any, d: int, name: str) -> set[int]:
    """The numbers of values in rows of sequences, whose tokens must have d each."""
    rows = source if isinstance(source, list) else source[:1]
    for number, row in enumerate(rows):
        if not d or (row.shape[1] != d if row.ndim == 2 else row.size % d):
            raise ValueError(
                f"Row {number} of {name} does not fit token_dim={d}: its tokens have "
                f"{row.shape[-1]} values. {AXES}"
            )
    return {row.size for row in rows}
