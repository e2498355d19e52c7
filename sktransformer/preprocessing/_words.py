"""Split texts into words, in any script, and give each word a vector without using labels."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from hashlib import shake_128
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .._data.hashing import hash_strings
from .._families.lookup import look_up
from .._segments import ranks

N_FLAGS = 6  # channels beside a word's vector
_MIN_COUNT = 10  # a vector for a rarer word would only let a network memorise the word's texts
_MAX_WORDS = 20_000
_MAX_WORD_LENGTH = 64  # a longer run of letters is split, which bounds the work per token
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
        return np.where(ranks(self.lengths) > 0, np.roll(values, 1), values.dtype.type(fill))

    def split(self, values: Array) -> list[Array]:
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


def fit_word_vectors(corpus: Corpus, width: int) -> dict[str, Array]:
    """Return the frequent words' sorted `hashes` and their (n_words, width) `vectors`."""
    spelled = hash_strings(words := corpus.words)[corpus.tokens]
    hashes, first, counts = np.unique(spelled, return_index=True, return_counts=True)
    # A small corpus has few frequent words, and would be left with none.
    min_count = min(_MIN_COUNT, 1 + len(corpus.lengths) // 200)
    n_kept = min(_MAX_WORDS, max(1, int(np.sum(counts >= min_count))))
    kept = np.sort(np.argsort(-counts, kind="stable")[:n_kept])

    tokens = look_up(spelled, hashes[kept], np.arange(n_kept + 1))  # rare words count as one
    usage = _factorize_neighbours(tokens, corpus.shift(tokens, n_kept + 1), n_kept, width)
    # Words that are used alike, such as "who" and "where", must still be told apart.
    identity = sign_codes([words[i] for i in corpus.tokens[first[kept]]], width)
    return {"hashes": hashes[kept], "vectors": (usage + identity).astype(np.float32)}


def _factorize_neighbours(tokens: Array, previous: Array, n_words: int, width: int) -> Array:
    """Return (n_words, width): an SVD of positive pointwise mutual information."""
    n_kinds = n_words + 2  # the words, a rare word, the start of a text
    word = np.concatenate([tokens, previous])
    neighbour = np.concatenate([previous, tokens + n_kinds])  # left and right are kept apart
    pairs = csr_array((np.ones(len(word)), (word, neighbour)), (n_kinds, 2 * n_kinds)).tocoo()
    expected = np.bincount(word)[pairs.row] * np.bincount(neighbour)[pairs.col] / len(word)
    pairs.data = np.log(pairs.data / expected).clip(min=0)
    left, strengths, _ = randomized_svd(pairs.tocsr(), min(width, n_kinds), random_state=0)
    vectors = normalize(left[:n_words] * np.sqrt(strengths))
    return np.pad(vectors, ((0, 0), (0, width - vectors.shape[1])))


def token_vectors(state: dict[str, Array], corpus: Corpus) -> Array:
    """Return (n_tokens, width + N_FLAGS): a word's vector, whether it has none, and its shape."""

    def shape(word: str) -> tuple:
        case = word[0].isupper(), len(word) > 1 and word.isupper()
        return *case, any(map(str.isdigit, word)), not word[0].isalnum(), np.log(len(word))

    table = np.pad(state["vectors"], ((0, 1), (0, 1)))
    table[-1, -1] = 1
    vectors = look_up(hash_strings(corpus.words), state["hashes"], table)
    shapes = np.array(list(map(shape, corpus.spellings)), np.float32).reshape(-1, N_FLAGS - 1)
    return np.hstack([vectors, shapes])[corpus.tokens]


def sign_codes(strings: Iterable[str], width: int) -> Array:
    """Return (n, width) nearly orthogonal unit vectors of signs, the same in every release."""
    digests = b"".join(shake_128(string.encode()).digest(width) for string in strings)
    bits = np.frombuffer(digests, np.uint8).reshape(-1, width) & 1
    return ((2.0 * bits - 1.0) / np.sqrt(width)).astype(np.float32)
