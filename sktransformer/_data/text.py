"""Text columns: a token for each word, and the words' sum as further columns of the table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.base import clone

from .._model.views import WORDS, Sequences, Views
from .._segments import bounds, segment_sums
from .._splitmix import uniform
from .expansion import Summary
from .hashing import hash_strings
from .reading import Reader
from .scaling import Scaling, fit_scaling, standardise

SAMPLE_ROWS = 500
MARKER_WIDTH = 6  # channels that say from which of several columns a word is


@dataclass(frozen=True)
class TextColumns:
    """An `Expansion`."""

    columns: list[int]
    embedders: list[Any]  # a fitted TextEmbedder for each
    word_scalings: list[Scaling | None]
    sum_scaling: Scaling | None
    digest: int  # of the training texts
    # Only from format 2, where each column's words had channels of their own, scaled together.
    joint_scaling: Scaling | None = None

    @property
    def parts(self) -> dict[str, list[int]]:
        return {f"text {number}": [number] for number in self.columns}

    @property
    def summaries(self) -> list[Summary]:
        pairs = zip(self.columns, self.embedders, strict=True)
        return [Summary(j, f"words {c + 1}") for j, e in pairs for c in range(e.token_dim_)]

    def parse(self, X: Reader, which: slice | Array) -> dict[str, Sequences]:
        pairs = zip(self.embedders, X.texts(which), strict=True)
        return self.standardised([_packed(embedder.transform(texts)) for embedder, texts in pairs])

    def standardised(self, columns: list[Sequences]) -> dict[str, Sequences]:
        return dict(zip(self.parts, map(standardise, columns, self.word_scalings), strict=True))

    def expand(self, parsed: Views) -> tuple[Array, dict[str, Sequences]]:
        columns = [parsed[name] for name in self.parts]
        words = standardise(self._joined(columns), self.joint_scaling)
        sums = _sums([words] if self.joint_scaling else columns)
        return standardise(sums, self.sum_scaling).values, {WORDS: words}

    def code_counts(self, view: str) -> None:
        return None

    def _joined(self, columns: list[Sequences]) -> Sequences:
        """Each row's texts end to end."""
        if len(columns) == 1:
            return columns[0]
        sizes, width = np.transpose([c.lengths for c in columns]), columns[0].values.shape[1]
        owners = np.repeat(np.tile(np.arange(len(columns)), len(sizes)), sizes.ravel())
        total = width * len(columns) if self.joint_scaling else width + MARKER_WIDTH
        values = np.zeros((len(owners), total), np.float32)
        for j, column in enumerate(columns):
            start = j * width * bool(self.joint_scaling)
            values[owners == j, start : start + width] = column.values
        if not self.joint_scaling:
            values[:, width:] = (
                2 * uniform(0, len(columns) * MARKER_WIDTH).reshape(-1, MARKER_WIDTH)[owners]
            )
        return Sequences(values, bounds(lengths := sizes.sum(axis=1))[:-1], lengths)


def fit_text(
    numbers: list[int], texts: list[list[str]], labels: Array, splits: Sequence, embedder: Any
) -> tuple[TextColumns, list[Sequences]]:
    """Also returns each column's words. The labels reach a text only as the plan's ``splits`` allow."""
    embedders = [clone(embedder) for _ in texts]
    columns = [
        _packed(_embed(e, own, labels, splits)) for e, own in zip(embedders, texts, strict=True)
    ]
    samples = [column.take(slice(SAMPLE_ROWS)) for column in columns]
    scalings: list[Scaling | None] = [
        fit_scaling(sample, np.ones(len(sample.lengths))) for sample in samples
    ]
    digest = sum(int(hash_strings(column).sum()) >> 16 for column in texts)
    text = TextColumns(numbers, embedders, scalings, None, digest)
    sum_scaling = fit_scaling(
        _sums(list(text.standardised(columns).values())), np.ones(len(labels))
    )
    return replace(text, sum_scaling=sum_scaling), columns


def _embed(embedder: Any, texts: list[str], labels: Array, splits: Sequence) -> list[Array]:
    if "_cross_fit" in vars(type(embedder)):
        return embedder._cross_fit(texts, labels, splits)
    return embedder.fit_transform(texts, labels)  # a subclass may have its own


def _packed(texts: list[Array]) -> Sequences:
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    return Sequences(np.concatenate(texts), bounds(lengths)[:-1], lengths)


def _sums(columns: list[Sequences]) -> Sequences:
    """One token for each row."""
    sums = [
        segment_sums(c.values, c.lengths) / np.sqrt(np.maximum(c.lengths, 1))[:, None]
        for c in columns
    ]
    return Sequences.of_block(np.hstack(sums)[:, None])
