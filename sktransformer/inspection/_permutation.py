"""What each column or channel is worth over a data set, by scikit-learn's permutation test."""

from collections.abc import Callable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from sklearn.inspection import permutation_importance
from sklearn.metrics import check_scoring
from sklearn.utils import Bunch

from ._docstrings import filled
from ._subject import Subject, as_container, as_frame, cells_by_column, subjects

# shuffle(j, donors) is X with feature j of each row taken from another.
Shuffle = Callable[[int, Array], Any]


@filled
def feature_importances(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    sample_weight: ArrayLike | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Measure how far the score falls when a column or channel is shuffled among the rows.

    Pass held-out rows. The features of a table are its columns, before any pipeline, and those of
    sequences their channels. A list of structs gives one for each field, named "column.field". A
    channel or a history's field is stretched to fit its new row.

    Parameters
    ----------
    {model_and_X}
    y : array-like of shape (n,) or (n, n_outputs)
        Their targets.
    scoring : str, callable or None, default=None
        One score, as in scikit-learn. None is accuracy, or R² for a regressor. "neg_log_loss" shows
        smaller effects than accuracy does.
    n_repeats : int, default=5
        How often each feature is shuffled.
    sample_weight : array-like of shape (n,), default=None
        The rows' weights in the score.
    random_state : int, RandomState or None, default=None
        Seeds the shuffling.

    Returns
    -------
    result : Bunch
        ``feature_names``, ``importances_mean`` and ``importances_std`` have one entry for each
        feature, in the order of X. ``importances`` is (n_features, n_repeats).
    """
    subject = subjects(getattr(model, "regressor_", model))[0]  # TransformedTargetRegressor's
    scorer, rows = check_scoring(model, scoring), np.arange(len(X))
    names, shuffle = _features(subject, X)

    def score(model: Any, donors: Array, y: Any, **weights: Any) -> float:
        j = int((donors != rows[:, None]).any(axis=0).argmax())
        return scorer(model, shuffle(j, donors[:, j]), y, **weights)

    # scikit-learn shuffles the columns of a table of row numbers, which any container can follow.
    numbers = np.repeat(rows[:, None], len(names), axis=1)
    options = {"n_repeats": n_repeats, "sample_weight": sample_weight, "random_state": random_state}
    result = permutation_importance(model, numbers, y, scoring=score, **options)
    return Bunch(feature_names=np.array(names, object), **result)


def _features(subject: Subject, X: Any) -> tuple[list, Shuffle]:
    if (frame := as_frame(X)) is not None:
        return _columns(frame, list(frame.columns), bool(subject.parts))
    layout, first = subject.layout, next(iter(X))
    if subject.steps and (first is None or isinstance(first, str)):
        return ["text"], lambda _, donors: np.asarray(X, object)[donors]
    # A pipeline may change the channels.
    fitted, d = (None, 1) if subject.steps else (layout, layout.token_dim)
    source, channels = as_container(X, "X", layout.channels_first, fitted)[:2]
    if not isinstance(source, list) and source.ndim == 2:  # frames of events become a table too
        names = list(channels) or [f"x{j}" for j in range(source.shape[1])]
        return _columns(source, names, bool(subject.parts))
    series = [np.asarray(row if np.ndim(row) == 2 else row.reshape(-1, d), float) for row in source]
    names = list(channels) or [f"channel {j}" for j in range(series[0].shape[1])]

    def shuffle(j: int, donors: Array) -> Any:
        rows = [_with_channel(row, series[i], j) for row, i in zip(series, donors, strict=True)]
        if as_frame(first) is not None and channels:
            backend = nw.get_native_namespace(nw.from_native(first))
            return [nw.from_numpy(row, names, backend=backend).to_native() for row in rows]
        rows = [row.T for row in rows] if layout.channels_first else rows
        return rows if isinstance(source, list) else np.array(rows)

    return names, shuffle


def _columns(table: Any, names: list, has_lists: bool) -> tuple[list, Shuffle]:
    """The features of a 2-D array, or of a frame from `as_frame`."""
    columns = list(cells_by_column(table, "X"))
    lists = {j: c.lists() for j, c in enumerate(columns) if has_lists and c.sort == "sequence"}
    lengths = [list(map(len, own)) for own in lists.values()]
    features = [(j, field) for j in range(len(names)) for field in _fields(lists.get(j, []))]

    def shuffle(number: int, donors: Array) -> Any:
        j, field = features[number]
        old = columns[j].column
        new = getattr(old, "array", old)[donors]  # pandas' index must not realign it
        # The fields of one history stay equally long.
        if j in lists and (field is not None or lengths.count(list(map(len, lists[j]))) > 1):
            pairs = zip(lists[j], donors, strict=True)
            new = np.fromiter((_with_field(own, lists[j][i], field) for own, i in pairs), object)
        if isinstance(table, nw.DataFrame):
            if isinstance(new, np.ndarray):
                new = nw.new_series(old.name, list(new), old.dtype, backend=table.implementation)
            return table.with_columns(new).to_native()
        if isinstance(shuffled := table.copy(), np.ndarray):
            shuffled[:, j] = new
        else:
            shuffled.isetitem(j, new)
        return shuffled

    return [names[j] if own is None else f"{names[j]}.{own}" for j, own in features], shuffle


def _fields(rows: list) -> list:
    """Those of a column's structs; or only None, for the whole column."""
    records = (event for row in rows for event in row if isinstance(event, Mapping))
    return list(dict.fromkeys(field for record in records for field in record)) or [None]


def _with_field(events: list, donor: list, field: Any) -> list:
    given = _stretched(donor, len(events))
    if field is None:
        return given
    records = ([own if isinstance(own, Mapping) else {} for own in row] for row in (events, given))
    return [{**own, field: other.get(field)} for own, other in zip(*records, strict=True)]


def _stretched(values: Any, length: int) -> list:
    return [values[k * len(values) // length] if len(values) else None for k in range(length)]


def _with_channel(row: Array, donor: Array, j: int) -> Array:
    """Padding stays padding."""
    real_tokens = (np.flatnonzero(~np.isnan(x).all(axis=1)) for x in (row, donor))
    length, donors = (places.max(initial=-1) + 1 for places in real_tokens)
    row = row.copy()
    row[:length, j] = _stretched(donor[:donors, j], length)
    return row
