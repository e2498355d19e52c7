"""The model of Kohler and Krzyżak (2023), one row at a time, with the paper's equation numbers.

This is the definition, and both engines are tested against it. A network's ``theta`` is a dict as
from ``network_weights``, which you may change. A row is as the networks see it, so standardised
unless ``standardize=False``.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy import ndarray as Array
from sklearn.utils import Bunch

__all__ = ["mixture", "network", "trace"]


def mixture(x: Array, networks: Sequence[Mapping[str, Array]], w: Array, beta: float) -> Array:
    """Compute the mixture's output f(x), equation 4.

    Parameters
    ----------
    x : array-like of shape (l, d)
        One row.
    networks : list of dict
        Each network's weights.
    w : array-like of shape (K,)
        The outer weights. Equation 5 asks for ``w >= 0`` and ``sum(w) <= 1``.
    beta : float
        The truncation level.

    Returns
    -------
    ndarray of shape (C,)
        C is 1 for two classes.
    """
    return np.asarray(w) @ np.array([np.clip(network(x, theta), -beta, beta) for theta in networks])


def network(x: Array, theta: Mapping[str, Array]) -> Array:
    """Compute one network's output f_k(x), before its truncation.

    Parameters
    ----------
    x : array-like of shape (l, d)
        One row.
    theta : dict of ndarray
        The network's weights.

    Returns
    -------
    ndarray of shape (C,)
        The output.
    """
    return trace(x, theta).output


def trace(x: Array, theta: Mapping[str, Array]) -> Bunch:
    """Follow one row through one network, layer by layer.

    Parameters
    ----------
    x, theta : array-like, dict
        As in :func:`network`.

    Returns
    -------
    result : Bunch
        z : ndarray of shape (N + 1, l, d_model)
            The encoding z_0, and each layer's result (equation 7).
        scores : ndarray of shape (N, h, l, l)
            ``<q_i, k_j>`` in each layer and head.
        selected : ndarray of shape (N, h, l)
            The token j* that each token selects (equations 12 to 15).
        output : ndarray of shape (C,)
            f_k(x).
    """
    if "query" not in theta or theta.keys() & {"embedding", "attention_output"}:
        raise ValueError("theta is not the paper's network. Fit with preset='paper' and hard-max.")
    x, (n_layers, _, _, d_model) = np.asarray(x, float), theta["query"].shape
    longest = theta["readout_hidden"].shape[1] // d_model
    if x.ndim != 2 or not 0 < len(x) <= longest or x.shape[1] + longest >= d_model:
        raise ValueError(f"x must be one row, (l, d) with l <= {longest}; got shape {x.shape}.")
    if np.isnan(x).any():
        raise ValueError("x holds NaN. Leave out padding, and set a missing value to 0.")
    (length, d), all_scores = x.shape, []
    z = [np.hstack([x, np.ones((length, 1)), np.eye(length, d_model - d - 1)])]  # (6): z_0
    for n in range(n_layers):
        # (8) to (15): hard-max attention. The axes are (head s, token, component).
        q = z[n] @ theta["query"][n].swapaxes(1, 2)  # q_i = W_query z_i
        k = z[n] @ theta["key"][n].swapaxes(1, 2)  # k_j = W_key z_j
        v = z[n] @ theta["value"][n].swapaxes(1, 2)  # v_j = W_value z_j
        all_scores.append(scores := q @ k.swapaxes(1, 2))  # <q_i, k_j>
        best = scores.argmax(axis=2, keepdims=True)  # j*; ours: a tie goes to the lowest j
        heads = np.take_along_axis(v, best, 1) * scores.max(2, keepdims=True)  # v_j* <q_i, k_j*>
        y = z[n] + np.hstack(list(heads))  # y_i = z_i + the h heads, concatenated
        # The pointwise layer. Ours: the ReLU and the biases.
        hidden = np.maximum(y @ theta["ffn_hidden"][n].T + theta["ffn_hidden_bias"][n], 0)
        z.append(y + hidden @ theta["ffn_output"][n].T + theta["ffn_output_bias"][n])
    # The read-out, a feed-forward network on z_N. Ours: its one hidden layer, and zeros as padding.
    hidden = theta["readout_hidden"][:, : z[-1].size] @ z[-1].ravel() + theta["readout_hidden_bias"]
    output = theta["readout_output"] @ np.maximum(hidden, 0) + theta["readout_output_bias"]
    scores = np.array(all_scores)
    return Bunch(z=np.array(z), scores=scores, selected=scores.argmax(axis=3), output=output)
