"""The 13 data sets of the accuracy benchmark, each with its fixed train/test split."""

import csv
import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

# How each set is passed to a model:
#   "series"   float32 (n, l, d), padded at the end with NaN
#   "letters"  (n,) strings of one length
#   "table"    float32 (n, columns)
FORMS = {
    "digits": "series",
    "pendigits": "series",
    "japanese_vowels": "series",
    "racket_sports": "series",
    "natops": "series",
    "libras": "series",
    "articulary_word_recognition": "series",
    "osu_leaf": "series",
    "splice": "letters",
    "hiv_protease": "letters",
    "poker_hand": "series",
    "satimage": "series",
    "spambase": "table",
}
NAMES = list(FORMS)


@dataclass(frozen=True)
class DataSet:
    """One split, with unscaled inputs and labels 0, 1, ..."""

    form: str
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    @property
    def token_shape(self):
        """(l, d). A letter counts as a one-hot token, a table's column as a token of one value."""
        if self.form == "letters":
            return len(self.X_train[0]), len(set("".join(self.X_train)))
        return np.atleast_3d(self.X_train).shape[1:]


def load(name, folder):
    """Read the set `name` from `folder`. digits comes with scikit-learn and needs no folder."""
    form = FORMS[name]
    if name == "digits":
        X_train, y_train, X_test, y_test = _split_digits()
    elif form == "letters":
        X_train, y_train, X_test, y_test = _read_letters(Path(folder) / f"{name}.tsv.gz")
    else:
        with np.load(Path(folder) / f"{name}.npz") as arrays:
            X_train, y_train = arrays["X_train"], arrays["y_train"]
            X_test, y_test = arrays["X_test"], arrays["y_test"]
    if form == "table":
        X_train, X_test = X_train[:, :, 0], X_test[:, :, 0]
    _, codes = np.unique(np.concatenate([y_train, y_test]), return_inverse=True)
    return DataSet(form, X_train, codes[: len(y_train)], X_test, codes[len(y_train) :])


def _split_digits():
    digits = load_digits()
    X, y = digits.images.astype(np.float32), digits.target
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    return X_train, y_train, X_test, y_test


def _read_letters(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [
        np.array([row[column] for row in rows if row["split"] == split], dtype=object)
        for split in ("train", "test")
        for column in ("text", "label")
    ]
