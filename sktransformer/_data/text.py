"""Text columns: a token for each word, and the words' sum as further columns of the table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array
from scipy.linalg import block_diag
from sklearn.base import clone

from .._model.views import WORDS, Sequences, Views
from .._segments import segment_sums
from .._splitmix import uniform
from .columns import Summary
from .hashing import hash_strings
from .reading import Reader
from .scaling import Scaling, fit_scaling, standardise

SAMPLE_ROWS = 500
MARKER_WIDTH = 6  # channels that say from which of several columns a word is


@dataclass(frozen=True)
class TextColumns:
    """An `Expansion` of the `InputTransform`."""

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
        return self.standardised([Sequences.of_rows(e.transform(texts)) for e, texts in pairs])

    def standardised(self, columns: list[Sequences]) -> dict[str, Sequences]:
        return dict(zip(self.parts, map(standardise, columns, self.word_scalings), strict=True))

    def expand(self, parsed: Views, table: Array) -> tuple[Array, dict[str, Sequences]]:
        columns = [parsed[name] for name in self.parts]
        words = standardise(self._joined(columns), self.joint_scaling)
        sums = _sums([words] if self.joint_scaling else columns)
        return standardise(sums, self.sum_scaling).values, {WORDS: words}

    def _joined(self, columns: list[Sequences]) -> Sequences:
        """Each row's texts end to end."""
        if len(columns) == 1:
            return columns[0]
        sizes, blocks = np.transpose([c.lengths for c in columns]), [c.values for c in columns]
        owners = np.repeat(np.tile(np.arange(len(columns)), len(sizes)), sizes.ravel())
        if self.joint_scaling:
            by_column = block_diag(*blocks)
        else:
            markers = 2 * uniform(0, len(columns) * MARKER_WIDTH).reshape(-1, MARKER_WIDTH)
            by_column = np.hstack([np.vstack(blocks), markers[np.sort(owners)]], dtype=np.float32)
        return Sequences.packed(by_column[owners.argsort(kind="stable").argsort()], sizes.sum(1))


def fit_text(
    X: Reader, train: Any, splits: list, has_classes: bool, embedder: Any
) -> tuple[TextColumns, list[Sequences]]:
    """Also returns each column's words. A label reaches a text only as ``data.splits`` allows."""
    numbers, texts = X.layout.columns_of("text"), X.texts(train.sources)
    targets, splits = np.nan_to_num(train.targets), splits
    labels = targets[:, 0].astype(np.intp)
    if not has_classes:  # embedders learn from classes: take quarters
        level = targets @ np.linspace(1, 2, targets.shape[1])
        labels = np.searchsorted(np.quantile(level, [0.25, 0.5, 0.75]), level)
    embedders, columns = [clone(embedder) for _ in texts], []
    definer = next(cls for cls in type(embedder).__mro__ if "fit_transform" in vars(cls))
    for own, column in zip(embedders, texts, strict=True):
        if "_cross_fit" in vars(definer):
            columns.append(Sequences.of_rows(own._cross_fit(column, labels, splits)))
        else:  # a subclass may have a method of its own
            columns.append(Sequences.of_rows(own.fit_transform(column, labels)))
    scalings = [fit_scaling(column.take(slice(SAMPLE_ROWS))) for column in columns]
    digest = sum(int(hash_strings(column).sum()) >> 16 for column in texts)
    sums = _sums(list(map(standardise, columns, scalings)))
    return TextColumns(numbers, embedders, list(scalings), fit_scaling(sums), digest), columns


def _sums(columns: list[Sequences]) -> Sequences:
    """One token for each row."""
    sums = [segment_sums(v, sizes) / np.sqrt(sizes.clip(1))[:, None] for v, _, sizes in columns]
    return Sequences.of_block(np.hstack(sums)[:, None])
