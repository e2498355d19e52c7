"""The classifier: scikit-learn's interface to the mixture."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from ._base import Auto, BaseMixture
from ._data.preparation import Given
from ._data.targets import Labels, Quantities, classification_task, is_indicator_matrix
from ._docstrings import ATTRIBUTES, PARAMETERS
from .preprocessing import TextEmbedder


class OverparamTransformerClassifier(ClassifierMixin, BaseMixture):
    __doc__ = f"""A convex mixture of truncated networks, with attention among tokens and over rows.

    The decision function is ``sum(w[k] * clip(f_k(x), -beta, beta))``, where ``w >= 0`` and
    ``sum(w) <= 1``. A row is a sequence of l tokens with d values each; a table or a plain series
    has d = 1. Under ``preset="paper"`` or ``kinds="transformers"``, every ``f_k`` is a small
    Transformer encoder. Otherwise simpler networks compete with those for weight.

    What "auto" chooses depends on ``preset`` and the data, is recorded in ``architectures_``, and
    may improve between releases. A size, ``encoding``, ``readout`` or ``layer_norm`` changes the
    Transformers, and no other network.

    Parameters
    ----------
{PARAMETERS}
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies ``sample_weight``. "balanced" gives all classes
        the same total weight.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, or for an indicator matrix the numbers of its columns. With exactly two
        columns it is ``[[0, 1], [0, 1]]``, so that scikit-learn's scorers see two labels.
    oob_decision_function_ : ndarray of shape (n, n_classes)
        With ``oob_score=True``, each training row's held-out probabilities, in the order of X.
        NaN for a row that was never held out.
    oob_score_ : float
        Their accuracy.
{ATTRIBUTES}

    References
    ----------
    M. Kohler and A. Krzyżak, "On the rate of convergence of an over-parametrized
    Transformer classifier learned by gradient descent", 2023, arXiv:2312.17007.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sktransformer import OverparamTransformerClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> clf = OverparamTransformerClassifier(n_networks=4, random_state=0).fit(X, y)
    >>> clf.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        n_networks: int | Auto = "auto",
        *,
        beta: Auto | float | Callable[[float], float] = "auto",
        n_steps: Auto | int = "auto",
        preset: str = "practical",
        kinds: str | Sequence[str] = "auto",
        store_rows: bool = False,
        token_dim: Auto | int = "auto",
        structure: str = "auto",
        channels_first: bool = False,
        categorical_features: str | ArrayLike = "from_dtype",
        text_features: str | ArrayLike | None = "auto",
        time_feature: str | int | None = "auto",
        series_features: ArrayLike | None = None,
        horizon: Auto | int = "auto",
        monotonic_cst: Mapping | ArrayLike | None = None,
        text_embedder: TextEmbedder | None = None,
        attention: str = "hardmax",
        n_layers: Auto | int = "auto",
        n_heads: Auto | int = "auto",
        d_model: Auto | int = "auto",
        d_key: Auto | int = "auto",
        d_ff: Auto | int = "auto",
        d_readout: Auto | int = "auto",
        init: str = "auto",
        init_scale: float = 1.0,
        encoding: str = "auto",
        readout: str = "auto",
        layer_norm: Auto | bool = "auto",
        standardize: bool = True,
        solver: str = "auto",
        learning_rate: Auto | float = "auto",
        batch_size: Auto | int = "auto",
        radius: Auto | float = "auto",
        early_stopping: Auto | bool = "auto",
        oob_score: bool = False,
        max_time: float | None = None,
        warm_start: bool = False,
        engine: str = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        class_weight: Mapping | str | None = None,
    ) -> None:
        self._store_parameters(locals())

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch of rows, also after :meth:`fit`.

        The first call fixes how X is read and scaled, so give it a few hundred typical rows.

        Parameters
        ----------
        X, y : array-like
            As in :meth:`fit`.
        classes : array-like of shape (n_classes,), default=None
            Every class that will ever come. The first call needs it, unless y is a matrix.
        sample_weight : array-like of shape (n,), default=None
            The rows' weights, on the same scale in every call.

        Returns
        -------
        self : OverparamTransformerClassifier
            The classifier.
        """
        if self.__sklearn_is_fitted__():
            known = np.unique(self.classes_)
            if classes is not None and not np.array_equal(np.unique(classes), known):
                raise ValueError(
                    f"classes={classes!r} is not the same as on the first call, {known!r}. "
                    "Leave it out, or start anew with sklearn.base.clone."
                )
        elif classes is None and not is_indicator_matrix(y):
            raise ValueError(
                "classes must be passed on the first call to partial_fit, with every class that "
                "will ever come."
            )
        return self._learn(Given(X, y, sample_weight), Given(), is_stream=True, classes=classes)

    def _learn(self, train: Given, validation: Given, is_stream: bool, classes: Any = None) -> Self:
        task = self._fit(
            train, validation, partial(classification_task, classes=classes), is_stream
        )
        assert not isinstance(task, Quantities)
        self.classes_ = task.classes
        if isinstance(task, Labels) and len(task.classes) == 2:
            self.classes_ = np.array([[0, 1], [0, 1]])  # scorers would take [0, 1] for one label
        return self

    def decision_function(self, X: Any) -> Array:
        """Compute the mixture's output, f.

        Parameters
        ----------
        X : array-like or list of arrays
            Rows, in any form that :meth:`fit` accepts.

        Returns
        -------
        ndarray of shape (n,) or (n, n_classes)
            With two classes, positive values favour ``classes_[1]``.
        """
        return self._from_scores(X, lambda _, f: f[:, 0] if f.shape[1] == 1 else f)

    def predict(self, X: Any) -> Array:
        """Predict labels.

        Parameters
        ----------
        X : array-like or list of arrays
            Rows, in any form that :meth:`fit` accepts.

        Returns
        -------
        ndarray of shape (n,) or (n, n_labels)
            The most probable of ``classes_``, in a tie the first; or an indicator matrix.
        """
        return self._from_scores(X, lambda task, f: task.decode(f))

    def predict_log_proba(self, X: Any) -> Array:
        """Predict the logarithms of the class probabilities.

        Parameters
        ----------
        X : array-like or list of arrays
            Rows, in any form that :meth:`fit` accepts.

        Returns
        -------
        ndarray of shape (n, n_classes)
            One column for each of ``classes_``.
        """
        # For several labels, the log-probabilities of absence come first.
        return self._from_scores(
            X, lambda task, f: task.loss.log_probabilities(f)[:, -len(self.classes_) :]
        )

    def predict_proba(self, X: Any) -> Array:
        """Predict class probabilities: the logistic function, or the softmax, of f.

        Parameters
        ----------
        X : array-like or list of arrays
            Rows, in any form that :meth:`fit` accepts.

        Returns
        -------
        ndarray of shape (n, n_classes)
            One column for each of ``classes_``. With several labels, each has its own probability.
        """
        log_proba = self.predict_log_proba(X)
        return np.exp(log_proba, out=log_proba)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the accuracy. Of several labels, all that were measured must be right.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As in :meth:`fit`.

        Returns
        -------
        float
            The weighted fraction of the rows that are right.
        """
        predicted = self.predict(X)
        task = self._fitted.task
        if isinstance(task, Labels):
            truth = task.code(y, len(predicted), "y")
            y = np.where(np.isnan(truth), predicted, truth)
        return accuracy_score(y, predicted, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
