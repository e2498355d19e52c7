"""The levels of a categorical column. A level is its value, whatever its type or neighbours."""

import datetime as dt
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._checks import is_missing

FALLBACK = 0  # the code of rare and unseen levels; the others count from 1
LEAST_ROWS = 3  # a value that fewer rows have names those rows, and so is not kept
FEW_LEVELS = 20  # so few make a good category, whatever they look like

_NUMBER_TYPES: Any = Real | Decimal | np.bool_
_ZERO_DECIMAL = re.compile(r"(?<=\d)\.0\b(?!\.)")  # the ".0" of "7.0", but not of "1.0.2"
_LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")
_TRUTH_VALUES = {"true": "1", "false": "0"}


def level_name(cell: Any) -> str:
    """A number after "#", anything else after "=", or "" if missing. Saved models hold these."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        return f"={cell}"
    if isinstance(cell, _NUMBER_TYPES):
        return f"#{_spell_number(cell)}"
    if isinstance(cell, dt.datetime) and cell.tzinfo:
        return f"={cell.astimezone(dt.UTC)}"
    if isinstance(cell, dt.date):
        return f"={cell}".removesuffix(" 00:00:00")
    if hasattr(cell, "closed"):  # pandas' Interval, whose edges become floats beside a gap
        return f"={_ZERO_DECIMAL.sub('', str(cell))}"
    return f"={cell}"


def _spell_number(number: Any) -> str:
    """The same for equal numbers of any type."""
    if abs(number) != math.inf and number == int(number):
        return str(int(number))
    double = float(number)
    if isinstance(number, Decimal) and number not in (double, Decimal(repr(double))):
        return f"{number:f}".rstrip("0")  # it has more digits than a float holds
    with np.errstate(over="ignore"):
        single = np.float32(double)
    return str(single if float(single) == double else double)  # 0.1 keeps its name through float32


def format_1_name(cell: Any) -> str:
    """A level's name in models of that format, from a cell of the column's NumPy array."""
    if is_missing(cell):
        return ""
    if not isinstance(cell, Real):
        return f"={cell}"
    if float(cell).is_integer():
        return f"#{math.floor(cell)}"
    return f"#{float(cell):.6g}"


def factorise(cells: list, naming: Callable[[Any], str] = level_name) -> tuple[list[str], Array]:
    """The sorted names of the cells' levels, and each cell's place among them."""
    name_of_cell = {cell: naming(cell) for cell in dict.fromkeys(cells)}
    names = sorted(set(name_of_cell.values()))
    place_of_name = {name: place for place, name in enumerate(names)}
    place_of_cell = {cell: place_of_name[name] for cell, name in name_of_cell.items()}
    return names, np.fromiter(map(place_of_cell.__getitem__, cells), np.intp, len(cells))


class Coder:
    """Finds a level by its name or else by a looser spelling, if only one level has that."""

    def __init__(self, levels: Sequence[str], is_strict: bool) -> None:
        self._is_strict = is_strict
        self._exact = {level: code for code, level in enumerate(levels, 1)}
        self._loose: dict[str, int] = {}
        for code, level in enumerate(levels, 1):
            spelling = _loose_spelling(level)
            self._loose[spelling] = FALLBACK if spelling in self._loose else code

    def code(self, name: str) -> int:
        if name in self._exact:
            return self._exact[name]
        # Format 1 was strict, but a missing value turns the edges of intervals into floats.
        if self._is_strict and not name.startswith(("=(", "=[")):
            return FALLBACK
        return self._loose.get(_loose_spelling(name), FALLBACK)


def _loose_spelling(name: str) -> str:
    """Without case and spare spaces, and the same for a number or truth value and its spelling."""
    text = " ".join(unicodedata.normalize("NFKC", name[1:]).casefold().split())
    text = _LEADING_ZEROS.sub("", text)  # read_csv makes 2139 of the code 02139
    return _TRUTH_VALUES.get(text) or _ZERO_DECIMAL.sub("", text)
