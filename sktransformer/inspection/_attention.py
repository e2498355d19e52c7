"""Attention, read from the tape of the model's own forward pass."""

import math
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._network.architecture import Architecture
from .._network.batch import Batch, Sequences, ranks
from .._network.model import forward, wire
from .._network.weights import view
from .._training.blas import single_threaded_blas
from .._training.mixture import Network, batches
from ._subject import classifier_input, find_classifier, standardised

MEMORY_LIMIT = 2 << 30  # bytes of maps


def attention_maps(clf: Any, X: Any) -> list[Array]:
    """Find which token each head chose, or how it weighted them.

    Parameters
    ----------
    clf : OverparamTransformerClassifier, or a Pipeline that ends in one
        A fitted model.
    X : array-like or list of arrays
        n rows, in any form that ``clf.predict`` accepts.

    Returns
    -------
    maps : list of ndarray of shape (n, n_layers, n_heads, t, t)
        One float32 array for each network, with the axes (row, layer, head, query, key).
        ``maps[k][r, n, s, i]`` is the attention that token i pays to each token: one-hot under
        hard-max, and summing to 1 under softmax. It is zero where the query or the key is padding.

    See Also
    --------
    AttentionDisplay : Plot one of these maps.
    token_importances : How much each token changes the prediction.

    Notes
    -----
    The last two axes count the network's own tokens. With ``g = clf.architectures_[k]["group"]``,
    token j stands for input tokens ``j * g`` to ``(j + 1) * g - 1``, and ``t = ceil(l / g)``, where
    l is the length of the longest row of X, padding included. The "window" encoding also reads
    the neighbours of these. A categorical column counts as one input token for each category.

    A hard-max head multiplies the chosen value by its score, which the map does not show. Where a
    network overflows on a row, its maps of that row are NaN.

    Maps that would take more than 2 GiB are refused: pass fewer rows at a time.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sktransformer import OverparamTransformerClassifier
    >>> from sktransformer.inspection import attention_maps
    >>> X, y = load_iris(return_X_y=True)
    >>> clf = OverparamTransformerClassifier(3, preset="paper", n_layers=1, n_heads=2, n_steps=20)
    >>> maps = attention_maps(clf.fit(X, y), X[:5])
    >>> len(maps), maps[0].shape
    (3, (5, 1, 2, 4, 4))
    """
    classifier = find_classifier(clf)
    reader = classifier._read(classifier_input(clf, X))
    networks = classifier._state["networks"]
    maps = allocate_maps(networks, len(reader), int(reader.sizes.max()))
    for part in reader.parts():
        rows = standardised(classifier, reader, part)
        for network, out in zip(networks, maps, strict=True):
            fill_maps(out[part], network, rows)
    return maps


def allocate_maps(networks: list[Network], n_rows: int, length: int) -> list[Array]:
    """Zeros for each network's maps of rows with up to ``length`` input tokens."""
    shapes = []
    for network in networks:
        a = Architecture(**network["architecture"])
        n_tokens = -(-length // a.group)
        shapes.append((n_rows, a.n_layers, wire(a).n_heads, n_tokens, n_tokens))
    size = 4 * sum(map(math.prod, shapes))
    if size > MEMORY_LIMIT:
        rows_that_fit = MEMORY_LIMIT * n_rows // size
        remedy = f"Pass at most {rows_that_fit} rows at a time" if rows_that_fit else "Shorten them"
        raise ValueError(
            f"The attention maps of the {n_rows} row(s) of X, with up to {length} tokens, would "
            f"take {size / 2**30:.1f} GiB, and the limit is {MEMORY_LIMIT >> 30} GiB. {remedy}."
        )
    return [np.zeros(shape, np.float32) for shape in shapes]


def fill_maps(out: Array, network: Network, rows: Sequences) -> None:
    """Write one network's attention on standardised rows into the zeros ``out``."""
    a = Architecture(**network["architecture"])
    if not out.size:
        return
    weights = view(a, network["weights"].astype(rows.values.dtype))
    for part, batch in batches(a, network["tables"], rows):
        with single_threaded_blas, np.errstate(all="ignore"):
            outputs, (_, _, layers, *_) = forward(wire(a), weights, batch)
        for n, (_, _, _, winners, _, _, shares, *_) in enumerate(layers):
            if a.attention == "softmax":
                _write_shares(out[part, n], shares, batch)
            else:
                _write_winners(out[part, n], winners, batch)
        out[part][np.isnan(outputs).any(axis=1)] = np.nan  # the winner among NaN means nothing


def _write_winners(out: Array, winners: Array, batch: Batch) -> None:
    """``out`` is (rows, h, query, key); ``winners`` is (T, h), counted over the whole batch."""
    sizes = np.diff(batch.row_bounds)
    row = np.repeat(np.arange(len(sizes)), sizes)[:, None]
    out[row, np.arange(out.shape[1]), ranks(sizes)[:, None], winners - batch.row_bounds[row]] = 1


def _write_shares(out: Array, shares: Array, batch: Batch) -> None:
    """``shares`` is the flattened (rows, h, key, query), and not quite zero on padding."""
    sizes = np.diff(batch.row_bounds)
    longest = max(int(sizes.max()), 1)
    real = np.arange(longest) < sizes[:, None]
    shares = shares.reshape(len(sizes), -1, longest, longest).swapaxes(2, 3)
    out[:, :, :longest, :longest] = shares * (real[:, None, :, None] & real[:, None, None, :])
