"""What is being inspected. No other module of this package imports the estimator's internals."""

from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._base import BaseMixture, fitted_model
from .._data.cells import Cells, as_frame, take_rows
from .._data.columns import TIME_PARTS
from .._data.containers import as_container
from .._data.reading import CHUNK_VALUES, Reader
from .._data.targets import Classes, Quantities, per_class
from .._model.views import WORDS, Sequences, Views

__all__ = [
    "CHUNK_VALUES",
    "Reader",
    "Sequences",
    "Views",
    "WORDS",
    "Subject",
    "as_container",
    "as_frame",
]


class Subject:
    """One estimator within what the user passed, the transformers in front of it, and its model."""

    def __init__(self, steps: list[Any]) -> None:
        *self.steps, self.estimator = steps
        if not isinstance(self.estimator, BaseMixture):
            raise TypeError(
                "The model must be an OverparamTransformerClassifier or Regressor, or a pipeline, "
                f"search, calibration or threshold around one; got {type(self.estimator).__name__}."
            )
        self.model = fitted_model(self.estimator)
        self.transform, self.networks = self.model.transform, self.model.mixture.networks
        self.layout, task = self.transform.layout, self.model.task
        self.has_classes = isinstance(task, Classes)
        self.has_quantities = isinstance(task, Quantities)

    @classmethod
    def all_in(cls, model: Any) -> list["Subject"]:
        """Several only within ``CalibratedClassifierCV``."""
        return [cls(steps) for steps in _chains(model)]

    @classmethod
    def first_in(cls, model: Any) -> "Subject":
        return cls(_chains(model)[0])

    @property
    def selection(self) -> tuple:
        """Which columns reach the estimator, as far as names and feature selectors tell."""
        selectors = (step for step in self.steps if hasattr(step, "get_support"))
        return *(self.transform.names or ()), *(step.get_support().tobytes() for step in selectors)

    def read(self, X: Any, steps: list[Any] | None = None) -> Reader:
        """X as it reaches the estimator."""
        for step in self.steps if steps is None else steps:
            X = step.transform(X)
        return self.transform.read(X, type(self.estimator).__name__)

    def rows(self, X: Reader, which: slice | Array) -> Views:
        return self.transform.rows(X, which)

    def in_own_units(self, scores: Array) -> Array:
        """A score for each class or label, or else the predicted quantities."""
        if self.has_quantities:
            return self.model.task.decode(scores).reshape(scores.shape)
        return per_class(scores) if self.has_classes else scores

    def length(self, X: Reader, k: int) -> int:
        """The input tokens that network k reads of the longest row."""
        if self.networks[k].view == WORDS:
            return max(int(self.rows(X, part)[WORDS].lengths.max()) for part in X.parts())
        return len(self.transform.owners) if self.layout.columns else int(X.sizes.max())

    def cells(self, X: Reader, row: int) -> list[Any] | None:
        """One row of a table, as the user's own values."""
        if not self.layout.is_table or isinstance(X.source, list) or len(X.source.shape) != 2:
            return None
        return cells_of(X.source, row)

    def words(self, X: Reader, row: int) -> list[str]:
        """Those of a table's text columns, end to end."""
        assert self.transform.text is not None
        pairs = zip(self.transform.text.embedders, X.texts(slice(row, row + 1)), strict=True)
        return [word for embedder, texts in pairs for word in embedder.tokenize(texts)[0]]

    def part_names(self, names: list[str]) -> list[str]:
        """From a name for each of a table's columns to one for each of its input tokens."""
        parts = []
        for name, column in zip(names, self.layout.columns, strict=True):
            if column.one_hot:
                parts += [f"{name}={level[1:]}" for level in column.levels] or [name]
            elif column.kind == "datetime":
                parts += [f"{name}: {part}" for part in TIME_PARTS]
            else:
                parts += [name] * column.width
        sums = self.transform.owners[len(parts) :]  # of the channels of the texts' words
        return parts + [f"{names[j]} {number}" for number, j in enumerate(sums, 1)]

    def output_numbers(self, model: Any, X: Any, target: Any) -> Array:
        """Which class, label or output is explained: for all rows, or for each."""
        n_outputs = self.model.task.loss.n_outputs
        choices = model.classes_.tolist() if self.has_classes else list(range(n_outputs))
        if target is None and self.has_classes:
            numbers = {label: number for number, label in enumerate(choices)}
            return np.array([numbers[label] for label in np.asarray(model.predict(X)).tolist()])
        if target is None and not self.has_quantities:
            return np.asarray(model.predict_proba(X)).argmax(axis=1)
        if target is None and n_outputs == 1:
            return np.zeros(1, np.intp)
        if np.ndim(target) or target not in choices:
            raise ValueError(
                f"target={target!r} must be one of the model's "
                f"{'classes' if self.has_classes else 'outputs'}, such as {choices[:10]}."
            )
        return np.array([choices.index(target)])


def cells_of(table: Any, row: int) -> list[Any]:
    table = take_rows(table, slice(row, row + 1))
    return [Cells(table, j, "X").objects[0] for j in range(table.shape[1])]


def _chains(model: Any) -> list[list[Any]]:
    """Each path from the user's rows to a final estimator, without wrappers and samplers."""
    if isinstance(model, Pipeline):
        return [_leaves(model)[:-1] + chain for chain in _chains(_leaves(model)[-1])]
    wrapper = {cls.__name__ for cls in type(model).__mro__}
    if wrapper & {"BaseSearchCV", "CalibratedClassifierCV", "BaseThresholdClassifier"}:
        check_is_fitted(model)
    if "CalibratedClassifierCV" in wrapper:
        return [
            chain for part in model.calibrated_classifiers_ for chain in _chains(part.estimator)
        ]
    if "FrozenEstimator" in wrapper:
        return _chains(model.estimator)
    if "BaseThresholdClassifier" in wrapper:
        return _chains(getattr(model, "estimator_", model.estimator))
    if "BaseSearchCV" in wrapper and not model.refit:
        raise ValueError("A search with refit=False keeps no model. Set refit=True.")
    return _chains(model.best_estimator_) if hasattr(model, "best_estimator_") else [[model]]


def _leaves(step: Any) -> list[Any]:
    """The steps that act at prediction, which samplers do not."""
    if isinstance(step, Pipeline):
        return [leaf for _, inner in step.steps for leaf in _leaves(inner)]
    return [] if step is None or isinstance(step, str) or hasattr(step, "fit_resample") else [step]
