"""Categories: strings, categorical dtypes, and the columns in ``categorical_features``."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray as Array

from .._checks import warn
from .base import LOST_IN_STREAM, MIN_CELLS_TO_CHECK, Column, TrainingCells
from .cells import Cells
from .ignored import IgnoredColumn
from .levels import FALLBACK, FEW_LEVELS, LEAST_ROWS, Coder, factorise, format_1_name
from .strings import MONTH_NAME, SAMPLE_STRINGS, warn_if_misparsed
from .text import holds_sentences

MAX_ONE_HOT = 1000  # each level is then a token, and attention costs the square of their number
MAX_UNSEEN_SHARE = 0.5  # of a batch, beyond the share that was rare in fit; more gives a warning

# A hash, a name, or "order 17"; but not "March 2020" or "EUR9.50".
_ID = re.compile(
    rf"(?!{MONTH_NAME}\W?\d|.*\d\.\d+$)([\da-f-]{{8,}}|#?\d+|[^\W\d]+ ?[\w@.#:/-]*)", re.I
)


@dataclass(frozen=True)
class CategoricalColumn(Column):
    """A code for each cell: its level's place in `levels` from 1, or else `FALLBACK`."""

    kind: ClassVar[str] = "categorical"

    levels: Sequence[str] = ()  # sorted, and named as by `level_name`
    one_hot: bool = False  # a value for each level, in place of one code
    format_1: bool = False  # its levels are named, and matched, as that format did
    rare_share: float = 0.0  # of the filled training cells, whose levels got no code of their own
    is_constant: bool = False  # it had one level throughout, so no other can have an effect

    @classmethod
    def recognises(cls, training: TrainingCells) -> bool:
        return True  # any cell can be a level

    @classmethod
    def fit(cls, training: TrainingCells) -> Column:
        """Keep the levels that recur. In a stream, a level seen once is not yet rare."""
        warn_if_misparsed(training.survey)
        names, places = training.cells.levels
        counts = np.bincount(places, training.copies)
        is_filled = np.array(names, object) != ""
        is_kept = counts >= (1 if training.in_stream else 2)
        if training.hides_rows:
            is_kept &= ~(is_filled & _names_few_rows(training))
        if training.one_hot:  # a gap is then all zeros
            is_kept &= is_filled
        if training.is_id or _names_single_rows(training) or not (is_kept & is_filled).any():
            _warn_of_lost_levels(training)
            return IgnoredColumn()

        levels = list(compress(names, is_kept))
        if training.one_hot and len(levels) > MAX_ONE_HOT:
            raise ValueError(
                f"{training.cells.name} has {len(levels)} levels. The paper preset and the 'fixed' "
                f"and 'window' encodings give each a token, and take at most {MAX_ONE_HOT}. Use "
                "the defaults, or put sklearn.preprocessing.TargetEncoder in front."
            )
        return cls(
            levels=levels,
            one_hot=training.one_hot,
            rare_share=float(counts[is_filled & ~is_kept].sum() / counts[is_filled].sum()),
            is_constant=len(names) == 1 and not training.in_stream,
        )

    @property
    def width(self) -> int:
        return max(len(self.levels), 1) if self.one_hot else 1

    @property
    def n_codes(self) -> int:
        return 0 if self.one_hot else len(self.levels) + 1

    @property
    def coder(self) -> Coder:
        if "_coder" not in self.__dict__:  # cached_property would take a lock, which forks inherit
            self.__dict__["_coder"] = Coder(self.levels, is_strict=self.format_1)
        return self.__dict__["_coder"]

    def values(self, cells: Cells) -> Array:
        names, places = self._factorise(cells)
        return self._as_values([self.coder.code(name) for name in names], places)

    def _factorise(self, cells: Cells) -> tuple[list[str], Array]:
        if self.format_1:
            return factorise(cells.as_array().tolist(), format_1_name)
        return cells.levels

    def _as_values(self, codes: list[int], places: Array | slice) -> Array:
        """The (n, width) values of the codes at these places."""
        if self.is_constant:
            codes = [1] * len(codes)
        column = np.array(codes, int)[places, None]
        return column == np.arange(1, self.width + 1) if self.one_hot else column

    def value_names(self, label: str) -> list[str]:
        if self.one_hot and self.levels:
            return [f"{label}={level[1:]}" for level in self.levels]
        return [label]

    def check(self, cells: Cells) -> None:
        """Unseen levels are usual, but a column full of them was passed wrongly."""
        if self.is_constant or not any(self.levels):
            return
        names, places = self._factorise(cells)
        coder = self.coder
        unseen = [j for j, name in enumerate(names) if name and coder.code(name) == FALLBACK]
        if not unseen:
            return
        counts = np.bincount(places)
        n_filled = counts.sum() if names[0] else counts[1:].sum()  # the missing cells come first
        unseen_share = counts[unseen].sum() / n_filled
        is_large_batch = n_filled >= MIN_CELLS_TO_CHECK

        # A name's first character tells numbers from strings, and the levels are sorted by it.
        first_level = next(filter(None, self.levels))
        prefixes = (first_level[0], self.levels[-1][0])
        is_other_type = unseen_share == 1 and not any(name.startswith(prefixes) for name in names)
        type_note = "of another type, " if is_other_type else ""
        message = (
            f"{cells.name} is {unseen_share:.0%} unseen levels, such as {names[unseen[0]][1:]!r}; "
            f"in fit it had levels {type_note}such as {first_level[1:]!r}. All unseen levels are "
            "read alike. Spell them as in fit, or fit again."
        )
        may_be_rare_levels = self.rare_share > 0 and not is_large_batch
        if is_other_type and not may_be_rare_levels:
            raise ValueError(message)
        if is_other_type or (is_large_batch and unseen_share > MAX_UNSEEN_SHARE + self.rare_share):
            warn(message)

    def onnx_dtype(self, xp: Any) -> Any:
        return xp.utf8

    def trace(self, xp: Any, cells: Any) -> Any:
        spellings = self._spellings()
        codes = [self._code_of_spelling(spelling) for spelling in spellings]
        table = self._as_values([*codes, FALLBACK], slice(None))  # the last row is for the unseen
        return xp.rows(table, xp.place_among(cells, spellings)[:, 0])

    def _spellings(self) -> list[str]:
        """A graph cannot match loosely, so it lists the likely spellings of every level."""
        strings = ["", "True", "False"]
        strings += [level[1:] for level in self.levels]
        strings += [f"{level[1:]}.0" for level in self.levels if level.startswith("#")]
        cases = (str, str.lower, str.upper, str.title)
        return sorted({in_case(string) for string in strings for in_case in cases})

    def _code_of_spelling(self, spelling: str) -> int:
        """That of the string, or else of the number that it spells. "" is a gap."""
        code = self.coder.code(f"={spelling}" if spelling else "")
        if code == FALLBACK:
            return self.coder.code(f"#{spelling.removesuffix('.0')}")
        return code


def _names_few_rows(training: TrainingCells) -> Array:
    """For each level, whether so few rows have it that it would give them away."""
    names, places = training.cells.levels
    copies = training.copies
    n_rows = copies.sum()
    if training.rows is not None:  # a row's events count once
        _, first_cells = np.unique(training.rows * len(names) + places, return_index=True)
        n_rows = copies[np.unique(training.rows, return_index=True)[1]].sum()
        places = places[first_cells]
        copies = copies[first_cells]
    is_rare = np.bincount(places, copies, len(names)) < LEAST_ROWS
    if n_rows <= FEW_LEVELS:  # among so few, any level is rare
        return np.zeros_like(is_rare)
    if training.in_stream:  # more rows will follow, so only a column of such levels is suspect
        is_filled = np.array(names, object) != ""
        return is_rare & training.has_many_levels & is_rare[is_filled].all()
    return is_rare


def _names_single_rows(training: TrainingCells) -> bool:
    """Whether it has many levels and none is in two rows, whatever their weights.

    This finds the ids that the rest of the table cannot: those with many gaps, and those of events.
    """
    if not training.has_many_levels or training.in_stream:
        return False
    names, places = training.cells.levels
    is_filled = np.array(names, object) != ""
    return bool((np.bincount(places)[is_filled] == 1).all())


def _warn_of_lost_levels(training: TrainingCells) -> None:
    """For a column that keeps no level. Dropping a plain id from a whole table needs no word."""
    cells = training.cells
    names, _ = cells.levels
    labels = [name[1:] for name in names if name]
    if len(labels) <= FEW_LEVELS or training.misparsed_as:  # the latter has had its warning
        return
    if not training.is_field and holds_sentences(training):  # text_features left it out
        return
    if training.in_stream:
        warn(f"{cells.name} looks like an id {LOST_IN_STREAM}")
    elif training.hides_rows and not training.is_id and len(cells) >= 1.5 * len(names):
        warn(
            f"{cells.name} is ignored, since each of its values is in only one or two rows, which "
            "the model would give away. Fit with store_rows=True to use it; else drop it."
        )
    elif np.mean([not _ID.fullmatch(label) for label in labels[:SAMPLE_STRINGS]]) > 0.5:
        warn(
            f"{cells.name} has values that hardly ever recur, such as {labels[0][:40]!r}, and is "
            "ignored. If it holds numbers or dates, convert it; if words, make it a column in "
            "text_features; else drop it."
        )
