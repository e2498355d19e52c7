"""What y means: classes, several labels, or numbers. Each has its loss, and codes y for it."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from .._checks import is_missing, is_number, warn
from .._columns.cells import as_floats
from .._model.losses import REGRESSION_LOSSES, Logistic, RegressionLoss, Softmax
from .._statistics import measured_r2, weighted_mean
from .frames import column_names

MAX_OUTPUTS = 5000
_LIMIT = f"and the limit is {MAX_OUTPUTS}."
_USE_REGRESSOR = "To predict a quantity, use sktransformer.OverparamTransformerRegressor."


@dataclass(frozen=True)
class Classes:
    """One class for each row."""

    classes: Array

    @classmethod
    def of(cls, labels: Array, name: str = "y") -> Self:
        classes, counts = np.unique(labels, return_counts=True)
        if len(classes) < 2:
            fault = f"has one class, {classes.tolist()[0]!r}" if len(classes) else "is empty"
            raise ValueError(f"{name} {fault}; at least two classes are needed.")
        if len(classes) > MAX_OUTPUTS:
            raise ValueError(f"y has {len(classes)} classes, {_LIMIT} Merge some. {_USE_REGRESSOR}")
        if classes.dtype.kind in "iuf" and len(classes) > 30:
            is_spread = float(classes[-1]) - float(classes[0]) > 3 * len(classes)
            if is_spread or (name == "y" and 0.25 < np.mean(counts == 1) < 1):
                warn(
                    f"{name} has {len(classes)} different numbers, from {classes[0]} to "
                    f"{classes[-1]}, and each is read as a class. {_USE_REGRESSOR}"
                )
        return cls(classes)

    @property
    def loss(self) -> Logistic | Softmax:
        """The paper's one output for two classes, and otherwise one for each."""
        return Logistic(1) if len(self.classes) == 2 else Softmax(len(self.classes))

    def code(self, y: Any, n_rows: int, name: str) -> Array:
        if _as_array(y, name).shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warn(message, DataConversionWarning)
        places = {label: place for place, label in enumerate(self.classes.tolist())}
        distinct, inverse = np.unique(read_labels(y, n_rows, name), return_inverse=True)
        unknown = [label for label in distinct.tolist() if label not in places]
        if unknown:
            raise ValueError(
                f"{name} has labels that are not among the model's classes: {unknown[:5]}. Drop "
                "those rows, or start anew with every label in y (or partial_fit's classes)."
            )
        return np.array([places[label] for label in distinct.tolist()], float)[inverse, None]

    def decode(self, scores: Array) -> Array:
        is_binary = scores.shape[1] == 1
        return self.classes[(scores[:, 0] > 0).astype(int) if is_binary else scores.argmax(axis=1)]

    def out_of_bag_attributes(self, scores: Array, targets: Array) -> dict[str, Any]:
        is_right = self.decode(scores) == self.classes[targets[:, 0].astype(int)]
        return _out_of_bag(np.exp(self.loss.log_probabilities(scores)), is_right)


@dataclass(frozen=True)
class Labels:
    """Any number of labels for each row, as an indicator matrix."""

    classes: Array  # 0, 1, ...
    names: Sequence[str] = ()  # of the columns, if y was a frame

    @property
    def loss(self) -> Logistic:
        return Logistic(len(self.classes))

    def code(self, y: Any, n_rows: int, name: str) -> Array:
        matrix = read_numbers(y, n_rows, name, len(self.classes), self.names)
        others = matrix[(matrix != 0) & (matrix != 1) & ~np.isnan(matrix)]
        if others.size:
            raise ValueError(
                f"{name} has several columns, so it must be an indicator matrix of 0 and 1, but it "
                f"holds {others[0]:g}. For several targets with classes of their own, use "
                f"sklearn.multioutput.MultiOutputClassifier. {_USE_REGRESSOR}"
            )
        return matrix

    def decode(self, scores: Array) -> Array:
        return (scores > 0).astype(int)

    def out_of_bag_attributes(self, scores: Array, targets: Array) -> dict[str, Any]:
        """A row is right if all its measured labels are, as in ``score``."""
        is_right = (((scores > 0) == targets) | np.isnan(targets)).all(axis=1)
        return _out_of_bag(self.loss.mean_of(scores), is_right)


@dataclass(frozen=True)
class Quantities:
    """Numbers, which the networks see centred and scaled."""

    centre: Array  # (n_outputs,)
    scale: Array  # 0 for a constant
    is_flat: bool  # y had one axis
    loss_name: str
    quantile: float | list[float] | None = None  # as the user gave it
    offset: Array | float = 0.0  # added to the mixture's scores
    names: Sequence[str] = ()  # of the columns, if y was a frame
    least_signs: Array | float = -1.0  # (targets,) the sign of each one's least value in training
    has_floor: bool = False  # a target that was never negative is not predicted to be

    @classmethod
    def of(cls, y: Any, weights: Array, loss_name: str, quantile: Any) -> Self:
        values = _first_numbers(y, weights > 0)
        weights = weights[weights > 0]
        loss = REGRESSION_LOSSES[loss_name](values.shape[1])
        unit = np.maximum(np.nanmax(np.abs(values), axis=0), 1e-300)  # so that no square overflows
        centre, scale = loss.centre_and_scale(values / unit, weights)
        is_flat = _as_array(y).ndim == 1
        task = cls(centre * unit, scale * unit, is_flat, loss_name, quantile, 0.0, _names(y))
        return replace(task, least_signs=np.sign(np.nanmin(values, axis=0)))

    def widened(self, y: Any, n_rows: int) -> Self:
        """A target that has been constant so far takes its scale from the first rows to differ."""
        offsets = read_numbers(y, n_rows, "y", len(self.centre), self.names) - self.centre
        spread = weighted_mean(np.abs(offsets), np.ones(n_rows))
        least_signs = np.fmin(self.least_signs, np.sign(np.fmin.reduce(offsets + self.centre)))
        scale = np.where(self.scale, self.scale, spread)
        return replace(self, scale=scale, least_signs=least_signs)

    @property
    def loss(self) -> RegressionLoss:
        quantiles = () if self.quantile is None else tuple(np.ravel(self.quantile).tolist())
        n_outputs = len(self.centre) * max(len(quantiles), 1)
        return REGRESSION_LOSSES[self.loss_name](n_outputs, quantiles)

    @property
    def _divisor(self) -> Array:
        """The scale; infinite for a constant target, whose values all become 0."""
        return np.where(self.scale, self.scale, np.inf)

    @property
    def zero(self) -> Array:
        """(n_outputs,) the targets that stand for y = 0."""
        z = -self.centre / self._divisor
        return self.loss.rounded(self.loss.to_targets(z[None]))[0]

    def code(self, y: Any, n_rows: int, name: str) -> Array:
        values = read_numbers(y, n_rows, name, len(self.centre), self.names)
        refused = values[~self.loss.accepts(values) | (self.scale == 0)]
        if self.loss.requirement and refused.size:
            raise ValueError(
                f"{name} holds {refused[0]:g}, but loss={self.loss_name!r} needs "
                f"{self.loss.requirement}."
            )
        z = (values - self.centre) / self._divisor
        return self.loss.rounded(self.loss.to_targets(z))

    def sizes(self, y: Any, n_rows: int) -> Array:
        """(n, targets): how far each value is from 0, in units of the scale."""
        values = read_numbers(y, n_rows, "y", len(self.centre), self.names)
        return np.abs(values) / self._divisor

    def decode(self, scores: Array) -> Array:
        """(n,) or (n, targets), and then an axis for the quantiles if they are a list."""
        z = self.loss.inverse_link(scores + self.offset).reshape(len(scores), len(self.centre), -1)
        if isinstance(self.quantile, list):  # sorting can only lower their total loss
            z = np.sort(z)[:, :, np.argsort(self.quantile).argsort()]
        values = z * self.scale[:, None] + self.centre[:, None]
        if self.has_floor:
            values = np.maximum(values, self.floors[:, None])
        values = values if isinstance(self.quantile, list) else values[:, :, 0]
        return values[:, 0] if self.is_flat else values

    @property
    def floors(self) -> Array:
        """(targets,) 0 for one that was never negative."""
        return np.where(self.least_signs + np.zeros(len(self.centre)) >= 0, 0, -np.inf)

    @property
    def may_fall_below(self) -> Array:
        """(targets,) an interval loses its floor where the prediction is below this.

        A target that was always above 0 may yet fall through it.
        """
        may_fall = (self.least_signs + np.zeros(len(self.centre)) > 0) & (not self.has_floor)
        return np.where(may_fall, 0, -np.inf)

    def decode_interval(self, ends: Array, scores: Array) -> Array:
        """From (n, targets, 2) targets."""
        values = self.loss.from_targets(ends) * self.scale[:, None] + self.centre[:, None]
        central = self.loss.from_targets(self.loss.central(scores)) * self.scale + self.centre
        has_fallen = central < self.may_fall_below
        values = np.maximum(values, np.where(has_fallen, -np.inf, self.floors)[:, :, None])
        return values[:, 0] if self.is_flat else values

    def out_of_bag_attributes(self, scores: Array, targets: Array) -> dict[str, Any]:
        """R² is the mean over the targets, of the quantile that is nearest the median."""
        truth = self.loss.from_targets(targets[:, :: self.loss.n_outputs // len(self.centre)])
        predicted = self.loss.from_targets(self.loss.central(scores + self.offset))
        return {"oob_prediction_": self.decode(scores), "oob_score_": measured_r2(truth, predicted)}

    def public_attributes(self) -> dict[str, Array]:
        """The centre and the scale, with the offset in whichever of them it changes."""
        per_target = self.loss.n_outputs // len(self.centre)
        centre = self.centre.repeat(per_target)
        scale = self.scale.repeat(per_target)
        centre, scale = self.loss.absorb(self.offset, centre, scale)
        return {"target_centre_": centre, "target_scale_": scale}


Task = Classes | Labels | Quantities


def classification_task(y: Any, weights: Array, classes: Any = None) -> Classes | Labels:
    """``classes`` are those declared to ``partial_fit``."""
    if is_indicator_matrix(y):
        return Labels(np.arange(_first_numbers(y, weights >= 0).shape[1]), _names(y))
    if classes is not None:
        return Classes.of(read_labels(classes, len(classes), "classes"), "classes")
    return Classes.of(read_labels(y, len(weights)))


def is_indicator_matrix(y: Any) -> bool:
    shape = _as_array(y).shape
    return len(shape) == 2 and shape[1] > 1


def read_labels(y: Any, n_rows: int, name: str = "y") -> Array:
    """Without scikit-learn's checks, which edit the warning filters that all threads share."""
    array = _as_array(y, name, n_rows)
    if not array.ndim or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} should be a 1d array, but has shape {array.shape}.")
    labels = (array.astype(object) if array.dtype.kind == "T" else array).ravel()
    if labels.dtype == object or (labels.dtype.kind == "U" and isinstance(y, list | tuple)):
        given = np.asarray(y, object).ravel()  # as they were before NumPy made "nan" of NaN
        are_strings = {isinstance(label, str) for label in given}
        if len(are_strings) > 1 or any(map(is_missing, given)):
            raise ValueError(
                f"{name} has missing labels, or mixes strings with other types. Drop the rows "
                "without a label, and give the rest one type."
            )
        # Older versions of pandas give their nullable integers and booleans as objects.
        if not isinstance(y, np.ndarray) and all(is_number(v) or type(v) is bool for v in given):
            labels = np.array(given.tolist())
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all():
            raise ValueError(f"Input {name} contains NaN or infinity. Drop those rows.")
        fractions = labels[labels % 1 != 0]
        if fractions.size:
            raise ValueError(
                f"Unknown label type: continuous. {name} holds {fractions[0]}. {_USE_REGRESSOR}"
            )
    if labels.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: give {name} integers or strings.")
    if labels.dtype.kind in "OSV" and labels.size and not isinstance(labels[0], str):
        raise ValueError(
            f"Unknown label type: {name} holds {labels[0]!r} in an array of {labels.dtype}. Use "
            "strings, or an array of integers or booleans."
        )
    return labels


def read_numbers(y: Any, n_rows: int, name: str, width: int = 0, columns: Sequence = ()) -> Array:
    """(n, outputs) in float64. A frame's outputs come in the order of ``columns``."""
    array = _as_array(y, name, n_rows)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"{name} has shape {array.shape}, but must be (n,) or (n, n_outputs).")
    if array.dtype.kind in "mM" or isinstance(array.flat[0], dt.timedelta | dt.date):
        raise ValueError(f"{name} holds times. Make them numbers, as with dt.total_seconds().")
    if array.dtype.kind == "f" and np.isinf(array).any():
        raise ValueError(
            f"Input {name} contains infinity. Correct its cause, such as a division by zero. If it "
            "marks an event that has not yet happened, dropping those rows would bias the model: "
            "predict whether the event happens within a fixed time, or cap y at that time."
        )
    values = as_floats(array, name).astype(np.float64).reshape(n_rows, -1)
    if np.isnan(values).all() or (values.shape[1] == 1 and np.isnan(values).any()):
        raise ValueError(f"Input {name} contains NaN. Drop the rows without a target.")
    if width not in (0, values.shape[1]):
        raise ValueError(f"{name} has {values.shape[1]} column(s), but the model has {width}.")
    given = _names(y)
    if set(given).isdisjoint(columns):  # then they are read by position
        return np.ascontiguousarray(values)
    if set(given) != set(columns):
        raise ValueError(
            f"{name} has the columns {sorted(set(given) - set(columns))[:5]} in place of the "
            f"model's {sorted(set(columns) - set(given))[:5]}. Pass the columns it was fitted on."
        )
    return values.take(np.argsort(given)[np.argsort(columns).argsort()], axis=1)


def _first_numbers(y: Any, is_used: Array) -> Array:
    """The used rows of the y that settles the task."""
    values = read_numbers(y, len(is_used), "y")[is_used]
    if values.shape[1] > MAX_OUTPUTS:
        raise ValueError(f"y has {values.shape[1]} columns, {_LIMIT} Fit a model for each part.")
    is_blank = np.isnan(values).all(axis=0)
    if is_blank.any():
        labels = _names(y) or range(len(is_blank))
        raise ValueError(f"Column {labels[is_blank.argmax()]!r} of y is all NaN. Drop it.")
    return values


def _names(y: Any) -> list[str]:
    """The labels of a frame of several targets, spelt out, if they tell them apart."""
    names, others = column_names(y, "y")
    labels = names or others
    return labels if len(set(labels)) == len(labels) > 1 else []


def _as_array(y: Any, name: str = "y", n_rows: int | None = None) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if np.ma.is_masked(y) and y.shape[1:] in ((), (1,)):
        raise ValueError(f"{name} has missing labels, which are masked. Drop those rows.")
    y = y.astype(float).filled(np.nan) if np.ma.is_masked(y) else y
    # scikit-learn alone would turn pandas' nullable integers and booleans into floats.
    array = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if array.ndim and n_rows not in (None, len(array)):
        raise ValueError(
            f"Found inconsistent numbers of samples: {n_rows} rows, but {len(array)} in {name}."
        )
    return array


def _out_of_bag(proba: Array, is_right: Array) -> dict[str, Any]:
    judged = is_right[~np.isnan(proba[:, 0])]
    return {"oob_decision_function_": proba, "oob_score_": judged.mean() if judged.size else np.nan}
