"""Encoded rows, as a Transformer's passes read them."""

from typing import NamedTuple

from numpy import ndarray as Array

from .arrays import IndexMatrix, Indices, Matrix


class Batch(NamedTuple):
    """Encoded rows. Each ``*_bounds`` array holds the edges of consecutive segments, from 0."""

    features: Matrix  # (T, F); with filters, several feature rows for each token
    token_bounds: Indices  # (T + 1,) into the features; empty without filters
    positions: Indices  # (T,) which position embedding each token gets
    row_bounds: Indices  # (rows + 1,) into the tokens
    slot_bounds: Indices  # (rows * n_slots + 1,) into the tokens; empty if each token is a slot
    levels: IndexMatrix  # (T, k) rows of weights to add to each token; 0 is none, and k may be 0
    whitening: Matrix  # (F, F), which filters apply to the features first; or empty


def rows_of(batch: Batch, start: int, stop: int) -> Batch:
    """Rows ``start`` to ``stop``, sharing the batch's features."""
    features, token_bounds, positions, row_bounds, slot_bounds, levels, whitening = batch
    first_token = row_bounds[start]
    stop_token = row_bounds[stop]
    token_bounds = token_bounds[first_token : stop_token + 1]
    if len(token_bounds):  # with filters, a token has several rows of features
        first_feature = token_bounds[0]
        stop_feature = token_bounds[-1]
    else:
        first_feature = first_token
        stop_feature = stop_token
    n_slots = (len(slot_bounds) - 1) // (len(row_bounds) - 1) if len(slot_bounds) else 0
    return Batch(
        features[first_feature:stop_feature],
        shifted(token_bounds, first_feature),
        positions[first_token:stop_token],
        shifted(row_bounds[start : stop + 1], first_token),
        shifted(slot_bounds[start * n_slots : stop * n_slots + 1], first_token),
        levels[first_token:stop_token],
        whitening,
    )


def shifted(edges: Array, origin: int) -> Array:
    """A function of its own, so that numba compiles this array expression only once."""
    return edges - origin
