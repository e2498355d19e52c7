"""What the spellings of numbers and of dates share: telling a gap from a cell to be read."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from .levels import FEW_LEVELS

MIN_MATCHING_SHARE = 0.9  # of a column's strings with digits, for it to be of numbers or dates
SAMPLE_STRINGS = 500  # enough to tell what a column spells, and quick to match
IF_LABELS = "If these are labels, name the column in categorical_features."

# Only signs; a spreadsheet's error; a date of zeros; or a usual word for a missing value.
_GAP = re.compile(
    r"[\W_]*|#[^\W\d].*|err:\d+|0+([-/.]0+){2}( [0:]+)?"
    r"|<?(n[./]?[ad]\.?|nan|nat|nil|null|none|missing|unknown|tb[ad]|not \w+)>?",
    re.I,
)


class Unreadable(ValueError):
    """No one spelling reads every cell. The message goes on from the column's name."""


class Ambiguous(Unreadable):
    """Two spellings read every cell."""


@dataclass(frozen=True, kw_only=True)
class Spelling(ABC):
    """How a column's strings are read. It is decided in ``fit``, and saved."""

    remedy: ClassVar[str]

    gap_words: Sequence[int] = ()  # checksums of the further words that stood for a gap in fit

    @abstractmethod
    def parse(self, string: str) -> Any:
        """Raises a ValueError that says what the string fails to be."""

    def read(self, cells: list, name: str) -> list:
        """The cells, with each string replaced by its value, or by None if it marks a gap."""
        strings = dict.fromkeys(cell for cell in cells if isinstance(cell, str))
        if not strings:
            return cells
        values = {string: self._read(string.strip(), name) for string in strings}
        return [values[cell] if isinstance(cell, str) else cell for cell in cells]

    def _read(self, string: str, name: str) -> Any:
        if marks_a_gap(string) or (self.gap_words and checksum(string) in self.gap_words):
            return None
        try:
            return self.parse(string)
        except (ValueError, OverflowError) as error:
            raise Unreadable(
                f"{name} has the cell {string!r:.40}, which {error}. Correct or blank it, or "
                f"convert the column with {self.remedy}."
            ) from None


def marks_a_gap(string: str) -> bool:
    return bool(_GAP.fullmatch(string))


def checksum(word: str) -> int:
    return zlib.crc32(word.casefold().encode(errors="replace"))


def values_and_gap_words(strings: Iterable[str]) -> tuple[list[str], list[int]] | None:
    """Of a column's distinct strings, those with digits; and the checksums of its odd words.

    None if the words are too many to be gaps, as in a category of "1", "2" and "x".
    """
    values: list[str] = []
    words: list[str] = []
    for string in strings:
        if marks_a_gap(string):
            continue
        (values if any(map(str.isdigit, string)) else words).append(string)
        if len(words) > FEW_LEVELS:
            return None
    if not values or (words and len(values) <= max(FEW_LEVELS, 4 * len(words))):
        return None
    return values, sorted(map(checksum, words))


def mostly_match(pattern: re.Pattern, strings: list[str]) -> bool:
    sample = strings[:: len(strings) // SAMPLE_STRINGS + 1]
    return sum(bool(pattern.fullmatch(one)) for one in sample) >= MIN_MATCHING_SHARE * len(sample)
