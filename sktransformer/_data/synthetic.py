"""Made-up rows that lie among and between the rows of a table."""

import numpy as np
from numpy import ndarray as Array

N_NEIGHBOURS = 16
CANDIDATES = 2048  # rows among which the neighbours are sought
FAR_SHARE = 0.5  # of the rows, whose partner is any row and not a neighbour
MOST_SWAPPED = 0.5  # each row takes up to this fraction of its columns from its partner
BETWEEN_SHARE = 0.3  # of the rows, whose numbers instead move part of the way to the partner's
LEVEL_WIDTH = 16  # random signs that stand for a level, in distances
FARTHEST = 3.0  # deviations; a value beyond counts no further in distances
BLOCK = 512  # rows whose distances are held at once


def synthetic_rows(
    table: Array, is_code: Array, row_weights: Array, count: int, rng: np.random.Generator
) -> Array:
    """(count, columns), from standardised rows in a random order. Each blends two of them."""
    bases = rng.choice(len(table), count, p=row_weights)
    neighbours = _neighbours(_points(table, is_code, rng))
    near = neighbours[bases, rng.integers(neighbours.shape[1], size=count)]
    far = rng.choice(len(table), count, p=row_weights)
    base = table[bases]
    partner = table[np.where(rng.random(count) < FAR_SHARE, far, near)]

    fractions = MOST_SWAPPED * rng.random((count, 1), np.float32)
    swapped = np.where(rng.random(base.shape, np.float32) < fractions, partner, base)
    between = base + fractions * (partner - base)
    is_between = (rng.random((count, 1)) < BETWEEN_SHARE) & ~is_code & ~np.isnan(between)
    return np.where(is_between, between, swapped)


def _points(table: Array, is_code: Array, rng: np.random.Generator) -> Array:
    filled = np.nan_to_num(table)
    parts = [filled[:, ~is_code].clip(-FARTHEST, FARTHEST)]
    for codes in filled[:, is_code].T.astype(np.intp):
        signs = rng.choice(np.array([-1, 1], np.float32), (codes.max() + 1, LEVEL_WIDTH))
        parts.append(signs[codes] / LEVEL_WIDTH**0.5)
    return np.hstack(parts, dtype=np.float32)


def _neighbours(points: Array) -> Array:
    """(rows, at most `N_NEIGHBOURS`): the nearest of the first rows."""
    candidates = points[:CANDIDATES]
    squares = np.square(candidates).sum(axis=1)
    count = min(N_NEIGHBOURS, len(candidates))
    blocks = []
    for start in range(0, len(points), BLOCK):
        distances = squares - 2 * points[start : start + BLOCK] @ candidates.T
        blocks.append(np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1))
    return np.vstack(blocks)
