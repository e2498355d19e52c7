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
from .._model.views import Sequences as Sequences
from .._model.views import Views


class Subject:
    """One estimator within what the user passed, the transformers in front of it, and its model."""

    def __init__(self, estimator: Any, steps: tuple) -> None:
        self.estimator, self.steps = estimator, steps
        if not isinstance(estimator, BaseMixture):
            raise TypeError(
                "The model must be an OverparamTransformerClassifier or Regressor, or a pipeline, "
                f"search, calibration or threshold around one; got {type(estimator).__name__}."
            )
        self.model = fitted_model(self.estimator)
        self.transform, self.networks = self.model.transform, self.model.mixture.networks
        self.layout, task = self.transform.layout, self.model.task
        self.has_classes = isinstance(task, Classes)
        self.has_quantities = isinstance(task, Quantities)
        # A table's *parts* are its texts and histories. By name: what reads each, and its columns.
        self.readers: dict[str, Any] = {n: e for e in self.transform.expansions for n in e.parts}
        self.parts = {name: expansion.parts[name] for name, expansion in self.readers.items()}

    def read(self, X: Any) -> Reader:
        """X as it reaches the estimator."""
        return self.transform.read(_through(self.steps, X), type(self.estimator).__name__)

    def tokenize(self, X: Any) -> list[list[str]] | None:
        """Each row's words or symbols, if the last transformer knows them."""
        knows = self.steps and hasattr(self.steps[-1], "tokenize")
        return self.steps[-1].tokenize(_through(self.steps[:-1], X)) if knows else None

    def answers(self, parsed: Views, truncate: Callable[[Array], Array] | None = None) -> Array:
        """A column for each class or label, as in ``decision_function``, or for each quantity."""
        scores = self.model.scores(self.transform.expand(parsed), truncate)
        if self.has_quantities:
            return self.model.task.decode(scores).reshape(scores.shape)
        return np.hstack([-scores, scores]) if self.has_classes and scores.shape[1] == 1 else scores

    def width(self, X: Reader) -> int:
        """The tokens of the longest row, where a table's column is one."""
        return len(self.layout.columns) or int(X.sizes.max())

    def token_counts(self, rows: Views) -> Array:
        """The same for each row, without padding."""
        columns = self.layout.columns
        return np.full(rows.n_rows, len(columns)) if columns else rows.main.lengths

    def words(self, X: Reader, column: int) -> list[list[str]]:
        """Those of each row of a text column."""
        place = (text := self.readers[f"text {column}"]).columns.index(column)
        return text.embedders[place].tokenize(X.texts(slice(None))[place])

    def output_numbers(self, model: Any, X: Any, target: Any) -> Array:
        """Which class, label or output is explained: one for all rows, or one for each."""
        n_outputs = self.model.task.loss.n_outputs
        choices = model.classes_.tolist() if self.has_classes else list(range(n_outputs))
        if target is None and self.has_classes:
            return np.array([choices.index(own) for own in np.asarray(model.predict(X)).tolist()])
        if target is None and not self.has_quantities:
            return np.asarray(model.predict_proba(X)).argmax(axis=1)
        if target is None and n_outputs == 1:
            return np.zeros(1, np.intp)
        if np.ndim(target) or target not in choices:
            what = "classes" if self.has_classes else "outputs"
            raise ValueError(f"{target=} must be one of the model's {what}, such as {choices[:9]}.")
        return np.array([choices.index(target)])


def read_alike(model: Any, X: Any) -> list[tuple[Subject, Reader]]:
    """Each subject and its X, whose tokens must be alike as far as names and selectors tell."""
    pairs, tokens = [(subject, subject.read(X)) for subject in subjects(model)], set()
    for own, reader in pairs:
        kept = (s.get_support().tobytes() for s in own.steps if hasattr(s, "get_support"))
        tokens.add((own.width(reader), *(own.transform.names or ()), *own.parts, *kept))
    if len(tokens) > 1:
        raise ValueError(
            "The calibrated pipelines turn X into different tokens, so their importances cannot "
            "be averaged. Calibrate with ensemble=False, or use feature_importances."
        )
    return pairs


def _through(steps: tuple, X: Any) -> Any:
    return reduce(lambda X, step: step.transform(X), steps, X)


def subjects(model: Any, *steps: Any) -> list[Subject]:
    """The estimators within the wrappers, behind ``steps``. Only a calibration has several."""
    if isinstance(model, Pipeline):
        return subjects(_leaves(model)[-1], *steps, *_leaves(model)[:-1])
    wrapper = {cls.__name__ for cls in type(model).__mro__}
    thresholds = {"FixedThresholdClassifier", "TunedThresholdClassifierCV"}
    if hasattr(model, "refit") or wrapper & {"CalibratedClassifierCV", *thresholds}:
        check_is_fitted(model)
    if "CalibratedClassifierCV" in wrapper:
        return [s for own in model.calibrated_classifiers_ for s in subjects(own.estimator, *steps)]
    if wrapper & {"FrozenEstimator", *thresholds}:
        return subjects(vars(model).get("estimator_", model.estimator), *steps)
    if not getattr(model, "refit", True):
        raise ValueError("A search with refit=False keeps no model. Set refit=True.")
    best = getattr(model, "best_estimator_", None)
    return [Subject(model, steps)] if best is None else subjects(best, *steps)


def _leaves(step: Any) -> list[Any]:
    """The steps that act at prediction, which samplers do not."""
    if isinstance(step, Pipeline):
        return [leaf for _, inner in step.steps for leaf in _leaves(inner)]
    return [] if step is None or isinstance(step, str) or hasattr(step, "fit_resample") else [step]
