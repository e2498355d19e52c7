"""Our estimators, as the benchmarks set them up, through public parameters only.

The package is imported inside the functions, because some peers run in environments without it.
"""

from functools import cache, lru_cache

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

MINILM = "Xenova/all-MiniLM-L6-v2"
STREAM_PASSES = 10  # partial_fit takes few steps on a chunk, so one pass would learn little
STREAM_CHUNK_ROWS = 1000  # even the middling tables then arrive in several chunks


@cache
def _compile():
    """Compile the kernels once, so that no timed fit pays for it."""
    from sktransformer import OverparamTransformerClassifier

    series = np.random.default_rng(0).normal(size=(20, 40, 1))
    table = series[:, :4, 0]
    y = np.arange(20) % 2
    for X in (series, table):  # they need different kernels
        OverparamTransformerClassifier(3, n_steps=2).fit(X, y).predict(X)
    OverparamTransformerClassifier(2, n_steps=2, preset="paper").fit(series, y)


def build(data, text_model=None, **parameters):
    """At the defaults, but for the column of time by which a set is split."""
    from sktransformer import OverparamTransformerClassifier, OverparamTransformerRegressor
    from sktransformer.preprocessing import SymbolEncoder, TextEmbedder

    _compile()
    parameters.setdefault("time_feature", data.time_column or "auto")
    if data.is_regression:
        model = OverparamTransformerRegressor(random_state=0, **parameters)
    else:
        model = OverparamTransformerClassifier(random_state=0, **parameters)
    if data.has_letters:
        return make_pipeline(SymbolEncoder(), model)
    if data.suite == "text":
        return make_pipeline(TextEmbedder(text_model), model)
    return model


def mixture_of(model):
    """The estimator itself, without any transformer that `build` put in front of it."""
    return model[-1] if isinstance(model, Pipeline) else model


def fit(model, data):
    if data.groups is None:
        model.fit(data.X_train, data.y_train)
    else:
        model.fit(data.X_train, data.y_train, groups=data.groups)


def fit_streamed(model, data):
    """Several passes of ``partial_fit`` over chunks of the training rows."""
    classes = np.unique(data.y_train)
    for _ in range(STREAM_PASSES):
        for start in range(0, len(data.y_train), STREAM_CHUNK_ROWS):
            chunk = slice(start, start + STREAM_CHUNK_ROWS)
            model.partial_fit(data.X_train[chunk], data.y_train[chunk], classes)


@lru_cache(maxsize=4)  # one data set has at most four splits
def default_kinds(data):
    """The kinds that a default fit tries on this data, as a fit of one step reports them."""
    model = build(data, n_steps=1)
    fit(model, data)
    return tuple(mixture_of(model).kinds_)


def can_leave_out(kind, data):
    """Whether the defaults try this kind, and another beside it."""
    kinds = default_kinds(data)
    return kind in kinds and len(kinds) > 1


def build_without(kind, data):
    """The default kinds less one, whose networks go to the others."""
    return build(data, kinds=[name for name in default_kinds(data) if name != kind])
