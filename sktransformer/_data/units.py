"""Which rows depend on each other, and so are held out together: the *units* of `Examples`."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._splitmix import mix
from .discreteness import Table, fills_its_space, tells_rows_apart
from .near_copies import keys_of_measurements, near_copy_keys
from .weights import Merged

# In a discrete table, equal rows are separate observations if each occurs this often on average,
# which no resampling explains. Or if they have this many different targets, which no copying does.
ROWS_PER_CELL = 4.0
TARGETS_PER_CELL = 1.5
FEW_EXAMPLES = 16  # a discrete table of so few can only be a truth table, or a table of counts
SPREAD_PIECES = 1024  # about so many pieces in all are made of a discrete table's examples
MIN_PIECES = 8  # of each example, so that every fold is likely to get one
TIME_BLOCKS = 32  # units of time; enough for a standard error within the latest quarter


class Units(NamedTuple):
    """The examples of a fit. Each is a merged row, or a piece of one."""

    rows: Array  # which of the merged rows each is
    weights: Array
    units: Array
    copies: Array
    is_in_sample: bool = False  # as in `Data`


def units_of_groups(groups: Array, keys: Array, strata: Array | None) -> Array:
    """``groups`` and ``keys`` are hashes of each row's group and content.

    ``strata`` are classes. One that a single group holds cannot be tested on another group. Its
    rows are tested on each other, since otherwise nothing would show that it can be learned.
    """
    if strata is None:
        return groups
    numbers = np.unique(groups, return_inverse=True)[1]
    pair_strata = np.unique([strata, numbers], axis=1)[0]
    is_in_one_group = np.bincount(pair_strata)[strata] == 1
    return np.where(is_in_one_group, mix(groups + keys), groups)


def number_units(hashes: Array, strata: Array) -> Array:
    """Number the distinct hashes by their least stratum, so that ``units % k`` is stratified."""
    distinct, places = np.unique(hashes, return_inverse=True)
    least_strata = np.full(len(distinct), np.inf)
    np.minimum.at(least_strata, places, strata)
    order = np.argsort(least_strata, kind="stable")
    return np.argsort(order)[places]


def strata_of(targets: Array, has_classes: bool) -> Array:
    """What folds are balanced by: each row's class, the rarest first, or else its first target."""
    first = np.nan_to_num(targets[:, 0])
    if not has_classes:
        return first
    classes = first.astype(np.intp)
    by_size = np.argsort(np.bincount(classes), kind="stable")
    return np.argsort(by_size)[classes]


def ages_of(times: Array) -> Array:
    """The fraction of the rows that come after each. A row without a time counts as oldest."""
    ranks = np.unique(np.nan_to_num(times, nan=-np.inf), return_inverse=True)[1]
    return (1 - np.cumsum(np.bincount(ranks)) / len(ranks))[ranks]


def time_blocks(ages: Array, count: int = TIME_BLOCKS) -> Array:
    """Units of time. Rows of one time are never parted."""
    return (ages * count).astype(np.intp)


def units_of_table(
    merged: Merged, table: Table, keys: Array, contents: Array, strata: Array, has_classes: bool
) -> Units:
    """For independent rows: copies and near-copies of a row are one unit, unless X is discrete.

    ``contents`` has a hash of each row's texts and events, and is 0 without any.
    """
    rows = np.arange(len(keys))
    _, first_rows, cell_of_row = np.unique(keys, return_index=True, return_inverse=True)
    cells = table._replace(rows=table.rows[first_rows])  # the distinct rows
    if not contents.any() and fills_its_space(cells):
        return _units_of_discrete_table(merged, cells, keys, strata, has_classes)

    hashes = keys_of_measurements(cells, contents[first_rows], merged.labels[first_rows])
    if hashes is None:
        hashes = keys[first_rows] if contents.any() else near_copy_keys(cells, keys[first_rows])
    # A weight counts as copies only where no two rows are equal by chance. Else it is as likely an
    # exposure, and a single observation would seem to confirm itself.
    copies = merged.copies if contents.any() or tells_rows_apart(cells) else merged.n_given
    return Units(rows, merged.weights, number_units(hashes[cell_of_row], strata), copies)


def _units_of_discrete_table(
    merged: Merged, cells: Table, keys: Array, strata: Array, has_classes: bool
) -> Units:
    n_cells = len(cells.rows)
    n_examples = len(keys)
    has_several_targets = n_examples >= TARGETS_PER_CELL * n_cells
    is_aggregated = has_classes and has_several_targets and (merged.n_given == 1).all()

    # A table of counts: its weights are observations. A mean's own noise is then unknown.
    has_counts = merged.copies.sum() >= ROWS_PER_CELL * n_cells
    if has_counts and (is_aggregated or n_examples <= FEW_EXAMPLES):
        has_means = not has_classes and (merged.copies != merged.n_given).any()
        return _spread(merged, merged.copies, keys, strata)._replace(is_in_sample=has_means)

    # Without counts, such a table or a truth table can only be judged on itself.
    is_truth_table = has_classes and n_examples < FEW_EXAMPLES and not tells_rows_apart(cells)
    if is_aggregated or is_truth_table:
        many = np.full(n_examples, 10 * SPREAD_PIECES)
        return _spread(merged, many, keys, strata)._replace(is_in_sample=True)

    # Otherwise the observations are the rows as they were given.
    if has_several_targets or merged.n_given.sum() >= ROWS_PER_CELL * n_cells:
        return _spread(merged, merged.n_given, keys, strata)
    return Units(np.arange(n_examples), merged.weights, number_units(keys, strata), merged.n_given)


def _spread(merged: Merged, copies: Array, keys: Array, strata: Array) -> Units:
    """Deal each example's observations into pieces, which are held out separately.

    Where most possible rows occur, a new row will equal a training row. Holding out all rows like
    it would remove all the evidence on it. One observation is always in one piece.
    """
    n_pieces = max(SPREAD_PIECES // len(keys), MIN_PIECES)
    chances = np.full(n_pieces, 1 / n_pieces)
    counts = np.random.default_rng(0).multinomial(copies, chances)  # (examples, pieces)
    rows, pieces = np.nonzero(counts)
    weights = merged.weights[rows] * counts[rows, pieces] / copies[rows]
    hashes = mix(keys[rows] + pieces.astype(np.uint64))
    # Each piece counts as one observation: the folds already show what a row's copies tell.
    return Units(rows, weights, number_units(hashes, strata[rows]), np.ones(len(rows), np.int64))
