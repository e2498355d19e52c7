"""A network's weights: one flat array, with named views."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..._splitmix import uniform
from .architecture import Architecture
from .arrays import Matrix, Row, Stack

# These start each layer near the identity, and the outputs well inside the truncation.
GAINS = {"qkv": 0.35, "ffn_output": 0.5, "readout_output": 0.3}
# Rows that are added to a token start smaller than the token, so that its values dominate.
POSITION_DEVIATION = 0.3
LEVEL_DEVIATION = 0.1
CACHE_LINE_BYTES = 64  # arrays start on a cache line, so that no vector straddles two


class Weights(NamedTuple):
    """Views into a flat array, in this order. Matrices are (inputs, outputs); unused ones empty."""

    filters: Matrix
    filters_bias: Row
    embedding: Stack
    position: Matrix
    levels: Matrix
    qkv: Stack
    attention_output: Stack
    ffn_hidden: Stack
    ffn_hidden_bias: Matrix
    ffn_output: Stack
    ffn_output_bias: Matrix
    readout_hidden: Matrix
    readout_hidden_bias: Row
    readout_middle: Stack
    readout_middle_bias: Matrix
    readout_output: Matrix
    readout_output_bias: Row


def shapes(arch: Architecture) -> dict[str, tuple[int, ...]]:
    """The shape of each of the `Weights`, in their order."""
    n_layers = arch.n_layers
    width = arch.d_model
    if arch.has_paper_encoding:  # in which nothing is learned
        n_embeddings = 0
        n_positions = 0
    else:
        n_embeddings = arch.n_positions if arch.per_position else 1
        n_positions = arch.n_positions
    # Filters are pooled into a mean and a maximum each.
    embedding_inputs = 2 * arch.n_filters if arch.n_filters else arch.n_features
    qkv_width = 0 if arch.attention == "none" else 2 * arch.n_heads * arch.d_key + width
    slot_width = 2 * width if arch.readout == "max" else width
    return {
        "filters": (arch.n_features, arch.n_filters),
        "filters_bias": (arch.n_filters,),
        "embedding": (n_embeddings, embedding_inputs, width),
        "position": (n_positions, width),
        "levels": (arch.n_levels, width),
        "qkv": (n_layers, width, qkv_width),
        "attention_output": (n_layers, width, width if arch.attention == "softmax" else 0),
        "ffn_hidden": (n_layers, width, arch.d_ff),
        "ffn_hidden_bias": (n_layers, arch.d_ff),
        "ffn_output": (n_layers, arch.d_ff, width),
        "ffn_output_bias": (n_layers, width),
        "readout_hidden": (arch.n_slots * slot_width, arch.d_readout),
        "readout_hidden_bias": (arch.d_readout,),
        "readout_middle": (arch.n_middle, arch.d_readout, arch.d_readout),
        "readout_middle_bias": (arch.n_middle, arch.d_readout),
        "readout_output": (arch.d_readout, arch.n_outputs),
        "readout_output_bias": (arch.n_outputs,),
    }


def n_weights(architecture: Architecture) -> int:
    return sum(math.prod(shape) for shape in shapes(architecture).values())


def multiply_adds(arch: Architecture) -> int:
    """The multiply-adds of one forward pass over the longest row."""
    shape_of = shapes(arch)
    sizes = {name: math.prod(shape) for name, shape in shape_of.items()}
    per_token = sizes["filters"] * (arch.group // arch.stride)
    per_token += sizes["qkv"] + sizes["attention_output"] + 2 * sizes["ffn_hidden"]
    if not arch.has_paper_encoding:
        per_token += math.prod(shape_of["embedding"][1:])  # a token meets one of the matrices
    elif not arch.layer_norm:  # the first layer looks its positions up
        per_token -= (arch.d_model - arch.n_channels - 1) * shape_of["qkv"][2]
    if arch.attention != "none":
        per_pair = arch.n_heads * arch.d_key  # for the scores
        if arch.attention == "softmax":
            per_pair += arch.d_model  # for the weighted sum of the values
        per_token += arch.n_layers * arch.n_tokens * per_pair
    readout = sizes["readout_hidden"] + sizes["readout_middle"] + sizes["readout_output"]
    return arch.n_tokens * per_token + readout


def view(architecture: Architecture, flat: Array) -> Weights:
    return unpack(tuple(shapes(architecture).values()), flat)


def unpack(layout: tuple, flat: Array) -> Weights:
    """Views of these shapes, one after another."""
    views = []
    start = 0
    for shape in layout:
        stop = start + math.prod(shape)
        views.append(flat[start:stop].reshape(shape))
        start = stop
    return Weights(*views)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    padded = np.zeros(size + CACHE_LINE_BYTES, dtype)
    bytes_to_next_line = -padded.ctypes.data % CACHE_LINE_BYTES
    start = bytes_to_next_line // padded.itemsize
    return padded[start : start + size].reshape(shape)


def initialise(arch: Architecture, seed: int, scale: float) -> Array:
    """Flat float32 starting weights: zero biases, and matrices of variance gain**2 / inputs.

    Saved models keep only the seed and the scale, and so rely on every number here.
    """
    flat = uniform(seed, n_weights(arch))  # in [-1, 1), so of variance 1 / 3
    for name, array in view(arch, flat)._asdict().items():
        array *= np.float32(scale * _starting_deviation(arch, name, array) * math.sqrt(3))
    return flat


def _starting_deviation(arch: Architecture, name: str, array: Array) -> float:
    if name == "levels":
        return LEVEL_DEVIATION
    if name == "position":
        return POSITION_DEVIATION if arch.positional else 0.0
    if name.endswith("_bias") or not array.size:
        return 0.0
    n_inputs = array.shape[-2]
    return GAINS.get(name, 1.0) / math.sqrt(n_inputs)


def export(arch: Architecture, flat: Array) -> dict[str, Array]:
    """Copies of the arrays in use, with matrices as (outputs, inputs) and one matrix per head."""
    arrays = {}
    for name, array in view(arch, flat)._asdict().items():
        if array.size:
            is_added = name in ("position", "levels") or name.endswith("_bias")  # not multiplied
            arrays[name] = array if is_added else array.swapaxes(-1, -2)
    if "qkv" in arrays:
        keys_start = arch.n_heads * arch.d_key
        parts = np.split(arrays.pop("qkv"), [keys_start, 2 * keys_start], axis=1)
        for name, part in zip(("query", "key", "value"), parts, strict=True):
            arrays[name] = part.reshape(arch.n_layers, arch.n_heads, -1, arch.d_model)
    if arch.has_paper_encoding:  # these parts have no weights, but `paper` must know of them
        extras = {"layer_norm": arch.layer_norm, "pooling": arch.readout != "flatten"}
        arrays |= {name: flat[:0] for name, is_present in extras.items() if is_present}
    return {name: array.copy() for name, array in arrays.items()}
