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
ANY_LEVEL = -1  # asked of a channel that may hold anything; codes are never negative


def draw(rows: Sequences, n_queries: int, rng: np.random.Generator, given: Tables) -> Tables:
    """``given`` marks the channels of codes, and has each channel's chance of being compared."""
    is_code = given["is_code"]
    chances = given["chances"]
    events = np.nan_to_num(rows.values) if len(rows.values) else np.zeros((1, len(chances)))

    # Each bank asks for a few of one event's levels, and its exemplars are events that have them.
    templates = rng.choice(events, n_queries // BANK)  # (banks, d)
    is_asked = is_code & (rng.random(templates.shape) < chances)
    levels = np.where(is_asked, templates, ANY_LEVEL)
    exemplars = np.array(  # (banks, BANK, d)
        [events[rng.choice(_events_with(events, bank_levels), BANK)] for bank_levels in levels]
    )

    is_compared = ~is_code & (rng.random(exemplars.shape) < chances)
    shares = is_compared / is_compared.sum(axis=2, keepdims=True).clip(1)
    # Times a key's (x, x², 1), this is minus the sum of shares * (x - exemplar)².
    linear = 2 * shares * exemplars
    quadratic = -shares
    constant = -np.sum(shares * exemplars**2, axis=2, keepdims=True)
    queries = np.dstack([linear, quadratic, constant])
    return {"levels": levels.astype(np.int32), "queries": queries.astype(np.float32)}


def attention(tables: Tables, rows: Sequences, *_: object) -> Array:
    """The root of each query's total attention, which is not normalised, so that counts remain."""
    events = np.nan_to_num(rows.values)  # a gap counts as the mean
    keys = np.hstack([events, events**2, np.ones_like(events[:, :1])])
    row_of_event = row_numbers(rows.lengths)
    totals = []  # (rows, BANK) for each bank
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
