"""The network, forward and backward.

The NumPy engine runs this file as it stands; the numba engine compiles it, with a compiled form of
each kernel. So it keeps to the Python that numba accepts, and leaves all arithmetic to the kernels.

A forward pass returns its result and a *tape* of what the backward pass needs. Backward passes add
to ``grad``, and may overwrite the gradient that they are given.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from . import kernels as ops
from .architecture import Architecture
from .arrays import IndexMatrix, Matrix, Row
from .batch import Batch
from .weights import Weights, shapes


class Wiring(NamedTuple):
    """An architecture in the terms that the passes need."""

    shapes: tuple  # of the `Weights`
    n_heads: int  # 0 removes attention
    d_key: int
    n_live: int  # past this column, the first layer's inputs are zero or in `Batch.levels`
    softmax: bool
    normalise: bool
    with_max: bool  # the read-out sees each slot's maximum beside its mean


class LayerTape(NamedTuple):
    z_in: Matrix  # the attention's input, normalised by z_factor
    z_factor: Row
    qkv: Matrix
    winners: IndexMatrix  # hard-max only, with their scores
    scores: Matrix
    heads: Matrix  # softmax only, with the attention weights
    attention: Row
    y_in: Matrix  # the pointwise layer's input, normalised by y_factor
    y_factor: Row
    hidden: Matrix


class Tape(NamedTuple):
    responses: Matrix  # of the filters
    tokens: Matrix  # before their embedding
    layers: list[LayerTape]
    z: Matrix  # the last layer's output, normalised by factor
    factor: Row
    slots: Matrix
    summary: Matrix
    hidden: list[Matrix]  # of the read-out


@lru_cache
def wire(a: Architecture) -> Wiring:
    n_multiplied = a.n_channels + 1 + a.n_positions * a.layer_norm  # of the fixed encoding
    return Wiring(
        shapes=tuple(shapes(a).values()),
        n_heads=0 if a.attention == "none" else a.n_heads,
        d_key=a.d_key,
        n_live=n_multiplied if a.has_paper_encoding else a.d_model,
        softmax=a.attention == "softmax",
        normalise=a.layer_norm,
        with_max=a.readout == "max",
    )


def forward(wiring: Wiring, w: Weights, batch: Batch) -> tuple[Matrix, Tape]:
    """The untruncated outputs (rows, C), and the tape."""
    no_bias = no_factor = w.filters_bias[:0]

    # Encoding. The paper's is complete in the features; the others are learned.
    responses = tokens = z = batch.features
    if w.filters.size:
        filters = w.filters
        if batch.whitening.size:  # the filters are far fewer than the windows
            filters = ops.linear(batch.whitening, filters, no_bias, False)
        responses = ops.linear(batch.features, filters, w.filters_bias, True)
        tokens = ops.pool(responses, batch.token_bounds, True)
    if w.embedding.size:
        z = ops.embed(tokens, batch.positions, w.embedding, w.position)
        ops.look_up(z, w.levels, batch.levels)

    layers, bounds = [], batch.row_bounds
    for n in range(len(w.qkv)):
        # y = z + attention(z)
        z_in, z_factor = ops.rms_norm(z) if wiring.normalise else (z, no_factor)
        y = qkv = heads = scores = z
        winners, attention = np.empty((0, 0), np.intp), no_factor
        if wiring.n_heads:
            qkv = ops.linear(z_in, w.qkv[n] if n else w.qkv[0, : wiring.n_live], no_bias, False)
            if n == 0 and not w.embedding.size:  # a one-hot position only picks a row
                ops.look_up(qkv, w.qkv[0], batch.levels)
            if wiring.softmax:
                heads, attention = ops.softmax(qkv, bounds, wiring.n_heads, wiring.d_key)
                y = ops.linear(heads, w.attention_output[n], no_bias, False)
            else:
                y, winners, scores = ops.hardmax(qkv, bounds, wiring.n_heads, wiring.d_key)
            ops.add_to(y, z)

        # z = y + W_2 relu(W_1 y + b_1) + b_2
        y_in, y_factor = ops.rms_norm(y) if wiring.normalise else (y, no_factor)
        hidden = ops.linear(y_in, w.ffn_hidden[n], w.ffn_hidden_bias[n], True)
        z = ops.linear(hidden, w.ffn_output[n], w.ffn_output_bias[n], False)
        ops.add_to(z, y)
        layers.append(
            LayerTape(
                z_in, z_factor, qkv, winners, scores, heads, attention, y_in, y_factor, hidden
            )
        )

    # Read-out. One slot per position lays the tokens end to end; a single slot pools them.
    z, factor = ops.rms_norm(z) if wiring.normalise else (z, no_factor)
    slots = ops.pool(z, batch.slot_bounds, wiring.with_max) if len(batch.slot_bounds) else z
    summary = slots.reshape(len(batch.row_bounds) - 1, len(w.readout_hidden))
    units = [ops.linear(summary, w.readout_hidden, w.readout_hidden_bias, True)]
    for n in range(len(w.readout_middle)):
        units.append(ops.linear(units[n], w.readout_middle[n], w.readout_middle_bias[n], True))
    out = ops.linear(units[-1], w.readout_output, w.readout_output_bias, False)
    return out, Tape(responses, tokens, layers, z, factor, slots, summary, units)


def backward(
    wiring: Wiring, w: Weights, grad: Weights, batch: Batch, tape: Tape, d_out: Matrix
) -> None:
    """Add to ``grad`` the gradient of ``sum(d_out * out)``."""
    no_bias = grad.filters_bias[:0]

    units = tape.hidden
    d_weight, d_bias = grad.readout_output, grad.readout_output_bias
    d_unit = ops.linear_backward(d_out, units[-1], w.readout_output, d_weight, d_bias, True)
    for n in range(len(units) - 2, -1, -1):
        d_weight, d_bias = grad.readout_middle[n], grad.readout_middle_bias[n]
        d_unit = ops.linear_backward(d_unit, units[n], w.readout_middle[n], d_weight, d_bias, True)
    d_weight, d_bias = grad.readout_hidden, grad.readout_hidden_bias
    d_summary = ops.linear_backward(d_unit, tape.summary, w.readout_hidden, d_weight, d_bias, False)
    d_z = d_summary.reshape(tape.slots.shape)
    if len(batch.slot_bounds):
        d_z = ops.pool_backward(d_z, tape.z, tape.slots, batch.slot_bounds, False)
    if wiring.normalise:
        ops.rms_norm_backward(d_z, tape.z, tape.factor)

    # d_z is the gradient of the residual stream: each sub-layer adds its share on the way down.
    for n in range(len(tape.layers) - 1, -1, -1):
        layer = tape.layers[n]
        d_weight, d_bias = grad.ffn_output[n], grad.ffn_output_bias[n]
        d_hidden = ops.linear_backward(d_z, layer.hidden, w.ffn_output[n], d_weight, d_bias, True)
        d_weight, d_bias = grad.ffn_hidden[n], grad.ffn_hidden_bias[n]
        d_in = ops.linear_backward(d_hidden, layer.y_in, w.ffn_hidden[n], d_weight, d_bias, False)
        if wiring.normalise:
            ops.rms_norm_backward(d_in, layer.y_in, layer.y_factor)
        ops.add_to(d_z, d_in)

        if wiring.n_heads:
            qkv, bounds, n_heads, d_key = layer.qkv, batch.row_bounds, wiring.n_heads, wiring.d_key
            if wiring.softmax:
                weight, d_weight = w.attention_output[n], grad.attention_output[n]
                d_heads = ops.linear_backward(d_z, layer.heads, weight, d_weight, no_bias, False)
                d_qkv = ops.softmax_backward(d_heads, qkv, layer.attention, bounds, n_heads, d_key)
            else:
                d_qkv = ops.hardmax_backward(d_z, qkv, layer.winners, layer.scores, d_key)
            if n == 0 and not w.embedding.size:  # nothing below the first layer has weights
                ops.linear_weight_backward(d_qkv, layer.z_in, grad.qkv[0, : wiring.n_live], no_bias)
                ops.look_up_backward(d_qkv, grad.qkv[0], batch.levels)
                break
            d_in = ops.linear_backward(d_qkv, layer.z_in, w.qkv[n], grad.qkv[n], no_bias, False)
            if wiring.normalise:
                ops.rms_norm_backward(d_in, layer.z_in, layer.z_factor)
            ops.add_to(d_z, d_in)

    if w.embedding.size:
        ops.embed_backward(d_z, tape.tokens, batch.positions, grad.embedding, grad.position)
        ops.look_up_backward(d_z, grad.levels, batch.levels)
    if w.filters.size:  # filters always feed one shared embedding matrix
        d_tokens = ops.linear_input_backward(d_z, tape.tokens, w.embedding[0], False)
        groups = batch.token_bounds
        d_responses = ops.pool_backward(d_tokens, tape.responses, tape.tokens, groups, True)
        d_filters = np.zeros(w.filters.shape, d_z.dtype) if batch.whitening.size else grad.filters
        ops.linear_weight_backward(d_responses, batch.features, d_filters, grad.filters_bias)
        if batch.whitening.size:
            ops.linear_weight_backward(d_filters, batch.whitening, grad.filters, no_bias)
