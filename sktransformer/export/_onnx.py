"""One ONNX graph, from raw columns to the answer."""

from collections import Counter
from typing import Any

import numpy as np

from .._base import BaseMixture, fitted_model
from .._columns.numeric import NumericColumn
from .._data.reading import Layout
from .._data.scaling import FILL_TOLERANCE, LIMIT, TAIL, Scaling
from .._data.targets import Classes, Labels, Quantities, Task
from .._fitted import FittedModel
from .._model.losses import LogLinkLoss, Pinball
from .._optional import import_extra
from ._definitions import Namespace, mixture

Tensors = dict[str, Any]  # the inputs or outputs of a graph, by name


def to_onnx(model: Any) -> Any:
    """Export a fitted model as one ONNX graph. It needs the extra ``onnx``.

    It covers the paper preset, and tables of numbers, categories and dates. Text, histories and
    the practical preset's kinds for sequences are refused.

    Parameters
    ----------
    model : OverparamTransformerClassifier or OverparamTransformerRegressor
        A fitted estimator.

    Returns
    -------
    onnx.ModelProto
        A model that was fitted on a data frame has an (n, 1) input for each column that it reads,
        under that column's name. Categories are strings, with "" for a missing one. Numbers are
        doubles, with NaN for a missing one, and so are dates, as seconds since 1970. A model that
        was fitted on an array has the one input "X". A classifier's outputs are "label" and
        "probabilities", and a regressor's is "variable", as in skl2onnx.
    """
    if not isinstance(model, BaseMixture):
        raise TypeError(
            f"to_onnx exports this package's estimators, not a {type(model).__name__}. Pass a "
            "search's best_estimator_, or a pipeline's last step."
        )
    xp = Namespace(import_extra("ndonnx", "onnx", "to_onnx"))
    fitted = fitted_model(model)
    _check_names(fitted)
    _check_columns(fitted)
    _check_networks(fitted)

    transform = fitted.transform
    layout = transform.layout
    if layout.is_table and (transform.names or layout.columns):
        inputs, x = _column_inputs(xp, layout, transform.names)
    else:
        inputs, x = _array_input(xp, layout, "token_dim" in fitted.origin.settings)
    x = xp.reshape(x, (-1, layout.length, layout.token_dim))
    real = _real_tokens(xp, x, layout)
    if transform.scaling:
        x = _standardised(xp, x, transform.scaling)
    if transform.relations:
        x = transform.relations.definition(xp, x)
    scores = mixture(xp, fitted.mixture, x, real)
    return xp.build(inputs, _outputs(xp, fitted.task, scores))


def _check_names(fitted: FittedModel) -> None:
    """A graph's inputs and outputs need distinct names, none of which is empty."""
    outputs = ["label", "probabilities"] if hasattr(fitted.task, "classes") else ["variable"]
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
    for number, column in enumerate(layout.columns or [NumericColumn()] * layout.n_tokens):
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


def _outputs(xp: Namespace, task: Task, scores: Any) -> Tensors:
    """From the mixture's (n, C) scores."""
    if isinstance(task, Labels):
        return _label_outputs(xp, scores)
    if isinstance(task, Classes):
        return _class_outputs(xp, task, scores)
    return _quantity_outputs(xp, task, scores)


def _label_outputs(xp: Namespace, scores: Any) -> Tensors:
    probabilities = xp.astype(1 / (1 + xp.exp(-scores)), xp.float32)
    return {"label": xp.astype(scores > 0, xp.int64), "probabilities": probabilities}


def _class_outputs(xp: Namespace, task: Classes, scores: Any) -> Tensors:
    if len(task.classes) == 2:  # the one score is the second class's, against 0 for the first
        scores = scores * np.array([0.0, 1.0])
    classes = task.classes.astype(np.int64 if task.classes.dtype.kind in "biuf" else str)
    label = xp.take(xp.asarray(classes), xp.argmax(scores, axis=1), axis=0)
    return {"label": label, "probabilities": xp.astype(xp.softmax(scores), xp.float32)}


def _quantity_outputs(xp: Namespace, task: Quantities, scores: Any) -> Tensors:
    """As `Quantities.decode`."""
    loss = task.loss
    z = scores + task.offset
    if isinstance(loss, Pinball):  # its scores are logarithmic in the tails
        excess = xp.clip(xp.abs(z), loss.TAIL, loss.FARTHEST) / loss.TAIL - 1
        z = xp.clip(z, -loss.TAIL, loss.TAIL) * xp.exp(excess)
    if isinstance(loss, LogLinkLoss):
        z = xp.exp(z)
    n_targets = len(task.centre)
    z = xp.reshape(z, (-1, n_targets, loss.n_outputs // n_targets))  # (n, targets, quantiles)
    if isinstance(task.quantile, list):  # sorted so that they never cross, then in the user's order
        quantile_ranks = np.argsort(task.quantile).argsort()
        z = xp.take(xp.sort(z), xp.asarray(quantile_ranks), axis=2)
    values = z * task.scale[:, None] + task.centre[:, None]
    return {"variable": xp.reshape(values, (-1, loss.n_outputs))}
