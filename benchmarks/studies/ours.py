"""Our estimators, as the benchmarks set them up. They are imported late, for the sake of peers
that run in environments of their own.
"""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import product
from unittest.mock import patch

import numpy as np
from sklearn.pipeline import make_pipeline

MINILM = "Xenova/all-MiniLM-L6-v2"
# These attend to or from training rows.
ROW_KINDS = ("neighbours", "levels", "repeats", "shapelets", "exemplars")


@cache
def _compile():
    from sktransformer import OverparamTransformerClassifier

    X, y = np.random.default_rng(0).normal(size=(20, 40, 1)), np.arange(20) % 2
    for rows in X, X[:, :4, 0]:  # series and tables need different kernels
        OverparamTransformerClassifier(3, n_steps=2).fit(rows, y).predict(rows)
    OverparamTransformerClassifier(2, n_steps=2, preset="paper").fit(X, y)


def build(data, text_model=None, **parameters):
    """At the defaults, but for the column of time by which a set is split."""
    from sktransformer import OverparamTransformerClassifier, OverparamTransformerRegressor
    from sktransformer.preprocessing import SymbolEncoder, TextEmbedder

    _compile()
    cls = OverparamTransformerRegressor if data.is_regression else OverparamTransformerClassifier
    model = cls(random_state=0, **{"time_feature": data.time_column or "auto"} | parameters)
    if data.has_letters:
        return make_pipeline(SymbolEncoder(), model)
    return make_pipeline(TextEmbedder(text_model), model) if data.suite == "text" else model


def fit(model, data):
    model.fit(data.X_train, data.y_train, **{} if data.groups is None else {"groups": data.groups})


def fit_streamed(model, data):
    """Ten passes of ``partial_fit``, in chunks of 1,000 rows."""
    X, y = data.X_train, data.y_train
    for _, start in product(range(10), range(0, len(y), 1000)):
        model.partial_fit(X[start : start + 1000], y[start : start + 1000], np.unique(y))


def fit_without(*names, token_attention=True):
    """A fit in which the other kinds take these kinds' networks, and "bins" is among them."""

    def fit_ablated(model, data):
        with _ablated(names, token_attention):
            fit(model, data)

    return fit_ablated


def fit_with(name):
    """A fit that also tries this kind."""

    def fit_extended(model, data):
        from sktransformer._selection import kinds

        tried = [
            k._replace(is_default=lambda p: True) if k.name == name else k for k in kinds.KINDS
        ]
        with patch.object(kinds, "KINDS", tried):
            fit(model, data)

    return fit_extended


@contextmanager
def _ablated(names, token_attention):
    from sktransformer._selection import kinds, recipes

    build, kept = recipes._architecture, [kind for kind in kinds.KINDS if kind.name not in names]
    if set(names) >= set(ROW_KINDS):  # the kinds of the first releases, wherever they were tried
        old = {"bins": {"stands_in": False}, "prototypes": {"is_default": lambda p: True}}
        kept = [kind._replace(**old.get(kind.name, {})) for kind in kept]

    def architecture(*arguments):
        return (
            build(*arguments) if token_attention else replace(build(*arguments), attention="none")
        )

    with patch.object(kinds, "KINDS", kept), patch.object(recipes, "_architecture", architecture):
        yield
