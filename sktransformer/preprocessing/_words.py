"""Give each word a vector, without using labels."""

import numpy as np
from numpy import ndarray as Array
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .._columns.levels import FEW_LEVELS, LEAST_ROWS
from .._data.hashing import hash_strings
from .._data.lookup import look_up
from .._segments import row_numbers
from ._corpus import Corpus
from ._sign_codes import sign_codes

_N_SHAPE_CHANNELS = 5  # as many as `_word_shape` gives
N_FLAGS = 1 + _N_SHAPE_CHANNELS  # channels beside a word's vector; the first says that it has none
_MIN_COUNT = 10  # a vector for a rarer word would only let a network memorise the word's texts
_TEXTS_PER_COUNT = 200  # a small corpus asks for fewer occurrences, or it would keep no word
_MAX_WORDS = 20_000  # bounds the SVD's work and the saved size


def fit_word_vectors(corpus: Corpus, width: int) -> dict[str, Array]:
    """Return the frequent words' sorted `hashes` and their (n_words, width) `vectors`."""
    words = corpus.words
    token_hashes = hash_strings(words)[corpus.tokens]
    hashes, first_tokens, numbers = np.unique(token_hashes, return_index=True, return_inverse=True)
    texts_and_words = np.unique(row_numbers(corpus.lengths) * len(hashes) + numbers)
    counts = np.bincount(texts_and_words % len(hashes))  # of the texts that have each word
    kept = _frequent_words(counts, n_texts=len(corpus.lengths))
    n_words = len(kept)

    # Two numbers follow those of the words: one for all rare words, and one for a text's start.
    tokens = look_up(token_hashes, hashes[kept], np.arange(n_words + 1))
    previous = corpus.shift(tokens, fill=n_words + 1)
    usage = _factorize_neighbours(tokens, previous, n_words, width)
    # Words that are used alike, such as "who" and "where", must still be told apart.
    identity = sign_codes([words[i] for i in corpus.tokens[first_tokens[kept]]], width)
    return {"hashes": hashes[kept], "vectors": (usage + identity).astype(np.float32)}


def _frequent_words(counts: Array, n_texts: int) -> Array:
    """Return the sorted positions of the words that get a vector: at least one."""
    least = LEAST_ROWS if n_texts > FEW_LEVELS else 1  # among so few, any word is rare
    min_count = np.clip(1 + n_texts // _TEXTS_PER_COUNT, least, _MIN_COUNT)
    n_frequent = int(np.sum(counts >= min_count))
    n_kept = min(_MAX_WORDS, max(1, n_frequent))
    return np.sort(np.argsort(-counts, kind="stable")[:n_kept])


def _factorize_neighbours(tokens: Array, previous: Array, n_words: int, width: int) -> Array:
    """Return (n_words, width): an SVD of positive pointwise mutual information."""
    n_types = n_words + 2  # the words, a rare word, the start of a text
    word = np.concatenate([tokens, previous])
    neighbour = np.concatenate([previous, tokens + n_types])  # left and right are kept apart
    pairs = csr_array((np.ones(len(word)), (word, neighbour)), (n_types, 2 * n_types)).tocoo()
    expected = np.bincount(word)[pairs.row] * np.bincount(neighbour)[pairs.col] / len(word)
    pairs.data = np.log(pairs.data / expected).clip(min=0)
    left, singular_values, _ = randomized_svd(pairs.tocsr(), min(width, n_types), random_state=0)
    vectors = normalize(left[:n_words] * np.sqrt(singular_values))
    return np.pad(vectors, ((0, 0), (0, width - vectors.shape[1])))


def token_vectors(state: dict[str, Array], corpus: Corpus) -> Array:
    """Return (n_tokens, width + N_FLAGS): a word's vector, whether it has none, and its shape."""
    # One more row, for unknown words, and one more column, in which only that row has a 1.
    table = np.pad(state["vectors"], ((0, 1), (0, 1)))
    table[-1, -1] = 1
    vectors = look_up(hash_strings(corpus.words), state["hashes"], table)
    shapes = np.array([_word_shape(spelling) for spelling in corpus.spellings], np.float32)
    return np.hstack([vectors, shapes.reshape(-1, _N_SHAPE_CHANNELS)])[corpus.tokens]


def _word_shape(spelling: str) -> tuple[float, ...]:
    is_capitalised = spelling[0].isupper()
    is_all_capitals = len(spelling) > 1 and spelling.isupper()
    has_digit = any(character.isdigit() for character in spelling)
    is_punctuation = not spelling[0].isalnum()
    return is_capitalised, is_all_capitals, has_digit, is_punctuation, np.log(len(spelling))
