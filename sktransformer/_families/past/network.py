"""One query attends to its keys. Each head returns a mean of their values, for a read-out.

The backward pass is beside the forward pass. Matrices are (inputs, outputs).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .features import N_FORMS, Batch

MASKED = -1e4  # the score of a key that is not there


class Sizes(NamedTuple):
    n_query: int  # features
    n_levels: int
    n_key: int  # features
    n_values: int  # of those, that a head returns
    n_outputs: int  # C
    n_heads: int = 6
    d_query: int = 48
    d_key: int = 24
    d_readout: int = 64


class Weights(NamedTuple):
    """Views into one flat array."""

    query: Array
    query_bias: Array
    embedding: Array
    query_to_key: Array
    key: Array
    heads: Array
    readout: Array
    readout_bias: Array
    output: Array  # to a factor for each head and form, C corrections, and C log-noises
    output_bias: Array


def shapes(sizes: Sizes) -> list[tuple[int, ...]]:
    n_last = N_FORMS * sizes.n_heads + 2 * sizes.n_outputs
    return [
        (sizes.n_query, sizes.d_query),
        (sizes.d_query,),
        (sizes.n_levels, sizes.d_query),
        (sizes.d_query, sizes.d_key),
        (sizes.n_key, sizes.d_key),
        (sizes.d_key, sizes.n_heads),
        (sizes.d_query + sizes.n_heads * sizes.n_values, sizes.d_readout),
        (sizes.d_readout,),
        (sizes.d_readout, n_last),
        (n_last,),
    ]


def view(sizes: Sizes, flat: Array) -> Weights:
    ends = np.cumsum([math.prod(shape) for shape in shapes(sizes)])
    parts = np.split(flat, ends[:-1])
    return Weights(*(part.reshape(shape) for part, shape in zip(parts, shapes(sizes), strict=True)))


def initialise(sizes: Sizes, seed: int) -> Array:
    """The network starts as a plain mean of its heads' targets."""
    rng = np.random.default_rng(seed)
    flat = np.zeros(sum(map(math.prod, shapes(sizes))), np.float32)
    weights = view(sizes, flat)
    for matrix in weights.query, weights.query_to_key, weights.key, weights.heads, weights.readout:
        matrix[:] = rng.normal(0, 1 / math.sqrt(len(matrix)), matrix.shape)
    for head in range(sizes.n_heads):  # each has one form of the targets
        weights.output_bias[head * N_FORMS + head % N_FORMS] = 1
    return flat


class Tape(NamedTuple):
    query: Array  # (n, d_query)
    keys: Array  # (n, keys, d_key)
    attention: Array  # (n, heads, keys)
    inputs: Array  # (n, any) of the read-out
    hidden: Array  # (n, d_readout)
    factors: Array  # (n, heads * forms)
    targets: Array  # (n, heads * forms, C): each head's means of the targets


def forward(sizes: Sizes, weights: Weights, batch: Batch) -> tuple[Array, Array, Tape]:
    """The (n, C) relative outputs, and the logarithm of how far off each is likely to be."""
    n, n_keys, _ = batch.keys.shape
    C = sizes.n_outputs
    H = sizes.n_heads
    query = batch.query @ weights.query + weights.query_bias
    query += weights.embedding[batch.levels].sum(axis=1)
    query = np.maximum(query, 0)

    # Additive attention: each key is scored together with the query.
    keys = (batch.keys.reshape(n * n_keys, -1) @ weights.key).reshape(n, n_keys, -1)
    keys += (query @ weights.query_to_key)[:, None]
    np.maximum(keys, 0, out=keys)
    scores = (keys.reshape(n * n_keys, -1) @ weights.heads).reshape(n, n_keys, H)
    scores = np.where(batch.is_real[:, None], scores.transpose(0, 2, 1), MASKED).copy()
    attention = np.exp(scores - scores.max(axis=2, keepdims=True))
    attention /= attention.sum(axis=2, keepdims=True)
    means = attention @ batch.keys[..., : sizes.n_values]  # (n, heads, values)

    inputs = np.hstack([query, means.reshape(n, -1)])
    hidden = np.maximum(inputs @ weights.readout + weights.readout_bias, 0)
    last = hidden @ weights.output + weights.output_bias
    factors = last[:, : N_FORMS * H] / H
    targets = means[..., : N_FORMS * C].reshape(n, H * N_FORMS, C)
    out = (factors[:, None] @ targets)[:, 0] + last[:, N_FORMS * H : -C]
    return out, last[:, -C:], Tape(query, keys, attention, inputs, hidden, factors, targets)


def backward(
    sizes: Sizes,
    weights: Weights,
    grad: Weights,
    batch: Batch,
    tape: Tape,
    d_out: Array,
    d_noise: Array,
) -> None:
    """Add to ``grad`` the gradient of ``sum(d_out * out + d_noise * noise)``."""
    n, n_keys, _ = batch.keys.shape
    C = sizes.n_outputs
    H = sizes.n_heads
    d_factors = (tape.targets @ d_out[..., None])[..., 0] / H
    d_last = np.hstack([d_factors, d_out, d_noise])
    grad.output[:] += tape.hidden.T @ d_last
    grad.output_bias[:] += d_last.sum(axis=0)
    d_hidden = d_last @ weights.output.T * (tape.hidden > 0)
    grad.readout[:] += tape.inputs.T @ d_hidden
    grad.readout_bias[:] += d_hidden.sum(axis=0)
    d_inputs = d_hidden @ weights.readout.T

    d_means = d_inputs[:, sizes.d_query :].reshape(n, H, -1).copy()
    d_targets = tape.factors[..., None] * d_out[:, None]
    d_means[..., : N_FORMS * C] += d_targets.reshape(n, H, -1)
    d_scores = d_means @ batch.keys[..., : sizes.n_values].transpose(0, 2, 1).copy()
    d_scores -= (d_scores * tape.attention).sum(axis=2, keepdims=True)
    d_scores *= tape.attention * batch.is_real[:, None]
    d_scores = d_scores.transpose(0, 2, 1).reshape(n * n_keys, H)

    keys = tape.keys.reshape(n * n_keys, -1)
    grad.heads[:] += keys.T @ d_scores
    d_keys = d_scores @ weights.heads.T
    d_keys *= keys > 0
    grad.key[:] += batch.keys.reshape(n * n_keys, -1).T @ d_keys
    d_shared = np.ones(n_keys, d_keys.dtype) @ d_keys.reshape(n, n_keys, -1)
    grad.query_to_key[:] += tape.query.T @ d_shared

    d_query = d_inputs[:, : sizes.d_query] + d_shared @ weights.query_to_key.T
    d_query *= tape.query > 0
    grad.query[:] += batch.query.T @ d_query
    grad.query_bias[:] += d_query.sum(axis=0)
    cells = batch.levels[..., None] * sizes.d_query + np.arange(sizes.d_query)
    spread_out = np.broadcast_to(d_query[:, None], cells.shape)
    np.add.at(grad.embedding.reshape(-1), cells.ravel(), spread_out.ravel())
