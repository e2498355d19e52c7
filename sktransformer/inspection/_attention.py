"""Attention among a row's tokens, and to training rows, read from the forward pass's tape."""

import math
from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.utils import Bunch

from .._checks import COUNT, check
from ._subject import Subject, forward_to_predict

MEMORY_LIMIT = 2 << 30  # bytes of maps


def attention_maps(clf: Any, X: Any) -> list[Array]:
    """Find which token each head chose, or how it weighted them.

    Parameters
    ----------
    clf : estimator
        A fitted classifier or regressor of this package, or a pipeline, search, calibration or
        tuned threshold around one.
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
    l is the length of the longest row of X, padding included, unless the row is so much
    longer than the training rows that it is thinned. The "window" encoding also reads
    the neighbours of these. In a table, a date is eight input tokens and an ignored column none;
    under the paper preset, a categorical column is one for each level. :class:`AttentionDisplay`
    names them all.

    A network without attention among tokens has an empty map. Within ``CalibratedClassifierCV``, the list has the
    networks of each of its estimators in turn.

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
    all_maps = []
    for subject in Subject.all_in(clf):
        reader = subject.read(X)
        lengths = {k: subject.length(reader, k) for k in range(len(subject.networks))}
        maps = allocate_maps(subject, lengths, len(reader))
        for part in reader.parts():
            rows = subject.rows(reader, part)
            for k, out in enumerate(maps):
                subject.model.fill_attention(k, out[part], rows)
        all_maps += maps
    return all_maps


def allocate_maps(subject: Subject, lengths: dict[int, int], n_rows: int) -> list[Array]:
    """Zeros for these networks' maps, given the input tokens that each reads of the longest row."""
    shapes = [(n_rows, *subject.networks[k].attention_shape(size)) for k, size in lengths.items()]
    length = max(lengths.values())
    size = 4 * sum(map(math.prod, shapes))
    if size > MEMORY_LIMIT:
        rows_that_fit = MEMORY_LIMIT * n_rows // size
        remedy = f"Pass at most {rows_that_fit} rows at a time" if rows_that_fit else "Shorten them"
        raise ValueError(
            f"The attention maps of the {n_rows} row(s) of X, with up to {length} tokens, would "
            f"take {size / 2**30:.1f} GiB, and the limit is {MEMORY_LIMIT >> 30} GiB. {remedy}."
        )
    return [np.zeros(shape, np.float32) for shape in shapes]


def attended_rows(model: Any, X: Any, *, n_rows: int = 5) -> Bunch:
    """Find the training rows that each answer leaned on.

    The networks of the kind "neighbours" answer with a weighted mean of training rows' targets.
    These are the largest of those weights, as a mean over such networks by their outer weights.

    Parameters
    ----------
    model : estimator
        A fitted model, as in :func:`token_importances`.
    X : data frame, array or list of arrays
        n rows, in any form that ``model.predict`` accepts.
    n_rows : int, default=5
        How many training rows to return for each.

    Returns
    -------
    result : Bunch
        indices : ndarray of shape (n, n_rows)
            Positions in the X that the estimator was fitted on, the most attended first. Equal
            rows with equal targets are represented by one of them.
        attention : ndarray of shape (n, n_rows)
            Their weights, which over all training rows sum to 1.
        weight : float
            The fraction of the outer weight that those networks have.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sktransformer import OverparamTransformerClassifier
    >>> from sktransformer.inspection import attended_rows
    >>> X, y = load_iris(return_X_y=True)
    >>> clf = OverparamTransformerClassifier(2, kinds=["neighbours"], random_state=0).fit(X, y)
    >>> y[attended_rows(clf, [[5.0, 3.4, 1.4, 0.25]], n_rows=3).indices]
    array([[0, 0, 0]])
    """
    check("n_rows", n_rows, COUNT)
    subject = Subject.first_in(model)
    fitted, forward = subject.model, forward_to_predict(subject.model.engine)
    w = fitted.mixture.weights
    # After a warm start on other rows, the earlier networks' positions are in another X.
    attending = [
        k for k, n in enumerate(subject.networks) if len(n.sources) and k >= fitted.origin.n_earlier
    ]
    if not attending:
        raise ValueError(
            "No network of this model attends to training rows. Fit with store_rows=True and more "
            "networks, or name 'neighbours' in kinds."
        )
    sources = np.unique(np.concatenate([subject.networks[k].sources for k in attending]))
    parts, count = w[attending] + 1e-12, min(int(n_rows), len(sources))

    def most_attended(rows: Any, _: slice) -> Array:
        total = np.zeros((rows.n_rows, len(sources)))
        for k, share in zip(attending, parts / parts.sum(), strict=True):
            network = subject.networks[k]
            own = network.domain.apply(rows)[0] if network.domain else rows
            for part, attention in network.attention_to_rows(own[network.view], forward):
                np.add.at(
                    total[part], (..., np.searchsorted(sources, network.sources)), share * attention
                )
        best = np.argsort(-total, axis=1, kind="stable")[:, :count]
        return np.stack([sources[best], np.take_along_axis(total, best, 1)], axis=1)

    found = fitted.map_rows(subject.read(X), most_attended, width=len(sources))
    return Bunch(
        indices=found[:, 0].astype(np.intp),
        attention=found[:, 1],
        weight=float(w[attending].sum() / w.sum()),
    )
