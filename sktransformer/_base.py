"""What any estimator around the mixture does, whatever its targets."""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _engines
from ._checks import check_index
from ._data.preparation import Given, Request
from ._data.targets import Classes, Task
from ._fitted import FittedModel
from ._fitting import Outcome, fit_mixture
from ._partial_fitting import continue_fit
from ._runtime.blas import single_threaded_blas
from ._saving import records
from ._selection.recipes import needs_of
from ._settings import Settings
from ._summary import summarise
from .preprocessing import TextEmbedder

Auto = Literal["auto"]
ALL_WORDS = 10**6  # of a text in a frame

# Attributes that only some fits have.
_OPTIONAL = [
    "input_centre_",
    "input_scale_",
    "feature_importances_",
    "feature_names_in_",
    "feature_types_",
    "oob_decision_function_",
    "oob_prediction_",
    "oob_score_",
    "outer_weights_path_",
    "validation_loss_curve_",
]


class BaseMixture(BaseEstimator):
    __metadata_request__fit: ClassVar = {"groups": False}  # else groups for a splitter would raise

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep each argument of ``__init__`` as it came, under its own name."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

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
            The rows. A frame's cells may be lists, which hold a history. In a sequence, trailing
            tokens that are all NaN are padding. Any other NaN is a missing value. A sparse matrix
            is a table.
        y : array-like of shape (n,) or (n, n_outputs)
            Each row's class or number. Several columns are several numbers, or an indicator matrix
            of labels; there, NaN marks a cell that was not measured.
        sample_weight : array-like of shape (n,), default=None
            Only their ratios matter to the loss, so they may be counts or exposures.
        groups : array-like of shape (n,), default=None
            Rows of one group, such as one person's, are held out together. Then the outer weights
            and the confidence are honest about new groups.
        X_val : same form as X, default=None
            Rows for early stopping and, under "adam", the outer weights. With them, no training
            row is held out.
        y_val : same form as y, default=None
            The targets of ``X_val``.
        sample_weight_val : array-like of shape (n_val,), default=None
            The weights of ``X_val``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        validation = Given(X_val, y_val, sample_weight_val)
        return self._learn(Given(X, y, sample_weight, groups), validation, is_stream=False)

    def network_outputs(self, X: Any) -> Array:
        """Compute each network's truncated output, which ``outer_weights_`` combine into f.

        Parameters
        ----------
        X : array-like or list of arrays
            Rows, in any form that :meth:`fit` accepts.

        Returns
        -------
        ndarray of shape (n, K) or (n, K, n_outputs)
            K is the length of ``outer_weights_``.
            The former shape is for an f that is one number, as with two classes.
        """
        model = fitted_model(self)
        reader = model.transform.read(X, type(self).__name__)
        out = model.map_rows(reader, lambda rows, _: model.network_outputs(rows), self.n_jobs)
        return out[:, :, 0] if out.shape[2] == 1 else out

    def network_weights(self, k: int, initial: bool = False) -> dict[str, Array]:
        """Get copies of one network's weights.

        Parameters
        ----------
        k : int
            Which network, from 0.
        initial : bool, default=False
            Whether to return the starting weights, the centre of the network's ball.

        Returns
        -------
        dict of ndarray
            Matrices are (outputs, inputs). The manual's page on the model lists the keys.
        """
        networks = fitted_model(self).mixture.networks
        return networks[check_index("k", k, len(networks))].arrays(initial)

    def _fit(
        self,
        train: Given,
        validation: Given,
        find_task: Callable[[Any, Array], Task],
        is_stream: bool,
    ) -> Task:
        """``partial_fit`` if ``is_stream``, else ``fit``. A failure leaves ``self`` as it was."""
        settings = Settings.of(self)
        request = Request(
            settings=settings,
            train=train,
            validation=validation,
            estimator=type(self).__name__,
            find_task=find_task,
            embedder=settings.text_embedder or TextEmbedder(max_tokens=ALL_WORDS),
            needs=needs_of(settings, is_stream),
        )
        previous = fitted_model(self) if self.__sklearn_is_fitted__() else None
        with single_threaded_blas():
            if is_stream:
                outcome = continue_fit(request, previous)
            elif previous and settings.warm_start:
                outcome = fit_mixture(request, previous.origin.seed)
            else:
                outcome = fit_mixture(request)
            if settings.verbose and not (is_stream and previous):
                print(summarise(outcome.model), file=sys.stderr)
        self._store_outcome(outcome)
        return outcome.model.task

    def _store_outcome(self, outcome: Outcome) -> None:
        model = outcome.model
        solution = outcome.solution
        for name in _OPTIONAL:
            self.__dict__.pop(name, None)
        self.__dict__.update(model.transform.public_attributes())
        self.__dict__.update(model.network_attributes())
        if outcome.out_of_bag:
            self.__dict__.update(model.task.out_of_bag_attributes(*outcome.out_of_bag))
        if outcome.importances is not None:
            self.feature_importances_ = outcome.importances
        if solution.held_out_curve.size:
            self.validation_loss_curve_ = solution.held_out_curve
        if solution.outer_weights_path is not None:
            self.outer_weights_path_ = solution.outer_weights_path
        self.loss_curve_ = solution.loss_curve
        self.held_out_loss_ = math.nan
        if solution.held_out:
            examples, scores, _ = solution.held_out
            row_losses = model.task.loss.values(scores, examples.targets)
            self.held_out_loss_ = float(examples.row_weights @ row_losses)
        self.outer_weights_ = model.mixture.weights
        self.beta_ = model.mixture.beta
        self.engine_ = _engines.choose(None) if model.engine == "numba" else model.engine
        self.n_iter_ = max(network.n_steps for network in model.mixture.networks)
        self._fitted = model

    def _from_scores(self, X: Any, finish: Callable[[Any, Array], Array]) -> Array:
        """Apply ``finish`` to the task and f, a chunk of rows at a time."""
        model = fitted_model(self)
        reader = model.transform.read(X, type(self).__name__)

        def answer(rows: Any, _: slice) -> Array:
            return finish(model.task, model.scores(rows))

        return model.map_rows(reader, answer, self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = True
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return records.save(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(records.load(state))


def fitted_model(estimator: BaseMixture) -> FittedModel:
    """The estimator's model, with any edit that a user has made to its public attributes."""
    check_is_fitted(estimator)
    model = estimator._fitted
    mixture = replace(model.mixture, weights=estimator.outer_weights_, beta=estimator.beta_)
    engine = estimator.engine if estimator.engine in ("numpy", "numba") else estimator.engine_
    given_names = getattr(estimator, "feature_names_in_", None)  # shap sets them to None
    names = None if given_names is None else list(given_names) or None
    transform = replace(model.transform, names=names)
    task = model.task
    if isinstance(task, Classes):
        task = Classes(np.asarray(estimator.classes_))
    return replace(model, transform=transform, mixture=mixture, task=task, engine=engine)
