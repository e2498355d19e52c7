"""Text columns: a token for each word, and the words' sum as further columns of the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.base import clone

from .._model.views import Sequences
from .._segments import bounds, segment_sums
from .hashing import hash_strings
from .scaling import Scaling, fit_scaling, standardise

SAMPLE_ROWS = 500

# For each text column, each row's text.
Texts = Sequence[list[str]]


@dataclass(frozen=True)
class TextColumns:
    embedders: list[Any]  # a fitted TextEmbedder for each
    word_scaling: Scaling
    sum_scaling: Scaling
    digest: int  # of the training texts

    def embed(self, texts: Texts) -> Sequences:
        """Standardised words. Each column has channels of its own."""
        embedded = [e.transform(column) for e, column in zip(self.embedders, texts, strict=True)]
        return standardise(_join(embedded), self.word_scaling)

    def sums(self, words: Sequences) -> Array:
        """(n, channels), standardised."""
        return standardise(_sums(words), self.sum_scaling).values

    @property
    def widths(self) -> list[int]:
        return [embedder.token_dim_ for embedder in self.embedders]


def fit_text(texts: Texts, labels: Array, embedder: Any) -> tuple[TextColumns, Sequences]:
    """Also returns the texts' standardised words, in which no text has seen its own label."""
    embedders = [clone(embedder) for _ in texts]
    words = _join([e.fit_transform(t, labels) for e, t in zip(embedders, texts, strict=True)])
    sample = words.take(slice(SAMPLE_ROWS))
    word_scaling = fit_scaling(sample, np.ones(len(sample.lengths)))
    words = standardise(words, word_scaling)
    sum_scaling = fit_scaling(_sums(words), np.ones(len(labels)))
    digest = sum(int(hash_strings(column).sum()) >> 16 for column in texts)
    return TextColumns(embedders, word_scaling, sum_scaling, digest), words


def _join(columns: list[list[Array]]) -> Sequences:
    sizes = np.array([[len(text) for text in column] for column in columns], np.intp).T
    channels = bounds(np.array([column[0].shape[1] for column in columns]))
    owners = np.repeat(np.tile(np.arange(len(columns)), len(sizes)), sizes.ravel())
    values = np.zeros((len(owners), channels[-1]), np.float32)
    for j, column in enumerate(columns):
        values[owners == j, channels[j] : channels[j + 1]] = np.concatenate(column)
    lengths = sizes.sum(axis=1)
    return Sequences(values, bounds(lengths)[:-1], lengths)


def _sums(words: Sequences) -> Sequences:
    """One token for each row."""
    n = len(words.lengths)
    sums = (
        segment_sums(words.values, words.lengths) / np.sqrt(np.maximum(words.lengths, 1))[:, None]
    )
    return Sequences(sums, np.arange(n), np.ones(n, np.intp))
