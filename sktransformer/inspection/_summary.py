"""A fitted model at a glance."""

from typing import Any

from ._subject import subjects, summarise


def summary(model: Any) -> Any:
    """Say how a fitted model read X, what it is made of, how good it is and what it stores.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor of this package, or a pipeline or search around one.

    Returns
    -------
    object
        It prints as text, and a notebook shows it as a table. The held-out score is that of the
        named function of :mod:`sklearn.metrics`, in the units of y, beside a constant's.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sktransformer import OverparamTransformerClassifier
    >>> from sktransformer.inspection import summary
    >>> X, y = load_iris(return_X_y=True)
    >>> clf = OverparamTransformerClassifier(kinds=["linear"]).fit(X, y)
    >>> print(summary(clf))  # doctest: +ELLIPSIS
    X is read as a table.
      numeric (4): 0, 1, 2, 3
    The mixture has these kinds of network.
      linear (1): 100% of the weight
    Its log_loss is measured on 149 held-out rows.
      this model: 0...
      a constant: 1.09...
    It stores no training rows, only weights, scales and the names of levels.
    """
    subject, *others = subjects(model)
    if others:
        raise ValueError(
            "This calibration holds several models. Summarise each of its calibrated_classifiers_' "
            "estimator, or calibrate with ensemble=False."
        )
    return summarise(subject.model)
