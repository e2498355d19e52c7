"""A table's frozen networks as short, dense array code, in float64. See `Family.definition`."""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from ..._model.domain import uncompressed_definition
from . import points
from .member import Frozen


def definition(xp: Any, member: Frozen, x: Any, real: Any) -> Any:
    tables = member.tables
    features = _coordinates(xp, member, x[..., 0])
    if member.encoding == "prototypes":
        stored = points.coordinates(tables, tables["prototypes"]) * tables["metric"]
        features = xp.exp(-distances(xp, features * tables["metric"], stored, points.SOFTENING))
    readout = member.readout.astype(float)
    scores = xp.dot(features, readout[:-1]) + readout[-1]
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


def _coordinates(xp: Any, member: Frozen, table: Any) -> Any:
    tables = member.tables
    is_code = tables["is_code"]
    parts = []
    if not is_code.all():
        values = xp.columns(table, np.flatnonzero(~is_code))
        if member.encoding == "line":
            values = uncompressed_definition(xp, values, float(tables["tail"]))
            parts.append(xp.filled((values - tables["centre"]) * tables["gain"]))
        else:
            z = xp.clip((values - tables["centre"]) * tables["gain"], -1e6, 1e6)
            squashed = z / xp.sqrt(1 + z * z / points.SQUASH**2)
            ramps = xp.ramps(xp.columns(values, tables["ramp_columns"]), tables["ramps"])
            gain = points.RAMP_GAIN if tables["ramps"].size else 1.0
            parts.append(xp.filled(xp.concat([squashed, ramps], axis=1)) * gain)
        parts.append(xp.gaps(xp.columns(values, tables["flagged"])))
    for number, column in enumerate(np.flatnonzero(is_code).tolist()):
        vectors = tables[f"levels {number}"]
        codes = table[:, column]
        parts.append(xp.rows(vectors, xp.where(codes < len(vectors), codes, 0.0)))  # or a later one
    return xp.concat(parts, axis=1)
