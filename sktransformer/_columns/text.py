"""Sentences. Their words are embedded by `_data.text.TextColumns`, which needs the labels."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy import ndarray as Array

from .base import MIN_CELLS_TO_CHECK, Column, TrainingCells
from .cells import Cells
from .ignored import IgnoredColumn
from .levels import FEW_LEVELS
from .strings import StringSurvey

MIN_TEXT_WORDS = 3  # on average; shorter strings are labels or ids
SENTENCE_WORDS = 5  # on average; shorter strings that recur are names, as of places
MIN_NAME_REPEATS = 3  # the rows that such a name has on average

# Thai, Lao, Japanese and Chinese have no spaces, so two characters count as a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\S+")


@dataclass(frozen=True)
class TextColumn(Column):
    """Its one value is the logarithm of the text's length."""

    kind: ClassVar[str] = "text"
    has_tokens: ClassVar[bool] = True
    onnx_refusal: ClassVar[str | None] = "text"

    @classmethod
    def recognises(cls, training: TrainingCells) -> bool:
        return training.sort == "text" or (training.detects_text and holds_sentences(training))

    @classmethod
    def fit(cls, training: TrainingCells) -> Column:
        names, _ = training.cells.levels
        if not any(name[1:].strip() for name in names):
            raise ValueError(f"{training.cells.name} holds no words. Remove it from text_features.")
        return cls() if len(names) > 1 else IgnoredColumn()

    def values(self, cells: Cells) -> Array:
        return np.log1p([[len(text)] for text in as_texts(cells)])

    def check(self, cells: Cells) -> None:
        if len(cells) >= MIN_CELLS_TO_CHECK and cells.sort in ("number", "time"):
            raise ValueError(f"{cells.name} held text in fit, but not now. Pass it as in fit.")


def as_texts(cells: Cells) -> list[str]:
    """A missing text is empty."""
    return ["" if cell is None else str(cell) for cell in cells.objects]


def _are_short_texts(training: TrainingCells, survey: StringSurvey) -> bool:
    """Whether strings that hardly recur share words, as titles do. Ids share only a prefix."""
    if training.sort != "string" or 2 * survey.n_distinct <= len(training.cells):
        return False
    word_sets = [set(string.casefold().split()) for string in survey.sample]
    counts = Counter(word for words in word_sets for word in words)
    shared = {word for word, count in counts.items() if 1 < count < len(word_sets)}
    n_sharing = sum(len(words) > 1 and not shared.isdisjoint(words) for words in word_sets)
    return 2 * n_sharing > len(word_sets)


def holds_sentences(training: TrainingCells) -> bool:
    """Whether the strings are too long and too many to be the labels of a category."""
    survey = training.survey
    if survey is None:
        return False
    if _are_short_texts(training, survey):
        return True
    mean_words = np.mean([len(_WORD.findall(string)) for string in survey.sample])
    # The longer the strings, the fewer different ones it takes.
    if mean_words < MIN_TEXT_WORDS or mean_words**2 * survey.n_distinct <= FEW_LEVELS**2:
        return False
    names, places = training.cells.levels
    are_many_and_recur = FEW_LEVELS**2 < MIN_NAME_REPEATS * len(names) < training.n_distinct_rows
    if mean_words < SENTENCE_WORDS and are_many_and_recur:
        return False
    if training.sort == "string":
        return True
    # A categorical dtype is overruled only if most of its levels name one row each, as ids do.
    return bool(np.mean(np.bincount(places) == 1) > 0.5)
