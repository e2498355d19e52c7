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
_NUMBERS: Any = Real | Decimal | np.bool_
_ZERO_DECIMAL = re.compile(r"(?<=\d)\.0\b(?!\.)")


def level_name(cell: Any) -> str:
    """ "#" and a number, "=" and anything else, or "" if missing. Saved models hold these."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        return f"={cell}"
    if isinstance(cell, _NUMBERS):
        if abs(cell) != math.inf and cell == int(cell):
            return f"#{int(cell)}"
        if isinstance(cell, Decimal) and cell not in (float(cell), Decimal(repr(float(cell)))):
            return f"#{cell:f}".rstrip("0")  # it has more digits than a float holds
        with np.errstate(over="ignore"):  # 0.1 keeps its name through float32
            single = np.float32(value := float(cell))
        return f"#{single if float(single) == value else value!s}"
    if isinstance(cell, dt.datetime) and cell.tzinfo:
        return f"={cell.astimezone(dt.UTC)}"
    if isinstance(cell, dt.date):
        return f"={cell}".removesuffix(" 00:00:00")
    # A missing value beside them turns the integer edges of pandas' intervals into floats.
    return f"={_ZERO_DECIMAL.sub('', str(cell)) if hasattr(cell, 'closed') else cell}"


def format_1_name(cell: Any) -> str:
    """A level's name in models of that format, from a cell of the column's NumPy array."""
    if is_missing(cell):
        return ""
    if not isinstance(cell, Real):
        return f"={cell}"
    return f"#{math.floor(cell)}" if float(cell).is_integer() else f"#{float(cell):.6g}"


def factorise(cells: list, naming: Callable[[Any], str] = level_name) -> tuple[list[str], Array]:
    """The sorted names of the cells' levels, and each cell's place among them."""
    name_of = {cell: naming(cell) for cell in dict.fromkeys(cells)}
    names = sorted(set(name_of.values()))
    place_of_name = {name: place for place, name in enumerate(names)}
    place = {cell: place_of_name[name] for cell, name in name_of.items()}
    return names, np.fromiter(map(place.__getitem__, cells), np.intp, len(cells))


class Coder:
    """Finds a level by its name or else by a looser spelling, if only one level has that."""

    def __init__(self, levels: Sequence[str], is_strict: bool) -> None:
        self._is_strict = is_strict
        self._exact = {level: code for code, level in enumerate(levels, 1)}
        self._loose: dict[str, int] = {}
        for code, spelling in enumerate(map(_loosely, levels), 1):
            self._loose[spelling] = FALLBACK if spelling in self._loose else code

    def code(self, name: str) -> int:
        # Format 1 was strict, but a missing value turns the edges of intervals into floats.
        if self._is_strict and not name.startswith(("=(", "=[")):
            return self._exact.get(name, FALLBACK)
        return self._exact.get(name) or self._loose.get(_loosely(name), FALLBACK)


def _loosely(name: str) -> str:
    """Without case and spare spaces, and the same for a number or truth value and its spelling."""
    text = " ".join(unicodedata.normalize("NFKC", name[1:]).casefold().split())
    text = re.sub(r"^0+(?=\d+$)", "", text)  # read_csv makes 2139 of the code 02139
    return {"true": "1", "false": "0"}.get(text) or _ZERO_DECIMAL.sub("", text)
