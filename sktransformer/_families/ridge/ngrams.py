"""Runs of one to six symbols, counted wherever they occur, and weighted as in TF-IDF."""

import numpy as np
from numpy import ndarray as Array

from ..._model.member import Tables
from ..._model.views import Sequences
from ..._segments import ranks
from ..._splitmix import mix

LONGEST = 6  # symbols in a run; longer ones seldom recur
BUCKETS = 1 << 14  # runs are hashed into so many counts, which bounds a row's memory
FEWEST_ROWS = 2  # a run that only one training row has says nothing of other rows
TINY_LENGTH = 1e-9  # keeps a row without any known run at 0


def counts(rows: Sequences, _length: int) -> Array:
    """(n, 1, BUCKETS), by a hash of each run. A symbol is the set of its positive channels."""
    n_rows = len(rows.lengths)
    channel_hashes = mix(np.arange(1, rows.values.shape[1] + 1, dtype=np.uint64))
    symbols = (rows.values > 0) @ channel_hashes
    row_offsets = np.repeat(np.arange(n_rows) * BUCKETS, rows.lengths)  # in the flat counts
    places = ranks(rows.lengths)
    out = np.zeros(n_rows * BUCKETS, np.float32)
    run_hashes = np.zeros_like(symbols)  # of the run that ends at each token
    for run_length in range(1, LONGEST + 1):
        run_hashes = mix(np.roll(run_hashes, 1) + symbols + np.uint64(1))
        cells = row_offsets + (run_hashes % np.uint64(BUCKETS)).astype(np.intp)
        starts_in_row = places >= run_length - 1
        np.add.at(out, cells[starts_in_row], np.float32(1))
    return out.reshape(n_rows, 1, BUCKETS)


def draw(block: Array, *_: object) -> Tables:
    """The buckets to use, and the inverse document frequency of each. Nothing is random."""
    row_counts = np.count_nonzero(block[:, 0], axis=0)
    used = np.flatnonzero(row_counts >= min(row_counts.max(), FEWEST_ROWS))
    rarity = 1 + np.log((1 + len(block)) / (1 + row_counts[used]))
    return {"used": used.astype(np.int32), "rarity": rarity.astype(np.float32)}


def weighted(tables: Tables, block: Array, *_: object) -> Array:
    """(n, used buckets): logarithms of the counts times their rarity, in rows of length 1."""
    values = np.log1p(block[:, 0].take(tables["used"], axis=1)) * tables["rarity"]
    lengths = np.sqrt(np.square(values).sum(axis=1, keepdims=True))
    return values / np.maximum(lengths, TINY_LENGTH)
