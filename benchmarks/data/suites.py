"""The data sets in catalogue.csv, each as a user would hold it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

CATALOGUE = pd.read_csv(Path(__file__).with_name("catalogue.csv"), index_col="name")
SUITES = list(CATALOGUE.suite.unique())
# What is asked of a regression set beside its mean: these quantiles, and intervals of this level.
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
COVERAGE = 0.9
# The sets whose targets are counts or amounts, and the loss that suits each.
LOG_LINK_LOSSES = {
    "doctor_visits": "poisson",
    "rain": "poisson",
    "bike_sharing": "poisson",
    "check_times": "gamma",
    "insurance": "gamma",
    "diamonds": "gamma",
}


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
        return self.suite in ("tables", "regression", "multilabel", "field", "arena")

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
        """The set with `function` applied to the X of both parts."""
        return replace(self, X_train=function(self.X_train), X_test=function(self.X_test))


def load(folder, name):
    """The set with its fixed training and test parts."""
    if name == "digits":
        return _load_digits()
    entry = CATALOGUE.loc[name]
    path = Path(folder) / entry.path
    if path.suffix == ".npz":
        return _load_arrays(path, entry)
    if path.name.endswith(".tsv.gz"):
        return _load_strings(path, entry)
    return _load_table(path, entry)


def _load_digits():
    digits = load_digits()
    X_train, X_test, y_train, y_test = train_test_split(
        digits.images.astype(np.float32), digits.target, stratify=digits.target, random_state=0
    )
    return DataSet("digits", X_train, y_train, X_test, y_test)


def _load_arrays(path, entry):
    with np.load(path) as arrays:
        data = DataSet(entry.name, **arrays)
    is_series = " x " in entry["shape"]
    if is_series:
        return data
    return data.map(lambda X: X[:, :, 0])  # a table, which is stored as series of one channel


def _load_strings(path, entry):
    frame = pd.read_csv(path, sep="\t", keep_default_na=False)
    return _split_as_marked(entry, frame, frame["text"], frame["label"])


def _load_table(path, entry):
    frame = _read_frame(path, entry)
    if entry.suite == "histories":  # each field of the events becomes a column of lists
        events = _read_frame(str(path).replace("_subjects", "_events"), entry)
        frame = frame.join(events.groupby("id").agg(list), on="id").drop(columns="id")
    if entry.task == "labels":
        y = frame.filter(like="target_")
        target_columns = list(y.columns)
    else:
        y = frame["target"]
        target_columns = ["target"]
    X = frame.drop(columns=["split", "group", *target_columns], errors="ignore")
    return _split_as_marked(entry, frame, X, y)


def _read_frame(path, entry):
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    if isinstance(entry.codes, str):  # the columns whose numbers stand for categories
        frame = frame.astype(dict.fromkeys(entry.codes.split(","), "category"))
    if entry.dates in frame:
        frame[entry.dates] = pd.to_datetime(frame[entry.dates])
    return frame


def _split_as_marked(entry, frame, X, y):
    """Divide X and y by the frame's column "split"."""
    is_train = (frame["split"] == "train").to_numpy()
    y = y.to_numpy()
    groups = frame["group"].to_numpy()[is_train] if entry.split == "group" else None
    return DataSet(entry.name, X[is_train], y[is_train], X[~is_train], y[~is_train], groups)
