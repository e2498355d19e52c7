"""Attention from stored training events, the exemplars, to a row's own events.

A query compares a few channels, and scores a key by minus their mean squared difference. So it asks
how often a row has had, say, this test with about this value at about this time.
"""

import numpy as np
from numpy import ndarray as Array

from ..._model.member import Tables
from ..._model.views import Sequences
from ..._segments import row_numbers, segment_sums

BANK = 16  # queries that ask for the same levels
ANY_LEVEL = -1


def draw(rows: Sequences, n_queries: int, rng: np.random.Generator, given: Tables) -> Tables:
    """``given`` marks the channels of codes, and has each channel's chance of being compared."""
    is_code, chances = given["is_code"], given["chances"]
    events = np.nan_to_num(rows.values if len(rows.values) else np.zeros((1, len(chances))))
    drawn = rng.choice(events, n_queries // BANK)
    levels = np.where(is_code & (rng.random(drawn.shape) < chances), drawn, ANY_LEVEL)
    exemplars = np.array([events[rng.choice(_having(events, own), BANK)] for own in levels])
    is_compared = ~is_code & (rng.random(exemplars.shape) < chances)
    shares = is_compared / is_compared.sum(axis=2, keepdims=True).clip(1)
    # Times a key's (x, x², 1), this is minus the sum of shares * (x - exemplar)².
    parts = 2 * shares * exemplars, -shares, -np.sum(shares * exemplars**2, axis=2, keepdims=True)
    return {"levels": levels.astype(np.int32), "queries": np.dstack(parts).astype(np.float32)}


def attention(tables: Tables, rows: Sequences, *_: object) -> Array:
    """The root of each query's total attention, which is not normalised, so that counts remain."""
    events, n_rows = np.nan_to_num(rows.values), len(rows.lengths)  # a gap counts as the mean
    keys = np.hstack([events, events**2, np.ones_like(events[:, :1])])
    owners, totals = row_numbers(rows.lengths), []
    for levels, queries in zip(tables["levels"], tables["queries"], strict=True):
        places = _having(events, levels)
        weights = np.exp(keys.take(places, axis=0) @ queries.T)
        totals.append(segment_sums(weights, np.bincount(owners[places], minlength=n_rows)))
    return np.sqrt(np.hstack(totals))


def _having(events: Array, levels: Array) -> Array:
    """The places of the events that have these levels."""
    return np.flatnonzero((events[:, levels != ANY_LEVEL] == levels[levels != ANY_LEVEL]).all(1))
