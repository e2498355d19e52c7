"""What each token says about the label, learned from the training texts.

A token has three *units*: its word, the pair that it ends, and its spelling. A unit has *features*:
a word or pair is its own feature, and a spelling has its character n-grams. Each feature has two
sets of class scores: naive Bayes log-count ratios, and the weights of one ridge regression.

Scores that had seen a text's own label would look far more reliable in training than they are
afterwards. So the training texts get theirs from the other folds, as in `TargetEncoder`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray as Array
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from .._data.hashing import hash_strings
from .._families.lookup import look_up
from .._segments import bounds
from ._words import Corpus, sign_codes

_N_FOLDS = 10
_NGRAM_SIZES = (3, 4, 5)
_MAX_FEATURES = 2**18
_MAX_CLASS_CHANNELS = 24
_RIDGE_PENALTY = 0.3
_RIDGE_STEPS = 30
_SMOOTHING = 0.5
_PAIR_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that order matters and no bit is lost

Scores = dict[str, Array]


class Units:
    """A corpus's units, and their features."""

    def __init__(self, corpus: Corpus) -> None:
        singles = hash_strings(corpus.words)[corpus.tokens]
        pairs = (corpus.shift(singles, 0) + np.uint64(1)) * _PAIR_MULTIPLIER + singles
        hashes, of_token = np.unique(np.concatenate([singles, pairs]), return_inverse=True)
        # The leading space keeps an n-gram apart from the word of the same letters.
        ngrams = [
            [f" {marked[i : i + n]}" for n in _NGRAM_SIZES for i in range(len(marked) - n + 1)]
            for marked in (f"<{word}>" for word in corpus.words)
        ]
        self.of_token = np.append(of_token, len(hashes) + corpus.tokens).reshape(3, -1)
        self.sizes = np.array([1] * len(hashes) + list(map(len, ngrams)), np.intp)  # in features
        self.features = np.append(hashes, hash_strings(gram for row in ngrams for gram in row))

    def matrix(self, known: Array) -> csr_array:
        """Return (n_units, n_known), without the features whose hashes are not `known`."""
        columns = look_up(self.features, known, np.arange(len(known) + 1))
        entries = np.repeat(self.sizes**-0.5, self.sizes), columns, bounds(self.sizes)
        return csr_array(entries, (len(self.sizes), len(known) + 1))[:, :-1]

    def evidence(self, scores: Scores, matrix: Any = None, tokens: Any = slice(None)) -> Array:
        """Return (tokens, 4 k): the ratios of the three units, then their summed weights."""
        matrix = self.matrix(scores["hashes"]) if matrix is None else matrix
        ratios, weights = ((matrix @ scores[k]).astype(np.float32) for k in ("ratios", "weights"))
        units = self.of_token[:, tokens]
        return np.hstack([*ratios[units], weights[units].sum(axis=0)])


class EvidenceLearner:
    """Learn feature scores from a corpus and its labels, which are 0, 1, ... in order."""

    def __init__(self, corpus: Corpus, labels: Array) -> None:
        self.corpus, self.labels = corpus, labels
        self.class_codes = _class_codes(labels.max() + 1)
        self.n_channels = 4 * self.class_codes.shape[1]
        self.units = units = Units(corpus)
        # Texts by features is kept as a product of two matrices, which is far sparser.
        texts = np.tile(np.repeat(np.arange(len(labels)), corpus.lengths), 3)
        entries = np.ones(len(texts)), (texts, units.of_token.ravel())
        self.text_units = csr_array(entries, (len(labels), len(units.sizes)))
        self.text_units.data[:] = 1  # a repeated word counts once
        hashes, feature = np.unique(units.features, return_inverse=True)
        counts = np.bincount(feature, np.repeat(self.text_units.sum(axis=0), units.sizes))
        kept = np.sort(np.argsort(-counts, kind="stable")[:_MAX_FEATURES])
        self.hashes = hashes[kept]
        self.unit_features = units.matrix(self.hashes)
        self.rarity = np.log1p(len(labels) / counts[kept])[:, None] / np.log1p(len(labels))

    def fit(self, rows: Array | slice = slice(None)) -> Scores:
        """Return sorted feature `hashes`, and their (n_features, k) `ratios` and `weights`."""
        text_units, labels = self.text_units[rows], self.labels[rows]
        ratios = self._log_count_ratios(text_units, labels).astype(np.float32)
        weights = self._ridge_weights(text_units, labels, self.corpus.lengths[rows])
        return {"hashes": self.hashes, "ratios": ratios, "weights": weights.astype(np.float32)}

    def own_splits(self, groups: Array | None) -> list[tuple[Array, Array]]:
        """A text's fold follows from its group, or from its words, which its copies share."""
        if groups is None:
            words = np.array(self.corpus.words, dtype=object)[self.corpus.tokens]
            keys = hash_strings(" ".join(text) for text in self.corpus.split(words))
        else:  # numbered, since the hashes of a few groups might all fall in one fold
            keys = np.unique(groups, return_inverse=True)[1]
        folds = keys % _N_FOLDS
        return [(folds != fold, folds == fold) for fold in np.unique(folds)]

    def cross_fit(self, splits: Sequence[tuple[Array, Array]]) -> Array:
        """Return (n_tokens, 4 k) evidence. In each split, the first texts inform the second."""
        evidence = np.zeros((len(self.corpus.tokens), self.n_channels), np.float32)
        for informing, informed in splits:
            if informing.any() and (held_out := np.repeat(informed, self.corpus.lengths)).any():
                scores = self.fit(np.flatnonzero(informing))
                evidence[held_out] = self.units.evidence(scores, self.unit_features, held_out)
        return evidence

    def _log_count_ratios(self, text_units: csr_array, labels: Array) -> Array:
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

    def _ridge_weights(self, text_units: csr_array, labels: Array, lengths: Array) -> Array:
        """Solve (A A' + penalty) dual = targets by conjugate gradients, all classes at once."""
        scale = np.maximum(lengths, 1)[:, None] ** -0.5

        def to_weights(dual: Array) -> Array:
            return self.rarity**2 * (self.unit_features.T @ (text_units.T @ (scale * dual)))

        def multiply(flat: Array) -> Array:
            dual = flat.reshape(targets.shape)
            image = scale * (text_units @ (self.unit_features @ to_weights(dual)))
            return image + (_RIDGE_PENALTY * dual - image.mean(axis=0))  # a free intercept

        targets = self.class_codes[labels] - self.class_codes[labels].mean(axis=0)
        system = LinearOperator((targets.size, targets.size), multiply, dtype=float)
        tolerance = 1e-3 * len(labels) ** 0.5
        dual, _ = cg(system, targets.ravel(), rtol=0, atol=tolerance, maxiter=_RIDGE_STEPS)
        return to_weights(dual.reshape(targets.shape))


def _class_codes(n_classes: int) -> Array:
    """Return (n_classes, k): the channels in which each class's score is written."""
    if n_classes == 2:
        return np.array([[-1.0], [1.0]])
    if n_classes <= _MAX_CLASS_CHANNELS:
        return np.eye(n_classes)
    return sign_codes(map(str, range(n_classes)), _MAX_CLASS_CHANNELS).astype(float)
