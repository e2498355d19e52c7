"""Finding rows that are the same but for an id or a time stamp, or for a little noise.

A network that has seen one of them knows the others by heart. Held out apart, they would make
memory look like skill.
"""

import numpy as np
from numpy import ndarray as Array
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from .._splitmix import mix, uniform
from .discreteness import MAX_DISCRETE_VALUES, Table, fills_its_space

MAX_COPIES = 16  # a larger cluster is a dense region, and no set of copies
# Near-copies are at most this fraction as far apart as a typical row is from its MAX_COPIES-th
# neighbour. In three dimensions, chance puts a neighbour that close to one row in sixty.
CLOSENESS = 0.1
MIN_ROWS = 3 * MAX_COPIES  # fewer cannot show what a typical distance is
SAMPLE_ROWS = 64  # on which that distance is measured
MAX_DIMENSIONS = 12  # to which rows are projected, so that a tree can search them
REPEATED = 0.9  # a column of copies has at most this many values for each row
DISAGREEMENT = 0.1  # copies differ in their targets at most this often, beside two random rows
CHUNK_VALUES = 1 << 17
EVEN_STEPS = 0.05  # a counter's least step is at least this fraction of its median step


def keys_of_measurements(distinct: Table, contents: Array, labels: Array) -> Array | None:
    """A hash of each row's measurements, if rows that share those also share their target.

    Such rows are copies, whatever their ids and time stamps say. None if there are none. A
    measurement is a text, a history, or a number of many values.
    """
    most_values = REPEATED * len(labels)
    has_contents = MAX_DISCRETE_VALUES < len(np.unique(contents)) <= most_values
    hashes = contents.copy() if has_contents else np.zeros(len(labels), np.uint64)
    owners = set()
    for owner, (column, is_code) in zip(distinct.owners, distinct.iter_columns(), strict=True):
        values, places = np.unique(column, return_inverse=True)
        if not is_code and MAX_DISCRETE_VALUES < len(values) <= most_values:
            hashes = mix(hashes + places.astype(np.uint64))
            owners.add(owner)
    if not has_contents and len(owners) < 2:  # one number may be equal by chance
        return None

    _, first_rows, places = np.unique(hashes, return_index=True, return_inverse=True)
    if len(first_rows) > most_values:
        return None
    n_disagreements = np.count_nonzero(labels != labels[first_rows[places]])
    chance_to_differ = 1 - np.sum((np.bincount(labels) / len(labels)) ** 2)
    expected = chance_to_differ * (len(labels) - len(first_rows))
    return hashes if n_disagreements < DISAGREEMENT * expected else None


def near_copy_keys(distinct: Table, keys: Array) -> Array:
    """The distinct rows' sorted ``keys``, with each set of near-copies given its least."""
    if len(keys) < MIN_ROWS:
        return keys
    is_counter = [
        not is_code and _is_counter(column) for column, is_code in distinct.iter_columns()
    ]
    is_compared = ~np.isin(distinct.owners, distinct.owners[is_counter])
    if is_compared.sum() < 2:  # on a line, every row has close neighbours
        return keys
    compared = distinct._replace(columns=np.flatnonzero(is_compared))
    points, first_rows, places = np.unique(
        _points(compared), axis=0, return_index=True, return_inverse=True
    )
    if len(points) <= MAX_COPIES or fills_its_space(
        compared._replace(rows=compared.rows[first_rows])
    ):
        return keys  # without the counter, rows are equal by chance

    clusters = _clusters(points)[places.ravel()]
    first_members = np.unique(clusters, return_index=True)[1]
    is_set_of_copies = np.bincount(clusters)[clusters] <= MAX_COPIES
    return np.where(is_set_of_copies, keys[first_members[clusters]], keys)


def _is_counter(column: Array) -> bool:
    """Whether each row has its own value, in nearly even steps. A measurement's steps vary."""
    with np.errstate(invalid="ignore"):
        steps = np.diff(np.sort(column))
    return bool(steps.min() > 0 and steps.min() > EVEN_STEPS * np.median(steps))


def _points(table: Table) -> Array:
    """The rows in at most `MAX_DIMENSIONS`. A level becomes a random number of variance 1."""
    n_columns = len(table.columns)
    if n_columns > MAX_DIMENSIONS:
        projection = uniform(0, n_columns * MAX_DIMENSIONS).reshape(n_columns, MAX_DIMENSIONS)
    else:
        projection = np.eye(n_columns, dtype=np.float32)
    is_code = table.is_code[table.columns]
    points = np.empty((len(table.rows), projection.shape[1]), np.float32)
    step = max(CHUNK_VALUES // n_columns, 1)
    for start in range(0, len(points), step):
        values = table.values[table.rows[start : start + step]][:, table.columns].astype(float)
        values = np.nan_to_num(values, nan=-3.0).clip(-1e30, 1e30)  # a gap is unlike a usual value
        values[:, is_code] = 12**0.5 * (mix(values[:, is_code].astype(np.uint64)) / 2.0**64 - 0.5)
        points[start : start + step] = values @ projection
    return points


def _clusters(points: Array) -> Array:
    """A number for each distinct point, which is shared along chains of close points."""
    tree = KDTree(points)
    sample = points[:: len(points) // SAMPLE_ROWS + 1]
    # The first neighbour is the point itself, and a missing one has the number len(points).
    typical_distance = np.median(tree.query(sample, k=[MAX_COPIES + 1])[0])
    neighbours = tree.query(points, k=4, distance_upper_bound=CLOSENESS * typical_distance)[1]
    starts, ranks = np.nonzero(neighbours < len(points))
    ends = neighbours[starts, ranks]
    links = sparse.coo_matrix((np.ones(len(starts)), (starts, ends)), (len(points), len(points)))
    return connected_components(links, directed=False)[1]
