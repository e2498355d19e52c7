"""The levels of a categorical column. A level is its value, whatever its type or neighbours."""

import datetime as dt
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._checks import is_missing

FALLBACK = 0  # the code of rare and unseen levels; the others count from 1


def level_name(cell: Any) -> str:
    """ "#" and a number, "=" and anything else, or "" if missing. Saved models hold these."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        return f"={cell}"
    if isinstance(cell, Integral | np.bool_) or (
        isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell)
    ):
        return f"#{int(cell)}"
    if isinstance(cell, Real | Decimal):
        if (value := float(cell)).is_integer():
            return f"#{int(value)}"
        with np.errstate(over="ignore"):  # 0.1 keeps its name through float32
            return f"#{np.float32(value) if float(np.float32(value)) == value else value!s}"
    if isinstance(cell, dt.datetime) and cell.tzinfo:
        return f"={cell.astimezone(dt.UTC)}"
    if isinstance(cell, dt.date):
        return f"={cell}".removesuffix(" 00:00:00")
    # A missing value beside them turns the integer edges of pandas' intervals into floats.
    return f"={_without_zero_decimals(str(cell)) if hasattr(cell, 'closed') else cell}"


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
        for level, code in self._exact.items():
            spelling = _loosely(level)
            self._loose[spelling] = FALLBACK if spelling in self._loose else code

    def code(self, name: str) -> int:
        if self._is_strict:  # but for intervals, whose edges a missing value turns into floats
            is_interval = name.startswith(("=(", "=["))
            return self._exact.get(name) or is_interval * self._loose.get(_loosely(name), FALLBACK)
        return self._exact.get(name) or self._loose.get(_loosely(name), FALLBACK)


def _loosely(name: str) -> str:
    """Without case and spare spaces, and the same for a number or truth value and its spelling."""
    text = " ".join(unicodedata.normalize("NFKC", name[1:]).casefold().split())
    text = re.sub(r"^0+(?=\d+$)", "", text)  # read_csv makes 2139 of the code 02139
    return {"true": "1", "false": "0"}.get(text) or _without_zero_decimals(text)


def _without_zero_decimals(text: str) -> str:
    return re.sub(r"(?<=\d)\.0\b(?!\.)", "", text)
