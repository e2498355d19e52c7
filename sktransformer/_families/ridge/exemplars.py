"""Attention from stored training events, the exemplars, to a row's own events.

Only models of format 3 have this encoding. A query compares a few channels, and scores a key by
minus their mean squared difference, which is its product with the key's (x, x², 1).
"""

import numpy as np
from numpy import ndarray as Array

from ..._model.member import Tables
from ..._model.views import Sequences
from ..._segments import row_numbers, segment_sums

ANY_LEVEL = -1  # asked of a channel that may hold anything; codes are never negative


def attention(tables: Tables, rows: Sequences, *_: object) -> Array:
    """The root of each query's total attention, which is not normalised, so that counts remain."""
    events = np.nan_to_num(rows.values)  # a gap counts as the mean
    keys = np.hstack([events, events**2, np.ones_like(events[:, :1])])
    row_of_event = row_numbers(rows.lengths)
    totals = []  # (rows, queries) for each bank, whose queries ask for the same levels
    for levels, queries in zip(tables["levels"], tables["queries"], strict=True):
        places = _events_with(events, levels)
        weights = np.exp(keys.take(places, axis=0) @ queries.T)
        events_per_row = np.bincount(row_of_event[places], minlength=len(rows.lengths))
        totals.append(segment_sums(weights, events_per_row))
    return np.sqrt(np.hstack(totals))


def _events_with(events: Array, levels: Array) -> Array:
    """The places of the events that have these levels."""
    is_asked = levels != ANY_LEVEL
    return np.flatnonzero((events[:, is_asked] == levels[is_asked]).all(axis=1))
