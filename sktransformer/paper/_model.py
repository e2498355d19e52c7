"""The paper's model: the mixture and its networks, forward and backward."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy import ndarray as Array
from sklearn.utils import Bunch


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
    truncated = np.array([np.clip(network(x, theta), -beta, beta) for theta in networks])
    return np.asarray(w) @ truncated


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
    _check_network(theta)
    x = np.asarray(x, float)
    _check_row(x, theta)
    n_layers, _, _, d_model = theta["query"].shape

    z = [_encode(x, d_model)]
    scores = []
    for n in range(n_layers):
        y, layer_scores = _attend(z[n], theta, n)
        z.append(_pointwise(y, theta, n))
        scores.append(layer_scores)
    return Bunch(
        z=np.array(z),
        scores=np.array(scores),
        selected=np.argmax(scores, axis=3),
        output=_read_out(z[-1], theta),
    )


def network_backward(
    x: Array, theta: Mapping[str, Array], d_theta: dict[str, Array], d_output: Array
) -> None:
    """Add to ``d_theta`` the gradient of ``d_output @ network(x, theta)``."""
    z = trace(x, theta).z
    d_z = _read_out_backward(z[-1], theta, d_theta, d_output)
    for n in reversed(range(len(z) - 1)):
        y, _ = _attend(z[n], theta, n)
        d_y = _pointwise_backward(y, theta, n, d_theta, d_z)
        d_z = _attend_backward(z[n], theta, n, d_theta, d_y)


def _encode(x: Array, d_model: int) -> Array:
    """Equation 6, z_0: each token's values, a 1, its position one-hot, and zeros."""
    length, d = x.shape
    return np.hstack([x, np.ones((length, 1)), np.eye(length, d_model - d - 1)])


def _attend(z: Array, theta: Mapping[str, Array], n: int) -> tuple[Array, Array]:
    """Equations 8 to 15: layer n's hard-max attention. Returns y and the (h, l, l) scores."""
    # The axes are (head s, token, component).
    q = z @ theta["query"][n].swapaxes(1, 2)  # q_i = W_query z_i
    k = z @ theta["key"][n].swapaxes(1, 2)  # k_j = W_key z_j
    v = z @ theta["value"][n].swapaxes(1, 2)  # v_j = W_value z_j
    scores = q @ k.swapaxes(1, 2)  # <q_i, k_j>
    selected = scores.argmax(axis=2, keepdims=True)  # j*; ours: a tie goes to the lowest j
    highest = scores.max(axis=2, keepdims=True)  # <q_i, k_j*>
    heads = np.take_along_axis(v, selected, axis=1) * highest  # v_j* <q_i, k_j*>
    y = z + np.hstack(list(heads))  # y_i = z_i + the h heads, concatenated
    return y, scores


def _attend_backward(
    z: Array, theta: Mapping[str, Array], n: int, d_theta: dict[str, Array], d_y: Array
) -> Array:
    """Like each backward pass, it adds to ``d_theta``, and returns the gradient by its input."""
    q, k, v = (z @ theta[name][n].swapaxes(1, 2) for name in ("query", "key", "value"))
    scores = q @ k.swapaxes(1, 2)
    is_selected = np.eye(len(z))[scores.argmax(axis=2)]  # (s, i, j): whether j is j*
    d_heads = np.array(np.hsplit(d_y, len(q)))
    d_scores = is_selected * (d_heads @ v.swapaxes(1, 2))
    d_parts = {
        "query": d_scores @ k,
        "key": d_scores.swapaxes(1, 2) @ q,
        "value": (is_selected * scores).swapaxes(1, 2) @ d_heads,
    }
    d_z = d_y.copy()
    for name, d_part in d_parts.items():
        d_theta[name][n] += d_part.swapaxes(1, 2) @ z
        d_z += (d_part @ theta[name][n]).sum(axis=0)
    return d_z


def _pointwise(y: Array, theta: Mapping[str, Array], n: int) -> Array:
    """Layer n's pointwise part. Ours: the ReLU and the biases."""
    hidden = np.maximum(y @ theta["ffn_hidden"][n].T + theta["ffn_hidden_bias"][n], 0)
    return y + hidden @ theta["ffn_output"][n].T + theta["ffn_output_bias"][n]


def _pointwise_backward(
    y: Array, theta: Mapping[str, Array], n: int, d_theta: dict[str, Array], d_z: Array
) -> Array:
    hidden = np.maximum(y @ theta["ffn_hidden"][n].T + theta["ffn_hidden_bias"][n], 0)
    d_hidden = (d_z @ theta["ffn_output"][n]) * (hidden > 0)
    d_theta["ffn_output"][n] += d_z.T @ hidden
    d_theta["ffn_output_bias"][n] += d_z.sum(axis=0)
    d_theta["ffn_hidden"][n] += d_hidden.T @ y
    d_theta["ffn_hidden_bias"][n] += d_hidden.sum(axis=0)
    return d_z + d_hidden @ theta["ffn_hidden"][n]


def _read_out(z: Array, theta: Mapping[str, Array]) -> Array:
    """A feed-forward network on z_N. Ours: its one hidden layer, and zeros as padding."""
    hidden = theta["readout_hidden"][:, : z.size] @ z.ravel() + theta["readout_hidden_bias"]
    return theta["readout_output"] @ np.maximum(hidden, 0) + theta["readout_output_bias"]


def _read_out_backward(
    z: Array, theta: Mapping[str, Array], d_theta: dict[str, Array], d_output: Array
) -> Array:
    matrix = theta["readout_hidden"][:, : z.size]
    hidden = np.maximum(matrix @ z.ravel() + theta["readout_hidden_bias"], 0)
    d_hidden = (d_output @ theta["readout_output"]) * (hidden > 0)
    d_theta["readout_output"] += np.outer(d_output, hidden)
    d_theta["readout_output_bias"] += d_output
    d_theta["readout_hidden"][:, : z.size] += np.outer(d_hidden, z.ravel())
    d_theta["readout_hidden_bias"] += d_hidden
    return (d_hidden @ matrix).reshape(z.shape)


def _check_network(theta: Mapping[str, Array]) -> None:
    other_parts = {"embedding", "attention_output", "layer_norm", "pooling"}
    if "query" not in theta or not other_parts.isdisjoint(theta):
        raise ValueError(
            "theta is not the paper's network. Fit with preset='paper', and leave attention, "
            "encoding, layer_norm and readout at their defaults."
        )


def _check_row(x: Array, theta: Mapping[str, Array]) -> None:
    d_model = theta["query"].shape[3]
    longest = theta["readout_hidden"].shape[1] // d_model
    if x.ndim != 2 or not 0 < len(x) <= longest or x.shape[1] + longest >= d_model:
        raise ValueError(f"x must be one row, (l, d) with l <= {longest}; got shape {x.shape}.")
    if np.isnan(x).any():
        raise ValueError("x holds NaN. Leave out padding, and set a missing value to 0.")
