"""Narrow a pretrained encoder's vectors, keeping the directions that tell the classes apart."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from scipy.fft import dct

_TEXTS_PER_CHANNEL = 4
_CHUNK_TEXTS = 128
_NEGLIGIBLE = 1e-9  # share of the total variance below which a direction is rounding noise


def fit_projection(
    encoded: Iterable[tuple[list[int], np.ndarray]], labels: np.ndarray | None, width: int
) -> dict[str, np.ndarray]:
    """Return the `mean` token and (model's width, `width`) `components`, which keep distances.

    `encoded` yields the positions of a text's copies, and its (l, model's width) vectors.
    """
    n_tokens, total, products = 0, np.zeros(()), np.zeros(())
    pooled, stream = {}, iter(encoded)
    while chunk := list(islice(stream, _CHUNK_TEXTS)):
        tokens = np.concatenate([vectors for _, vectors in chunk], dtype=float)
        n_tokens += len(tokens)
        total, products = total + tokens.sum(axis=0), products + tokens.T @ tokens
        for positions, vectors in chunk:
            pooled.update(dict.fromkeys(positions, vectors.mean(axis=0, dtype=float)))
    if n_tokens == 0:
        raise ValueError("The model's tokenizer finds no tokens in X. Fit on other texts.")
    mean = total / n_tokens
    covariance = products / n_tokens - np.outer(mean, mean)

    width = min(width, len(mean))
    rows = sorted(pooled)
    means = np.array([pooled[row] for row in rows])
    # Fitted to few texts, class directions would carry each text's own label into its vectors.
    are_few = len(rows) < _TEXTS_PER_CHANNEL * len(mean)
    if labels is not None and not are_few:
        components = _class_directions(means, labels[rows])[:, : max(1, width // 2)]
    else:
        spread = np.cov(means, rowvar=False, bias=True).reshape(len(mean), -1)
        components = _principal_axes(spread, np.trace(covariance))[:, : max(1, 3 * width // 4)]
    remainder = np.eye(len(mean)) - components @ components.T
    principal = _principal_axes(remainder @ covariance @ remainder, np.trace(covariance))
    components = np.hstack([components, principal])[:, :width]
    # A few short texts span fewer directions than were asked for.
    components = np.pad(components, ((0, 0), (0, width - components.shape[1])))
    if are_few:
        # Standardising the axes would leave few texts all equally far apart. This rotation gives
        # the channels about equal variances, so that it keeps the model's distances.
        components = dct(components, norm="ortho")
    return {"mean": mean.astype(np.float32), "components": components.astype(np.float32)}


def _class_directions(pooled: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return axes that span a ridge regression of the classes on the texts' mean tokens."""
    pooled, is_class = pooled - pooled.mean(axis=0), labels[:, None] == np.unique(labels)
    penalty = np.sum(pooled**2) / pooled.shape[1] or 1.0  # as large as a channel's mean variance
    gram = pooled.T @ pooled + penalty * np.eye(pooled.shape[1])
    weights = np.linalg.solve(gram, pooled.T @ is_class)
    return _principal_axes(weights @ weights.T, np.sum(weights**2))


def _principal_axes(covariance: np.ndarray, scale: float) -> np.ndarray:
    """Return eigenvectors as columns, the strongest first, with a sign that LAPACK cannot flip."""
    variances, axes = np.linalg.eigh(covariance)
    axes = axes[:, variances > _NEGLIGIBLE * scale][:, ::-1]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
