"""The classifier: scikit-learn's interface to the mixture."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from ._base import BaseMixture
from ._data.preparation import Given
from ._data.targets import Quantities, classification_task, is_indicator_matrix
from ._docstrings import ATTRIBUTES, PARAMETERS
from .preprocessing import TextEmbedder

Auto = Literal["auto"]


class OverparamTransformerClassifier(ClassifierMixin, BaseMixture):
    __doc__ = f"""A convex mixture of truncated Transformer encoders.

    The decision function is ``sum(w[k] * clip(f_k(x), -beta, beta))``, where the ``f_k`` are
    small Transformer encoders, ``w >= 0`` and ``sum(w) <= 1``. A row is a sequence of l tokens
    with d values each; a table or a plain series has d = 1.

    A value that you set holds for every network, though those fitted in closed form take no steps.
    What "auto" chooses depends on ``preset`` and the
    data, is recorded in ``architectures_``, and may improve between releases.

    Parameters
    ----------
{PARAMETERS}
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies ``sample_weight``. "balanced" gives all classes
        the same total weight.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, or for an indicator matrix the numbers of its columns.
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

    __metadata_request__fit: ClassVar = {"groups": False}  # else groups for a splitter would raise

    def __init__(
        self,
        n_networks: int = 16,
        *,
        beta: Auto | float | Callable[[float], float] = "auto",
        n_steps: Auto | int = "auto",
        preset: str = "practical",
        kinds: str | Sequence[str] = "auto",
        store_rows: bool = True,
        token_dim: Auto | int = "auto",
        structure: str = "auto",
        channels_first: bool = False,
        categorical_features: str | ArrayLike = "from_dtype",
        text_features: str | ArrayLike | None = "auto",
        time_feature: str | int | None = "auto",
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
        self.n_networks = n_networks
        self.beta = beta
        self.n_steps = n_steps
        self.preset = preset
        self.kinds = kinds
        self.store_rows = store_rows
        self.token_dim = token_dim
        self.structure = structure
        self.channels_first = channels_first
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.time_feature = time_feature
        self.text_embedder = text_embedder
        self.attention = attention
        self.n_layers = n_layers
        self.n_heads = n_heads
        self.d_model = d_model
        self.d_key = d_key
        self.d_ff = d_ff
        self.d_readout = d_readout
        self.init = init
        self.init_scale = init_scale
        self.encoding = encoding
        self.readout = readout
        self.layer_norm = layer_norm
        self.standardize = standardize
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.radius = radius
        self.early_stopping = early_stopping
        self.oob_score = oob_score
        self.max_time = max_time
        self.warm_start = warm_start
        self.engine = engine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.class_weight = class_weight

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Fit the mixture.

        Parameters
        ----------
        X : data frame, array of shape (n, l * d) or (n, l, d), or list of n of shape (l_i, d)
            The rows. In a sequence, trailing tokens that are all NaN are padding. Any other NaN,
            and every NaN in a table, is a missing value.
        y : array-like of shape (n,) or (n, n_labels)
            Each row's class, or an indicator matrix of its labels.
        sample_weight : array-like of shape (n,), default=None
            An integer weight has the same effect as that many copies of the row.
        groups : array-like of shape (n,), default=None
            Rows of one group, such as one person's, are held out together. Then the outer weights
            and the confidence are honest about new groups.
        X_val : same form as X, default=None
            Rows for early stopping and, under "adam", the outer weights. With them, no training
            row is held out.
        y_val : same form as y, default=None
            The labels of ``X_val``.
        sample_weight_val : array-like of shape (n_val,), default=None
            The weights of ``X_val``.

        Returns
        -------
        self : OverparamTransformerClassifier
            The fitted classifier.
        """
        validation = Given(X_val, y_val, sample_weight_val)
        return self._fit_labels(Given(X, y, sample_weight, groups), validation, None, True)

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
        X : data frame, array or list of arrays
            Rows, in any form that :meth:`fit` accepts.
        y : array-like of shape (n,) or (n, n_labels)
            Each row's class, or an indicator matrix of its labels.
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
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise ValueError(
                    f"classes={classes!r} is not the same as on the first call, {self.classes_!r}. "
                    "Leave it out, or start anew with sklearn.base.clone."
                )
        elif classes is None and not is_indicator_matrix(y):
            raise ValueError(
                "classes must be passed on the first call to partial_fit, with every class that "
                "will ever come."
            )
        return self._fit_labels(Given(X, y, sample_weight), Given(), classes, False)

    def _fit_labels(self, train: Given, validation: Given, classes: Any, is_whole: bool) -> Self:
        task = self._fit(
            train, validation, lambda y, rows: classification_task(y, len(rows), classes), is_whole
        )
        assert not isinstance(task, Quantities)
        self.classes_ = task.classes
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
