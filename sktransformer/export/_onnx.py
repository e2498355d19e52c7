"""One ONNX graph, from raw columns to the answer."""

import datetime as dt
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from .._base import BaseMixture, fitted_model
from .._data.columns import DAY, YEAR, Column
from .._data.scaling import LIMIT, TAIL, Scaling
from .._data.targets import Classes, Labels, Task
from .._fitted import FittedModel
from .._model.losses import LogLinkLoss, Pinball
from .._optional import import_extra
from . import _definitions as define

MONTHS = np.arange("1600", "2400", dtype="M8[M]").astype("M8[D]").astype(float)  # their first days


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
    xp, fitted = import_extra("ndonnx", "onnx", "to_onnx"), fitted_model(model)
    _check_exportable(fitted)
    layout, names = fitted.transform.layout, fitted.transform.names
    length, d = layout.length, layout.token_dim
    if layout.is_table and (names or layout.columns):
        inputs, parts = {}, []
        for j, column in enumerate(layout.columns or [Column()] * layout.n_tokens):
            if column.width:
                dtype = xp.utf8 if column.kind == "categorical" else xp.float64
                inputs[names[j] if names else f"x{j}"] = cells = xp.argument(
                    shape=("n", 1), dtype=dtype
                )
                parts.append(_values(xp, column, cells))
        x = xp.concat(parts, axis=1)
    else:
        is_flat = d == 1 or "token_dim" in fitted.origin.settings
        shape = (length * d,) if is_flat else (d, length) if layout.channels_first else (length, d)
        inputs = {"X": (x := xp.argument(shape=("n", *shape), dtype=xp.float64))}
        x = x.mT if layout.channels_first and not is_flat else x
    x, real = xp.reshape(x, (-1, length, d)), xp.ones((1, length, 1))
    if not layout.is_table:  # a token is padding if it and all that follow are NaN
        counts = xp.sum(xp.astype(~xp.isnan(x), xp.float64), axis=2, keepdims=True)
        real = xp.astype(define.dot(xp, np.tri(length).T, counts) > 0, xp.float64)
    scores = define.mixture(
        xp, fitted.mixture, _standardised(xp, x, fitted.transform.scaling), real
    )
    return xp.build(inputs, _answers(xp, fitted.task, scores))


def _check_exportable(fitted: FittedModel) -> None:
    layout, names = fitted.transform.layout, fitted.transform.names
    for j in layout.columns_of("text") + layout.columns_of("sequence"):
        what = "text" if layout.columns[j].kind == "text" else "a history"
        raise ValueError(
            f"Column {names[j] if names else j!r} holds {what}, which to_onnx cannot export. Turn "
            "it into columns of numbers before fit, or serve the model from Python."
        )
    for k in np.flatnonzero(fitted.mixture.weights):
        a = fitted.mixture.networks[k].describe()
        if a["encoding"] == "window" or not (a["view"] == "table" or a["encoding"] == "fixed"):
            raise ValueError(
                f"Network {k} is of the kind {a['kind']!r} and reads a sequence, which to_onnx "
                "cannot export. Fit with structure='table' or preset='paper', or serve the model "
                "from Python."
            )


def _values(xp: Any, column: Column, cells: Any) -> Any:
    """As `Column.values`, from (n, 1) strings or doubles."""
    if column.kind == "categorical":
        spellings = {"": ""} | {level[1:]: level for level in column.levels}
        spellings |= {s: f"={s}" for s in ("True", "False", "true", "false") if s not in spellings}
        spellings |= {
            f"{level[1:]}.0": level for level in column.levels if level[1:].isdigit()
        } | spellings
        codes = [
            column.is_constant or column.coder.code(level) for level in [*spellings.values(), "=\0"]
        ]
        table = np.array(codes, float)[:, None]
        table = 1.0 * (table == np.arange(1, column.width + 1)) if column.one_hot else table
        return xp.take(
            xp.asarray(table), define.place_among(xp, cells, list(spellings))[:, 0], axis=0
        )
    if column.kind != "datetime":
        return cells
    seconds = _wall_clock(xp, cells, column.zone)
    days = xp.floor(seconds / DAY)
    turns = seconds / DAY - days, days / 7 - xp.floor(days / 7), seconds / YEAR
    waves = [xp.sin(2 * np.pi * (turn + shift)) for turn in turns for shift in (0, 0.25)]
    month = xp.sum(xp.astype(days >= MONTHS[1:-1], xp.int64), axis=1)
    first, following = (xp.take(xp.asarray(MONTHS), month + k, axis=0)[:, None] for k in (0, 1))
    cycles = xp.concat([*waves, 2 * (days - first) / (following - 1 - first) - 1], axis=1)
    return xp.concat([seconds / YEAR - 50, xp.round(cycles * 1e9) / 1e9], axis=1)[:, : column.width]


def _wall_clock(xp: Any, seconds: Any, zone: str | int | None) -> Any:
    """A named zone's changes of offset are found for the years 1970 to 2100."""
    if not isinstance(zone, str):
        return seconds + float(zone or 0)

    def offsets(times: Any) -> Any:
        found = (dt.datetime.fromtimestamp(time, ZoneInfo(zone)).utcoffset() for time in times)
        return np.array([offset.total_seconds() for offset in found if offset is not None])

    days = np.arange(0, 130 * YEAR, DAY)
    near = days[np.flatnonzero(np.diff(offsets(days)))][:, None] + np.arange(0, DAY + 1, 900)
    times = np.append([0.0, 0.0], near)
    steps = np.diff(offsets(times))
    kept = (steps != 0) | (times[1:] == 0)
    return (
        seconds
        + offsets([0])[0]
        + define.dot(xp, xp.astype(seconds >= times[1:][kept], xp.float64), steps[kept, None])
    )


def _standardised(xp: Any, x: Any, scaling: Scaling | None) -> Any:
    """As `standardise`."""
    if scaling is None:
        return x
    size = xp.abs(z := (x - scaling.centre) / scaling.scale)
    far = xp.minimum(TAIL + xp.log(1 + xp.abs(size - TAIL)), xp.asarray(LIMIT))
    if scaling.fill is not None:
        far = xp.where(xp.abs(x - scaling.fill) <= 1e-6 * np.abs(scaling.fill), np.nan, far)
    z = xp.where(size > TAIL, xp.where(z < 0, -far, far), z)
    return z if scaling.is_code is None else xp.where(xp.asarray(scaling.is_code), x, z)


def _answers(xp: Any, task: Task, scores: Any) -> dict[str, Any]:
    if isinstance(task, Labels):
        proba = 1 / (1 + xp.exp(-scores))
        return {
            "label": xp.astype(scores > 0, xp.int64),
            "probabilities": xp.astype(proba, xp.float32),
        }
    if isinstance(task, Classes):
        scores = scores * np.array([0.0, 1.0]) if len(task.classes) == 2 else scores
        classes = task.classes.astype(np.int64 if task.classes.dtype.kind in "biuf" else str)
        label = xp.take(xp.asarray(classes), xp.argmax(scores, axis=1), axis=0)
        return {"label": label, "probabilities": xp.astype(define.softmax(xp, scores), xp.float32)}
    z, loss = scores + task.offset, task.loss
    if isinstance(loss, Pinball):
        size = xp.minimum(xp.abs(z), xp.asarray(loss.FARTHEST))
        z = xp.where(
            size > loss.TAIL,
            z / xp.abs(z) * loss.TAIL * xp.exp(size / loss.TAIL - 1),
            z,
        )
    z = xp.reshape(
        xp.exp(z) if isinstance(loss, LogLinkLoss) else z,
        (-1, len(task.centre), loss.n_outputs // len(task.centre)),
    )
    if isinstance(task.quantile, list):
        z = xp.take(xp.sort(z), xp.asarray(np.argsort(task.quantile).argsort()), axis=2)
    return {
        "variable": xp.reshape(z * task.scale[:, None] + task.centre[:, None], (-1, loss.n_outputs))
    }
