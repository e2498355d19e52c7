"""The model of Kohler and Krzyżak (2023), one row at a time, with the paper's equation numbers.

This is the definition. `layers` computes the same for many rows at once, and both engines are
tested against this file. Arrays are named and oriented as in ``network_weights``.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy import ndarray as Array


def mixture(x: Array, networks: Sequence[Mapping[str, Array]], w: Array, beta: float) -> Array:
    """f(x), for one row x of shape (l, d). (5): w >= 0 and sum(w) <= 1."""
    truncated = [np.clip(network(x, theta), -beta, beta) for theta in networks]  # (4): T_beta(f_k)
    return w @ np.array(truncated)  # (4): the sum over k


def network(x: Array, theta: Mapping[str, Array]) -> Array:
    """f_k(x), before its truncation."""
    (length, d), (n_layers, _, _, d_model) = x.shape, theta["query"].shape
    zeros = np.zeros((length, d_model - d - 1 - length))
    z = np.hstack([x, np.ones((length, 1)), np.eye(length), zeros])  # (6): z_0, as (l, d_model)
    for n in range(n_layers):
        # (8) to (15): hard-max attention. The axes are (head s, token, component).
        q = z @ theta["query"][n].swapaxes(1, 2)  # q_i = W_query z_i
        k = z @ theta["key"][n].swapaxes(1, 2)  # k_j = W_key z_j
        v = z @ theta["value"][n].swapaxes(1, 2)  # v_j = W_value z_j
        scores = q @ k.swapaxes(1, 2)  # <q_i, k_j>
        best = scores.argmax(axis=2, keepdims=True)  # j*; ours: a tie goes to the lowest j
        heads = np.take_along_axis(v, best, 1) * scores.max(2, keepdims=True)  # v_j* <q_i, k_j*>
        y = z + np.hstack(list(heads))  # y_i = z_i + the h heads, concatenated
        # The pointwise layer. Ours: the ReLU and the biases.
        hidden = np.maximum(y @ theta["ffn_hidden"][n].T + theta["ffn_hidden_bias"][n], 0)
        z = y + hidden @ theta["ffn_output"][n].T + theta["ffn_output_bias"][n]
    # The read-out, a feed-forward network on z_N. Ours: its one hidden layer.
    hidden = np.maximum(theta["readout_hidden"] @ z.ravel() + theta["readout_hidden_bias"], 0)
    return theta["readout_output"] @ hidden + theta["readout_output_bias"]
