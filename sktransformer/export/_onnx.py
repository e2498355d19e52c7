"""One ONNX graph, from raw columns to the answer."""

import datetime as dt
from bisect import bisect
from collections import Counter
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
from ._definitions import Namespace, mixture

CALENDAR_DAYS = 146_097  # in 400 years, after which the calendar repeats
FIRST_DAYS = np.arange(-1, 4802).astype("M8[M]").astype("M8[D]").astype(float)  # from 1969-12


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
    xp, fitted = Namespace(import_extra("ndonnx", "onnx", "to_onnx")), fitted_model(model)
    _check_exportable(fitted)
    layout, names = fitted.transform.layout, fitted.transform.names
    length, d, inputs, parts = layout.length, layout.token_dim, {}, []
    if layout.is_table and (names or layout.columns):
        for j, column in enumerate(layout.columns or [Column()] * layout.n_tokens):
            if column.width:
                dtype = xp.utf8 if column.kind == "categorical" else xp.float64
                name = names[j] if names else f"x{j}"
                inputs[name] = xp.argument(shape=("n", 1), dtype=dtype)
                parts.append(_values(xp, column, inputs[name]))
        x = xp.concat(parts, axis=1)
    else:
        is_flat = d == 1 or "token_dim" in fitted.origin.settings
        shape = (length * d,) if is_flat else (d, length) if layout.channels_first else (length, d)
        inputs["X"] = x = xp.argument(shape=("n", *shape), dtype=xp.float64)
        x = x.mT if layout.channels_first and not is_flat else x
    x, real = xp.reshape(x, (-1, length, d)), xp.ones((1, length, 1))
    if not layout.is_table:  # a token is padding if it and all that follow are NaN
        counts = xp.sum(1 - xp.gaps(x), axis=2, keepdims=True)
        real = xp.clip(xp.dot(np.tri(length).T, counts), 0, 1)
    x = _standardised(xp, x, scaling) if (scaling := fitted.transform.scaling) else x
    return xp.build(inputs, _answers(xp, fitted.task, mixture(xp, fitted.mixture, x, real)))


def _check_exportable(fitted: FittedModel) -> None:
    layout, names = fitted.transform.layout, fitted.transform.names
    outputs = ["label", "probabilities"] if hasattr(fitted.task, "classes") else ["variable"]
    for name, count in Counter([*(names or ()), *outputs, ""]).items():
        if count > 1:
            raise ValueError(f"The name of column {name!r} is empty or taken. Rename and refit.")
    for j in layout.columns_of("text") + layout.columns_of("sequence"):
        what = "text" if layout.columns[j].kind == "text" else "a history"
        raise ValueError(
            f"Column {names[j] if names else j!r} holds {what}, which to_onnx cannot export. Turn "
            "it into columns of numbers before fit, or serve the model from Python."
        )
    for k in np.flatnonzero(fitted.mixture.weights).tolist():
        a = fitted.mixture.networks[k].describe()
        if a["encoding"] == "window" or not (a["view"] == "table" or a["encoding"] == "fixed"):
            raise ValueError(
                f"Network {k} is of the kind {a['kind']!r} and reads a sequence, which to_onnx "
                "cannot export. Fit with structure='table' or preset='paper', or serve from Python."
            )


def _values(xp: Namespace, column: Column, cells: Any) -> Any:
    """As `Column.values`, from (n, 1) strings or doubles."""
    if column.kind == "categorical":
        known = [level[1:] for level in column.levels]
        known += ["", "True", "False", *(f"{own[1:]}.0" for own in column.levels if own[:1] == "#")]
        cases = sorted({f(own) for own in known for f in (str, str.lower, str.upper, str.title)})
        code = column.coder.code  # of a string, or else of the number that it spells
        codes = [code(s and f"={s}") or code(f"#{s.removesuffix('.0')}") for s in cases]
        table = np.maximum([*codes, 0], column.is_constant)[:, None]  # the last is for the unseen
        table = table == np.arange(1, column.width + 1) if column.one_hot else table
        return xp.rows(table, xp.place_among(cells, cases)[:, 0])
    if column.kind != "datetime":
        return cells
    zone = column.zone
    seconds = cells + (_offsets(xp, cells, zone) if isinstance(zone, str) else float(zone or 0))
    days = xp.floor(seconds / DAY)
    turns = seconds / DAY - days, days / 7 - xp.floor(days / 7), seconds / YEAR
    waves = [xp.sin(2 * np.pi * (turn + shift)) for turn in turns for shift in (0, 0.25)]
    days = days - CALENDAR_DAYS * xp.floor(days / CALENDAR_DAYS)
    month = xp.filled(xp.floor(days * (12 * DAY / YEAR) + 0.5))  # the right one, or the one before
    month = xp.where(days < xp.rows(FIRST_DAYS, month + 1), month, month + 1)
    first, following = xp.rows(FIRST_DAYS, month), xp.rows(FIRST_DAYS, month + 1)
    cycles = xp.concat([*waves, 2 * (days - first) / (following - 1 - first) - 1], axis=1)
    return xp.concat([seconds / YEAR - 50, xp.round(cycles * 1e9) / 1e9], axis=1)[:, : column.width]


def _offsets(xp: Namespace, seconds: Any, zone: str) -> Any:
    """From UTC, in seconds. The zone's changes are found for the years 1900 to 2100."""

    def offset(time: float) -> float:
        local = (dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(0, time)).astimezone(clock)
        return (local.utcoffset() or dt.timedelta()).total_seconds()

    clock, days = ZoneInfo(zone), range(-70 * 366 * DAY, 131 * 365 * DAY, DAY)
    changes = [days[0]]
    for day in days:
        if (new := offset(day + DAY)) != offset(changes[-1]):
            changes.append(day + bisect(range(DAY), 0, key=lambda t: offset(day + t) == new))
    steps = np.diff(list(map(offset, changes)), prepend=0)[:, None]
    return xp.dot(xp.astype(seconds >= np.r_[-np.inf, changes[1:]], xp.float64), steps)


def _standardised(xp: Namespace, x: Any, scaling: Scaling) -> Any:
    """As `standardise`."""
    size = xp.abs(z := (x - scaling.centre) / scaling.scale)
    far = xp.clip(TAIL + xp.log(1 + xp.abs(size - TAIL)), 0, LIMIT)
    if scaling.fill is not None:
        far = xp.where(xp.abs(x - scaling.fill) <= 1e-6 * np.abs(scaling.fill), np.nan, far)
    z = xp.where(size > TAIL, xp.where(z < 0, -far, far), z)
    return z if scaling.is_code is None else xp.where(xp.asarray(scaling.is_code), x, z)


def _answers(xp: Namespace, task: Task, scores: Any) -> dict[str, Any]:
    if isinstance(task, Labels):
        proba = xp.astype(1 / (1 + xp.exp(-scores)), xp.float32)
        return {"label": xp.astype(scores > 0, xp.int64), "probabilities": proba}
    if isinstance(task, Classes):
        scores = scores * np.array([0.0, 1.0]) if len(task.classes) == 2 else scores
        classes = task.classes.astype(np.int64 if task.classes.dtype.kind in "biuf" else str)
        label = xp.take(xp.asarray(classes), xp.argmax(scores, axis=1), axis=0)
        return {"label": label, "probabilities": xp.astype(xp.softmax(scores), xp.float32)}
    z, loss = scores + task.offset, task.loss
    if isinstance(loss, Pinball):
        excess = xp.clip(xp.abs(z), loss.TAIL, loss.FARTHEST) / loss.TAIL - 1
        z = xp.clip(z, -loss.TAIL, loss.TAIL) * xp.exp(excess)
    z = xp.exp(z) if isinstance(loss, LogLinkLoss) else z
    z = xp.reshape(z, (-1, len(task.centre), loss.n_outputs // len(task.centre)))
    if isinstance(task.quantile, list):
        z = xp.take(xp.sort(z), xp.asarray(np.argsort(task.quantile).argsort()), axis=2)
    values = z * task.scale[:, None] + task.centre[:, None]
    return {"variable": xp.reshape(values, (-1, loss.n_outputs))}
