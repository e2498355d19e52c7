"""The data sets in catalogue.csv: each as a user would hold it, and splits of its training part."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.utils import _safe_indexing

CATALOGUE = pd.read_csv(Path(__file__).with_name("catalogue.csv"), index_col="name")
SUITES = list(CATALOGUE.suite.unique())
# What is asked of a regression set beside its mean: these quantiles, and intervals of this level.
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
COVERAGE = 0.9
LOG_LINK_LOSSES = dict.fromkeys(["doctor_visits", "rain", "bike_sharing"], "poisson")
LOG_LINK_LOSSES |= dict.fromkeys(["check_times", "insurance", "diamonds"], "gamma")


@dataclass(frozen=True, eq=False)  # hashed by identity, so that it can be the key of a cache
class DataSet:
    name: str
    X_train: Any
    y_train: np.ndarray
    X_test: Any
    y_test: np.ndarray
    groups: np.ndarray | None = None  # of the training rows

    @property
    def entry(self):
        return CATALOGUE.loc[self.name]

    @property
    def suite(self):
        return self.entry.suite

    @property
    def is_regression(self):
        return self.entry.task == "regression"

    @property
    def is_table(self):
        return self.suite in ("tables", "regression", "multilabel", "field")

    @property
    def has_letters(self):
        return self.suite == "symbols" or "letters" in str(self.entry["shape"])

    @property
    def time_column(self):
        """The date by which the set is split, if it is."""
        return self.entry.dates if self.entry.split == "time" else None

    @property
    def log_link_loss(self):
        """The loss that suits a target of counts or amounts."""
        return LOG_LINK_LOSSES.get(self.name)

    def map(self, function):
        return replace(self, X_train=function(self.X_train), X_test=function(self.X_test))


def load(folder, name):
    """The set with its fixed training and test parts."""
    entry = CATALOGUE.loc[name]
    if name == "digits":
        digits = load_digits()
        X, y = digits.images.astype(np.float32), digits.target
        X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
        return DataSet(name, X_train, y_train, X_test, y_test)
    path = Path(folder) / entry.path
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            data = DataSet(name, **arrays)
        return data if " x " in entry["shape"] else data.map(lambda X: X[:, :, 0])
    if path.name.endswith(".tsv.gz"):
        frame = pd.read_csv(path, sep="\t", keep_default_na=False)
        X, y = frame["text"], frame["label"]
    else:
        frame = _read_frame(path, entry)
        if entry.suite == "histories":
            events = _read_frame(str(path).replace("_subjects", "_events"), entry)
            frame = frame.join(events.groupby("id").agg(list), on="id").drop(columns="id")
        y = frame.filter(like="target_") if entry.task == "labels" else frame["target"]
        X = frame.drop(columns=["split", "group", *pd.DataFrame(y).columns], errors="ignore")
    train, y = (frame["split"] == "train").to_numpy(), y.to_numpy()
    groups = frame["group"].to_numpy()[train] if entry.split == "group" else None
    return DataSet(name, X[train], y[train], X[~train], y[~train], groups)


def _read_frame(path, entry):
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    if isinstance(entry.codes, str):
        frame = frame.astype(dict.fromkeys(entry.codes.split(","), "category"))
    if entry.dates in frame:
        frame[entry.dates] = pd.to_datetime(frame[entry.dates])
    return frame


def development_splits(data):
    """Splits of the training part, made as the test part was: by time, by group or at random.

    A small set gives more of them.
    """
    n = len(data.y_train)
    if data.time_column:  # the rows are in time order
        for start, stop in (0.6, 0.8), (0.75, 1.0):
            yield _part(data, np.arange(int(start * n)), np.arange(int(start * n), int(stop * n)))
        return
    order = np.random.default_rng(0).permutation(n)
    if data.entry.task == "classification":  # dealt class by class, so that all quarters are alike
        order = order[np.argsort(data.y_train[order], kind="stable")]
    quarters = np.argsort(order) % 4 if data.groups is None else pd.factorize(data.groups)[0] % 4
    for quarter in range(int(np.clip(5000 // n, 1, 4))):
        yield _part(data, np.flatnonzero(quarters != quarter), np.flatnonzero(quarters == quarter))


def _part(data, kept, held_out):
    X, y, groups = data.X_train, data.y_train, data.groups
    train, test = (_safe_indexing(X, rows) for rows in (kept, held_out))
    return DataSet(
        data.name, train, y[kept], test, y[held_out], None if groups is None else groups[kept]
    )
