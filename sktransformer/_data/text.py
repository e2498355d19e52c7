"""Text columns: a token for each word, and the words' sum as further columns of the table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array
from scipy.linalg import block_diag
from sklearn.base import clone

from .._columns.text import TextColumn
from .._model.views import WORDS, Sequences, Views
from .._segments import segment_sums
from .._splitmix import uniform
from .aggregates import Summary
from .examples import Examples
from .reading import Reader
from .scaling import Scaling, fit_scaling, standardise

SAMPLE_ROWS = 500  # their words are enough to scale the channels of an embedding
MARKER_WIDTH = 6  # channels that say from which of several columns a word is


@dataclass(frozen=True)
class TextColumns:
    """All the text columns of a table; an `Expansion` of the `InputTransform`."""

    columns: list[int]
    embedders: list[Any]  # a fitted TextEmbedder for each
    word_scalings: list[Scaling | None]
    sum_scaling: Scaling | None
    # Only from format 2, where each column's words had channels of their own, scaled together.
    joint_scaling: Scaling | None = None

    @property
    def parts(self) -> dict[str, list[int]]:
        return {f"text {number}": [number] for number in self.columns}

    @property
    def summaries(self) -> list[Summary]:
        return [
            Summary(number, f"words {channel + 1}")
            for number, embedder in zip(self.columns, self.embedders, strict=True)
            for channel in range(embedder.token_dim_)
        ]

    def parse(self, X: Reader, which: slice | Array) -> dict[str, Sequences]:
        words_by_column = [
            Sequences.of_rows(embedder.transform(texts))
            for embedder, texts in zip(self.embedders, X.texts(which), strict=True)
        ]
        return self.standardised(words_by_column)

    def standardised(self, words_by_column: list[Sequences]) -> dict[str, Sequences]:
        """Each column's words, by the name of its part."""
        scaled = map(standardise, words_by_column, self.word_scalings)
        return dict(zip(self.parts, scaled, strict=True))

    def expand(self, parsed: Views, table: Array) -> tuple[Array, dict[str, Sequences]]:
        words_by_column = [parsed[name] for name in self.parts]
        words = standardise(self._joined(words_by_column), self.joint_scaling)
        sums = _word_sums([words] if self.joint_scaling else words_by_column)
        return standardise(sums, self.sum_scaling).values, {WORDS: words}

    def _joined(self, words_by_column: list[Sequences]) -> Sequences:
        """Each row's texts end to end, with each word marked by its column."""
        n_columns = len(words_by_column)
        if n_columns == 1:
            return words_by_column[0]
        lengths = np.transpose([words.lengths for words in words_by_column])  # (rows, columns)
        # The column of each word, in the order of the result: row by row.
        word_columns = np.repeat(np.tile(np.arange(n_columns), len(lengths)), lengths.ravel())
        blocks = [words.values for words in words_by_column]
        if self.joint_scaling:
            stacked = block_diag(*blocks)
        else:
            markers = 2 * uniform(0, n_columns * MARKER_WIDTH).reshape(-1, MARKER_WIDTH)
            word_markers = markers[np.sort(word_columns)]
            stacked = np.hstack([np.vstack(blocks), word_markers], dtype=np.float32)
        # The stacked words run column by column, so undo the sort by column.
        places_in_stack = word_columns.argsort(kind="stable").argsort()
        return Sequences.packed(stacked[places_in_stack], lengths.sum(axis=1))


def fit_text(
    X: Reader, train: Examples, splits: list, has_classes: bool, embedder: Any
) -> tuple[TextColumns, list[Sequences]]:
    """Also returns each column's words. A label reaches a text only as ``splits`` allow."""
    texts_by_column = X.texts(train.sources)
    labels = _class_labels(train.targets, has_classes)
    embedders = [clone(embedder) for _ in texts_by_column]
    words_by_column = [
        _fit_and_embed(column_embedder, texts, labels, splits)
        for column_embedder, texts in zip(embedders, texts_by_column, strict=True)
    ]
    word_scalings = [fit_scaling(words.take(slice(SAMPLE_ROWS))) for words in words_by_column]
    sums = _word_sums(list(map(standardise, words_by_column, word_scalings)))
    text_columns = TextColumns(
        columns=X.layout.columns_of(TextColumn.kind),
        embedders=embedders,
        word_scalings=list(word_scalings),
        sum_scaling=fit_scaling(sums),
    )
    return text_columns, words_by_column


def _class_labels(targets: Array, has_classes: bool) -> Array:
    """Embedders learn from classes, so other targets are cut into quarters."""
    targets = np.nan_to_num(targets)
    if has_classes:
        return targets[:, 0].astype(np.intp)
    # Several targets get unequal factors, so that opposite ones do not cancel.
    combined = targets @ np.linspace(1, 2, targets.shape[1])
    return np.searchsorted(np.quantile(combined, [0.25, 0.5, 0.75]), combined)


def _fit_and_embed(embedder: Any, texts: list[str], labels: Array, splits: list) -> Sequences:
    """Fit the embedder on these splits, unless a subclass has its own ``fit_transform``."""
    defining_class = next(cls for cls in type(embedder).__mro__ if "fit_transform" in vars(cls))
    if "_cross_fit" in vars(defining_class):
        return Sequences.of_rows(embedder._cross_fit(texts, labels, splits))
    return Sequences.of_rows(embedder.fit_transform(texts, labels))


def _word_sums(words_by_column: list[Sequences]) -> Sequences:
    """One token for each row. Dividing by the root of the count keeps long texts in scale."""
    sums = [
        segment_sums(words.values, words.lengths) / np.sqrt(words.lengths.clip(1))[:, None]
        for words in words_by_column
    ]
    return Sequences.of_block(np.hstack(sums)[:, None])
