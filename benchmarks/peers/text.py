"""Logistic regression on sentences and symbols, with its penalty chosen by cross-validation."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

MINILM_WIDTH = 384  # all of the model's channels


def _logistic(*grid):
    return GridSearchCV(LogisticRegression(max_iter=500), {"C": grid}, cv=3)


def tfidf(data):
    """Of one to six letters, or of one or two words. Unlike the default, punctuation counts."""
    if data.has_letters:
        counts = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 6), analyzer="char")
    else:
        counts = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), token_pattern=r"\w+|\S")
    return make_pipeline(counts, _logistic(1, 10, 100, 1000))


def mean_tokens(sequences):
    return np.array([tokens.sum(axis=0) / max(len(tokens), 1) for tokens in sequences], float)


def pooled(data, model=None):
    """On the mean of the tokens that our own embedder gives."""
    from sktransformer.preprocessing import TextEmbedder

    pool = FunctionTransformer(mean_tokens)
    if model is None:
        return make_pipeline(TextEmbedder(), pool, StandardScaler(), _logistic(0.01, 0.1, 1))
    # At full width the projection is a rotation, to which logistic regression is blind.
    embedder = TextEmbedder(model, n_components=MINILM_WIDTH, use_labels=False)
    return make_pipeline(embedder, pool, _logistic(0.1, 1, 10, 100))
