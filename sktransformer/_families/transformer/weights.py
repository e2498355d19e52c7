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


def shapes(a: Architecture) -> dict[str, tuple[int, ...]]:
    layers, width, learned = a.n_layers, a.d_model, not a.has_paper_encoding
    n_matrices = a.n_positions if a.per_position else 1
    qkv = 0 if a.attention == "none" else 2 * a.n_heads * a.d_key + width
    summary = a.n_slots * width * (2 if a.readout == "max" else 1)
    return {
        "filters": (a.n_features, a.n_filters),
        "filters_bias": (a.n_filters,),
        "embedding": (n_matrices * learned, 2 * a.n_filters or a.n_features, width),
        "position": (a.n_positions * learned, width),
        "levels": (a.n_levels, width),
        "qkv": (layers, width, qkv),
        "attention_output": (layers, width, width if a.attention == "softmax" else 0),
        "ffn_hidden": (layers, width, a.d_ff),
        "ffn_hidden_bias": (layers, a.d_ff),
        "ffn_output": (layers, a.d_ff, width),
        "ffn_output_bias": (layers, width),
        "readout_hidden": (summary, a.d_readout),
        "readout_hidden_bias": (a.d_readout,),
        "readout_middle": (a.n_middle, a.d_readout, a.d_readout),
        "readout_middle_bias": (a.n_middle, a.d_readout),
        "readout_output": (a.d_readout, a.n_outputs),
        "readout_output_bias": (a.n_outputs,),
    }


def n_weights(architecture: Architecture) -> int:
    return sum(math.prod(shape) for shape in shapes(architecture).values())


def multiply_adds(a: Architecture) -> int:
    """The multiply-adds of one forward pass over the longest row."""
    sizes = {name: math.prod(shape) for name, shape in shapes(a).items()}
    per_token = math.prod(shapes(a)["embedding"][1:]) * (not a.has_paper_encoding)
    per_token += sizes["filters"] * (a.group // a.stride)
    per_token += sizes["qkv"] + sizes["attention_output"] + 2 * sizes["ffn_hidden"]
    if a.has_paper_encoding and not a.layer_norm:  # the first layer looks its positions up
        per_token -= (a.d_model - a.n_channels - 1) * shapes(a)["qkv"][2]
    if a.attention != "none":
        per_pair = a.n_heads * a.d_key + (a.d_model if a.attention == "softmax" else 0)
        per_token += a.n_layers * a.n_tokens * per_pair
    readout = sizes["readout_hidden"] + sizes["readout_middle"] + sizes["readout_output"]
    return a.n_tokens * per_token + readout


def view(architecture: Architecture, flat: Array) -> Weights:
    return unpack(tuple(shapes(architecture).values()), flat)


def unpack(layout: tuple, flat: Array) -> Weights:
    """Views of these shapes, one after another."""
    views, start = [], 0
    for shape in layout:
        views.append(flat[start : (start := start + math.prod(shape))].reshape(shape))
    return Weights(*views)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Zeros that start on a cache line, so that no vector of weights straddles two."""
    spare = np.zeros(math.prod(shape) + 64, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + math.prod(shape)].reshape(shape)


def initialise(a: Architecture, seed: int, scale: float) -> Array:
    """Flat float32 starting weights: zero biases, and matrices of variance gain**2 / inputs.

    Saved models keep only the seed and the scale, and so rely on every number here.
    """
    flat = uniform(seed, n_weights(a))
    for name, array in view(a, flat)._asdict().items():
        if name in ("position", "levels"):
            deviation = 0.1 if name == "levels" else 0.3 * a.positional
        elif array.size and not name.endswith("_bias"):
            deviation = GAINS.get(name, 1.0) / math.sqrt(array.shape[-2])
        else:
            deviation = 0.0
        array *= np.float32(scale * deviation * math.sqrt(3))
    return flat


def export(a: Architecture, flat: Array) -> dict[str, Array]:
    """Copies of the arrays in use, with matrices as (outputs, inputs) and one matrix per head."""
    arrays = {
        name: array if name.endswith(("position", "levels", "_bias")) else array.swapaxes(-1, -2)
        for name, array in view(a, flat)._asdict().items()
        if array.size
    }
    if "qkv" in arrays:
        edge = a.n_heads * a.d_key
        parts = np.split(arrays.pop("qkv"), [edge, 2 * edge], axis=1)
        for name, part in zip(("query", "key", "value"), parts, strict=True):
            arrays[name] = part.reshape(a.n_layers, a.n_heads, -1, a.d_model)
    return {name: array.copy() for name, array in arrays.items()}
