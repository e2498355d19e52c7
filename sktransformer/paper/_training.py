"""The paper's training: projected gradient descent on the mixture's logistic loss."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy import ndarray as Array
from scipy.special import expit

from .._model.projections import onto_sub_simplex
from ._model import mixture, network, network_backward

Networks = Sequence[Mapping[str, Array]]


def loss(X: Array, y: Array, networks: Networks, w: Array, beta: float) -> float:
    """Compute the empirical logistic loss, the mean of log(1 + exp(-y f(x))).

    Parameters
    ----------
    X : array-like of shape (n, l, d)
        The rows.
    y : array-like of shape (n,)
        Their labels, -1 or 1.
    networks, w, beta : list of dict, array-like, float
        As in :func:`mixture`. Each network has one output.

    Returns
    -------
    float
        The loss.
    """
    _check_labels(y, networks)
    f = np.array([mixture(x, networks, w, beta)[0] for x in X])
    return float(np.logaddexp(0, -np.asarray(y) * f).mean())


def gradient(
    X: Array, y: Array, networks: Networks, w: Array, beta: float
) -> tuple[list[dict[str, Array]], Array]:
    """Compute the gradient of :func:`loss`. Ours: each head's choice of token counts as fixed.

    Parameters
    ----------
    X, y, networks, w, beta
        As in :func:`loss`.

    Returns
    -------
    d_networks : list of dict
        For each network, the gradient by each of its arrays.
    d_w : ndarray of shape (K,)
        The gradient by the outer weights.
    """
    _check_labels(y, networks)
    d_networks = [{key: np.zeros(np.shape(theta[key])) for key in theta} for theta in networks]
    d_w = np.zeros(len(networks))
    for x, label in zip(X, y, strict=True):
        outputs = np.array([network(x, theta)[0] for theta in networks])
        truncated = outputs.clip(-beta, beta)
        d_f = -label * expit(-label * (w @ truncated)) / len(y)  # equation 4
        d_w += d_f * truncated
        for k in np.flatnonzero(np.abs(outputs) <= beta).tolist():  # else T_beta is level
            network_backward(x, networks[k], d_networks[k], np.array([d_f * w[k]]))
    return d_networks, d_w


def project(
    networks: Networks, w: Array, start: Networks, radius: float
) -> tuple[list[dict[str, Array]], Array]:
    """Find the nearest weights that are allowed.

    Parameters
    ----------
    networks : list of dict
        Each network's weights. Ours: they must lie in a Euclidean ball around their start.
    w : array-like of shape (K,)
        The outer weights. Equation 5 asks for ``w >= 0`` and ``sum(w) <= 1``.
    start : list of dict
        The centre of each network's ball.
    radius : float
        The balls' radius.

    Returns
    -------
    networks : list of dict
        New dicts.
    w : ndarray of shape (K,)
        The new outer weights.
    """
    projected = []
    for theta, centre in zip(networks, start, strict=True):
        offsets = {key: np.subtract(theta[key], centre[key], dtype=float) for key in theta}
        distance = np.sqrt(sum(np.sum(offset**2) for offset in offsets.values()))
        factor = radius / distance if distance > radius else 1.0
        projected.append({key: centre[key] + factor * offsets[key] for key in theta})
    return projected, onto_sub_simplex(np.asarray(w, float))


def descend(
    X: Array,
    y: Array,
    networks: Networks,
    w: Array,
    beta: float,
    *,
    radius: float,
    learning_rate: float,
    n_steps: int,
) -> Iterator[tuple[list[dict[str, Array]], Array]]:
    """Take plain projected gradient steps on :func:`loss`.

    Parameters
    ----------
    X, y, networks, w, beta
        As in :func:`loss`. The steps start from these weights, and leave them as they are.
    radius : float
        Each network stays within this distance of its start.
    learning_rate : float
        The factor of the gradient in each step, for the networks and w alike.
    n_steps : int
        How many steps to take.

    Yields
    ------
    networks, w : list of dict, ndarray of shape (K,)
        The weights after each step.
    """
    start = networks
    for _ in range(n_steps):
        d_networks, d_w = gradient(X, y, networks, w, beta)
        moved = [
            {key: theta[key] - learning_rate * d_theta[key] for key in theta}
            for theta, d_theta in zip(networks, d_networks, strict=True)
        ]
        iterate = project(moved, w - learning_rate * d_w, start, radius)
        networks, w = iterate
        yield iterate


def _check_labels(y: Array, networks: Networks) -> None:
    labels = np.unique(y)
    if not np.isin(labels, [-1, 1]).all():
        raise ValueError(f"y must be -1 or 1, but has {labels[:5]}. For 0 and 1, pass 2 * y - 1.")
    if any(np.size(theta["readout_output_bias"]) != 1 for theta in networks):
        raise ValueError("The paper's loss needs one output for each network. Fit on two classes.")
