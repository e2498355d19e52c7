"""Categories: strings, categorical dtypes, and the columns in ``categorical_features``."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .base import MIN_CELLS_TO_CHECK, Column, TrainingCells
from .cells import Cells
from .identifiers import check_may_be_left_out, names_few_rows, names_single_rows
from .ignored import IgnoredColumn
from .levels import FALLBACK, LEAST_ROWS, Coder, factorise, format_1_name, level_name
from .spelling import checksum

UNSEEN = "=\0"  # the name of no level
MAX_ONE_HOT = 1000  # each level is then a token, and attention costs the square of their number
MAX_UNSEEN_SHARE = 0.5  # of a batch, beyond the share that was rare in fit; more gives a warning
# A stream has room for so many further levels for each in its first batch, within these limits.
SPARE_FACTOR = 16
SPARE_LIMITS = (64, 4096)
MAX_SIGHTINGS = 4096  # of levels that a stream has not yet seen often enough


@dataclass(frozen=True)
class CategoricalColumn(Column):
    """A code for each cell: its level's place in `levels` from 1, or else `FALLBACK`.

    If the categories have a declared order, a second value gives the cell's rank.
    """

    kind: ClassVar[str] = "categorical"

    levels: Sequence[str] = ()  # named as by `level_name`
    one_hot: bool = False  # a value for each level, in place of one code
    format_1: bool = False  # its levels are named, and matched, as that format did
    rare_share: float = 0.0  # of the filled training cells, whose levels got no code of their own
    is_constant: bool = False  # it had one level throughout, so no other can have an effect
    order: Sequence[str] = ()  # the declared categories, from the lowest
    capacity: int = 0  # the most levels that a stream may give it
    sightings: Sequence[int] = ()  # in a stream, a checksum for each recent cell without a level

    @classmethod
    def recognises(cls, training: TrainingCells) -> bool:
        return True  # any cell can be a level

    @classmethod
    def fit(cls, training: TrainingCells) -> Column:
        """Keep the levels that recur. Among a stream's few levels, one seen once is not rare."""
        names, places = training.cells.levels
        counts = np.bincount(places, training.copies)
        is_filled = np.array(names, object) != ""
        may_grow = training.in_stream and not (training.one_hot or training.is_field)
        is_kept = counts >= (1 if training.in_stream else 2)
        if training.hides_rows and (training.has_many_levels or not training.in_stream):
            is_kept &= ~(is_filled & names_few_rows(training))
        if "" in names and "=" in names:  # an empty string is a gap, as it must be in a graph
            is_kept[names.index("")] |= is_kept[names.index("=")]
            is_kept[names.index("=")] = False
        if training.one_hot:  # a gap is then all zeros
            is_kept &= is_filled
        if training.is_id or names_single_rows(training):
            is_kept[:] = False
        order = [] if training.is_id else _declared_order(training)
        if not ((is_kept & is_filled).any() or order or may_grow):
            check_may_be_left_out(training)
            return IgnoredColumn()

        levels = list(compress(names, is_kept))
        if training.one_hot and len(levels) > MAX_ONE_HOT:
            raise ValueError(
                f"{training.cells.name} has {len(levels)} levels. The paper preset and the 'fixed' "
                f"and 'window' encodings give each a token, and take at most {MAX_ONE_HOT}. Use "
                "the defaults, or put sklearn.preprocessing.TargetEncoder in front."
            )
        column = cls(
            levels=levels,
            one_hot=training.one_hot,
            rare_share=float(counts[is_filled & ~is_kept].sum() / (counts[is_filled].sum() or 1)),
            is_constant=len(names) == 1 and not training.in_stream,
            order=order,
        )
        if not may_grow:
            return column
        n_spare = int(np.clip(SPARE_FACTOR * len(names), *SPARE_LIMITS))
        return replace(column, capacity=len(levels) + n_spare).grown(training.cells)

    def grown(self, cells: Cells) -> Column:
        """A new level takes a spare code once enough rows have had it."""
        if len(self.levels) >= self.capacity:
            return self
        names, places = cells.levels
        new = {
            name: min(count, LEAST_ROWS)
            for name, count in zip(names, np.bincount(places).tolist(), strict=True)
            if self.coder.code(name) == FALLBACK
        }
        if not new:
            return self
        sightings = [*self.sightings, *map(checksum, Counter(new).elements())]
        totals = Counter(sightings)
        admitted = [name for name in new if totals[checksum(name)] >= LEAST_ROWS]
        return replace(
            self,
            levels=[*self.levels, *admitted][: self.capacity],
            sightings=[one for one in sightings if totals[one] < LEAST_ROWS][-MAX_SIGHTINGS:],
        )

    @property
    def width(self) -> int:
        return max(len(self.levels), 1) if self.one_hot else len(self.code_counts)

    @property
    def n_codes(self) -> int:
        return 0 if self.one_hot else max(len(self.levels), self.capacity) + 1

    @property
    def code_counts(self) -> list[int]:
        if self.one_hot:
            return [0] * self.width
        return [self.n_codes, 0] if self.order else [self.n_codes]

    @property
    def coder(self) -> Coder:
        if "_coder" not in self.__dict__:  # cached_property would take a lock, which forks inherit
            self.__dict__["_coder"] = Coder(self.levels, is_strict=self.format_1)
        return self.__dict__["_coder"]

    @property
    def ranker(self) -> Coder:
        if "_ranker" not in self.__dict__:
            self.__dict__["_ranker"] = Coder(self.order, is_strict=False)
        return self.__dict__["_ranker"]

    def values(self, cells: Cells) -> Array:
        names, places = self._factorise(cells)
        return self._values_of_levels(names)[places]

    def _factorise(self, cells: Cells) -> tuple[list[str], Array]:
        if self.format_1:
            return factorise(cells.as_array().tolist(), format_1_name)
        return cells.levels

    def _values_of_levels(self, names: list[str]) -> Array:
        """(names, width)"""
        codes = np.array([1 if self.is_constant else self.coder.code(name) for name in names], int)
        if self.one_hot:
            return codes[:, None] == np.arange(1, self.width + 1)
        if not self.order:
            return codes[:, None]
        ranks = [self.ranker.code(name) or np.nan for name in names]
        return np.column_stack([codes, ranks])

    def value_names(self, label: str) -> list[str]:
        if self.one_hot and self.levels:
            return [f"{label}={level[1:]}" for level in self.levels]
        return [label, f"{label}: rank"][: self.width]

    def check(self, cells: Cells) -> None:
        """Unseen levels are usual, but a batch full of them was passed wrongly."""
        if self.is_constant or len(cells) < MIN_CELLS_TO_CHECK or not any(self.levels):
            return
        names, places = self._factorise(cells)
        if names == [""] and "" not in self.levels and not self.one_hot:
            warn(
                f"{cells.name} is blank throughout, though gaps were rare in fit. Check its source."
            )
        is_known = [not name or self.coder.code(name) or self.ranker.code(name) for name in names]
        unseen = [j for j, known in enumerate(is_known) if not known]
        counts = np.bincount(places)
        n_filled = counts.sum() if names[0] else counts[1:].sum()  # the missing cells come first
        if not unseen or n_filled < MIN_CELLS_TO_CHECK:
            return
        unseen_share = counts[unseen].sum() / n_filled
        is_other_type = unseen_share == 1 and _types(names).isdisjoint(_types(self.levels))
        message = (
            f"{cells.name} is {unseen_share:.0%} unseen levels, such as {names[unseen[0]][1:]!r}; "
            f"in fit it had levels {'of another type, ' if is_other_type else ''}such as "
            f"{next(filter(None, self.levels))[1:]!r}. All unseen levels are read alike. Spell "
            "them as in fit, or fit again."
        )
        if is_other_type:
            raise ValueError(message)
        if unseen_share > MAX_UNSEEN_SHARE + self.rare_share:
            warn(message)

    def onnx_dtype(self, xp: Any) -> Any:
        return xp.utf8

    def trace(self, xp: Any, cells: Any) -> Any:
        spellings = self._spellings()
        names = [self._name_of_spelling(spelling) for spelling in spellings]
        table = self._values_of_levels([*names, UNSEEN])
        return xp.rows(table, xp.place_among(cells, spellings)[:, 0])

    def _spellings(self) -> list[str]:
        """A graph cannot match loosely, so it lists the likely spellings of every level."""
        names = [*self.levels, *self.order]
        strings = ["", "True", "False"]
        strings += [name[1:] for name in names]
        strings += [f"{name[1:]}.0" for name in names if name.startswith("#")]
        cases = (str, str.lower, str.upper, str.title)
        return sorted({in_case(string) for string in strings for in_case in cases})

    def _name_of_spelling(self, spelling: str) -> str:
        """That of the string, or else of the number that it spells. "" is a gap."""
        name = f"={spelling}" if spelling else ""
        if not name or self.coder.code(name) or self.ranker.code(name):
            return name
        return f"#{spelling.removesuffix('.0')}"


def _declared_order(training: TrainingCells) -> list[str]:
    if training.one_hot or training.is_field:
        return []
    return list(map(level_name, training.cells.declared_order or []))


def _types(names: Sequence[str]) -> set[bool]:
    """Whether each level is a number, or spells one."""
    return {bool(re.fullmatch(r"#.*|=\s*-?[\d.]+\s*", name)) for name in names if name}
