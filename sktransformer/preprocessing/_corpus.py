"""Split texts into words, in any script."""

import re
import unicodedata
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._segments import ranks

_MAX_WORD_LENGTH = 64  # a longer run of letters is split, which bounds the work per token
_MAX_MARKS = 8  # combining marks on one symbol; a pile of them is split, for the same reason
# Scripts that put no spaces between words are read one character at a time: Thai, Lao, Myanmar,
# Khmer, kana and Han.
_UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
)


class Corpus(NamedTuple):
    """Texts laid end to end."""

    spellings: list[str]  # the distinct tokens, as written
    tokens: Array  # (n_tokens,) indices into `spellings`
    lengths: Array  # (n_texts,)

    @property
    def words(self) -> list[str]:
        """The spellings without case, so that some repeat."""
        return [spelling.casefold() for spelling in self.spellings]

    def shift(self, values: Array, fill: int) -> Array:
        """Give each token the value of the one before it, or `fill` at the start of a text."""
        has_previous = ranks(self.lengths) > 0
        return np.where(has_previous, np.roll(values, 1), values.dtype.type(fill))

    def split(self, values: Array) -> list[Array]:
        """Cut one value per token into one array per text."""
        return np.split(values, np.cumsum(self.lengths))[:-1]


@cache
def _token_pattern() -> re.Pattern[str]:
    """Matches a word, or else any one character but white space."""
    # \w leaves out combining marks, which are the vowels of Devanagari and many other scripts.
    characters = map(chr, range(0x10000))
    marks = "".join(c for c in characters if unicodedata.category(c).startswith("M"))
    letter = rf"[^\W{_UNSPACED}]"
    continuation = rf"{letter}|[{marks}]|'(?={letter})"  # an apostrophe only within a word
    word = rf"{letter}(?:{continuation}){{0,{_MAX_WORD_LENGTH - 1}}}"
    symbol = rf"\S[{marks}]{{0,{_MAX_MARKS}}}"
    return re.compile(f"{word}|{symbol}")


def split_words(text: str, max_tokens: int) -> list[str]:
    """Return the first `max_tokens` words and punctuation marks."""
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return [match[0] for match in islice(_token_pattern().finditer(text), max_tokens)]


def read_corpus(texts: list[str], max_tokens: int) -> Corpus:
    """Split the texts, and number their distinct tokens in the order in which they appear."""
    numbers: dict[str, int] = {}
    tokens = []
    lengths = []
    for text in texts:
        spellings = split_words(text, max_tokens)
        lengths.append(len(spellings))
        for spelling in spellings:
            tokens.append(numbers.setdefault(spelling, len(numbers)))
    return Corpus(list(numbers), np.array(tokens, np.intp), np.array(lengths, np.intp))
