"""What is being inspected. No other module of this package imports the estimator's internals."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._base import BaseMixture, fitted_model
from .._columns.datetime import TIME_PARTS as TIME_PARTS
from .._data.containers import as_container as as_container
from .._data.frames import as_frame as as_frame
from .._data.frames import cells_by_column as cells_by_column
from .._data.reading import Reader
from .._data.targets import Classes, Quantities
from .._engines import forward_to_predict as forward_to_predict
from .._model.views import PAST as PAST
from .._model.views import Sequences as Sequences
from .._model.views import Views
from .._summary import summarise as summarise

# scikit-learn's wrappers are told by name, which also finds subclasses and needs no import.
_CALIBRATION = "CalibratedClassifierCV"
_THRESHOLDS = {"FixedThresholdClassifier", "TunedThresholdClassifierCV"}
_FROZEN = "FrozenEstimator"


class Subject:
    """One estimator within what the user passed, the transformers in front of it, and its model."""

    def __init__(self, estimator: Any, steps: tuple) -> None:
        self.estimator = estimator
        self.steps = steps
        if not isinstance(estimator, BaseMixture):
            raise TypeError(
                "The model must be an OverparamTransformerClassifier or Regressor, or a pipeline, "
                f"search, calibration or threshold around one; got {type(estimator).__name__}."
            )
        self.model = fitted_model(self.estimator)
        self.networks = self.model.mixture.networks
        self.transform = self.model.transform
        self.layout = self.transform.layout
        self.has_classes = isinstance(self.model.task, Classes)
        self.has_quantities = isinstance(self.model.task, Quantities)
        # A table's *parts* are its texts and histories. By name: what reads each, and its columns.
        self.readers: dict[str, Any] = {
            name: expansion for expansion in self.transform.expansions for name in expansion.parts
        }
        self.parts = {name: expansion.parts[name] for name, expansion in self.readers.items()}

    def read(self, X: Any) -> Reader:
        """X as it reaches the estimator."""
        return self.transform.read(_through(self.steps, X), type(self.estimator).__name__)

    def tokenize(self, X: Any) -> list[list[str]] | None:
        """Each row's words or symbols, if the last transformer knows them."""
        if not self.steps or not hasattr(self.steps[-1], "tokenize"):
            return None
        return self.steps[-1].tokenize(_through(self.steps[:-1], X))

    def answers(self, parsed: Views, truncate: Callable[[Array], Array] | None = None) -> Array:
        """A column for each class or label, as in ``decision_function``, or for each quantity."""
        scores = self.model.scores(self.transform.expand(parsed), truncate)
        if self.has_quantities:
            return self.model.task.decode(scores).reshape(scores.shape)
        if self.has_classes and scores.shape[1] == 1:  # two classes share one score
            return np.hstack([-scores, scores])
        return scores

    def width(self, X: Reader) -> int:
        """The tokens of the longest row, where a table's column is one."""
        if self.layout.columns:
            return len(self.layout.columns)
        return int(X.sizes.max())

    def token_counts(self, rows: Views) -> Array:
        """The same for each row, without padding."""
        if self.layout.columns:
            return np.full(rows.n_rows, len(self.layout.columns))
        return rows.main.lengths

    def words(self, X: Reader, column: int) -> list[list[str]]:
        """Those of each row of a text column."""
        text_columns = self.readers[f"text {column}"]
        place = text_columns.columns.index(column)
        texts = X.texts(slice(None))[place]
        return text_columns.embedders[place].tokenize(texts)

    def output_numbers(self, model: Any, X: Any, target: Any) -> Array:
        """Which class, label or output is explained: one for all rows, or one for each."""
        n_outputs = self.model.task.loss.n_outputs
        choices = model.classes_.tolist() if self.has_classes else list(range(n_outputs))
        if target is None:
            if self.has_classes:
                predicted = np.asarray(model.predict(X)).tolist()
                return np.array([choices.index(label) for label in predicted])
            if not self.has_quantities:  # several labels
                return np.asarray(model.predict_proba(X)).argmax(axis=1)
            if n_outputs == 1:
                return np.zeros(1, np.intp)
        if np.ndim(target) > 0 or target not in choices:
            noun = "classes" if self.has_classes else "outputs"
            raise ValueError(f"{target=} must be one of the model's {noun}, such as {choices[:9]}.")
        return np.array([choices.index(target)])


def read_alike(model: Any, X: Any) -> list[tuple[Subject, Reader]]:
    """Each subject and its X, whose tokens must be alike as far as names and selectors tell."""
    readings = [(subject, subject.read(X)) for subject in subjects(model)]
    signatures = {_token_signature(subject, reader) for subject, reader in readings}
    if len(signatures) > 1:
        raise ValueError(
            "The calibrated pipelines turn X into different tokens, so their importances cannot "
            "be averaged. Calibrate with ensemble=False, or use feature_importances."
        )
    return readings


def _token_signature(subject: Subject, X: Reader) -> tuple:
    """This differs between subjects whose tokens are known to mean different things."""
    names = subject.transform.names or ()
    selectors = [step for step in subject.steps if hasattr(step, "get_support")]
    selections = [selector.get_support().tobytes() for selector in selectors]
    return subject.width(X), *names, *subject.parts, *selections


def _through(steps: tuple, X: Any) -> Any:
    """X after each of these transformers in turn."""
    return reduce(lambda X, step: step.transform(X), steps, X)


def subjects(model: Any, *steps: Any) -> list[Subject]:
    """The estimators within the wrappers, behind ``steps``. Only a calibration has several."""
    if isinstance(model, Pipeline):
        leaves = _leaves(model)
        return subjects(leaves[-1], *steps, *leaves[:-1])
    wrapped = _wrapped_models(model)
    if wrapped is None:
        return [Subject(model, steps)]
    return [subject for inner in wrapped for subject in subjects(inner, *steps)]


def _wrapped_models(model: Any) -> list[Any] | None:
    """The fitted models directly inside a calibration, threshold or search. Else None."""
    class_names = {cls.__name__ for cls in type(model).__mro__}
    is_calibration = _CALIBRATION in class_names
    is_threshold = not class_names.isdisjoint(_THRESHOLDS)
    if is_calibration or is_threshold or hasattr(model, "refit"):
        check_is_fitted(model)
    if is_calibration:
        return [calibrated.estimator for calibrated in model.calibrated_classifiers_]
    if is_threshold or _FROZEN in class_names:
        # Not getattr, which a frozen estimator would pass on to the model inside it.
        return [vars(model).get("estimator_", model.estimator)]
    if not getattr(model, "refit", True):
        raise ValueError("A search with refit=False keeps no model. Set refit=True.")
    best = getattr(model, "best_estimator_", None)
    return None if best is None else [best]


def _leaves(step: Any) -> list[Any]:
    """The steps that act at prediction, which samplers and "passthrough" do not."""
    if isinstance(step, Pipeline):
        return [leaf for _, inner in step.steps for leaf in _leaves(inner)]
    if step is None or isinstance(step, str) or hasattr(step, "fit_resample"):
        return []
    return [step]
