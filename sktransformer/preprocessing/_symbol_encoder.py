"""Strings or lists of symbols to one vector per symbol."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from .._checks import COUNT, FLAG, check, is_missing
from ._base import FORMAT_VERSION, SequenceTransformer
from ._rows import as_string, is_ordered_collection, read_rows
from ._sign_codes import sign_codes

Symbol = str | int | None  # None is a missing symbol


class SymbolEncoder(SequenceTransformer):
    """Encode sequences of symbols, such as DNA, proteins or event codes.

    A row is a string, whose characters are the symbols, or a list of strings or integers. Each
    symbol becomes a one-hot vector. A symbol that is missing, or was not seen in `fit`, becomes
    zeros and keeps its place.

    Parameters
    ----------
    ignore_case : bool, default=True
        Read lower-case symbols as upper-case.
    ignore_whitespace : bool, default=True
        Drop white space from strings, and strip it from the symbols of a list.
    max_token_dim : int, default=128
        The widest output. With more distinct symbols than this, each gets a fixed pattern of
        `max_token_dim` signs in place of a one-hot vector.

    Attributes
    ----------
    symbols_ : list of int or str
        The symbols seen in `fit`, sorted, integers first. One-hot channel j is ``symbols_[j]``.
    token_dim_ : int
        The width d of the output.
    format_version_ : int
        The version of the saved format.

    Examples
    --------
    >>> from sktransformer.preprocessing import SymbolEncoder
    >>> encoder = SymbolEncoder().fit(["ACGT", "gatt aca"])
    >>> encoder.symbols_
    ['A', 'C', 'G', 'T']
    >>> encoder.transform(["GNa"])[0]
    array([[0., 0., 1., 0.],
           [0., 0., 0., 0.],
           [1., 0., 0., 0.]], dtype=float32)
    """

    def __init__(
        self, *, ignore_case: bool = True, ignore_whitespace: bool = True, max_token_dim: int = 128
    ) -> None:
        self.ignore_case = ignore_case
        self.ignore_whitespace = ignore_whitespace
        self.max_token_dim = max_token_dim

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the alphabet.

        Parameters
        ----------
        X : list, array, Series or frame of n_samples rows
            Strings, or lists of symbols. A table of several columns holds one symbol per cell.
        y : None
            Ignored.

        Returns
        -------
        self : SymbolEncoder
            The fitted encoder.
        """
        self._forget_fit()
        check("ignore_case", self.ignore_case, FLAG)
        check("ignore_whitespace", self.ignore_whitespace, FLAG)
        check("max_token_dim", self.max_token_dim, COUNT)
        sequences = self._tokenize(X)
        symbols = {symbol for sequence in sequences for symbol in sequence if symbol is not None}
        if not symbols:
            raise ValueError("X holds no symbols. Fit on at least one sequence that is not empty.")
        strings = sorted(symbol for symbol in symbols if isinstance(symbol, str))
        integers = sorted(symbol for symbol in symbols if isinstance(symbol, int))
        has_long_symbol = any(len(string) > 2 for string in strings)
        if has_long_symbol and max(map(len, sequences)) == 1:
            raise ValueError(
                "Every row of X is a list of one string, which would be read as one symbol. To "
                "read its characters, pass the strings themselves: [row[0] for row in X]."
            )
        self.symbols_ = [*integers, *strings]
        self.token_dim_ = min(len(symbols), int(self.max_token_dim))
        self.format_version_ = FORMAT_VERSION
        return self

    def _transform(self, X: Any) -> list[np.ndarray]:
        if len(self.symbols_) == self.token_dim_:
            codes = np.eye(self.token_dim_, dtype=np.float32)
        else:
            codes = sign_codes(map(repr, self.symbols_), self.token_dim_)
        codes = np.pad(codes, ((0, 1), (0, 0)))  # row -1 is for unknown symbols
        numbers: dict[Any, int] = {symbol: i for i, symbol in enumerate(self.symbols_)}
        sequences = []
        for symbols in self._tokenize(X):
            sequences.append(codes[[numbers.get(symbol, -1) for symbol in symbols]])
        return sequences

    def _tokenize(self, X: Any) -> list[list[Symbol]]:
        return [self._read_sequence(value, row) for row, value in enumerate(read_rows(X))]

    def _read_sequence(self, value: Any, row: int) -> list[Symbol]:
        if isinstance(value, str | bytes):
            return self._read_characters(as_string(value, row))
        if is_missing(value):
            return []
        if not is_ordered_collection(value):
            raise TypeError(
                f"Row {row} of X is {value!r:.60} ({type(value).__name__}), but SymbolEncoder "
                "takes one string or list of symbols per row. For a single sequence, pass [X]."
            )
        symbols = [self._read_symbol(item, row) for item in value]
        symbols = [symbol for symbol in symbols if symbol != ""]  # these were only white space
        while symbols and symbols[-1] is None:  # a table's padding
            symbols.pop()
        return symbols

    def _read_characters(self, string: str) -> list[Symbol]:
        if self.ignore_whitespace:
            string = "".join(string.split())
        if self.ignore_case:  # one by one, so that "ß" stays one symbol, though it becomes "SS"
            return [character.upper() for character in string]
        return list(string)

    def _read_symbol(self, item: Any, row: int) -> Symbol:
        if isinstance(item, str | bytes):
            string = as_string(item, row)
            if not string:  # an empty cell keeps its place, unlike white space
                return None
            if self.ignore_whitespace:
                string = string.strip()
            return string.upper() if self.ignore_case else string
        if is_missing(item):
            return None
        # Integer codes turn into floats when a table pads them with NaN.
        if isinstance(item, Integral | np.bool_ | float | np.floating) and item % 1 == 0:
            return int(item)
        raise TypeError(
            f"Row {row} of X holds {item!r:.60} ({type(item).__name__}), but a symbol must be a "
            "string or an integer. Pass measurements straight to the classifier."
        )
