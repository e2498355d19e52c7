"""What each token says about the label, learned from the training texts.

A token has three *units*: its word, the pair that it ends, and its spelling. A unit has *features*:
a word or pair is its own feature, and a spelling has its character n-grams. Each feature has two
sets of class scores: naive Bayes log-count ratios, and the weights of one ridge regression.

Scores that had seen a text's own label would look far more reliable in training than they are
afterwards. So the training texts get theirs from the other folds, as in `TargetEncoder`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from .._data.hashing import hash_strings
from ._hashing import look_up, sign_codes
from ._words import Corpus

_N_FOLDS = 10
_NGRAM_SIZES = (3, 4, 5)
_MAX_FEATURES = 2**18
_MAX_CLASS_CHANNELS = 24
_RIDGE_PENALTY = 0.3
_RIDGE_STEPS = 30
_SMOOTHING = 0.5
_PAIR_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that order matters and no bit is lost


class _Units(NamedTuple):
    of_token: np.ndarray  # (3, n_tokens) indices of units
    n_units: int
    # One entry for each feature of each unit:
    unit: np.ndarray
    feature: np.ndarray  # hashes
    share: np.ndarray  # 1 / sqrt(the unit's number of features)

    def matrix(self, known: np.ndarray) -> csr_array:
        """Return (n_units, n_known), without the features whose hashes are not `known`."""
        column = look_up(known, self.feature)
        seen = column >= 0
        entries = (self.share[seen], (self.unit[seen], column[seen]))
        return csr_array(entries, (self.n_units, len(known)))


def _find_units(corpus: Corpus) -> _Units:
    words = corpus.words
    word_hashes = hash_strings(words)[corpus.tokens]
    pair_hashes = (corpus.shift(word_hashes, 0) + np.uint64(1)) * _PAIR_MULTIPLIER + word_hashes
    hashes, of_token = np.unique(np.concatenate([word_hashes, pair_hashes]), return_inverse=True)

    # The leading space keeps an n-gram apart from the word of the same letters.
    ngrams = [
        [f" {marked[i : i + n]}" for n in _NGRAM_SIZES for i in range(len(marked) - n + 1)]
        for marked in (f"<{word}>" for word in words)
    ]
    sizes = np.array([1] * len(hashes) + [len(row) for row in ngrams], np.intp)
    return _Units(
        of_token=np.concatenate([of_token, len(hashes) + corpus.tokens]).reshape(3, -1),
        n_units=len(sizes),
        unit=np.repeat(np.arange(len(sizes)), sizes),
        feature=np.concatenate([hashes, hash_strings(gram for row in ngrams for gram in row)]),
        share=np.repeat(sizes**-0.5, sizes),
    )


class EvidenceLearner:
    """Learn feature scores from a corpus and its labels, which are 0, 1, ... in order."""

    def __init__(self, corpus: Corpus, labels: np.ndarray) -> None:
        self.corpus, self.labels = corpus, labels
        self.class_codes = _class_codes(labels.max() + 1)
        self.n_channels = 4 * self.class_codes.shape[1]
        self.units = units = _find_units(corpus)
        # Texts by features is kept as a product of two matrices, which is far sparser.
        entries = (np.tile(corpus.text_of_token, 3), units.of_token.ravel())
        self.text_units = csr_array(
            (np.ones(units.of_token.size), entries), (len(labels), units.n_units)
        )
        self.text_units.data[:] = 1  # a repeated word counts once
        hashes, feature = np.unique(units.feature, return_inverse=True)
        counts = np.bincount(feature, self.text_units.sum(axis=0)[units.unit])
        kept = np.sort(np.argsort(-counts, kind="stable")[:_MAX_FEATURES])
        self.hashes = hashes[kept]
        self.unit_features = units.matrix(self.hashes)
        self.rarity = np.log1p(len(labels) / counts[kept])[:, None] / np.log1p(len(labels))

    def fit(self, rows: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """Return sorted feature `hashes`, and their (n_features, k) `ratios` and `weights`."""
        text_units, labels = self.text_units[rows], self.labels[rows]
        ratios = self._log_count_ratios(text_units, labels)
        weights = self._ridge_weights(text_units, labels, self.corpus.lengths[rows])
        return {
            "hashes": self.hashes,
            "ratios": ratios.astype(np.float32),
            "weights": weights.astype(np.float32),
        }

    def own_splits(self, groups: np.ndarray | None) -> list[tuple[np.ndarray, np.ndarray]]:
        """A text's fold follows from its group, or from its words, which its copies share."""
        if groups is None:
            words = np.array(self.corpus.words, dtype=object)[self.corpus.tokens]
            groups = hash_strings(" ".join(text) for text in self.corpus.split(words))
        folds = groups % np.uint64(_N_FOLDS)
        return [(folds != fold, folds == fold) for fold in np.unique(folds)]

    def cross_fit(self, splits: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Return (n_tokens, 4 k) evidence. In each split, the first texts inform the second."""
        evidence = np.zeros((len(self.corpus.tokens), self.n_channels), np.float32)
        for informing, informed in splits:
            if informing.any() and (held_out := informed[self.corpus.text_of_token]).any():
                scores = self.fit(np.flatnonzero(informing))
                of_token = self.units.of_token[:, held_out]
                evidence[held_out] = _gather(scores, self.unit_features, of_token)
        return evidence

    def _log_count_ratios(self, text_units: csr_array, labels: np.ndarray) -> np.ndarray:
        """Log of a feature's count in each class over the count that chance would give."""
        presence = (self.unit_features > 0).T
        totals = presence @ text_units.sum(axis=0)
        ratios = np.zeros((len(totals), self.class_codes.shape[1]))
        for label in np.unique(labels):
            counts = presence @ (text_units.T @ (labels == label).astype(float))
            expected = totals * counts.sum() / max(totals.sum(), 1)
            ratio = np.log((counts + _SMOOTHING) / (expected + _SMOOTHING))
            ratios += ratio[:, None] * self.class_codes[label]
        return ratios

    def _ridge_weights(
        self, text_units: csr_array, labels: np.ndarray, lengths: np.ndarray
    ) -> np.ndarray:
        """Solve (A A' + penalty) dual = targets by conjugate gradients, all classes at once."""
        scale = np.maximum(lengths, 1)[:, None] ** -0.5

        def to_weights(dual: np.ndarray) -> np.ndarray:
            return self.rarity**2 * (self.unit_features.T @ (text_units.T @ (scale * dual)))

        def multiply(flat: np.ndarray) -> np.ndarray:
            dual = flat.reshape(targets.shape)
            image = scale * (text_units @ (self.unit_features @ to_weights(dual)))
            return image + (_RIDGE_PENALTY * dual - image.mean(axis=0))  # a free intercept

        targets = self.class_codes[labels] - self.class_codes[labels].mean(axis=0)
        system = LinearOperator((targets.size, targets.size), multiply, dtype=float)
        tolerance = 1e-3 * len(labels) ** 0.5
        dual, _ = cg(system, targets.ravel(), rtol=0, atol=tolerance, maxiter=_RIDGE_STEPS)
        return to_weights(dual.reshape(targets.shape))


def _class_codes(n_classes: int) -> np.ndarray:
    """Return (n_classes, k): the channels in which each class's score is written."""
    if n_classes == 2:
        return np.array([[-1.0], [1.0]])
    if n_classes <= _MAX_CLASS_CHANNELS:
        return np.eye(n_classes)
    return sign_codes(map(str, range(n_classes)), _MAX_CLASS_CHANNELS).astype(float)


def _gather(
    scores: dict[str, np.ndarray], unit_features: csr_array, of_token: np.ndarray
) -> np.ndarray:
    ratios = (unit_features @ scores["ratios"]).astype(np.float32)
    weights = (unit_features @ scores["weights"]).astype(np.float32)
    return np.hstack([*(ratios[unit] for unit in of_token), sum(weights[u] for u in of_token)])


def label_evidence(scores: dict[str, np.ndarray], corpus: Corpus) -> np.ndarray:
    """Return (n_tokens, 4 k): ratios of the word, pair and spelling, then their summed weights."""
    units = _find_units(corpus)
    return _gather(scores, units.matrix(scores["hashes"]), units.of_token)
