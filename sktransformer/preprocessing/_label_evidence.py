"""What each token says about the label, learned from the training texts.

A token has three *units*: its word, the pair that it ends, and its spelling. A unit has *features*:
a word or pair is its own feature, and a spelling has its character n-grams. Each feature has two
sets of class scores: naive Bayes log-count ratios, and the weights of one ridge regression.

Scores that had seen a text's own label would look far more reliable in training than they are
afterwards. So the training texts get theirs from the other folds, as in `TargetEncoder`.
"""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray as Array
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from .._data.hashing import hash_strings
from .._data.lookup import look_up
from .._segments import bounds, row_numbers
from ._corpus import Corpus
from ._sign_codes import sign_codes

_N_UNITS = 3  # of a token: its word, its pair and its spelling
_N_FOLDS = 10  # scores from nine tenths of the texts are nearly those that new texts will get
_NGRAM_SIZES = (3, 4, 5)  # letters; about the length of a stem or an ending
_MAX_FEATURES = 2**18  # bounds the saved size; the rarest features are dropped
# Hashes are cut to this many keys for each feature. One unseen pair in so many then passes for a
# known one: too few to matter, but too many for a text to be rebuilt by chaining its pairs.
_KEYS_PER_FEATURE = 32
_MAX_CLASS_CHANNELS = 24  # more classes share these, which bounds the width of a token
_RIDGE_PENALTY = 0.3  # needs no scaling, since each text is divided by the root of its length
_RIDGE_STEPS = 30  # of conjugate gradients at most, since every fold pays for them
_RIDGE_TOLERANCE = 1e-3  # of the residual for each text; evidence needs no more digits
_SMOOTHING = 0.5  # added to each count, so that a ratio is finite and a rare feature says little
_PAIR_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that order matters and no bit is lost

Scores = dict[str, Array]


class Units:
    """A corpus's distinct units, and their features. Words and pairs come before spellings."""

    def __init__(self, corpus: Corpus) -> None:
        words = corpus.words
        word_hashes = hash_strings(words)[corpus.tokens]
        previous_hashes = corpus.shift(word_hashes, 0)
        pair_hashes = (previous_hashes + np.uint64(1)) * _PAIR_MULTIPLIER + word_hashes
        distinct_hashes, word_and_pair_units = np.unique(
            np.concatenate([word_hashes, pair_hashes]), return_inverse=True
        )
        spelling_units = len(distinct_hashes) + corpus.tokens
        # (3, n_tokens): the numbers of each token's units.
        self.of_token = np.append(word_and_pair_units, spelling_units).reshape(_N_UNITS, -1)

        ngrams = [_character_ngrams(word) for word in words]
        ngram_hashes = hash_strings(ngram for of_word in ngrams for ngram in of_word)
        # The hashes of all units' features, end to end, and how many belong to each unit.
        self.features = np.append(distinct_hashes, ngram_hashes)
        self.sizes = np.array([1] * len(distinct_hashes) + list(map(len, ngrams)), np.intp)

    def keys(self, modulus: Array | None) -> Array:
        """Of the features. Up to format 3 they were the whole hashes."""
        return self.features if modulus is None else self.features % modulus

    def matrix(self, known: Array, modulus: Array | None) -> csr_array:
        """Return (n_units, n_known), without the features whose keys are not `known`."""
        # Unknown features go into one more column, which is cut off.
        columns = look_up(self.keys(modulus), known, np.arange(len(known) + 1))
        values = np.repeat(self.sizes**-0.5, self.sizes)  # a long word weighs no more than a short
        shape = (len(self.sizes), len(known) + 1)
        return csr_array((values, columns, bounds(self.sizes)), shape)[:, :-1]

    def evidence(
        self, scores: Scores, matrix: csr_array | None = None, tokens: Array | slice = slice(None)
    ) -> Array:
        """Return (tokens, 4 k): the ratios of the three units, then their summed weights."""
        if matrix is None:
            matrix = self.matrix(scores["hashes"], scores.get("modulus"))
        unit_ratios = (matrix @ scores["ratios"]).astype(np.float32)
        unit_weights = (matrix @ scores["weights"]).astype(np.float32)
        units = self.of_token[:, tokens]
        return np.hstack([*unit_ratios[units], unit_weights[units].sum(axis=0)])


class EvidenceLearner:
    """Learn feature scores from a corpus and its labels, which are 0, 1, ... in order."""

    def __init__(self, corpus: Corpus, labels: Array) -> None:
        self.corpus = corpus
        self.labels = labels
        self.class_codes = _class_codes(labels.max() + 1)
        self.n_channels = (_N_UNITS + 1) * self.class_codes.shape[1]
        self.units = Units(corpus)
        # Texts by features is kept as a product of two matrices, which is far sparser.
        self.text_units = _texts_by_units(corpus, self.units)
        n_features = len(np.unique(self.units.features))
        self.modulus = np.array(_KEYS_PER_FEATURE * n_features + 1, np.uint64)
        self.hashes, counts = _commonest_features(self.units, self.text_units, self.modulus)
        self.unit_features = self.units.matrix(self.hashes, self.modulus)
        # (n_features, 1): an inverse document frequency, which is 1 for a feature of one text.
        self.rarity = np.log1p(len(labels) / counts)[:, None] / np.log1p(len(labels))

    def fit(self, rows: Array | slice = slice(None)) -> Scores:
        """Return sorted feature `hashes`, and their (n_features, k) `ratios` and `weights`."""
        text_units = self.text_units[rows]
        labels = self.labels[rows]
        ratios = self._log_count_ratios(text_units, labels).astype(np.float32)
        weights = self._ridge_weights(text_units, labels, self.corpus.lengths[rows])
        return {
            "hashes": self.hashes,
            "modulus": self.modulus,
            "ratios": ratios,
            "weights": weights.astype(np.float32),
        }

    def default_splits(self, groups: Array | None) -> list[tuple[Array, Array]]:
        """A text's fold follows from its group, or from its words, which its copies share."""
        if groups is None:
            words = np.array(self.corpus.words, dtype=object)[self.corpus.tokens]
            keys = hash_strings(" ".join(text) for text in self.corpus.split(words))
        else:  # numbered, since the hashes of a few groups might all fall in one fold
            _, keys = np.unique(groups, return_inverse=True)
        folds = keys % _N_FOLDS
        return [(folds != fold, folds == fold) for fold in np.unique(folds)]

    def cross_fit(self, splits: Sequence[tuple[Array, Array]]) -> Array:
        """Return (n_tokens, 4 k) evidence. In each split, the first texts inform the second."""
        evidence = np.zeros((len(self.corpus.tokens), self.n_channels), np.float32)
        for training_texts, held_out_texts in splits:
            tokens = np.repeat(held_out_texts, self.corpus.lengths)
            if training_texts.any() and tokens.any():
                scores = self.fit(np.flatnonzero(training_texts))
                evidence[tokens] = self.units.evidence(scores, self.unit_features, tokens)
        return evidence

    def _log_count_ratios(self, text_units: csr_array, labels: Array) -> Array:
        """Log of a feature's count in each class over the count that chance would give."""
        feature_units = (self.unit_features > 0).T
        totals = feature_units @ text_units.sum(axis=0)
        ratios = np.zeros((len(totals), self.class_codes.shape[1]))
        for label in np.unique(labels):
            counts = feature_units @ (text_units.T @ (labels == label).astype(float))
            expected = totals * counts.sum() / max(totals.sum(), 1)
            ratio = np.log((counts + _SMOOTHING) / (expected + _SMOOTHING))
            ratios += ratio[:, None] * self.class_codes[label]
        return ratios

    def _ridge_weights(self, text_units: csr_array, labels: Array, lengths: Array) -> Array:
        """Solve (A A' + penalty) dual = targets by conjugate gradients, all classes at once.

        A is texts by features, with rows scaled for the texts' lengths and columns by `rarity`.
        """
        text_scales = np.maximum(lengths, 1)[:, None] ** -0.5
        targets = self.class_codes[labels] - self.class_codes[labels].mean(axis=0)

        def to_weights(dual: Array) -> Array:
            return self.rarity**2 * (self.unit_features.T @ (text_units.T @ (text_scales * dual)))

        def multiply(flat_dual: Array) -> Array:
            dual = flat_dual.reshape(targets.shape)
            fitted = text_scales * (text_units @ (self.unit_features @ to_weights(dual)))
            return fitted + (_RIDGE_PENALTY * dual - fitted.mean(axis=0))  # a free intercept

        system = LinearOperator((targets.size, targets.size), multiply, dtype=float)
        tolerance = _RIDGE_TOLERANCE * len(labels) ** 0.5
        dual, _ = cg(system, targets.ravel(), rtol=0, atol=tolerance, maxiter=_RIDGE_STEPS)
        return to_weights(dual.reshape(targets.shape))


def _character_ngrams(word: str) -> list[str]:
    """With marks for the word's ends. A leading space keeps each apart from a like-spelled word."""
    marked = f"<{word}>"
    ngrams = []
    for size in _NGRAM_SIZES:
        for start in range(len(marked) - size + 1):
            ngrams.append(" " + marked[start : start + size])
    return ngrams


def _texts_by_units(corpus: Corpus, units: Units) -> csr_array:
    """Return (n_texts, n_units): 1 where a text has a unit."""
    texts = np.tile(row_numbers(corpus.lengths), _N_UNITS)
    shape = (len(corpus.lengths), len(units.sizes))
    matrix = csr_array((np.ones(len(texts)), (texts, units.of_token.ravel())), shape)
    matrix.data[:] = 1  # a repeated word counts once
    return matrix


def _commonest_features(units: Units, text_units: csr_array, modulus: Array) -> tuple[Array, Array]:
    """Return the sorted keys of the features that are kept, and how often each occurs."""
    hashes, feature_numbers = np.unique(units.keys(modulus), return_inverse=True)
    texts_with_unit = text_units.sum(axis=0)
    counts = np.bincount(feature_numbers, np.repeat(texts_with_unit, units.sizes))
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MAX_FEATURES])
    return hashes[kept], counts[kept]


def _class_codes(n_classes: int) -> Array:
    """Return (n_classes, k): the channels in which each class's score is written."""
    if n_classes == 2:
        return np.array([[-1.0], [1.0]])
    if n_classes <= _MAX_CLASS_CHANNELS:
        return np.eye(n_classes)
    return sign_codes(map(str, range(n_classes)), _MAX_CLASS_CHANNELS).astype(float)
