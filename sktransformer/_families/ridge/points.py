"""A row as one point, and its closeness to stored training rows, the prototypes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..._model.member import Forward, Tables
from ..._model.views import Sequences
from ..._segments import bounds, segment_sums
from ..transformer.arrays import Matrix, Row
from ..transformer.encoding import bin_edges

LEVEL_WIDTH = 24  # a column with too many levels to be one-hot gives each so many random signs
MAX_ONE_HOT = 400  # levels, however much room there is, so that one column cannot take it all
SQUASH = 3.0  # deviations, beyond which a coordinate barely grows
RAMP_GAIN = 0.7  # of a value and its ramps, which together then count as much as a level
SOFTENING = 1e-4  # of a squared distance, whose root would magnify rounding errors near 0
BLOCK = 256  # the side of a block of distances that stays in the cache
FARTHEST = 80.0  # beyond this distance the kernel stays level, so that it never underflows
TINY_DEVIATION = 1e-6  # a value that varies less than this counts as constant
LARGEST_Z = 1e6  # deviations, so that a value's square cannot overflow
TINY = 1e-9  # keeps a divisor above 0


def n_ramps(n_columns: int) -> int:
    """For each column of a table. A wide one has coordinates enough."""
    if n_columns <= 32:
        return 16
    if n_columns <= 128:
        return 8
    return 0


def draw(
    block: Array, n_bins: int, rng: np.random.Generator, given: Tables, room: int = 0
) -> Tables:
    """``given`` marks a table's codes. They share ``room`` coordinates, to be one-hot in."""
    flat = block.reshape(len(block), -1).astype(np.float64)
    is_code = given.get("first_levels", np.zeros(flat.shape[1])) > 0
    values = flat[:, ~is_code]
    gaps = np.isnan(values)
    counts = np.maximum((~gaps).sum(axis=0), 1)
    centre = np.nansum(values, axis=0) / counts
    deviation = np.sqrt(np.nansum((values - centre) ** 2, axis=0) / counts)
    _, length, d = block.shape
    if length == 1 and d > 1:  # one vector, whose geometry means something
        deviation[:] = np.sqrt(np.mean(deviation**2))
    tables = {
        "is_code": is_code,
        "centre": centre,
        "gain": (deviation > TINY_DEVIATION) / np.maximum(deviation, TINY_DEVIATION),
        "flagged": np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)),
    }
    for j, codes in enumerate(flat[:, is_code].T):
        tables[f"levels {j}"] = _draw_level_vectors(codes, room // is_code.sum(), rng)
    return tables | _draw_ramps(values, n_bins)


def _draw_level_vectors(codes: Array, room: int, rng: np.random.Generator) -> Array:
    """A vector of length 1 for each of a column's levels: one-hot if there is room, else signs."""
    n_levels = int(codes.max()) + 1
    # Drawn in either case, so that later draws do not depend on the room.
    signs = rng.choice([-1, 1], (n_levels, LEVEL_WIDTH)) / np.sqrt(LEVEL_WIDTH)
    is_one_hot = n_levels <= np.clip(room, LEVEL_WIDTH, MAX_ONE_HOT)
    vectors = np.eye(n_levels)[:, 1:] if is_one_hot else signs
    vectors[0] = 0  # for the fallback, and for any level that these rows lack
    return vectors.astype(np.float32)


def _draw_ramps(values: Array, n_bins: int) -> Tables:
    """Ramps between quantiles let a metric stretch part of a column's range."""
    ramp_columns = []
    ramps = [np.empty((4, 0))]  # each ramp's low, high, centre and slope
    if n_bins:
        for j, column in enumerate(values.T):
            known = column[~np.isnan(column)]
            edges = bin_edges(known, n_bins)
            if len(edges) > 2:  # a single ramp would only repeat the value
                ramps.append(_ramps_between(edges, known))
                ramp_columns += [j] * (len(edges) - 1)
    return {"ramp_columns": np.array(ramp_columns, np.intp), "ramps": np.hstack(ramps)}


def _ramps_between(edges: Array, known: Array) -> Array:
    """(4, bins): centred ramps of equal height, whose variances on these values sum to 1."""
    low = edges[:-1]
    high = edges[1:]
    clipped = known[:, None].clip(low, high)
    widths = np.maximum(high - low, TINY)
    slope = 1 / (widths * np.sqrt(np.var(clipped / widths, axis=0).sum() + TINY))
    return np.array([low, high, clipped.mean(axis=0), slope])


def coordinates(tables: Tables, block: Array, *_: object) -> Array:
    """(n, p): the `numbers`, and a vector for each level."""
    return np.hstack([numbers(tables, block), *level_vectors(tables, block)])


def numbers(tables: Tables, block: Array) -> Array:
    """Squashed values and their ramps, and flags for gaps."""
    values = block.reshape(len(block), -1)[:, ~tables["is_code"]]
    z = ((values - tables["centre"]) * tables["gain"]).clip(-LARGEST_Z, LARGEST_Z)
    squashed = z / np.sqrt(1 + (z / SQUASH) ** 2)
    low, high, centre, slope = tables["ramps"]
    ramps = (values[:, tables["ramp_columns"]].clip(low, high) - centre) * slope
    known = np.hstack([squashed, ramps])
    known[np.isnan(known)] = 0
    if len(low):
        known *= RAMP_GAIN
    return np.hstack([known, np.isnan(values[:, tables["flagged"]])])


def level_vectors(tables: Tables, block: Array) -> Iterator[Array]:
    """(n, width) for each column of codes."""
    for j, codes in enumerate(block.reshape(len(block), -1)[:, tables["is_code"]].T):
        vectors = tables[f"levels {j}"]
        yield vectors[np.where(codes < len(vectors), codes, 0).astype(np.intp)]


class LevelScores(NamedTuple):
    """What each level adds to a linear read-out, so that no row needs its levels' vectors."""

    scores: Array  # (all columns' levels, C)
    starts: Array  # (columns,) of each column's levels among those
    counts: Array

    @classmethod
    def of(cls, tables: Tables, readout: Array) -> "LevelScores":
        """``readout`` has a row for each of the `coordinates`."""
        by_column = [tables[f"levels {j}"] for j in range(tables["is_code"].sum())]
        edges = bounds(np.array([vectors.shape[1] for vectors in by_column], np.intp))
        _, *weights, _ = np.split(readout, len(readout) - edges[-1] + edges)
        scores = [readout[:0], *map(np.matmul, by_column, weights)]
        counts = np.array([len(vectors) for vectors in by_column], np.intp)
        return cls(np.vstack(scores), bounds(counts)[:-1], counts)

    def places(self, xp: Any, codes: Any) -> Any:
        """Of (n, columns) codes. A level that came after the fit counts as unseen."""
        return xp.where(codes < self.counts, codes, 0.0) + self.starts


def owners(tables: Tables, of_value: Array | None) -> Array:
    """For each of `coordinates`, the user's column that it comes from, given that of each value."""
    is_code = tables["is_code"]
    if of_value is None:
        of_value = np.arange(len(is_code))
    of_number = of_value[~is_code]
    of_ramp = of_number[tables["ramp_columns"]]
    of_flag = of_number[tables["flagged"]]
    level_widths = [tables[f"levels {j}"].shape[1] for j in range(is_code.sum())]
    of_level = np.repeat(of_value[is_code], np.array(level_widths, np.intp))
    return np.hstack([of_number, of_ramp, of_flag, of_level])


def distances(points: Array, prototypes: Array) -> Array:
    """(points, prototypes): Euclidean distances, softened near 0."""
    squares = as_queries(points) @ as_keys(prototypes, SOFTENING).T
    return np.sqrt(squares, out=squares)


def as_keys(points: Array, softening: float) -> Array:
    """With two more coordinates, squared distances are one product: ``queries @ keys.T``."""
    squares = np.einsum("ij,ij->i", points, points)[:, None]
    return np.concatenate([-2 * points, squares + softening, np.ones_like(squares)], axis=1)


def as_queries(points: Array) -> Array:
    """The other factor of the product in `as_keys`."""
    squares = np.einsum("ij,ij->i", points, points)[:, None]
    return np.concatenate([points, np.ones_like(squares), squares], axis=1)


def laplace(squares: Matrix, nearest: Row, farthest: float, out: Matrix) -> None:
    """Turn squared distances into distances, and write ``exp(nearest - distances)`` into ``out``.

    No exponent is below ``-farthest``. ``out`` may be ``squares``.
    """
    squares.clip(SOFTENING, np.inf, out=squares)  # rounding may go below 0
    np.sqrt(squares, out=squares)
    np.subtract(nearest[:, None], squares, out=out)
    out.clip(-farthest, np.inf, out=out)
    np.exp(out, out=out)


def kernel_sums(points: Array, keys: Array, values: Array, forward: Forward) -> Array:
    """``exp(-distances) @ values`` in the keys' precision, in blocks that stay in the cache."""
    queries = as_queries(points).astype(keys.dtype, copy=False)
    values = values.astype(keys.dtype, copy=False)
    sums = np.zeros((len(points), values.shape[1]))
    for i in range(0, len(queries), BLOCK):
        rows = queries[i : i + BLOCK]
        n_keys = BLOCK**2 // len(rows)  # fewer rows leave room for more keys
        for j in range(0, len(keys), n_keys):
            block = rows @ keys[j : j + n_keys].T
            forward.laplace(block, np.zeros(len(rows), block.dtype), FARTHEST, block)
            sums[i : i + BLOCK] += block @ values[j : j + n_keys]
    return sums


def pooled(rows: Sequences) -> Array:
    """(n, 1, d): the direction of each packed row's mean token."""
    sums = segment_sums(np.nan_to_num(rows.values), rows.lengths)
    directions = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), TINY)
    return directions[:, None]
