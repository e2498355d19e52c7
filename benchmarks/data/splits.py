"""Splits of a set's training part, on which defaults are chosen without seeing its test part."""

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from .suites import DataSet

N_FOLDS = 4  # a quarter is held out, as for most test parts
ROW_BUDGET = 5000  # a set gets as many splits as fit in these rows, since a small one is noisy
# Held-out spans, as fractions of the rows. There are two, since one period can be untypical.
TIME_SPANS = [(0.6, 0.8), (0.75, 1.0)]


def development_splits(data):
    """Yield splits that are made as the test part was: by time, by group or at random."""
    n_rows = len(data.y_train)
    if data.time_column:  # the rows are in time order
        for start, stop in TIME_SPANS:
            earlier = np.arange(int(start * n_rows))
            later = np.arange(int(start * n_rows), int(stop * n_rows))
            yield _split(data, earlier, later)
        return
    folds = _folds(data)
    n_splits = int(np.clip(ROW_BUDGET // n_rows, 1, N_FOLDS))
    for fold in range(n_splits):
        yield _split(data, np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))


def _folds(data):
    """Each training row's fold."""
    if data.groups is not None:
        group_numbers, _ = pd.factorize(data.groups)
        return group_numbers % N_FOLDS
    order = np.random.default_rng(0).permutation(len(data.y_train))
    if data.entry.task == "classification":  # dealt class by class, so that all folds are alike
        order = order[np.argsort(data.y_train[order], kind="stable")]
    return np.argsort(order) % N_FOLDS


def _split(data, training_rows, held_out_rows):
    return DataSet(
        data.name,
        X_train=_safe_indexing(data.X_train, training_rows),
        y_train=data.y_train[training_rows],
        X_test=_safe_indexing(data.X_train, held_out_rows),
        y_test=data.y_train[held_out_rows],
        groups=None if data.groups is None else data.groups[training_rows],
    )
