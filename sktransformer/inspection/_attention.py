"""Attention among a row's tokens, read from the forward pass's tape."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._runtime.blas import single_threaded_blas
from ._docstrings import filled
from ._subject import Reader, Subject, subjects

MEMORY_LIMIT = 2 << 30  # bytes; maps grow with the square of a row's length, unnoticed by a caller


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
    maps = []
    for subject in subjects(clf):
        maps += maps_of(subject, subject.read(X), range(len(subject.networks)))
    return maps


@single_threaded_blas()
def maps_of(subject: Subject, X: Reader, network_numbers: Sequence[int]) -> list[Array]:
    """The (rows, layers, heads, queries, keys) maps of these networks."""
    networks = [subject.networks[k] for k in network_numbers]
    lengths = _longest_rows(subject, X, {network.view for network in networks})
    shapes = [(len(X), *network.attention_shape(lengths[network.view])) for network in networks]
    _check_size(shapes, len(X), max(lengths.values()))

    maps = [np.zeros(shape, np.float32) for shape in shapes]
    for part in X.parts():
        rows = subject.transform.rows(X, part)
        for network, network_maps in zip(networks, maps, strict=True):
            network.materialised().fill_attention(network_maps[part], rows[network.view])
    return maps


def _longest_rows(subject: Subject, X: Reader, view_names: set[str]) -> dict[str, int]:
    """The number of input tokens in the longest row, for at least these views."""
    layout = subject.layout
    main_length = len(subject.transform.owners) if layout.is_table else int(X.sizes.max())
    lengths = {layout.view: main_length}
    if view_names <= {layout.view}:
        return lengths
    for part in X.parts():  # the other views' lengths are known only once the rows are read
        for name, view in subject.transform.rows(X, part).items():
            lengths[name] = max(lengths.get(name, 0), int(view.lengths.max()))
    return lengths


def _check_size(shapes: Sequence[tuple[int, ...]], n_rows: int, longest_row: int) -> None:
    n_bytes = np.dtype(np.float32).itemsize * sum(math.prod(shape) for shape in shapes)
    if n_bytes <= MEMORY_LIMIT:
        return
    n_rows_allowed = MEMORY_LIMIT * n_rows // n_bytes
    if n_rows_allowed > 0:
        remedy = f"Pass at most {n_rows_allowed} rows"
    else:
        remedy = f"Shorten rows of {longest_row} tokens"
    raise ValueError(f"The maps of X would take {n_bytes / 2**30:.1f} GiB, over 2 GiB. {remedy}.")
