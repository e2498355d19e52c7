"""Each family's outputs as short, dense array code, in float64.

``xp`` is an array API namespace. On NumPy this is what the tests hold the engines to, and ndonnx
traces the same code into a graph. Rows are (n, l, d), and ``real`` is (n, l, 1): 0 on padding.
"""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._model.features import points
from .._model.losses import SMOOTHING
from .._model.mixture import Mixture
from .._model.rows import attention, lookup
from .._model.transformer.kernels import NORM_EPSILON
from .._model.transformer.weights import view
from .._optional import import_extra


def mixture(xp: Any, model: Mixture, x: Any, real: Any) -> Any:
    """f, as (n, C)."""
    total = 0.0
    for k in np.flatnonzero(model.weights):
        member, seen, trend = model.networks[k].materialised(), x, 0.0
        if domain := member.domain:
            seen = _clip(xp, x, domain.low[:, None], domain.high[:, None])
            excess = _filled(xp, x - seen)[..., 0]
            trend = dot(xp, -_relu(xp, -excess), domain.slopes[0]) + dot(
                xp, _relu(xp, excess), domain.slopes[1]
            )
        out = FAMILIES[member.family](xp, member, seen, real) + trend
        total = total + float(model.weights[k]) * _clip(xp, out, -model.beta, model.beta)
    return total


def transformer(xp: Any, member: Any, x: Any, real: Any) -> Any:
    a = member.architecture
    w, h, edge = view(a, member.weights.astype(float)), a.n_heads, a.n_heads * a.d_key
    if a.has_paper_encoding:  # each token's values, a 1, its position one-hot, and zeros
        rest = np.eye(a.n_tokens, a.d_model, a.n_channels + 1) + np.eye(1, a.d_model, a.n_channels)
        z = dot(xp, _filled(xp, x), np.eye(a.n_channels, a.d_model)) + rest
    else:
        z, real = _embed_table(xp, member, x[..., 0]), xp.ones((1, a.n_tokens, 1))

    def normalised(z: Any) -> Any:
        return (
            z / xp.sqrt(xp.mean(z * z, axis=-1, keepdims=True) + NORM_EPSILON)
            if a.layer_norm
            else z
        )

    def heads(z: Any, weights: Array) -> Any:
        """(n, h, l, width)."""
        return dot(xp, z[:, None, ...], np.stack(np.split(weights, h, axis=1)))

    for n in range(a.n_layers):
        if a.has_attention:
            query, key, value = (
                heads(normalised(z), part) for part in np.split(w.qkv[n], [edge, 2 * edge], 1)
            )
            scores = dot(xp, query, key.mT)
            allowed = scores + 1e30 * (real[:, None, ...].mT - 1)
            if a.attention == "softmax":
                found = dot(xp, softmax(xp, allowed / a.d_key**0.5), value)
            else:
                is_best = xp.argmax(allowed, axis=-1, keepdims=True) == np.arange(a.n_tokens)
                found = dot(xp, xp.where(is_best, scores, 0.0), value)
            found = xp.reshape(xp.permute_dims(found, (0, 2, 1, 3)), (-1, a.n_tokens, a.d_model))
            z = z + (dot(xp, found, w.attention_output[n]) if a.attention == "softmax" else found)
        hidden = _relu(xp, dot(xp, normalised(z), w.ffn_hidden[n]) + w.ffn_hidden_bias[n])
        z = z + dot(xp, hidden, w.ffn_output[n]) + w.ffn_output_bias[n]
    z, count = normalised(z) * real, xp.sum(real, axis=1)
    units = xp.reshape(z, (-1, a.n_tokens * a.d_model))
    if a.readout != "flatten":
        pooled = [
            xp.sum(z, axis=1) / xp.maximum(count, xp.asarray(1.0)),
            xp.where(count > 0, xp.max(z + 1e30 * (real - 1), axis=1), 0.0),
        ]
        units = xp.concat(pooled[: 1 + (a.readout == "max")], axis=1)
    for weights, bias in zip(
        [w.readout_hidden, *w.readout_middle],
        [w.readout_hidden_bias, *w.readout_middle_bias],
        strict=True,
    ):
        units = _relu(xp, dot(xp, units, weights) + bias)
    return dot(xp, units, w.readout_output) + w.readout_output_bias


def _embed_table(xp: Any, member: Any, table: Any) -> Any:
    """A token for each group of columns, from their values, bins, gaps and levels."""
    a, tables = member.architecture, member.tables
    w, z = view(a, member.weights.astype(float)), 0.0
    table = _columns(xp, table, tables["columns"]) if "columns" in tables else table
    if a.n_levels:
        starts = tables["first_levels"]
        owners = np.arange(a.n_tokens)[:, None] == np.flatnonzero(starts) // a.group
        codes = _columns(xp, _filled(xp, table), np.flatnonzero(starts)) + starts[starts > 0]
        z = dot(xp, 1.0 * owners, _rows(xp, w.levels, codes, owners.shape[1]))
        table = table + np.where(starts, np.nan, 0)
    features = table[..., None]
    if a.n_bins:
        low, high, centre, slope = tables["bins"].astype(float)
        features = (_clip(xp, features, low, high) - centre) * slope
    features = _filled(xp, features)
    if a.missing_flags:
        flags = xp.astype(xp.isnan(table[..., None]), xp.float64) * tables.get(
            "flagged", np.ones(1)
        ).astype(float)
        features = xp.concat([features, flags], axis=2)
    places = np.minimum(np.arange(a.n_tokens * a.group), table.shape[1] - 1)
    features = xp.reshape(_columns(xp, features, places), (-1, a.n_tokens, 1, a.n_features))
    return (dot(xp, features, w.embedding))[:, :, 0, :] + w.position + z


def frozen(xp: Any, member: Any, x: Any, real: Any) -> Any:
    tables, is_code = member.tables, member.tables["is_code"]
    numbers, (low, high, centre, slope) = np.flatnonzero(~is_code), tables["ramps"]
    parts = [
        _rows(
            xp,
            np.pad(own := tables[f"levels {i}"], ((0, 1), (0, 0))),
            _clip(xp, x[:, int(j), 0], 0, len(own)),
        )
        for i, j in enumerate(np.flatnonzero(is_code))
    ]
    if numbers.size:
        values = _columns(xp, x[..., 0], numbers)
        z = _clip(xp, (values - tables["centre"]) * tables["gain"], -1e6, 1e6)
        ramps = (
            _clip(xp, _columns(xp, values, tables["ramp_columns"]), low, high) - centre
        ) * slope
        z = _filled(xp, xp.concat([z / xp.sqrt(1 + z * z / points.SQUASH**2), ramps], axis=1))
        flags = xp.astype(xp.isnan(_columns(xp, values, tables["flagged"])), xp.float64)
        parts = [z * (points.RAMP_GAIN if len(low) else 1.0), flags, *parts]
    features = xp.concat(parts, axis=1)
    if member.encoding == "prototypes":
        stored = points.coordinates(tables, tables["prototypes"]) * tables["metric"]
        features = xp.exp(-_distances(xp, features * tables["metric"], stored, points.SOFTENING))
    readout, knots, values = member.readout.astype(float), member.link[0], member.link[1:]
    scores = (dot(xp, features, readout[:-1]) + readout[-1])[..., None]
    # The link is its first value plus a ramp for each segment, of which the outer two never end.
    ramps = (
        _clip(xp, scores, np.append(-np.inf, knots[1:-1]), np.append(knots[1:-1], np.inf))
        - knots[:-1]
    )
    return xp.sum(ramps * (np.diff(values) / np.diff(knots)), axis=2) + values[:, 0]


def row_attention(xp: Any, member: Any, x: Any, real: Any) -> Any:
    queries = transformer(xp, member.encoder, x, real)
    sums = dot(
        xp,
        softmax(xp, -_distances(xp, queries, member.points.astype(float), attention.SOFTENING)),
        member.values.astype(float),
    )
    out = sums[:, :-1] / sums[:, -1:]
    if member.link != "identity":
        out = xp.log((out + SMOOTHING) / (1 + SMOOTHING - out if member.link == "logit" else 1.0))
    return member.gain * out + member.bias


def level_attention(xp: Any, member: Any, x: Any, real: Any) -> Any:
    found, width = _look_up(xp, member, x, member.entries), member.entries.shape[1] // 2
    own, total = found[:, member.n_plain :, :], xp.sum(found[..., width:-1], axis=1)
    means = xp.reshape(own[..., :width], (-1, (member.factors.shape[1] - member.n_plain) * width))
    table = xp.concat([_columns(xp, x[..., 0], member.kept), total, means, own[..., -1]], axis=1)
    return transformer(xp, member.encoder, table[..., None], real)


def _look_up(xp: Any, member: Any, x: Any, values: Array) -> Any:
    coarse = _clip(
        xp, xp.floor(x[..., 0] * lookup.RESOLUTION + lookup.SHIFT), -lookup.LARGEST, lookup.LARGEST
    )
    integers = xp.astype(xp.where(xp.isnan(coarse), float(lookup.GAP), coarse), xp.int64)
    keys = dot(xp, integers, member.factors[:-1]) + member.factors[-1]
    return _rows(xp, values, place_among(xp, keys, member.keys.tolist()), member.factors.shape[1])


FAMILIES = {
    "transformer": transformer,
    "frozen": frozen,
    "rows": row_attention,
    "levels": level_attention,
    "repeats": lambda xp, member, x, real: _look_up(xp, member, x, member.corrections)[:, 0, :],
    "constant": lambda xp, member, x, real: 0 * _filled(xp, x[:, 0, :1]) + member.scores,
}


def dot(xp: Any, a: Any, b: Any) -> Any:
    """``a @ b``. That of ndonnx would guard each product against empty arrays, and be slow."""
    if xp is np:
        return a @ b
    operators = import_extra("spox.opset.ai.onnx.v21", "onnx", "to_onnx")
    return xp.asarray(operators.matmul(*(xp.asarray(part).unwrap_spox() for part in (a, b))))


def place_among(xp: Any, values: Any, known: list) -> Any:
    """``len(known)`` for any other value."""
    places = {value: place for place, value in enumerate(known)}
    if xp is np:
        return np.vectorize(lambda value: places.get(value, len(known)))(values)
    return (
        xp.extensions.static_map(values, places, len(known))
        if known
        else xp.zeros_like(values, dtype=xp.int64)
    )


def softmax(xp: Any, scores: Any) -> Any:
    weights = xp.exp(scores - xp.max(scores, axis=-1, keepdims=True))
    return weights / xp.sum(weights, axis=-1, keepdims=True)


def _distances(xp: Any, queries: Any, stored: Array, softening: float) -> Any:
    squares = xp.sum(queries * queries, axis=1, keepdims=True) + (
        np.square(stored).sum(axis=1) + softening
    )
    return xp.sqrt(squares - 2 * (dot(xp, queries, stored.T)))


def _rows(xp: Any, table: Array, places: Any, count: int = 0) -> Any:
    """``places`` is (n,), or (n, count)."""
    found = xp.take(xp.asarray(table), xp.reshape(xp.astype(places, xp.int64), (-1,)), axis=0)
    return xp.reshape(xp.astype(found, xp.float64), (-1, *[count][:count], table.shape[1]))


def _columns(xp: Any, x: Any, places: Array) -> Any:
    return xp.take(x, xp.asarray(places.astype(np.int64)), axis=1)


def _clip(xp: Any, x: Any, low: Any, high: Any) -> Any:
    """NaN stays NaN."""
    low, high = (xp.asarray(np.asarray(limit, float)) for limit in (low, high))
    return xp.where(x < low, low, xp.where(x > high, high, x))


def _relu(xp: Any, x: Any) -> Any:
    return xp.maximum(x, xp.asarray(0.0))


def _filled(xp: Any, x: Any) -> Any:
    return xp.where(xp.isnan(x), 0.0, x)
