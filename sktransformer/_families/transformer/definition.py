"""A Transformer's outputs as short, dense array code, in float64. See `Family.definition`."""

from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .architecture import Architecture
from .kernels import NORM_EPSILON
from .network import Transformer
from .weights import view

FAR_BELOW = 1e30  # subtracted where a token is padding, so that it never wins


def definition(xp: Any, member: Transformer, x: Any, real: Any) -> Any:
    arch = member.architecture
    w = view(arch, member.weights.astype(float))
    if arch.has_paper_encoding:  # each token's values, a 1, its position one-hot, and zeros
        positions = np.eye(arch.n_tokens, arch.d_model, arch.n_channels + 1)
        ones = np.eye(1, arch.d_model, arch.n_channels)
        z = xp.dot(xp.filled(x), np.eye(arch.n_channels, arch.d_model)) + (positions + ones)
    else:
        z = _embed_table(xp, member, w, x)
        real = xp.ones((1, arch.n_tokens, 1))

    attention = _softmax if arch.attention == "softmax" else _hardmax
    for_each_token = np.zeros((arch.n_tokens, 1))  # ONNX Runtime adds long vectors more quickly
    for layer in range(arch.n_layers):
        if arch.has_attention:
            z = z + attention(xp, arch, w, layer, _norm(xp, arch, z), real)
        hidden = xp.dot(_norm(xp, arch, z), w.ffn_hidden[layer])
        hidden = xp.relu(hidden + (w.ffn_hidden_bias[layer] + for_each_token))
        z = z + xp.dot(hidden, w.ffn_output[layer]) + (w.ffn_output_bias[layer] + for_each_token)

    z = _norm(xp, arch, z)
    units = _pool(xp, arch, z * real if arch.has_paper_encoding else z, real)
    units = xp.relu(xp.dot(units, w.readout_hidden) + w.readout_hidden_bias)
    for weights, bias in zip(w.readout_middle, w.readout_middle_bias, strict=True):
        units = xp.relu(xp.dot(units, weights) + bias)
    return xp.dot(units, w.readout_output) + w.readout_output_bias


def _norm(xp: Any, arch: Architecture, z: Any) -> Any:
    if not arch.layer_norm:
        return z
    return z / xp.sqrt(xp.mean(z * z, axis=2)[..., None] + NORM_EPSILON)


def _hardmax(xp: Any, arch: Architecture, w: Any, layer: int, z: Any, real: Any) -> Any:
    """The keys' weights are moved into the queries, so that the heads share one product."""
    to_query, to_key, to_value = _split(arch, w.qkv[layer])
    by_head = zip(np.hsplit(to_query, arch.n_heads), np.hsplit(to_key, arch.n_heads), strict=True)
    queries = xp.dot(z, np.hstack([query @ key.T for query, key in by_head]))
    n_queries = arch.n_tokens * arch.n_heads
    queries = xp.reshape(queries, (-1, n_queries, arch.d_model))
    scores = xp.dot(queries, xp.transposed(z))  # (n, queries, l)
    if arch.has_paper_encoding:  # a table has no padding
        scores = scores + FAR_BELOW * (real.mT - 1)

    values = xp.reshape(xp.dot(z, to_value), (-1, n_queries, arch.d_model // arch.n_heads))
    head_numbers = np.tile(np.arange(arch.n_heads), arch.n_tokens)
    winners = xp.argmax(scores, axis=-1) * arch.n_heads + head_numbers
    heads = xp.greatest(scores, axis=-1) * xp.pick(values, winners)
    heads = xp.reshape(heads, (-1, arch.n_tokens, arch.d_model))
    return heads * real if arch.has_paper_encoding else heads  # an empty row has no winner


def _softmax(xp: Any, arch: Architecture, w: Any, layer: int, z: Any, real: Any) -> Any:
    matrices = _split(arch, w.qkv[layer])
    query, key, value = (_by_head(xp, arch, xp.dot(z, matrix)) for matrix in matrices)
    scores = xp.dot(query, xp.transposed(key))
    if arch.has_paper_encoding:
        scores = scores + FAR_BELOW * (real[:, None, ...].mT - 1)
    heads = xp.dot(xp.softmax(scores / arch.d_key**0.5), value)
    joined = xp.reshape(xp.permute_dims(heads, (0, 2, 1, 3)), (-1, arch.n_tokens, arch.d_model))
    return xp.dot(joined, w.attention_output[layer])


def _split(arch: Architecture, qkv: Array) -> list[Array]:
    width = arch.n_heads * arch.d_key
    return np.hsplit(qkv, [width, 2 * width])


def _by_head(xp: Any, arch: Architecture, x: Any) -> Any:
    """From (n, l, h * width) to (n, h, l, width)."""
    split = xp.reshape(x, (-1, arch.n_tokens, arch.n_heads, x.shape[2] // arch.n_heads))
    return xp.permute_dims(split, (0, 2, 1, 3))


def _pool(xp: Any, arch: Architecture, z: Any, real: Any) -> Any:
    if arch.readout == "flatten":
        return xp.reshape(z, (-1, arch.n_tokens * arch.d_model))
    count = xp.sum(real, axis=1)
    mean = xp.sum(z, axis=1) / xp.clip(count, 1, np.inf)
    if arch.readout == "mean":
        return mean
    greatest = xp.where(count > 0, xp.greatest(z + FAR_BELOW * (real - 1), axis=1)[:, 0, :], 0.0)
    return xp.concat([mean, greatest], axis=1)


def _embed_table(xp: Any, member: Transformer, w: Any, x: Any) -> Any:
    """A token for each group of columns."""
    arch = member.architecture
    features, entries = xp.once(member.team, partial(_encode_table, xp, member), x)
    z = xp.swap(xp.dot(features, w.embedding), (-1, arch.n_tokens, arch.d_model)) + w.position
    if not arch.n_levels:
        return z
    levels = xp.rows(np.vstack([np.zeros(arch.d_model), w.levels[1:]]), entries)  # 0 is none
    levels = xp.reshape(levels, (-1, arch.n_tokens, arch.group * arch.d_model))
    if arch.group > 1:  # their sum, as a product, which ONNX Runtime does far more quickly
        levels = xp.dot(levels, np.tile(np.eye(arch.d_model), (arch.group, 1)))
    return z + levels


def _encode_table(xp: Any, member: Transformer, x: Any) -> tuple[Any, Any]:
    """(l, n, F) values, bins and gaps; and (n, l, group) rows of the levels, if it has any.

    With the tokens first, each has one product for all the rows.
    """
    arch = member.architecture
    tables = member.tables
    table = x[..., 0]
    if "columns" in tables:
        table = xp.columns(table, tables["columns"])
    slots = np.arange(arch.n_tokens * arch.group)
    places = np.minimum(slots, table.shape[1] - 1)  # the last column fills the last group
    entries = None
    if arch.n_levels:
        starts = tables["first_levels"]
        is_code = (starts[places] > 0) & (slots == places)
        by_slot = xp.columns(xp.filled(table) + starts, places) * is_code.astype(float)
        entries = xp.reshape(by_slot, (-1, arch.n_tokens, arch.group))
        table = table + np.where(starts, np.nan, 0)  # a code is no quantity
    values = table[..., None]
    parts = [xp.ramps(values, tables["bins"]) if arch.n_bins else xp.filled(values)]
    if arch.missing_flags:
        parts.append(xp.gaps(values) * np.asarray(tables.get("flagged", 1), float))
    features = xp.columns(xp.concat(parts, axis=2), places)
    features = xp.reshape(features, (-1, arch.n_tokens, arch.n_features))
    return xp.swap(features, (arch.n_tokens, -1, arch.n_features)), entries
