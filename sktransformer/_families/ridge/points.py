"""A row as one point, and its closeness to stored training rows, the prototypes."""

import numpy as np
from numpy import ndarray as Array

from ..._model.member import Forward, Tables
from ..._model.views import Sequences
from ..._segments import segment_sums
from ..transformer.arrays import Matrix, Row
from ..transformer.encoding import bin_edges

# A column with too many levels to be one-hot gives each a pattern of so many signs.
LEVEL_WIDTH, MAX_ONE_HOT = 24, 400
SQUASH = 3.0  # deviations, beyond which a coordinate barely grows
RAMP_GAIN = 0.7  # of a value and its ramps, which together then count as much as a level
SOFTENING = 1e-4  # of a squared distance, whose root would magnify rounding errors near 0
BLOCK = 256
FARTHEST = 80.0  # beyond this distance the kernel stays level, so that it never underflows


def n_ramps(n_columns: int) -> int:
    """For each column of a table. A wide one has coordinates enough."""
    return 16 if n_columns <= 32 else 8 if n_columns <= 128 else 0


def draw(
    block: Array, n_bins: int, rng: np.random.Generator, given: Tables, room: int = 0
) -> Tables:
    """``given`` marks a table's codes. They share ``room`` coordinates, to be one-hot in."""
    flat = block.reshape(len(block), -1).astype(np.float64)
    is_code = given.get("first_levels", np.zeros(flat.shape[1])) > 0
    values, gaps = flat[:, ~is_code], np.isnan(flat[:, ~is_code])
    counts = np.maximum((~gaps).sum(axis=0), 1)
    centre = np.nansum(values, axis=0) / counts
    deviation = np.sqrt(np.nansum((values - centre) ** 2, axis=0) / counts)
    if block.shape[1] == 1 < block.shape[2]:  # one vector, whose geometry means something
        deviation[:] = np.sqrt(np.mean(deviation**2))
    tables = {
        "is_code": is_code,
        "centre": centre,
        "gain": (deviation > 1e-6) / np.maximum(deviation, 1e-6),
        "flagged": np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)),
    }
    for j, codes in enumerate(flat[:, is_code].T):
        count = int(codes.max()) + 1
        signs = rng.choice([-1, 1], (count, LEVEL_WIDTH)) / np.sqrt(LEVEL_WIDTH)
        is_one_hot = count <= np.clip(room // is_code.sum(), LEVEL_WIDTH, MAX_ONE_HOT)
        vectors = np.eye(count)[:, 1:] if is_one_hot else signs
        vectors[0] = 0  # for the fallback, and for any level that these rows lack
        tables[f"levels {j}"] = vectors.astype(np.float32)
    return tables | _draw_ramps(values, n_bins)


def _draw_ramps(values: Array, n_bins: int) -> Tables:
    """Ramps between quantiles let a metric stretch part of a column's range."""
    owners, ramps = [], [np.empty((4, 0))]
    for j, column in enumerate(values.T if n_bins else ()):
        known = column[~np.isnan(column)]
        if len(edges := bin_edges(known, n_bins)) > 2:
            low, high = edges[:-1], edges[1:]
            clipped, widths = known[:, None].clip(low, high), np.maximum(high - low, 1e-9)
            slope = 1 / (widths * np.sqrt(np.var(clipped / widths, axis=0).sum() + 1e-9))
            owners += [j] * len(low)
            ramps.append(np.array([low, high, clipped.mean(axis=0), slope]))
    return {"ramp_columns": np.array(owners, np.intp), "ramps": np.hstack(ramps)}


def coordinates(tables: Tables, block: Array, *_: object) -> Array:
    """(n, p): squashed values and their ramps, flags for gaps, and a vector for each level."""
    flat, is_code = block.reshape(len(block), -1), tables["is_code"]
    values, (low, high, centre, slope) = flat[:, ~is_code], tables["ramps"]
    z = ((values - tables["centre"]) * tables["gain"]).clip(-1e6, 1e6)
    ramps = (values[:, tables["ramp_columns"]].clip(low, high) - centre) * slope
    numbers = np.hstack([z / np.sqrt(1 + (z / SQUASH) ** 2), ramps])
    numbers[np.isnan(numbers)] = 0
    parts = [numbers * (RAMP_GAIN if len(low) else 1), np.isnan(values[:, tables["flagged"]])]
    for j, codes in enumerate(flat[:, is_code].T):
        vectors = tables[f"levels {j}"]
        parts.append(vectors[np.where(codes < len(vectors), codes, 0).astype(np.intp)])
    return np.hstack(parts)


def owners(tables: Tables, of_value: Array | None) -> Array:
    """For each of `coordinates`, the user's column that it comes from, given that of each value."""
    is_code = tables["is_code"]
    of_value = np.arange(len(is_code)) if of_value is None else of_value
    widths = [tables[f"levels {j}"].shape[1] for j in range(is_code.sum())]
    numbers, levels = of_value[~is_code], np.repeat(of_value[is_code], np.array(widths, np.intp))
    return np.hstack([numbers, numbers[tables["ramp_columns"]], numbers[tables["flagged"]], levels])


def distances(points: Array, prototypes: Array) -> Array:
    squares = as_queries(points) @ as_keys(prototypes, SOFTENING).T
    return np.sqrt(squares, out=squares)


def as_keys(points: Array, softening: float) -> Array:
    """With two more coordinates, squared distances are one product: ``queries @ keys.T``."""
    squares = np.einsum("ij,ij->i", points, points)[:, None]
    return np.concatenate([-2 * points, squares + softening, np.ones_like(squares)], axis=1)


def as_queries(points: Array) -> Array:
    squares = np.einsum("ij,ij->i", points, points)[:, None]
    return np.concatenate([points, np.ones_like(squares), squares], axis=1)


def laplace(squares: Matrix, nearest: Row, farthest: float, out: Matrix) -> None:
    """Turn squared distances into distances, and write ``exp(nearest - distances)`` into ``out``.

    No exponent is below ``-farthest``. ``out`` may be ``squares``.
    """
    np.sqrt(squares.clip(SOFTENING, np.inf, out=squares), out=squares)  # rounding may go below 0
    np.subtract(nearest[:, None], squares, out=out)
    np.exp(out.clip(-farthest, np.inf, out=out), out=out)


def kernel_sums(points: Array, keys: Array, values: Array, forward: Forward) -> Array:
    """``exp(-distances) @ values``, in square blocks that stay in the cache."""
    queries, sums = as_queries(points), np.zeros((len(points), values.shape[1]))
    for i in range(0, len(queries), BLOCK):
        rows = queries[i : i + BLOCK]
        for j in range(0, len(keys), count := BLOCK**2 // len(rows)):
            block = rows @ keys[j : j + count].T
            forward.laplace(block, np.zeros(len(rows), block.dtype), FARTHEST, block)
            sums[i : i + BLOCK] += block @ values[j : j + count]
    return sums


def pooled(rows: Sequences) -> Array:
    """(n, 1, d): the direction of each packed row's mean token."""
    sums = segment_sums(np.nan_to_num(rows.values), rows.lengths)
    return (sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9))[:, None]
