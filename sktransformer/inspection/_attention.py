"""Attention among a row's tokens, and to training rows, read from the forward pass's tape."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.utils import Bunch

from .._checks import COUNT, check
from .._runtime.blas import single_threaded_blas
from ._docstrings import filled
from ._subject import Reader, Subject, Views, forward_to_predict, subjects

MEMORY_LIMIT = 2 << 30  # bytes of maps


@filled
def attention_maps(clf: Any, X: Any) -> list[Array]:
    """Find which token each head chose, or how it weighted them.

    Parameters
    ----------
    {clf_and_X}

    Returns
    -------
    maps : list of ndarray of shape (n, n_layers, n_heads, t, t)
        One float32 array for each network, with the axes (row, layer, head, query, key). A query's
        attention is one-hot under hard-max, sums to 1 under softmax, and is zero on padding. It is
        NaN where the network overflows, and empty if the network has no attention among tokens.

    Notes
    -----
    The last two axes count the network's own tokens, which :class:`AttentionDisplay` names. Each
    stands for ``clf.architectures_[k]["group"]`` input tokens. Within ``CalibratedClassifierCV``,
    the list has the networks of each estimator in turn. Maps of more than 2 GiB are refused.
    """
    found = (maps_of(own, own.read(X), range(len(own.networks))) for own in subjects(clf))
    return [maps for own in found for maps in own]


@single_threaded_blas()
def maps_of(subject: Subject, X: Reader, numbers: Sequence[int]) -> list[Array]:
    """The maps of these networks."""
    layout, transform, networks = subject.layout, subject.transform, subject.networks
    # The input tokens of the longest row, in each view.
    lengths = {layout.view: len(transform.owners) if layout.is_table else int(X.sizes.max())}
    for part in X.parts() if any(networks[k].view != layout.view for k in numbers) else ():
        for name, view in transform.rows(X, part).items():
            lengths[name] = max(lengths.get(name, 0), int(view.lengths.max()))
    shapes = [(len(X), *networks[k].attention_shape(lengths[networks[k].view])) for k in numbers]
    if (size := 4 * sum(map(math.prod, shapes))) > MEMORY_LIMIT:
        n_rows, longest = MEMORY_LIMIT * len(X) // size, max(lengths.values())
        remedy = f"Pass at most {n_rows} rows" if n_rows else f"Shorten rows of {longest} tokens"
        raise ValueError(f"The maps of X would take {size / 2**30:.1f} GiB, over 2 GiB. {remedy}.")
    maps = [np.zeros(shape, np.float32) for shape in shapes]
    for part in X.parts():
        rows = transform.rows(X, part)
        for k, out in zip(numbers, maps, strict=True):
            networks[k].materialised().fill_attention(out[part], rows[networks[k].view])
    return maps


@filled
def attended_rows(model: Any, X: Any, *, n_rows: int = 5) -> Bunch:
    """Find the training rows that each answer leaned on.

    The networks of the kind "neighbours" answer with a weighted mean of training rows' targets.
    These are the largest of those weights, as a mean over such networks by their outer weights.

    Parameters
    ----------
    {model_and_X}
    n_rows : int, default=5
        How many training rows to return for each.

    Returns
    -------
    result : Bunch
        ``indices`` (n, n_rows) are positions in the X that the estimator was fitted on, the most
        attended first; one row stands for its copies. ``attention`` has their weights, which over
        all rows sum to 1. ``weight`` is the fraction of the outer weight that those networks have.
    """
    check("n_rows", n_rows, COUNT)
    subject, *others = subjects(model)
    if others:
        raise ValueError("Each calibrated estimator has its own training rows. Set ensemble=False.")
    fitted, forward = subject.model, forward_to_predict(subject.model.engine)
    # After a warm start on other rows, the earlier networks' positions are in another X.
    latest = range(len(subject.networks))
    if not (attending := [k for k in latest if len(subject.networks[k].sources)]):
        raise ValueError(
            "No network of this model attends to training rows. Fit with store_rows=True and more "
            "networks, or name 'neighbours' in kinds."
        )
    networks, w = [subject.networks[k] for k in attending], fitted.mixture.weights
    sources = np.unique(np.concatenate([network.sources for network in networks]))
    weights = w[attending] + 1e-12  # if none has any, they count alike

    def most_attended(rows: Views, _: slice) -> Array:
        total = np.zeros((rows.n_rows, len(sources)))
        for network, weight in zip(networks, weights / weights.sum(), strict=True):
            seen = network.domain.apply(rows)[0] if network.domain else rows
            places = np.searchsorted(sources, network.sources)
            for part, attention in network.attention_to_rows(seen[network.view], forward):
                total[part, places] += weight * attention
        best = np.argsort(-total, axis=1, kind="stable")[:, :n_rows]
        return np.stack([sources[best], np.take_along_axis(total, best, 1)], axis=1)

    found = fitted.map_rows(subject.read(X), most_attended, width=len(sources))
    weight = float(w[attending].sum() / (w.sum() or 1))
    return Bunch(indices=found[:, 0].astype(np.intp), attention=found[:, 1], weight=weight)
