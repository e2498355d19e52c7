"""A table's frozen networks as short, dense array code, in float64. See `Family.definition`."""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from ..._model.domain import uncompressed_definition
from . import points
from .member import Frozen


def definition(xp: Any, member: Frozen, x: Any, real: Any) -> Any:
    table = x[..., 0]
    readout = member.readout.astype(float)
    if member.encoding == "prototypes":
        scores = xp.dot(_closeness(xp, member, table), readout[:-1]) + readout[-1]
    else:
        scores = _linear(xp, member, table, readout[:-1]) + readout[-1]
    # The link is its first value plus a ramp for each segment, of which the outer two never end.
    knots = member.link[0]
    values = member.link[1:]
    edges = np.r_[-np.inf, knots[1:-1], np.inf]
    segments = edges[:-1], edges[1:], knots[:-1], np.diff(values) / np.diff(knots)
    return xp.sum(xp.ramps(scores[..., None], segments), axis=2) + values[:, 0]


def distances(xp: Any, queries: Any, stored: Array, softening: float) -> Any:
    squares = xp.sum(queries * queries, axis=1, keepdims=True)
    extended = xp.concat([queries, 0 * squares + 1, squares], axis=1)
    return xp.sqrt(xp.dot(extended, points.as_keys(stored, softening).T))


def _linear(xp: Any, member: Frozen, table: Any, readout: Array) -> Any:
    is_code = member.tables["is_code"]
    scores = 0.0
    if not is_code.all():
        numbers = _numbers(xp, member, table)
        scores = xp.dot(numbers, readout[: numbers.shape[1]])
    if is_code.any():
        levels = member.level_scores
        places = levels.places(xp, xp.columns(table, np.flatnonzero(is_code)))
        scores = xp.sum(xp.rows(levels.scores, places), axis=1) + scores
    return scores


def _closeness(xp: Any, member: Frozen, table: Any) -> Any:
    """To each prototype."""
    tables = member.tables
    parts = [] if tables["is_code"].all() else [_numbers(xp, member, table)]
    for number, column in enumerate(np.flatnonzero(tables["is_code"]).tolist()):
        vectors = tables[f"levels {number}"]
        codes = table[:, column]
        parts.append(xp.rows(vectors, xp.where(codes < len(vectors), codes, 0.0)))  # or a later one
    queries = xp.concat(parts, axis=1) * tables["metric"]
    stored = points.coordinates(tables, tables["prototypes"]) * tables["metric"]
    return xp.exp(-distances(xp, queries, stored, points.SOFTENING))


def _numbers(xp: Any, member: Frozen, table: Any) -> Any:
    tables = member.tables
    values = xp.columns(table, np.flatnonzero(~tables["is_code"]))
    if member.encoding == "line":
        values = uncompressed_definition(xp, values, float(tables["tail"]))
        known = xp.filled((values - tables["centre"]) * tables["gain"])
    else:
        z = xp.clip((values - tables["centre"]) * tables["gain"], -1e6, 1e6)
        squashed = z / xp.sqrt(1 + z * z / points.SQUASH**2)
        ramps = xp.ramps(xp.columns(values, tables["ramp_columns"]), tables["ramps"])
        gain = points.RAMP_GAIN if tables["ramps"].size else 1.0
        known = xp.filled(xp.concat([squashed, ramps], axis=1)) * gain
    return xp.concat([known, xp.gaps(xp.columns(values, tables["flagged"]))], axis=1)
