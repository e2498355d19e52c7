"""The regressor: the same mixture under a loss for quantities."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from ._base import BaseMixture, fitted_model
from ._checks import NONE, Rule, check, is_number, words
from ._data.preparation import Given
from ._data.targets import Quantities
from ._docstrings import ATTRIBUTES, PARAMETERS
from ._model.losses import REGRESSION_LOSSES
from .preprocessing import TextEmbedder

Auto = Literal["auto"]
_SHARE = Rule("a number strictly between 0 and 1", lambda value: is_number(value) and 0 < value < 1)
_SHARES = Rule(
    "a list of quantiles",
    lambda v: np.asarray(v, object).ndim == 1 and len(v) > 0 and all(map(_SHARE.accepts, v)),
)


class OverparamTransformerRegressor(RegressorMixin, BaseMixture):
    __doc__ = f"""A convex mixture of truncated Transformer encoders, for one target or several.

    The model and its inputs are those of :class:`OverparamTransformerClassifier`. Each target is
    centred and scaled, and the prediction is ``target_centre_ + target_scale_ * f``. ``beta``, the
    networks' outputs and the losses are in those standardised units. For a median or quantile, the
    units are logarithmic beyond 8, so that a few huge targets are reached but do not dominate.

    Parameters
    ----------
{PARAMETERS}
    loss : {{"squared_error", "absolute_error", "quantile"}}, default="squared_error"
        The first fits the mean of y, the second its median, and the third a quantile.
    quantile : float or None, default=None
        Which quantile, between 0 and 1. Only ``loss="quantile"`` uses it.

    Attributes
    ----------
    target_centre_ : ndarray of shape (n_outputs,)
        Each target's mean in training. For a median or quantile, ``solver="adam"`` moves it if
        clearly too many or too few held-out rows lie below the prediction.
    target_scale_ : ndarray of shape (n_outputs,)
        Each target's standard deviation in training, or 0 if it was constant. Unless the loss is
        the squared error, wild values count in neither this nor the mean.
{ATTRIBUTES}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sktransformer import OverparamTransformerRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> reg = OverparamTransformerRegressor(n_networks=4, random_state=0).fit(X[:300], y[:300])
    >>> bool(reg.score(X[300:], y[300:]) > 0.4)
    True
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
        loss: str = "squared_error",
        quantile: float | Sequence[float] | None = None,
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
        self.loss = loss
        self.quantile = quantile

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
            The rows, as for the classifier.
        y : array-like of shape (n,) or (n, n_outputs)
            The targets.
        sample_weight : array-like of shape (n,), default=None
            An integer weight has the same effect as that many copies of the row.
        groups : array-like of shape (n,), default=None
            Rows of one group, such as one person's, are held out together.
        X_val : same form as X, default=None
            Rows for early stopping and the outer weights, in place of held-out training rows.
        y_val : same form as y, default=None
            The targets of ``X_val``.
        sample_weight_val : array-like of shape (n_val,), default=None
            The weights of ``X_val``.

        Returns
        -------
        self : OverparamTransformerRegressor
            The fitted regressor.
        """
        validation = Given(X_val, y_val, sample_weight_val)
        return self._fit_targets(Given(X, y, sample_weight, groups), validation, True)

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from one more batch of rows, also after :meth:`fit`.

        The first call fixes how X and y are scaled, so give it a few hundred typical rows.

        Parameters
        ----------
        X : data frame, array or list of arrays
            Rows, in any form that :meth:`fit` accepts.
        y : array-like of shape (n,) or (n, n_outputs)
            The targets.
        sample_weight : array-like of shape (n,), default=None
            The rows' weights, on the same scale in every call.

        Returns
        -------
        self : OverparamTransformerRegressor
            The regressor.
        """
        return self._fit_targets(Given(X, y, sample_weight), Given(), False)

    def predict(self, X: Any) -> Array:
        """Predict the targets.

        Parameters
        ----------
        X : data frame, array or list of arrays
            Rows, in any form that :meth:`fit` accepts.

        Returns
        -------
        ndarray of shape (n,) or (n, n_outputs)
            With as many axes as y had.
        """
        return self._from_scores(X, lambda task, f: task.decode(f))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Predict a range in which the target will lie with this probability.

        It comes from the errors on held-out rows, and so respects ``groups`` and ``time_feature``.
        It is wider for rows like those whose errors were large.

        Parameters
        ----------
        X : data frame, array or list of arrays
            Rows, in any form that :meth:`fit` accepts.
        coverage : float, default=0.9
            The probability, between 0 and 1. The rest is split equally between the two sides.

        Returns
        -------
        ndarray of shape (n, 2) or (n, n_targets, 2)
            The lower and upper ends.
        """
        check("coverage", coverage, _SHARE)
        model = fitted_model(self)
        errors, task = model.errors, model.task
        if errors is None or not isinstance(task, Quantities):
            raise ValueError(
                "This model has no held-out errors to make an interval from: it has seen only one "
                "batch or one distinct row, or was saved by an earlier release. Call partial_fit "
                "with more rows, or fit again."
            )

        def ends(rows: Any, _: slice) -> Array:
            scores = model.scores(rows) + task.offset
            return task.decode_interval(errors.interval(task.loss, rows, scores, float(coverage)))

        return model.map_rows(model.transform.read(X, type(self).__name__), ends, self.n_jobs)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute R², as a mean over the targets.

        Parameters
        ----------
        X : data frame, array or list of arrays
            Rows, in any form that :meth:`fit` accepts.
        y : array-like of shape (n,) or (n, n_targets)
            The targets. Cells that are NaN are left out.
        sample_weight : array-like of shape (n,), default=None
            The rows' weights.

        Returns
        -------
        float
            Of a list of quantiles, the one nearest the median is scored.
        """
        predicted, truth = self.predict(X), np.asarray(y, float)
        if isinstance(quantiles := self._fitted.task.quantile, list):  # type: ignore[union-attr]
            predicted = predicted[..., np.abs(np.subtract(quantiles, 0.5)).argmin()]
        if truth.ndim == 1 or not np.isnan(truth).any():
            return r2_score(truth, predicted, sample_weight=sample_weight)
        weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight)
        columns = zip(truth.T, predicted.T, ~np.isnan(truth.T), strict=True)
        return float(
            np.mean([r2_score(t[k], p[k], sample_weight=weights[k]) for t, p, k in columns])
        )

    def _fit_targets(self, train: Given, validation: Given, is_whole: bool) -> Self:
        check("loss", self.loss, words("absolute_error", *REGRESSION_LOSSES))
        check("quantile", self.quantile, _SHARES, _SHARE, *[NONE] * (self.loss != "quantile"))
        given = np.asarray(self.quantile, float).tolist() if self.loss == "quantile" else None
        loss = ("quantile", 0.5) if self.loss == "absolute_error" else (self.loss, given)
        fitted = self._fitted.task if self._goes_on(is_whole) else None
        if isinstance(fitted, Quantities) and (fitted.loss_name, fitted.quantile) != loss:
            raise ValueError(
                f"loss={self.loss!r} with quantile={self.quantile} is not what the fitted networks "
                "learned. Restore them, or start anew with sklearn.base.clone."
            )
        task = self._fit(train, validation, lambda y, w: Quantities.of(y, w, *loss), is_whole)
        assert isinstance(task, Quantities)
        self.__dict__.update(task.public_attributes())
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
