"""Everything that the accuracy study can fit: our defaults, variants of them, and the peers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...data.suites import QUANTILES
from ...peers import histories, series, tables, text
from .. import ours
from . import scores

BUDGETS = (1, 3, 10, 100)  # seconds, for accuracy against time
# Each of these gives a contender "without KIND".
ABLATED_KINDS = [
    *("columns", "selected", "neighbours", "levels", "repeats", "prototypes", "linear"),  # tables
    "events",  # histories
    *("window", "shares", "winners", "shapelets", "intervals", "flat"),  # series
    *("phrases", "motif", "n-grams"),  # sentences and symbols
]


@dataclass(frozen=True)
class Contender:
    """How to run one model on a `DataSet`. Only `fit` is timed."""

    build: Callable  # from a data set to an unfitted model
    applies: Callable = lambda data: True
    prepare: Callable = lambda data: data  # puts the data set in the form that the model reads
    fit: Callable = lambda model, data: model.fit(data.X_train, data.y_train)
    score: Callable = scores.plain


def _ours(applies=lambda data: True, fit=ours.fit, score=scores.plain, **parameters):
    return Contender(partial(ours.build, **parameters), applies, fit=fit, score=score)


def _ours_without(kind):
    build = partial(ours.build_without, kind)
    return Contender(build, partial(ours.can_leave_out, kind), fit=ours.fit)


def _catboost(applies, score, build=tables.catboost):
    return Contender(build, applies, lambda data: data.map(tables.with_calendar), score=score)


def _in(*suites):
    return lambda data: data.suite in suites


def _is_one_target(data):
    return data.is_table and data.y_train.ndim == 1


def _is_numeric_table(data):
    return data.is_table and data.is_regression


def _is_split_by_time(data):
    return data.time_column is not None


def _is_univariate_series(data):
    return data.suite == "series" and data.X_train.shape[2] == 1


def _has_deviance(data):
    return data.log_link_loss is not None


OURS = {
    "ours": _ours(score=scores.of_mixture),
    "transformers": _ours(kinds="transformers"),
    "stored rows": _ours(score=scores.with_size, store_rows=True),
    "K=2": _ours(n_networks=2),
    "K=48": _ours(n_networks=48),
    "paper": _ours(_in("classic", "text"), preset="paper"),
    "paper as stated": _ours(_in("classic"), preset="paper", init="random", standardize=False),
    "paper, random start": _ours(_in("classic"), preset="paper", init="random"),
    "streamed": _ours(_in("tables"), ours.fit_streamed),
    "time ignored": _ours(_is_split_by_time, score=scores.of_mixture, time_feature=None),
    "MiniLM": _ours(_in("text"), text_model=ours.MINILM),
    "as 2-D": replace(
        _ours(_is_univariate_series),
        prepare=lambda data: data.map(partial(np.squeeze, axis=2)),
    ),
    "log link": Contender(
        lambda data: ours.build(data, loss=data.log_link_loss),
        _has_deviance,
        fit=ours.fit,
        score=scores.deviance,
    ),
    "quantiles": _ours(
        _is_numeric_table, score=scores.pinball, loss="quantile", quantile=QUANTILES
    ),
    "median": _ours(_is_numeric_table, loss="absolute_error"),
    **{f"without {kind}": _ours_without(kind) for kind in ABLATED_KINDS},
    **{f"ours in {seconds} s": _ours(max_time=seconds) for seconds in BUDGETS},
}
PEERS = {
    "constant": Contender(tables.constant, _is_one_target),
    "catboost": _catboost(lambda data: data.is_table, scores.with_times),
    "bagged catboost": _catboost(_is_one_target, scores.plain, tables.BaggedCatBoost),
    "catboost log link": _catboost(_has_deviance, scores.deviance, tables.catboost_log_link),
    "catboost quantiles": _catboost(_is_numeric_table, scores.pinball, tables.catboost_quantiles),
    "mapie": _catboost(_is_numeric_table, scores.of_mapie, tables.Mapie),
    "boosting": Contender(tables.histogram_boosting, _is_one_target),
    "boosting log link": Contender(
        lambda data: tables.histogram_boosting(data, loss=data.log_link_loss),
        _has_deviance,
        score=scores.deviance,
    ),
    "autogluon": Contender(tables.AutoGluon, _is_one_target),
    **{
        f"autogluon in {seconds} s": Contender(partial(tables.AutoGluon, time_limit=seconds))
        for seconds in BUDGETS
    },
    "catboost on aggregates": Contender(tables.catboost, _in("histories"), histories.aggregated),
    "hydra": Contender(series.hydra, _in("series"), series.channels_first, score=scores.with_times),
    "tfidf": Contender(text.tfidf, _in("symbols", "text")),
    "pooled tokens": Contender(text.pooled, _in("text")),
    "pooled MiniLM": Contender(partial(text.pooled, model=ours.MINILM), _in("text")),
    **{name: Contender(build, _in("classic")) for name, build in series.SCIKIT_LEARN.items()},
}
CONTENDERS = OURS | PEERS
