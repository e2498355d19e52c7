"""Each family's outputs as short, dense array code, in float64.

On NumPy this is what the tests hold the engines to, and ndonnx traces the same code into a graph.
Rows ``x`` are (n, l, d), and ``real`` is (n, l, 1): 0 on padding.
"""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._families.levels import member as lookup
from .._families.neighbours import member as attention
from .._families.ridge import points
from .._families.transformer.kernels import NORM_EPSILON
from .._families.transformer.weights import view
from .._model.losses import SMOOTHING
from .._model.mixture import Mixture
from .._optional import import_extra


class Namespace:
    """NumPy or ndonnx, as an array API namespace with a few further operations."""

    def __init__(self, library: Any) -> None:
        self._library = library

    def __getattr__(self, name: str) -> Any:
        return getattr(self._library, name)

    def _operator(self, name: str, *arrays: Any) -> Any:
        """One of ONNX. The versions of ndonnx would guard against empty arrays, and be slow."""
        operator = getattr(import_extra("spox.opset.ai.onnx.v21", "onnx", "to_onnx"), name)
        return self.asarray(operator(*(self.asarray(own).unwrap_spox() for own in arrays)))

    def dot(self, a: Any, b: Any) -> Any:
        return a @ b if self._library is np else self._operator("matmul", a, b)

    def rows(self, table: Array, places: Any) -> Any:
        """``table[places]``."""
        pair = table.astype(float), self.astype(places, self.int64)
        return np.take(*pair, axis=0) if self._library is np else self._operator("gather", *pair)

    def columns(self, x: Any, places: Array) -> Any:
        return self.take(x, self.asarray(places.astype(np.int64)), axis=1)

    def place_among(self, values: Any, known: list) -> Any:
        """``len(known)`` for any other value."""
        places = {value: place for place, value in enumerate(known)}
        if self._library is np:
            return np.vectorize(lambda value: places.get(value, len(known)))(values)
        return self.extensions.static_map(values, places or {0: 0}, len(known))

    def clip(self, x: Any, low: Any, high: Any) -> Any:
        """NaN stays NaN."""
        low, high = (self.asarray(np.asarray(limit, float)) for limit in (low, high))
        return self.where(x < low, low, self.where(x > high, high, x))

    def relu(self, x: Any) -> Any:
        return self.maximum(x, self.asarray(0.0))

    def softmax(self, scores: Any) -> Any:
        weights = self.exp(scores - self.max(scores, axis=-1, keepdims=True))
        return weights / self.sum(weights, axis=-1, keepdims=True)

    def gaps(self, x: Any) -> Any:
        return self.astype(self.isnan(x), self.float64)

    def filled(self, x: Any, value: float = 0) -> Any:
        return self.where(self.isnan(x), float(value), x)


def mixture(xp: Namespace, model: Mixture, x: Any, real: Any) -> Any:
    """f, as (n, C)."""
    total = 0 * xp.filled(x[:, 0, :1]) + np.zeros(model.n_outputs)
    for k in np.flatnonzero(model.weights).tolist():
        member, seen, trend = model.networks[k].materialised(), x, 0.0
        if domain := member.domain:
            seen = xp.clip(x, domain.low[:, None], domain.high[:, None])
            excess, (below, above) = xp.filled(x - seen)[..., 0], domain.slopes
            trend = xp.dot(xp.relu(excess), above) - xp.dot(xp.relu(-excess), below)
        out = FAMILIES[member.family](xp, member, seen, real) + trend
        total = total + float(model.weights[k]) * xp.clip(out, -model.beta, model.beta)
    return total


def transformer(xp: Namespace, member: Any, x: Any, real: Any) -> Any:
    a = member.architecture
    w, edges = view(a, member.weights.astype(float)), a.n_heads * a.d_key * np.arange(1, 3)
    if a.has_paper_encoding:  # each token's values, a 1, its position one-hot, and zeros
        rest = np.eye(a.n_tokens, a.d_model, a.n_channels + 1) + np.eye(1, a.d_model, a.n_channels)
        z = xp.dot(xp.filled(x), np.eye(a.n_channels, a.d_model)) + rest
    else:
        z, real = _embed_table(xp, member, w, x[..., 0]), xp.ones((1, a.n_tokens, 1))

    def norm(z: Any) -> Any:
        return z / xp.sqrt(xp.mean(z * z, axis=2)[..., None] + NORM_EPSILON) if a.layer_norm else z

    for n in range(a.n_layers):
        if a.has_attention:
            by_head = (np.stack(np.hsplit(own, a.n_heads)) for own in np.hsplit(w.qkv[n], edges))
            tokens = norm(z)[:, None, ...]
            query, key, value = (xp.dot(tokens, own) for own in by_head)  # (n, h, l, width)
            scores = xp.dot(query, key.mT)
            allowed = scores + 1e30 * (real[:, None, ...].mT - 1)
            if a.attention == "softmax":
                found = xp.dot(xp.softmax(allowed / a.d_key**0.5), value)
            else:
                is_best = xp.argmax(allowed, axis=-1, keepdims=True) == np.arange(a.n_tokens)
                found = xp.dot(xp.where(is_best, scores, 0.0), value)
            found = xp.reshape(xp.permute_dims(found, (0, 2, 1, 3)), (-1, a.n_tokens, a.d_model))
            z = z + (xp.dot(found, w.attention_output[n]) if a.attention == "softmax" else found)
        hidden = xp.relu(xp.dot(norm(z), w.ffn_hidden[n]) + w.ffn_hidden_bias[n])
        z = z + xp.dot(hidden, w.ffn_output[n]) + w.ffn_output_bias[n]
    z, count = norm(z) * real, xp.sum(real, axis=1)
    if a.readout == "flatten":
        units = xp.reshape(z, (-1, a.n_tokens * a.d_model))
    else:
        mean = xp.sum(z, axis=1) / xp.clip(count, 1, np.inf)
        greatest = xp.where(count > 0, xp.max(z + 1e30 * (real - 1), axis=1), 0.0)
        units = xp.concat([mean, greatest], axis=1) if a.readout == "max" else mean
    units = xp.relu(xp.dot(units, w.readout_hidden) + w.readout_hidden_bias)
    for weights, bias in zip(w.readout_middle, w.readout_middle_bias, strict=True):
        units = xp.relu(xp.dot(units, weights) + bias)
    return xp.dot(units, w.readout_output) + w.readout_output_bias


def _embed_table(xp: Namespace, member: Any, w: Any, table: Any) -> Any:
    """A token for each group of columns, from their values, bins, gaps and levels."""
    a, tables, z = member.architecture, member.tables, w.position
    table = xp.columns(table, tables["columns"]) if "columns" in tables else table
    if a.n_levels:
        starts, coded = tables["first_levels"], np.flatnonzero(tables["first_levels"])
        levels = xp.rows(w.levels, xp.columns(xp.filled(table), coded) + starts[coded])
        z = xp.dot(1.0 * (np.arange(a.n_tokens)[:, None] == coded // a.group), levels) + z
        table = table + np.where(starts, np.nan, 0)
    ramps = _ramps(xp, table[..., None], tables["bins"]) if a.n_bins else table[..., None]
    flags = xp.gaps(table[..., None]) * (1.0 * tables.get("flagged", 1))
    features = xp.concat([xp.filled(ramps)] + [flags] * a.missing_flags, axis=2)
    places = np.minimum(np.arange(a.n_tokens * a.group), table.shape[1] - 1)
    features = xp.reshape(xp.columns(features, places), (-1, a.n_tokens, 1, a.n_features))
    return xp.dot(features, w.embedding)[:, :, 0, :] + z


def frozen(xp: Namespace, member: Any, x: Any, real: Any) -> Any:
    tables, is_code, parts = member.tables, member.tables["is_code"], []
    if not is_code.all():
        values = xp.columns(x[..., 0], np.flatnonzero(~is_code))
        z = xp.clip((values - tables["centre"]) * tables["gain"], -1e6, 1e6)
        ramps = _ramps(xp, xp.columns(values, tables["ramp_columns"]), tables["ramps"])
        z = xp.filled(xp.concat([z / xp.sqrt(1 + z * z / points.SQUASH**2), ramps], axis=1))
        flags = xp.gaps(xp.columns(values, tables["flagged"]))
        parts += [z * (points.RAMP_GAIN if tables["ramps"].size else 1.0), flags]
    for i, j in enumerate(np.flatnonzero(is_code).tolist()):  # a later level counts as code 0
        vectors = tables[f"levels {i}"]
        parts.append(xp.rows(vectors, xp.where(x[:, j, 0] < len(vectors), x[:, j, 0], 0.0)))
    features = xp.concat(parts, axis=1)
    if member.encoding == "prototypes":
        stored = points.coordinates(tables, tables["prototypes"]) * tables["metric"]
        features = xp.exp(-_distances(xp, features * tables["metric"], stored, points.SOFTENING))
    readout, knots, values = member.readout.astype(float), member.link[0], member.link[1:]
    scores = xp.dot(features, readout[:-1]) + readout[-1]
    # The link is its first value plus a ramp for each segment, of which the outer two never end.
    edges = np.r_[-np.inf, knots[1:-1], np.inf]
    segments = edges[:-1], edges[1:], knots[:-1], np.diff(values) / np.diff(knots)
    return xp.sum(_ramps(xp, scores[..., None], segments), axis=2) + values[:, 0]


def row_attention(xp: Namespace, member: Any, x: Any, real: Any) -> Any:
    queries = transformer(xp, member.encoder, x, real)
    distances = _distances(xp, queries, member.points.astype(float), attention.SOFTENING)
    sums = xp.dot(xp.softmax(-distances), member.values.astype(float))
    out = sums[:, :-1] / sums[:, -1:]
    if member.link != "identity":
        out = xp.log((out + SMOOTHING) / (1 + SMOOTHING - out if member.link == "logit" else 1.0))
    return member.gain * out + member.bias


def level_attention(xp: Namespace, member: Any, x: Any, real: Any) -> Any:
    found, width = _look_up(xp, member, x, member.entries), member.entries.shape[1] // 2
    own, total = found[:, member.n_plain :, :], xp.sum(found[..., width:-1], axis=1)
    means = xp.reshape(own[..., :width], (-1, (member.factors.shape[1] - member.n_plain) * width))
    table = xp.concat([xp.columns(x[..., 0], member.kept), total, means, own[..., -1]], axis=1)
    return transformer(xp, member.encoder, table[..., None], real)


FAMILIES = {
    "transformer": transformer,
    "frozen": frozen,
    "rows": row_attention,
    "levels": level_attention,
    "repeats": lambda xp, member, x, real: _look_up(xp, member, x, member.corrections)[:, 0, :],
    "constant": lambda xp, member, x, real: xp.asarray(member.scores.astype(float)),
}


def _look_up(xp: Namespace, member: Any, x: Any, values: Array) -> Any:
    coarse = xp.floor(x[..., 0] * lookup.RESOLUTION + lookup.SHIFT)
    coarse = xp.filled(xp.clip(coarse, -lookup.LARGEST, lookup.LARGEST), lookup.GAP)
    keys = xp.dot(xp.astype(coarse, xp.int64), member.factors[:-1]) + member.factors[-1]
    return xp.rows(values, xp.place_among(keys, member.keys.tolist()))


def _ramps(xp: Namespace, x: Any, ramps: Any) -> Any:
    low, high, centre, slope = (np.asarray(own, float) for own in ramps)
    return (xp.clip(x, low, high) - centre) * slope


def _distances(xp: Namespace, queries: Any, stored: Array, softening: float) -> Any:
    squares = xp.sum(queries * queries, axis=1, keepdims=True)
    extended = xp.concat([queries, 0 * squares + 1, squares], axis=1)
    return xp.sqrt(xp.dot(extended, points.as_keys(stored, softening).T))
