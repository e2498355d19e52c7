"""What is being inspected. No other module of this package imports the estimator's internals."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._base import BaseMixture, fitted_model
from .._data.cells import cells_by_column
from .._data.columns import TIME_PARTS
from .._data.containers import as_container
from .._data.frames import as_frame, take_rows
from .._data.histories import History
from .._data.reading import CHUNK_VALUES, Reader
from .._data.targets import Classes, Quantities
from .._data.text import TextColumns
from .._engines import forward_to_predict
from .._model.views import WORDS, Sequences, Views

__all__ = [
    "CHUNK_VALUES",
    "Reader",
    "Sequences",
    "Subject",
    "Views",
    "as_container",
    "as_frame",
    "forward_to_predict",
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
        self.parts = {n: own for e in self.transform.expansions for n, own in e.parts.items()}
        self.has_classes = isinstance(task, Classes)
        self.has_quantities = isinstance(task, Quantities)

    @classmethod
    def all_in(cls, model: Any) -> list["Subject"]:
        """Several only within ``CalibratedClassifierCV``."""
        return [cls(steps) for steps in _chains(model)]

    @classmethod
    def first_in(cls, model: Any) -> "Subject":
        return cls(_chains(model)[0])

    @staticmethod
    def check_alike(subjects: list["Subject"], results: list[Array]) -> None:
        if len({found.shape for found in results}) > 1 or len({s.selection for s in subjects}) > 1:
            raise ValueError(
                "The calibrated pipelines turn X into different tokens, so their importances "
                "cannot be averaged. Calibrate with ensemble=False, or use feature_importances."
            )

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

    def answers(self, parsed: Views, truncate: Callable[[Array], Array] | None = None) -> Array:
        """A column for each class or label, as in ``decision_function``, or for each quantity."""
        scores = self.model.scores(self.transform.expand(parsed), truncate)
        if self.has_quantities:
            return self.model.task.decode(scores).reshape(scores.shape)
        return np.hstack([-scores, scores]) if self.has_classes and scores.shape[1] == 1 else scores

    def width(self, X: Reader) -> int:
        """The tokens of the longest row, where a table's column is one."""
        return len(self.layout.columns) or int(X.sizes.max())

    def length(self, X: Reader, k: int) -> int:
        """The input tokens that network k reads of the longest row."""
        if (view := self.networks[k].view) != self.layout.view:
            return max(int(self.rows(X, part)[view].lengths.max()) for part in X.parts())
        return len(self.transform.owners) if self.layout.is_table else int(X.sizes.max())

    def cells(self, X: Reader, row: int) -> list[Any] | None:
        """One row of a table, as the user's own values."""
        if not self.layout.is_table or isinstance(X.source, list) or len(X.source.shape) != 2:
            return None
        return cells_of(X.source, slice(row, row + 1))[0].tolist()

    def words(self, X: Reader, column: int, rows: slice = slice(None)) -> list[list[str]]:
        """Those of each row of a text column."""
        text = next(own for own in self.transform.expansions if isinstance(own, TextColumns))
        place = text.columns.index(column)
        return text.embedders[place].tokenize(X.texts(rows)[place])

    def in_given_order(self, X: Reader, view: str, values: list[Array]) -> list[Array]:
        """From a value for each event in the order of time, to the order of the user's lists."""
        events = X.events((history := self._history(view)).columns, slice(None))
        return np.split(np.concatenate(values)[history.order(events).argsort()], events.starts[1:])

    def token_names(self, X: Reader, row: int, view: str) -> list[str] | None:
        """For a view of a table's words or events."""
        which = slice(row, row + 1)
        if view == WORDS:
            return [
                word for j in self.layout.columns_of("text") for word in self.words(X, j, which)[0]
            ]
        if view not in self.parts or (history := self._history(view)).is_series:
            return None
        events = X.events(history.columns, which)
        levelled = [
            (own, f.levels)
            for own, f in zip(events.values.T, history.fields, strict=True)
            if f.n_codes
        ]
        return [
            " ".join(
                [
                    f"{i}:" if levelled else str(i),
                    *(["=other", *levels][int(own[i])][1:] for own, levels in levelled[:2]),
                ]
            )
            for i in history.order(events)
        ]

    def _history(self, view: str) -> History:
        return next(
            e for e in self.transform.expansions if isinstance(e, History) and e.view == view
        )

    def part_names(self, names: list[str]) -> list[str]:
        """From a name for each of a table's columns to one for each of its input tokens."""
        parts = []
        for name, column in zip(names, self.layout.columns, strict=True):
            if column.one_hot:
                parts += [f"{name}={level[1:]}" for level in column.levels] or [name]
            elif column.kind == "datetime":
                parts += [f"{name}: {part}" for part in TIME_PARTS[: column.width]]
            else:
                parts += [name] * column.width
        return parts + [f"{names[own.owner]}: {own.name}" for own in self.transform.summaries]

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


def cells_of(table: Any, rows: slice = slice(None)) -> Array:
    """As objects. A sequence is shown by its length."""
    table = take_rows(table, rows)
    out = np.empty(table.shape, object)
    for j, cells in enumerate(cells_by_column(table, "X")):
        is_nested = cells.sort == "sequence"
        own = [f"{length} events" for length in cells.events()[0]] if is_nested else cells.objects
        out[:, j] = np.fromiter(own, object, len(out))
    return out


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
