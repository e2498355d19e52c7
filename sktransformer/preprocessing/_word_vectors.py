"""Word vectors learned without labels, from each word's neighbours."""

from collections.abc import Iterable
from hashlib import shake_128

import numpy as np
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .._data.hashing import hash_strings
from .._model.rows.lookup import look_up
from ._words import Corpus

_MIN_COUNT = 10  # a vector for a rarer word would only let a network memorise the word's texts
_MAX_WORDS = 20_000


def fit_word_vectors(corpus: Corpus, width: int) -> dict[str, np.ndarray]:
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


def _factorize_neighbours(
    tokens: np.ndarray, previous: np.ndarray, n_words: int, width: int
) -> np.ndarray:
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


def word_vectors(state: dict[str, np.ndarray], words: list[str]) -> np.ndarray:
    """Return (n, width + 1): each word's vector, and a flag for the words that have none."""
    table = np.pad(state["vectors"], ((0, 1), (0, 1)))
    table[-1, -1] = 1
    return look_up(hash_strings(words), state["hashes"], table)


def sign_codes(strings: Iterable[str], width: int) -> np.ndarray:
    """Return (n, width) nearly orthogonal unit vectors of signs, the same in every release."""
    digests = b"".join(shake_128(string.encode()).digest(width) for string in strings)
    bits = np.frombuffer(digests, np.uint8).reshape(-1, width) & 1
    return ((2.0 * bits - 1.0) / np.sqrt(width)).astype(np.float32)
