"""Index arithmetic for arrays that are cut into consecutive segments."""

import itertools

import numpy as np
from numpy import ndarray as Array


def bounds(sizes: Array) -> Array:
    """The edges of consecutive segments of these sizes."""
    edges = np.zeros(len(sizes) + 1, np.intp)
    np.add.accumulate(sizes, dtype=np.intp, out=edges[1:])
    return edges


def ranks(sizes: Array) -> Array:
    """Each element's place within its segment: sizes (2, 3) give 0, 1, 0, 1, 2."""
    size = common_size(sizes)
    if size:  # one pattern serves all segments, which is quicker
        return np.arange(size, dtype=np.intp)[None].repeat(len(sizes), axis=0).ravel()
    edges = bounds(sizes)
    return np.arange(edges[-1]) - np.repeat(edges[:-1], sizes)


def row_numbers(sizes: Array) -> Array:
    """The number of each element's segment: sizes (2, 3) give 0, 0, 1, 1, 1."""
    return np.repeat(np.arange(len(sizes)), sizes)


def common_size(sizes: Array) -> int:
    """The size that all segments have, or else 0."""
    if len(sizes) == 0:
        return 0
    is_common = len(sizes) == 1 or (sizes == sizes[0]).all()
    return int(sizes[0]) if is_common else 0


def chunks(costs: Array, budget: int) -> list[slice]:
    """Consecutive rows, in runs that exceed ``budget`` by one row at most."""
    spent = bounds(np.maximum(costs, 1))  # before each row, and in all
    total = spent[-1]
    milestones = np.append(np.arange(0, total, budget), total)
    edges = np.unique(np.searchsorted(spent, milestones))
    return [slice(start, stop) for start, stop in itertools.pairwise(edges.tolist())]


def changes(values: Array) -> Array:
    """Whether each element starts a run of equal ones."""
    return np.append(True, values[1:] != values[:-1])


def segment_sums(values: Array, sizes: Array) -> Array:
    """The sum of each segment's rows; 0 for an empty one."""
    sums = np.zeros((len(sizes), *values.shape[1:]))
    has_rows = sizes > 0  # `reduceat` would give an empty segment the next one's first row
    starts = bounds(sizes)[:-1]
    sums[has_rows] = np.add.reduceat(values, starts[has_rows], dtype=np.float64)
    return sums
