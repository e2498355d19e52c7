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
    softmax: bool  # in place of hard-max
    normalise: bool  # the input of each sub-layer, and of the read-out
    with_max: bool  # the read-out sees each slot's maximum beside its mean


class LayerTape(NamedTuple):
    """What one layer's backward pass needs. A field that is not in use holds a placeholder."""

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
    """What the network's backward pass needs."""

    responses: Matrix  # of the filters
    tokens: Matrix  # before their embedding
    layers: list[LayerTape]
    z: Matrix  # the last layer's output, normalised by factor
    factor: Row
    slots: Matrix  # z, pooled into (rows * n_slots, width)
    summary: Matrix  # the same, with one row for each row of the batch
    hidden: list[Matrix]  # of the read-out


@lru_cache
def wire(arch: Architecture) -> Wiring:
    if not arch.has_paper_encoding:
        n_live = arch.d_model
    elif arch.layer_norm:  # which scales the one-hot position, so that it must be multiplied too
        n_live = arch.n_channels + 1 + arch.n_positions
    else:
        n_live = arch.n_channels + 1
    return Wiring(
        shapes=tuple(shapes(arch).values()),
        n_heads=0 if arch.attention == "none" else arch.n_heads,
        d_key=arch.d_key,
        n_live=n_live,
        softmax=arch.attention == "softmax",
        normalise=arch.layer_norm,
        with_max=arch.readout == "max",
    )


def forward(wiring: Wiring, w: Weights, batch: Batch) -> tuple[Matrix, Tape]:
    """The untruncated outputs (rows, C), and the tape."""
    no_bias = w.filters_bias[:0]
    no_factor = no_bias

    # Encoding. The paper's is complete in the features; the others are learned.
    responses = batch.features
    tokens = batch.features
    z = batch.features
    if w.filters.size:
        filters = w.filters
        if batch.whitening.size:  # the filters are far fewer than the windows
            filters = ops.linear(batch.whitening, filters, no_bias, False)
        responses = ops.linear(batch.features, filters, w.filters_bias, True)
        tokens = ops.pool(responses, batch.token_bounds, True)
    if w.embedding.size:
        z = ops.embed(tokens, batch.positions, w.embedding, w.position)
        ops.look_up(z, w.levels, batch.levels)

    layers = []
    for n in range(len(w.qkv)):
        z, layer = layer_forward(wiring, w, batch, n, z)
        layers.append(layer)

    # Read-out. One slot per position lays the tokens end to end; a single slot pools them.
    z, factor = ops.rms_norm(z) if wiring.normalise else (z, no_factor)
    slots = ops.pool(z, batch.slot_bounds, wiring.with_max) if len(batch.slot_bounds) else z
    summary = slots.reshape(len(batch.row_bounds) - 1, len(w.readout_hidden))
    hidden = [ops.linear(summary, w.readout_hidden, w.readout_hidden_bias, True)]
    for n in range(len(w.readout_middle)):
        hidden.append(ops.linear(hidden[n], w.readout_middle[n], w.readout_middle_bias[n], True))
    out = ops.linear(hidden[-1], w.readout_output, w.readout_output_bias, False)
    return out, Tape(responses, tokens, layers, z, factor, slots, summary, hidden)


def layer_forward(
    wiring: Wiring, w: Weights, batch: Batch, n: int, z: Matrix
) -> tuple[Matrix, LayerTape]:
    """The (T, D) tokens after layer n, and its tape."""
    no_bias = w.filters_bias[:0]
    no_factor = no_bias

    # Placeholders, since compiled code needs every field of the tape to have its type.
    qkv = z
    winners = np.empty((0, 0), np.intp)
    scores = z
    heads = z
    attention = no_factor

    # y = z + attention(z)
    z_in, z_factor = ops.rms_norm(z) if wiring.normalise else (z, no_factor)
    y = z
    if wiring.n_heads:
        qkv_weight = w.qkv[0, : wiring.n_live] if n == 0 else w.qkv[n]
        qkv = ops.linear(z_in, qkv_weight, no_bias, False)
        if n == 0 and not w.embedding.size:  # a one-hot position only picks a row
            ops.look_up(qkv, w.qkv[0], batch.levels)
        if wiring.softmax:
            heads, attention = ops.softmax(qkv, batch.row_bounds, wiring.n_heads, wiring.d_key)
            y = ops.linear(heads, w.attention_output[n], no_bias, False)
        else:
            y, winners, scores = ops.hardmax(qkv, batch.row_bounds, wiring.n_heads, wiring.d_key)
        ops.add_to(y, z)

    # out = y + W_2 relu(W_1 y + b_1) + b_2
    y_in, y_factor = ops.rms_norm(y) if wiring.normalise else (y, no_factor)
    hidden = ops.linear(y_in, w.ffn_hidden[n], w.ffn_hidden_bias[n], True)
    out = ops.linear(hidden, w.ffn_output[n], w.ffn_output_bias[n], False)
    ops.add_to(out, y)
    tape = LayerTape(z_in, z_factor, qkv, winners, scores, heads, attention, y_in, y_factor, hidden)
    return out, tape


def backward(
    wiring: Wiring, w: Weights, grad: Weights, batch: Batch, tape: Tape, d_out: Matrix
) -> None:
    """Add to ``grad`` the gradient of ``sum(d_out * out)``."""
    # Read-out.
    hidden = tape.hidden
    d_hidden = ops.linear_backward(
        d_out, hidden[-1], w.readout_output, grad.readout_output, grad.readout_output_bias, True
    )
    for n in range(len(w.readout_middle) - 1, -1, -1):
        d_weight = grad.readout_middle[n]
        d_bias = grad.readout_middle_bias[n]
        d_hidden = ops.linear_backward(
            d_hidden, hidden[n], w.readout_middle[n], d_weight, d_bias, True
        )
    d_summary = ops.linear_backward(
        d_hidden,
        tape.summary,
        w.readout_hidden,
        grad.readout_hidden,
        grad.readout_hidden_bias,
        False,
    )
    d_z = d_summary.reshape(tape.slots.shape)
    if len(batch.slot_bounds):
        d_z = ops.pool_backward(d_z, tape.z, tape.slots, batch.slot_bounds, False)
    if wiring.normalise:
        ops.rms_norm_backward(d_z, tape.z, tape.factor)

    for n in range(len(tape.layers) - 1, -1, -1):
        layer_backward(wiring, w, grad, batch, n, tape.layers[n], d_z)

    # Encoding.
    if w.embedding.size:
        ops.embed_backward(d_z, tape.tokens, batch.positions, grad.embedding, grad.position)
        ops.look_up_backward(d_z, grad.levels, batch.levels)
    if w.filters.size:  # filters always feed one shared embedding matrix
        d_tokens = ops.linear_input_backward(d_z, tape.tokens, w.embedding[0], False)
        d_responses = ops.pool_backward(
            d_tokens, tape.responses, tape.tokens, batch.token_bounds, True
        )
        # With whitening, the gradient is first that of the whitened filters.
        d_filters = np.zeros(w.filters.shape, d_z.dtype) if batch.whitening.size else grad.filters
        ops.linear_weight_backward(d_responses, batch.features, d_filters, grad.filters_bias)
        if batch.whitening.size:
            no_bias = grad.filters_bias[:0]
            ops.linear_weight_backward(d_filters, batch.whitening, grad.filters, no_bias)


def layer_backward(
    wiring: Wiring, w: Weights, grad: Weights, batch: Batch, n: int, tape: LayerTape, d_z: Matrix
) -> None:
    """Go back through layer n. Each sub-layer adds its share to the tokens' gradient ``d_z``."""
    no_bias = grad.filters_bias[:0]

    # The pointwise layer.
    d_hidden = ops.linear_backward(
        d_z, tape.hidden, w.ffn_output[n], grad.ffn_output[n], grad.ffn_output_bias[n], True
    )
    d_y_in = ops.linear_backward(
        d_hidden, tape.y_in, w.ffn_hidden[n], grad.ffn_hidden[n], grad.ffn_hidden_bias[n], False
    )
    if wiring.normalise:
        ops.rms_norm_backward(d_y_in, tape.y_in, tape.y_factor)
    ops.add_to(d_z, d_y_in)

    # Attention.
    if not wiring.n_heads:
        return
    if wiring.softmax:
        d_heads = ops.linear_backward(
            d_z, tape.heads, w.attention_output[n], grad.attention_output[n], no_bias, False
        )
        d_qkv = ops.softmax_backward(
            d_heads, tape.qkv, tape.attention, batch.row_bounds, wiring.n_heads, wiring.d_key
        )
    else:
        d_qkv = ops.hardmax_backward(d_z, tape.qkv, tape.winners, tape.scores, wiring.d_key)
    if n == 0 and not w.embedding.size:  # nothing below has weights, so d_z is not needed
        ops.linear_weight_backward(d_qkv, tape.z_in, grad.qkv[0, : wiring.n_live], no_bias)
        ops.look_up_backward(d_qkv, grad.qkv[0], batch.levels)
        return
    d_z_in = ops.linear_backward(d_qkv, tape.z_in, w.qkv[n], grad.qkv[n], no_bias, False)
    if wiring.normalise:
        ops.rms_norm_backward(d_z_in, tape.z_in, tape.z_factor)
    ops.add_to(d_z, d_z_in)
