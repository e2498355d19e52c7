"""One ONNX graph, from raw columns to the answer."""

from collections import Counter
from typing import Any

import numpy as np

from .._base import fitted_model
from .._columns.numeric import NumericColumn
from .._data.reading import Layout
from .._data.scaling import FILL_TOLERANCE, LIMIT, TAIL, Scaling
from .._data.targets import Quantities
from .._fitted import FittedModel
from .._optional import import_extra
from ._definitions import Namespace, mixture
from ._outputs import Tensors, classifier_outputs, interval, quantities
from ._wrappers import unwrap


def to_onnx(model: Any, *, coverage: float | None = None) -> Any:
    """Export a fitted model as one ONNX graph. It needs the extra ``onnx``.

    It covers the paper preset, and tables of numbers, categories and dates. Text, histories and
    the practical preset's kinds for sequences are refused.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor of this package; or around one, a search, a frozen
        estimator, a threshold or a ``TransformedTargetRegressor``.
    coverage : float or None, default=None
        For a regressor, adds the output "interval": each target's lower and upper end, as from
        ``predict_interval``.

    Returns
    -------
    onnx.ModelProto
        A model that was fitted on a data frame has an (n, 1) input for each column that it reads,
        under that column's name. Categories are strings, with "" for a missing one. Numbers are
        doubles, with NaN for a missing one, and so are dates, as seconds since 1970. A model that
        was fitted on an array has the one input "X". A classifier's outputs are "label" and
        "probabilities", and a regressor's is "variable", as in skl2onnx.
    """
    decision = unwrap(model)
    xp = Namespace(import_extra("ndonnx", "onnx", "to_onnx"))
    fitted = fitted_model(decision.estimator)
    errors = None if coverage is None else fitted.errors_for(coverage)
    _check_names(fitted, has_interval=errors is not None)
    _check_columns(fitted)

    transform = fitted.transform
    layout = transform.layout
    if transform.names or layout.columns:
        inputs, values = _column_inputs(xp, layout, transform.names)
    else:
        inputs, values = _array_input(xp, layout, "token_dim" in fitted.origin.settings)
    x, scores = trace_mixture(xp, fitted, values)

    task = fitted.task
    if not isinstance(task, Quantities):
        return xp.build(inputs, classifier_outputs(xp, task, scores, decision))
    n_targets = len(task.centre)
    by_target = (-1, n_targets, task.loss.n_outputs // n_targets)
    outputs = {"variable": xp.reshape(quantities(xp, task, scores), by_target)}
    if errors and coverage:
        outputs["interval"] = interval(xp, task, errors, x, scores, coverage)
    for inverse in decision.inverses:
        outputs = {name: inverse(xp, output) for name, output in outputs.items()}
    widths = {"variable": task.loss.n_outputs, "interval": 2 * n_targets}
    flat = {name: xp.reshape(output, (-1, widths[name])) for name, output in outputs.items()}
    return xp.build(inputs, flat)


def trace_mixture(xp: Namespace, fitted: FittedModel, values: Any) -> tuple[Any, Any]:
    """From each row's values end to end, its (n, l, d) tokens and its (n, C) scores."""
    _check_networks(fitted)
    transform = fitted.transform
    layout = transform.layout
    x = xp.reshape(values, (-1, layout.length, layout.token_dim))
    real = _real_tokens(xp, x, layout)
    if transform.scaling:
        x = _standardised(xp, x, transform.scaling)
    if transform.relations:
        x = transform.relations.definition(xp, x)
    return x, mixture(xp, fitted.mixture, x, real)


def _check_names(fitted: FittedModel, has_interval: bool) -> None:
    """A graph's inputs and outputs need distinct names, none of which is empty."""
    outputs = ["label", "probabilities"] if hasattr(fitted.task, "classes") else ["variable"]
    if has_interval:
        outputs.append("interval")
    names = fitted.transform.names or []
    for name, count in Counter([*names, *outputs, ""]).items():
        if count > 1:
            raise ValueError(f"The name of column {name!r} is empty or taken. Rename and refit.")


def _check_columns(fitted: FittedModel) -> None:
    names = fitted.transform.names
    for number, column in enumerate(fitted.transform.layout.columns):
        if column.onnx_refusal:
            label = names[number] if names else number
            raise ValueError(
                f"Column {label!r} holds {column.onnx_refusal}, which to_onnx cannot export. Turn "
                "it into columns of numbers before fit, or serve the model from Python."
            )


def _check_networks(fitted: FittedModel) -> None:
    """Of the networks that read a sequence, only the paper's have a definition to trace."""
    if fitted.transform.panel:
        raise ValueError(
            "to_onnx cannot export a model with series_features, which looks up each series' past. "
            "Serve it from Python."
        )
    for k in np.flatnonzero(fitted.mixture.weights).tolist():
        description = fitted.mixture.networks[k].describe()
        encoding = description["encoding"]
        if encoding == "window" or (description["view"] != "table" and encoding != "fixed"):
            raise ValueError(
                f"Network {k} is of the kind {description['kind']!r} and reads a sequence, which "
                "to_onnx cannot export. Fit with structure='table' or preset='paper', or serve "
                "from Python."
            )


def _column_inputs(xp: Namespace, layout: Layout, names: list[str] | None) -> tuple[Tensors, Any]:
    """An (n, 1) input for each column that is read, and their values side by side."""
    inputs = {}
    values = []
    for number, column in enumerate(layout.columns or [NumericColumn()] * len(names or ())):
        if column.width:
            name = names[number] if names else f"x{number}"
            inputs[name] = xp.argument(shape=("n", 1), dtype=column.onnx_dtype(xp))
            values.append(column.trace(xp, inputs[name]))
    return inputs, xp.concat(values, axis=1)


def _array_input(xp: Namespace, layout: Layout, is_token_dim_set: bool) -> tuple[Tensors, Any]:
    """The one input "X", and its values with the tokens before the channels."""
    if layout.token_dim == 1 or is_token_dim_set:
        X = xp.argument(shape=("n", layout.length * layout.token_dim), dtype=xp.float64)
        return {"X": X}, X
    if layout.channels_first:
        X = xp.argument(shape=("n", layout.token_dim, layout.length), dtype=xp.float64)
        return {"X": X}, X.mT
    X = xp.argument(shape=("n", layout.length, layout.token_dim), dtype=xp.float64)
    return {"X": X}, X


def _real_tokens(xp: Namespace, x: Any, layout: Layout) -> Any:
    """(n or 1, l, 1), and 0 on padding: a token that is all NaN, as are all that follow it."""
    if layout.is_table:
        return xp.ones((1, layout.length, 1))
    n_known = xp.sum(1 - xp.gaps(x), axis=2, keepdims=True)
    n_known_from_here = xp.dot(np.tri(layout.length).T, n_known)
    return xp.clip(n_known_from_here, 0, 1)


def _standardised(xp: Namespace, x: Any, scaling: Scaling) -> Any:
    """As `standardise`."""
    z = (x - scaling.centre) / scaling.scale
    size = xp.abs(z)
    squashed = xp.clip(TAIL + xp.log(1 + xp.abs(size - TAIL)), 0, LIMIT)
    if scaling.fill is not None:
        is_fill = xp.abs(x - scaling.fill) <= FILL_TOLERANCE * np.abs(scaling.fill)
        squashed = xp.where(is_fill, np.nan, squashed)
    z = xp.where(size > TAIL, xp.where(z < 0, -squashed, squashed), z)
    return z if scaling.is_code is None else xp.where(xp.asarray(scaling.is_code), x, z)
