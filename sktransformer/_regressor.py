"""The regressor: the same mixture under a loss for quantities."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ._base import Auto, BaseMixture, fitted_model
from ._checks import NONE, SHARE, Rule, check, words
from ._data.preparation import Given
from ._data.targets import Quantities, read_numbers
from ._docstrings import ATTRIBUTES, PARAMETERS
from ._model.losses import REGRESSION_LOSSES
from ._statistics import measured_r2
from .preprocessing import TextEmbedder

_SHARES = Rule(
    "a list of quantiles",
    lambda v: np.asarray(v, object).ndim == 1 and len(v) > 0 and all(map(SHARE.accepts, v)),
)


class OverparamTransformerRegressor(RegressorMixin, BaseMixture):
    __doc__ = f"""A convex mixture of truncated networks, for one target or several.

    The model and its inputs are those of :class:`OverparamTransformerClassifier`. The prediction
    is ``target_centre_ + target_scale_ * f``, or ``target_scale_ * exp(f)`` under a log link.
    ``beta``, the networks' outputs and every loss, ``held_out_loss_`` too, are in those
    standardised units. For a median or quantile, the units are logarithmic beyond 8, so that a few
    huge targets are reached but do not dominate.

    Parameters
    ----------
{PARAMETERS}
    loss : {{"squared_error", "absolute_error", "quantile", "poisson", "gamma"}}
        The default, "squared_error", fits the mean of y, and "absolute_error" its median.
        "poisson" fits the mean of counts, and "gamma" of positive amounts, through a log link.
    quantile : float, list of float or None, default=None
        Which quantiles, between 0 and 1, for ``loss="quantile"``. Several share the networks, and
        never cross.

    Attributes
    ----------
    target_centre_ : ndarray of shape (n_outputs,)
        Each target's mean in training, or 0 under a log link. For a quantile, ``solver="adam"``
        moves it if clearly too many or too few held-out rows lie below the prediction.
    target_scale_ : ndarray of shape (n_outputs,)
        Each target's standard deviation in training, or 0 if it was constant. For a quantile,
        wild values count in neither this nor the mean. Under a log link, about the mean.
    oob_prediction_ : ndarray
        With ``oob_score=True``, each training row's held-out prediction, in the units and the
        order of y. NaN for a row that was never held out.
    oob_score_ : float
        Their R².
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
        loss: str = "squared_error",
        quantile: float | Sequence[float] | None = None,
    ) -> None:
        self._store_parameters(locals())

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from one more batch of rows, also after :meth:`fit`.

        The first call fixes how X and y are scaled, so give it a few hundred typical rows.

        Parameters
        ----------
        X, y : array-like
            As in :meth:`fit`.
        sample_weight : array-like of shape (n,), default=None
            The rows' weights, on the same scale in every call.

        Returns
        -------
        self : OverparamTransformerRegressor
            The regressor.
        """
        return self._learn(Given(X, y, sample_weight), Given(), is_stream=True)

    def predict(self, X: Any) -> Array:
        """Predict the targets.

        Parameters
        ----------
        X : data frame, array or list of arrays
            Rows, in any form that :meth:`fit` accepts.

        Returns
        -------
        ndarray of shape (n,) or (n, n_outputs)
            With as many axes as y had. A list of quantiles adds a last axis, in its order.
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
            It is an error if the held-out rows are too few for it: 0.9 takes 9, and 0.99 takes 99.

        Returns
        -------
        ndarray of shape (n, 2) or (n, n_targets, 2)
            The lower and upper ends.
        """
        model = fitted_model(self)
        errors = model.errors_for(coverage)

        def ends(rows: Any, _: slice) -> Array:
            return model.interval(rows, errors, float(coverage))

        return model.map_rows(model.transform.read(X, type(self).__name__), ends, self.n_jobs)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute R², as a mean over the targets.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As in :meth:`fit`. Cells of y that are NaN are left out.

        Returns
        -------
        float
            Of a list of quantiles, the one nearest the median is scored.
        """
        predicted = self.predict(X)
        task = self._fitted.task
        assert isinstance(task, Quantities)
        if isinstance(task.quantile, list):
            predicted = predicted[..., np.abs(np.subtract(task.quantile, 0.5)).argmin()]
        truth = read_numbers(y, len(predicted), "y", len(task.centre), task.names)
        return measured_r2(truth, predicted.reshape(truth.shape), sample_weight)

    def _learn(self, train: Given, validation: Given, is_stream: bool) -> Self:
        loss_name, quantile = self._checked_loss()
        if is_stream and self.__sklearn_is_fitted__():
            fitted = self._fitted.task
            assert isinstance(fitted, Quantities)
            if (fitted.loss_name, fitted.quantile) != (loss_name, quantile):
                raise ValueError(
                    f"loss={self.loss!r} with quantile={self.quantile} is not what the fitted "
                    "networks learned. Restore them, or start anew with sklearn.base.clone."
                )
        find_task = partial(Quantities.of, loss_name=loss_name, quantile=quantile)
        task = self._fit(train, validation, find_task, is_stream)
        assert isinstance(task, Quantities)
        self.__dict__.update(task.public_attributes())
        return self

    def _checked_loss(self) -> tuple[str, float | list[float] | None]:
        """The name of a `RegressionLoss`, and its quantile or quantiles."""
        check("loss", self.loss, words("absolute_error", *REGRESSION_LOSSES))
        if self.loss == "quantile":
            check("quantile", self.quantile, _SHARES, SHARE)
            return "quantile", np.asarray(self.quantile, float).tolist()
        check("quantile", self.quantile, _SHARES, SHARE, NONE)
        if self.loss == "absolute_error":
            return "quantile", 0.5
        return self.loss, None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
