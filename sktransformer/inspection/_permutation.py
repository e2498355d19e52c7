"""What each column or channel is worth over a data set, by scikit-learn's permutation test."""

from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from sklearn.inspection import permutation_importance
from sklearn.metrics import check_scoring
from sklearn.utils import Bunch

from .._checks import is_missing
from ._subject import Subject, as_container, as_frame

# shuffle(j, donors) is X with feature j of each row taken from another.
Shuffle = Callable[[int, Array], Any]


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

    Parameters
    ----------
    model : estimator
        A fitted model, as in :func:`token_importances`.
    X : data frame, array or list of arrays
        Rows, best of all held-out ones, as ``model.predict`` takes them. The features of a table
        are its columns, before any pipeline. Those of sequences are their channels.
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

    See Also
    --------
    token_importances : What each token contributes to one row's prediction.

    Notes
    -----
    A channel, or a history's field, that comes from a row of another length is stretched to fit. Features that repeat each
    other's evidence each get little.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sktransformer import OverparamTransformerClassifier
    >>> from sktransformer.inspection import feature_importances
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> clf = OverparamTransformerClassifier(4, random_state=0).fit(X, y)
    >>> result = feature_importances(clf, X, y, random_state=0)
    >>> result.feature_names[result.importances_mean.argmax()].split()[0]
    'petal'
    """
    subject = Subject.first_in(getattr(model, "regressor_", model))  # TransformedTargetRegressor's
    scorer = check_scoring(model, scoring)
    names, shuffle = _features(subject, X)
    rows = np.arange(len(X))

    def score(model: Any, donors: Array, y: Any, **weights: Any) -> float:
        j = int((donors != rows[:, None]).any(axis=0).argmax())
        return scorer(model, shuffle(j, donors[:, j]), y, **weights)

    # scikit-learn shuffles the columns of a table of row numbers, which any container can follow.
    result = permutation_importance(
        model,
        np.repeat(rows[:, None], len(names), axis=1),
        y,
        scoring=score,
        n_repeats=n_repeats,
        sample_weight=sample_weight,
        random_state=random_state,
    )
    return Bunch(feature_names=np.array(names, object), **result)


def _features(subject: Subject, X: Any) -> tuple[list, Shuffle]:
    fields = {
        j for own in subject.parts.values() if len(set(own)) > 1 for j in own if not subject.steps
    }
    if (frame := as_frame(X)) is not None:
        return list(frame.columns), lambda j, donors: _shuffle_frame(X, j, donors, j in fields)
    layout, first = subject.layout, next(iter(X))
    if subject.steps and (first is None or isinstance(first, str)):
        return ["text"], lambda _, donors: np.asarray(X, object)[donors]
    # A pipeline may change the channels.
    fitted, d = ((), 1) if subject.steps else (layout.channels, layout.token_dim)
    source, channels = as_container(X, "X", layout.channels_first, False, fitted)[:2]
    if channels and not isinstance(source, list):  # a frame of events for each row
        return list(channels), lambda j, donors: _shuffle_array(source, j, donors, True)
    if not isinstance(source, list) and source.ndim == 2:
        return [f"x{j}" for j in range(source.shape[1])], lambda j, donors: _shuffle_array(
            source, j, donors, j in fields
        )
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


def _shuffle_frame(X: Any, j: int, donors: Array, is_field: bool) -> Any:
    frame = as_frame(X)
    if hasattr(X, "isetitem"):  # pandas, whose index must not realign the column
        shuffled, column = frame.copy(deep=False), frame.iloc[:, j]
        shuffled.isetitem(
            j, _stretched(column.tolist(), donors) if is_field else column.array[donors]
        )
        return shuffled
    column = frame[:, j]
    if is_field:
        cells = _stretched(column.to_list(), donors).tolist()
        return frame.with_columns(
            nw.new_series(column.name, cells, column.dtype, backend=frame.implementation)
        ).to_native()
    return frame.with_columns(column[donors]).to_native()


def _shuffle_array(X: Array, j: int, donors: Array, is_field: bool) -> Array:
    shuffled = X.copy()
    shuffled[:, j] = _stretched(X[:, j].tolist(), donors) if is_field else X[donors, j]
    return shuffled


def _stretched(cells: list, donors: Array) -> Array:
    """One field of a history, from each row's donor, with a value for each of its own events."""
    lists = [[] if is_missing(cell) else list(cell) for cell in cells]
    pairs = ((len(own), lists[i] or [None]) for own, i in zip(lists, donors, strict=True))
    return np.fromiter(
        ([d[k * len(d) // n] for k in range(n)] for n, d in pairs), object, len(lists)
    )


def _with_channel(row: Array, donor: Array, j: int) -> Array:
    """Padding stays padding."""
    length, donors = (
        np.flatnonzero(~np.isnan(x).all(axis=1)).max(initial=-1) + 1 for x in (row, donor)
    )
    row = row.copy()
    row[:length, j] = donor[np.arange(length) * donors // max(length, 1), j] if donors else np.nan
    return row
