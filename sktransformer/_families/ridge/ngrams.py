"""Runs of one to six symbols, counted wherever they occur, and weighted as in TF-IDF."""

import numpy as np
from numpy import ndarray as Array

from ..._model.member import Tables
from ..._model.views import Sequences
from ..._segments import ranks
from ..._splitmix import mix

LONGEST = 6
BUCKETS = 1 << 14


def counts(rows: Sequences, _length: int) -> Array:
    """(n, 1, BUCKETS), by a hash of each run. A symbol is the set of its positive channels."""
    n_rows, d = len(rows.lengths), rows.values.shape[1]
    symbols = (rows.values > 0) @ mix(np.arange(1, d + 1, dtype=np.uint64))
    offsets, places = np.repeat(np.arange(n_rows) * BUCKETS, rows.lengths), ranks(rows.lengths)
    out, runs = np.zeros(n_rows * BUCKETS, np.float32), np.zeros_like(symbols)
    for before in range(LONGEST):
        runs = mix(np.roll(runs, 1) + symbols + np.uint64(1))
        cells = offsets + (runs % np.uint64(BUCKETS)).astype(np.intp)
        np.add.at(out, cells[places >= before], np.float32(1))
    return out.reshape(n_rows, 1, BUCKETS)


def draw(block: Array, *_: object) -> Tables:
    n_rows = np.count_nonzero(block[:, 0], axis=0)
    used = np.flatnonzero(n_rows >= min(n_rows.max(), 2))
    rarity = 1 + np.log((1 + len(block)) / (1 + n_rows[used]))
    return {"used": used.astype(np.int32), "rarity": rarity.astype(np.float32)}


def weighted(tables: Tables, block: Array, *_: object) -> Array:
    values = np.log1p(block[:, 0].take(tables["used"], axis=1)) * tables["rarity"]
    return values / np.maximum(np.sqrt(np.square(values).sum(axis=1, keepdims=True)), 1e-9)
