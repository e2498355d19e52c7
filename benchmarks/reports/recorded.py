"""The recorded results, and the ratios by which models are compared."""

import json

import numpy as np
import pandas as pd

from ..data.suites import CATALOGUE
from ..result_log import RESULTS

# Added to both log-losses of a ratio, so that a set which everyone solves cannot decide a mean.
FLOOR = 0.01

_is_field = CATALOGUE.suite == "field"
_is_timed = CATALOGUE.split == "time"
# The parts of the catalogue that are reported apart, each as a mask of its sets.
PARTS = {
    "tables": CATALOGUE.suite == "tables",
    "regression": CATALOGUE.suite == "regression",
    "arena": CATALOGUE.suite == "arena",
    "field, not split by time": _is_field & ~_is_timed,
    "field, split by time": _is_field & _is_timed,
    "several labels": CATALOGUE.suite == "multilabel",
    "histories": CATALOGUE.suite == "histories",
    "series": CATALOGUE.suite == "series",
}


class Results(dict):
    """For each model, a frame of its figures by set. A model that has not run has no rows."""

    def __missing__(self, model):
        return self["ours"][:0]

    def ratio(self, model, peer):
        """Of the losses, on the sets where both have run."""
        floor = pd.Series(FLOOR, CATALOGUE.index).where(CATALOGUE.task != "regression", 0.0)
        return ((self[model].loss + floor) / (self[peer].loss + floor)).dropna()

    def time_ratio(self, model, peer, column="seconds"):
        return (self[model][column] / self[peer][column]).dropna()


def load():
    rows = pd.read_csv(RESULTS / "accuracy.csv", index_col="set")
    details = pd.DataFrame(map(json.loads, rows.pop("details")), rows.index)
    # On histories, this is what stands for CatBoost.
    rows["model"] = rows["model"].replace("catboost on aggregates", "catboost")
    figures = pd.concat([rows, details], axis=1)
    return Results({model: by_set for model, by_set in figures.groupby("model")})


def selection_ratios():
    """For each set and variant of the selection study, its loss over that with all kinds."""
    losses = pd.read_csv(RESULTS / "selection.csv").pivot(
        index="set", columns="variant", values="loss"
    )
    losses = losses.add(FLOOR * (CATALOGUE.task[losses.index] != "regression"), axis=0)
    return losses.div(losses["all"], axis=0)


def published(name):
    return pd.read_csv(RESULTS / f"published_{name}.csv", index_col="name")


def within(values, *parts):
    """Those of the sets in these parts, in the catalogue's order."""
    names = [name for part in parts for name in CATALOGUE.index[PARTS[part]]]
    return values.loc[[name for name in names if name in values.index]]


def geometric_mean(values):
    return np.exp(np.log(values).mean())
