"""Narrow a pretrained encoder's vectors, keeping the directions that tell the classes apart."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.fft import dct

_TEXTS_PER_CHANNEL = 4  # with fewer, class directions would carry each text's own label
_CHUNK_TEXTS = 128  # enough for an efficient matrix product, and little memory
_NEGLIGIBLE = 1e-9  # share of the total variance below which a direction is rounding noise

# For each distinct text: the positions of its copies, and its (l, model's width) vectors.
Encoded = Iterable[tuple[list[int], Array]]


class _Moments(NamedTuple):
    """All that is kept of the encoded texts. D is the model's width."""

    mean: Array  # (D,) of the tokens
    covariance: Array  # (D, D) of the tokens
    rows: list[int]  # the positions of the texts that have tokens
    pooled: Array  # (rows, D): each one's mean token


def fit_projection(encoded: Encoded, labels: Array | None, width: int) -> dict[str, Array]:
    """Return the `mean` token and (model's width, `width`) `components`, which keep distances."""
    moments = _accumulate(encoded)
    model_width = len(moments.mean)
    width = min(width, model_width)
    total_variance = np.trace(moments.covariance)
    are_few = len(moments.rows) < _TEXTS_PER_CHANNEL * model_width

    # First come directions in which whole texts differ: by their class, or else at all.
    if labels is not None and not are_few:
        text_axes = _class_directions(moments.pooled, labels[moments.rows])
        text_axes = text_axes[:, : max(1, width // 2)]
    else:
        centred = moments.pooled - moments.pooled.mean(axis=0, dtype=float)
        spread = centred.T @ centred / len(centred)  # older NumPy's cov transposes a single row
        text_axes = _principal_axes(spread, total_variance)[:, : max(1, 3 * width // 4)]

    # The other channels go to the tokens' variation outside those.
    outside = np.eye(model_width) - text_axes @ text_axes.T
    token_axes = _principal_axes(outside @ moments.covariance @ outside, total_variance)
    components = np.hstack([text_axes, token_axes])[:, :width]
    # A few short texts span fewer directions than were asked for.
    components = np.pad(components, ((0, 0), (0, width - components.shape[1])))
    if are_few:
        # Standardising the axes would leave few texts all equally far apart. This rotation gives
        # the channels about equal variances, so that it keeps the model's distances.
        components = dct(components, norm="ortho")
    return {"mean": moments.mean.astype(np.float32), "components": components.astype(np.float32)}


def _accumulate(encoded: Encoded) -> _Moments:
    """One pass over the texts, of which only a chunk is in memory at a time."""
    n_tokens = 0
    total = np.zeros(())  # these two take their shapes from the first chunk
    products = np.zeros(())
    pooled = {}
    for chunk in _in_chunks(encoded):
        tokens = np.concatenate([vectors for _, vectors in chunk], dtype=float)
        n_tokens += len(tokens)
        total = total + tokens.sum(axis=0)
        products = products + tokens.T @ tokens
        for positions, vectors in chunk:
            pooled.update(dict.fromkeys(positions, vectors.mean(axis=0, dtype=float)))
    if n_tokens == 0:
        raise ValueError("The model's tokenizer finds no tokens in X. Fit on other texts.")
    mean = total / n_tokens
    covariance = products / n_tokens - np.outer(mean, mean)
    rows = sorted(pooled)
    return _Moments(mean, covariance, rows, np.array([pooled[row] for row in rows]))


def _in_chunks(encoded: Encoded) -> Iterator[list[tuple[list[int], Array]]]:
    stream = iter(encoded)
    while chunk := list(islice(stream, _CHUNK_TEXTS)):
        yield chunk


def _class_directions(pooled: Array, labels: Array) -> Array:
    """Return axes that span a ridge regression of the classes on the texts' mean tokens."""
    centred = pooled - pooled.mean(axis=0)
    n_channels = centred.shape[1]
    one_hot = labels[:, None] == np.unique(labels)
    penalty = np.sum(centred**2) / n_channels or 1.0  # as large as a channel's mean variance
    gram = centred.T @ centred + penalty * np.eye(n_channels)
    weights = np.linalg.solve(gram, centred.T @ one_hot)
    return _principal_axes(weights @ weights.T, np.sum(weights**2))


def _principal_axes(covariance: Array, total_variance: float) -> Array:
    """Return eigenvectors as columns, the strongest first, with a sign that LAPACK cannot flip."""
    variances, axes = np.linalg.eigh(covariance)
    axes = axes[:, variances > _NEGLIGIBLE * total_variance][:, ::-1]
    largest_entries = axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    return axes * np.sign(largest_entries)
