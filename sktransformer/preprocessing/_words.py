"""Split texts into words, in any script, and describe how each word is written."""

import re
import unicodedata
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from .._segments import ranks

_MAX_WORD_LENGTH = 64  # a longer run of letters is split, which bounds the work per token
# Scripts that put no spaces between words are read one character at a time: Thai, Lao, Myanmar,
# Khmer, kana and Han.
_UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
)


class Corpus(NamedTuple):
    """Texts laid end to end."""

    spellings: list[str]  # the distinct tokens, as written
    tokens: np.ndarray  # (n_tokens,) indices into `spellings`
    lengths: np.ndarray  # (n_texts,)

    @property
    def words(self) -> list[str]:
        """The spellings without case, so that some repeat."""
        return [spelling.casefold() for spelling in self.spellings]

    def shift(self, values: np.ndarray, fill: int) -> np.ndarray:
        """Give each token the value of the one before it, or `fill` at the start of a text."""
        return np.where(ranks(self.lengths) > 0, np.roll(values, 1), values.dtype.type(fill))

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Cut one value per token into one array per text."""
        return np.split(values, np.cumsum(self.lengths))[:-1]


@cache
def _token_pattern() -> re.Pattern[str]:
    # \w leaves out combining marks, which are the vowels of Devanagari and many other scripts.
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    letter = rf"[^\W{_UNSPACED}]"
    inner = rf"{letter}|[{marks}]|'(?={letter})"
    return re.compile(rf"{letter}(?:{inner}){{0,{_MAX_WORD_LENGTH - 1}}}|\S[{marks}]{{0,8}}")


def split_words(text: str, max_tokens: int) -> list[str]:
    """Return the first `max_tokens` words and punctuation marks."""
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return [match[0] for match in islice(_token_pattern().finditer(text), max_tokens)]


def read_corpus(texts: list[str], max_tokens: int) -> Corpus:
    index: dict[str, int] = {}
    rows = [[index.setdefault(w, len(index)) for w in split_words(t, max_tokens)] for t in texts]
    tokens = np.fromiter(chain.from_iterable(rows), np.intp)
    return Corpus(list(index), tokens, np.array([len(row) for row in rows], np.intp))


def describe_shapes(spellings: list[str]) -> np.ndarray:
    """Return (n, 5): capitalised, all capitals, digits, punctuation, length."""

    def shape(word: str) -> tuple:
        case = word[0].isupper(), len(word) > 1 and word.isupper()
        return *case, any(map(str.isdigit, word)), not word[0].isalnum(), np.log(len(word))

    return np.array(list(map(shape, spellings)), np.float32).reshape(-1, 5)
