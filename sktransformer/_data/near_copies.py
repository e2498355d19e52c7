"""Finding rows that are the same but for a row number, or for a little noise.

A network that has seen one of them knows the others by heart. Held out apart, they would make
memory look like skill.
"""

import numpy as np
from numpy import ndarray as Array
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from .._splitmix import mix, uniform
from .discreteness import fills_its_space

MAX_COPIES = 16  # a larger cluster is a dense region, and no set of copies
# Near-copies are at most this fraction as far apart as a typical row is from its MAX_COPIES-th
# neighbour. In three dimensions, chance puts a neighbour that close to one row in sixty.
CLOSENESS = 0.1
MIN_ROWS = 3 * MAX_COPIES  # fewer cannot show what a typical distance is
SAMPLE_ROWS = 64  # on which that distance is measured
MAX_DIMENSIONS = 12  # to which rows are projected, so that a tree can search them
EVEN_STEPS = 0.05  # a counter's least step is at least this fraction of its median step


def near_copy_keys(table: Array, is_code: Array, owners: Array, keys: Array) -> Array:
    """The distinct rows' sorted ``keys``, with each set of near-copies given its least."""
    if len(table) < MIN_ROWS:
        return keys
    is_counter = np.array([_is_counter(column) for column in table.T]) & ~is_code
    is_compared = ~np.isin(owners, owners[is_counter])
    if is_compared.sum() < 2:  # on a line, every row has close neighbours
        return keys
    if is_counter.any():
        table = table[:, is_compared]
        is_code = is_code[is_compared]
        if fills_its_space(np.unique(np.nan_to_num(table, nan=np.inf), axis=0), is_code):
            return keys  # rows are equal by chance

    clusters = _clusters(_points(table, is_code))
    first_rows = np.unique(clusters, return_index=True)[1]
    is_set_of_copies = np.bincount(clusters)[clusters] <= MAX_COPIES
    return np.where(is_set_of_copies, keys[first_rows[clusters]], keys)


def _is_counter(column: Array) -> bool:
    """Whether each row has its own value, in nearly even steps. A measurement's steps vary."""
    steps = np.diff(np.sort(column))
    return bool(steps.min() > EVEN_STEPS * np.median(steps) > 0)


def _points(table: Array, is_code: Array) -> Array:
    """The rows in at most `MAX_DIMENSIONS`. A level becomes a random number of variance 1."""
    n_columns = table.shape[1]
    if n_columns > MAX_DIMENSIONS:
        projection = uniform(0, n_columns * MAX_DIMENSIONS).reshape(n_columns, MAX_DIMENSIONS)
    else:
        projection = np.eye(n_columns, dtype=np.float32)
    values = np.nan_to_num(table, nan=-3.0, posinf=0, neginf=0)  # a gap is unlike a usual value
    values[:, is_code] = 12**0.5 * (mix(values[:, is_code].astype(np.uint64)) / 2.0**64 - 0.5)
    return np.nan_to_num(values @ projection).astype(np.float64)


def _clusters(points: Array) -> Array:
    """A number for each point, which is shared along chains of close points."""
    distances = np.partition(cdist(points[:SAMPLE_ROWS], points), MAX_COPIES, axis=1)
    radius = CLOSENESS * np.median(distances[:, MAX_COPIES])
    distinct, places = np.unique(points, axis=0, return_inverse=True)  # a tree cannot split ties
    # The first neighbour is the point itself, and a missing one has the number len(distinct).
    neighbours = KDTree(distinct).query(distinct, k=4, distance_upper_bound=radius)[1]
    starts, ranks = np.nonzero(neighbours < len(distinct))
    ends = neighbours[starts, ranks]
    links = sparse.coo_matrix((np.ones(len(starts)), (starts, ends)), (len(distinct),) * 2)
    return connected_components(links, directed=False)[1][places.ravel()]
