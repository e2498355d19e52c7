"""Attention from a new row to the training rows that a model keeps."""

from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.utils import Bunch

from .._checks import COUNT, check
from ._docstrings import filled
from ._subject import Reader, Subject, Views, forward_to_predict, subjects

_TINY_WEIGHT = 1e-12  # added to each outer weight, so that networks count alike if none has any


@filled
def attended_rows(model: Any, X: Any, *, n_rows: int = 5) -> Bunch:
    """Find the training rows that each answer leaned on.

    The networks of the kind "neighbours" answer with a weighted mean of training rows' targets,
    and under ``series_features`` those of the kind "past" weigh earlier rows of the same series.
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
        all rows sum to 1, or are 0 for a row without a past. ``weight`` is the fraction of the
        outer weight that those networks have.
    """
    check("n_rows", n_rows, COUNT)
    subject, *other_subjects = subjects(model)
    if other_subjects:
        raise ValueError("Each calibrated estimator has its own training rows. Set ensemble=False.")
    attending = _attending_networks(subject)
    indices, attention = _most_attended(subject, subject.read(X), attending, n_rows)
    outer_weights = subject.model.mixture.weights
    weight = float(outer_weights[attending].sum() / (outer_weights.sum() or 1))
    return Bunch(indices=indices, attention=attention, weight=weight)


def _attending_networks(subject: Subject) -> list[int]:
    """The numbers of the networks that attend to training rows."""
    attending = [k for k, network in enumerate(subject.networks) if len(network.sources) > 0]
    if not attending:
        raise ValueError(
            "No network of this model attends to training rows: none was tried, or none got "
            "weight. Fit with store_rows=True and kinds=['neighbours']."
        )
    return attending


def _most_attended(
    subject: Subject, X: Reader, attending: list[int], n_best: int
) -> tuple[Array, Array]:
    """The (rows, n_best) positions of training rows, and the mean attention that they get."""
    forward = forward_to_predict(subject.model.engine)
    networks = [subject.networks[k] for k in attending]
    weights = subject.model.mixture.weights[attending] + _TINY_WEIGHT
    weights = weights / weights.sum()
    training_rows = np.unique(np.concatenate([network.sources for network in networks]))

    def rank_chunk(rows: Views, _: slice) -> Array:
        """(rows, 2, n_best): the positions, then their attention."""
        mean_attention = np.zeros((rows.n_rows, len(training_rows)))
        totals = np.zeros(rows.n_rows)
        for network, weight in zip(networks, weights, strict=True):
            inputs = network.domain.apply(rows)[0] if network.domain else rows
            columns = np.searchsorted(training_rows, network.sources)
            shares = np.full(rows.n_rows, weight)
            if network.period:
                shares *= network.period.holds(rows)
            totals += shares
            for part, attention in network.attention_to_rows(inputs[network.view], forward):
                mean_attention[part, columns] += shares[part, None] * attention
        mean_attention /= np.maximum(totals, 1e-30)[:, None]
        best = np.argsort(-mean_attention, axis=1, kind="stable")[:, :n_best]
        best_attention = np.take_along_axis(mean_attention, best, axis=1)
        return np.stack([training_rows[best], best_attention], axis=1)

    ranked = subject.model.map_rows(X, rank_chunk, width=len(training_rows))
    return ranked[:, 0].astype(np.intp), ranked[:, 1]
