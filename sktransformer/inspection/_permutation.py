"""What each column or channel is worth over a data set, by scikit-learn's permutation test."""

from typing import Any

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.inspection import permutation_importance
from sklearn.metrics import check_scoring
from sklearn.utils import Bunch

from ._docstrings import filled
from ._shuffling import features_of
from ._subject import subjects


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
    scorer = check_scoring(model, scoring)
    if issparse(X):
        X = X.toarray()
    rows = np.arange(len(X))
    names, shuffle = features_of(subject, X)

    def score(model: Any, donors: Array, y: Any, **weights: Any) -> float:
        """At most one column of the (rows, features) ``donors`` is out of order."""
        is_shuffled = (donors != rows[:, None]).any(axis=0)
        feature = int(is_shuffled.argmax())
        return scorer(model, shuffle(feature, donors[:, feature]), y, **weights)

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
