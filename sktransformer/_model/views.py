"""A row is a set of named views, and each view is a sequence of tokens without padding."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._segments import bounds, common_size, ranks

TABLE = "table"  # a token of one value for each column; every row has all of them
SEQUENCE = "sequence"  # X itself, if it is not a table
WORDS = "words"  # a token for each word of a table's text columns
PAST = "past"  # under ``series_features``, one token: the row's place in its series
# A table's sequence has a view of one of these names, followed by its first column's number.
SERIES = "series"
EVENTS = "events"

CHUNK_FLOATS = 1 << 20  # the working memory of one chunk of rows


class Sequences(NamedTuple):
    """Row r is ``values[starts[r]:starts[r] + lengths[r]]``; whatever lies between is padding."""

    values: Array  # (any, d)
    starts: Array  # (n,)
    lengths: Array  # (n,)

    @classmethod
    def packed(cls, values: Array, lengths: Array) -> "Sequences":
        """From rows that lie end to end."""
        return cls(values, bounds(lengths)[:-1], lengths)

    @classmethod
    def of_rows(cls, rows: list[Array]) -> "Sequences":
        """From an (l, d) array for each row."""
        return cls.packed(np.concatenate(rows), np.fromiter(map(len, rows), np.intp))

    @classmethod
    def of_block(cls, block: Array) -> "Sequences":
        """From (n, l, d)."""
        n, length, d = block.shape
        return cls(block.reshape(n * length, d), np.arange(n) * length, np.full(n, length, np.intp))

    @classmethod
    def of_table(cls, table: Array) -> "Sequences":
        """From (n, columns)."""
        return cls.of_block(table[:, :, None])

    def as_block(self) -> Array | None:
        """Packed rows as (n, l, d), if they are equally long."""
        length = common_size(self.lengths)
        if not length:
            return None
        return self.values.reshape(len(self.lengths), length, -1)

    def as_table(self) -> Array:
        """Packed rows of one length as (n, l * d)."""
        n_rows = len(self.lengths)
        n_columns = self.values.size // max(n_rows, 1)  # NumPy cannot infer it without rows
        return self.values.reshape(n_rows, n_columns)

    def column(self, place: int) -> Array:
        """(n,): the value at this place in each row of a table."""
        return self.values[self.starts + place, 0]

    def select(self, rows: Array | slice) -> "Sequences":
        """These rows, without copying their values."""
        return Sequences(self.values, self.starts[rows], self.lengths[rows])

    def take(self, rows: Array | slice) -> "Sequences":
        """A packed copy of these rows."""
        starts = self.starts[rows]
        lengths = self.lengths[rows]
        length = common_size(lengths)
        d = self.values.shape[1]
        if length and len(self.values) % length == 0 and not (starts % length).any():
            # The rows lie on a grid, so each can be copied in one piece, which is quicker.
            values = self.values.reshape(-1, length * d).take(starts // length, axis=0)
        else:
            values = self.values.take(np.repeat(starts, lengths) + ranks(lengths), axis=0)
        return Sequences.packed(values.reshape(-1, d), lengths)

    def thinned(self, longest: int) -> "Sequences":
        """Packed rows, of which any that is too long keeps evenly spaced tokens."""
        if self.lengths.max(initial=0) <= longest:
            return self
        kept = np.minimum(self.lengths, longest)
        places = ranks(kept) * np.repeat(self.lengths, kept) // np.repeat(kept, kept)
        return Sequences.packed(self.values[np.repeat(self.starts, kept) + places], kept)

    def stretched(self, length: int) -> Array:
        """Packed rows as (n, length, d), by linear interpolation. An empty row is all missing."""
        block = self.as_block()
        if block is not None and block.shape[1] == length:
            return block
        # Empty rows read a token of gaps, which goes after all the others.
        missing_token = np.full((1, self.values.shape[1]), np.nan, np.float32)
        values = np.vstack([self.values, missing_token])
        starts = np.where(self.lengths > 0, self.starts, len(self.values))[:, None]
        times = np.maximum(self.lengths - 1, 0)[:, None] * np.linspace(0, 1, length)  # (n, length)
        before = values[starts + np.floor(times).astype(np.intp)]
        after = values[starts + np.ceil(times).astype(np.intp)]
        fractions = (times % 1).astype(values.dtype)
        return before + (after - before) * fractions[:, :, None]

    def chunks(self, floats_per_row: int) -> Iterator[tuple[slice, "Sequences"]]:
        """Slices of the rows with their packed copies, each of which takes bounded memory."""
        size = max(CHUNK_FLOATS // floats_per_row, 1)
        for start in range(0, len(self.lengths), size):
            part = slice(start, start + size)
            yield part, self.take(part)


class Views(dict[str, Sequences]):
    """The same rows in each of their views. The first is `TABLE` or `SEQUENCE`."""

    @property
    def main(self) -> Sequences:
        return next(iter(self.values()))

    @property
    def n_rows(self) -> int:
        return len(self.main.lengths)

    def select(self, rows: Array | slice) -> "Views":
        """These rows, without copying their values."""
        return Views({name: view.select(rows) for name, view in self.items()})

    def take(self, rows: Array | slice) -> "Views":
        """A packed copy of these rows."""
        return Views({name: view.take(rows) for name, view in self.items()})
