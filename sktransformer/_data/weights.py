"""Sample weights, class weights and groups; and the merging of identical rows into weights.

Rows are put in an order that depends on their content alone, and their copies are merged. So
weighting a row acts as repeating it does, and the order of the input does not matter.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._columns.cells import Cells
from .._segments import changes
from .hashing import hash_strings

MAX_WEIGHT = 1e100  # so that sums and products of weights cannot overflow
NEGLIGIBLE = 1e-30  # of the largest weight; float32 could not hold a smaller ratio


def read_weights(weights: Any, n_rows: int, name: str) -> Array:
    if weights is None:
        return np.ones(n_rows)
    try:
        array = np.asarray(weights, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Each weight in {name} must be a number: {error}") from error
    if array.shape not in ((), (n_rows,)):
        raise ValueError(f"{name} has shape {array.shape}; give one weight a row, ({n_rows},).")
    array = np.broadcast_to(array, n_rows)
    invalid = array[~((array >= 0) & (array <= MAX_WEIGHT))]
    if invalid.size:
        raise ValueError(
            f"{name} must be not negative, and at most {MAX_WEIGHT:g}; got {invalid[0]}."
        )
    if not array.any():
        raise ValueError(f"Every weight in {name} is zero; at least one must be positive.")
    return array


def class_factors(class_weight: Any, classes: Array, targets: Array, weights: Array) -> Array:
    """What ``class_weight`` multiplies each class by."""
    if isinstance(class_weight, str):
        totals = np.bincount(targets[:, 0].astype(np.intp), weights, len(classes))
        least = totals[totals > 0].min()
        if least < totals.mean() / MAX_WEIGHT:
            raise ValueError(
                f"class_weight='balanced' cannot balance total weights of {least:g} and "
                f"{totals.max():g}. Set the smallest values of sample_weight to 0, or raise them."
            )
        return totals.mean() / np.where(totals > 0, totals, np.inf)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class; an unknown label is a mistake only if some class is left unweighted.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight has the labels {unknown}, but the classes are {labels}.")
    factors = [class_weight.get(label, 1.0) for label in labels]
    return read_weights(factors, len(labels), "class_weight")


def weigh(given: Array, factors: Array | None, targets: Array, name: str) -> tuple[Array, Array]:
    """Each row's whole weight, and the copies that it stands for."""
    weights = given
    if factors is not None:
        weights = weights * factors[targets[:, 0].astype(np.intp)]
    is_unmeasured = np.isnan(targets).all(axis=1)
    weights = np.where(is_unmeasured, 0.0, weights)
    if not weights.any():
        raise ValueError(f"class_weight is zero for every class in {name}.")
    return weights, count_copies(weights, given)


def count_copies(weights: Array, sample_weights: Array) -> Array:
    """How many copies each row stands for: its weight, if all weights are whole numbers."""
    for candidate in (weights, sample_weights):
        if (candidate % 1 == 0).all() and candidate.sum() < 2**53:
            return np.where(weights > 0, candidate.astype(np.int64), 0)
    return (weights > 0).astype(np.int64)


def read_groups(groups: Any, weights: Array) -> Array:
    """A hash of each row's group."""
    array = np.asarray(groups, object)
    if array.shape not in ((len(weights),), (len(weights), 1)):
        raise ValueError(f"groups has shape {array.shape}; give one group a row, {weights.shape}.")
    names, places = Cells(array.ravel(), "groups").levels
    if "" in names:
        raise ValueError("groups has missing values. Give each such row a group of its own.")
    used = np.unique(places[weights > 0])
    if len(used) < 2:
        only = names[used[0]][1:]
        raise ValueError(f"groups has only the group {only!r}. Pass at least two, or groups=None.")
    return hash_strings(names)[places]


class Merged(NamedTuple):
    """Distinct (row, target) pairs."""

    sources: Array  # a row of the input with this content
    labels: Array  # numbers the distinct targets
    weights: Array  # the largest is 1
    copies: Array  # how many rows it stands for, if whole weights count as so many rows
    n_given: Array  # how many rows of the input it stands for


def merge(hashes: Array, labels: Array, weights: Array, copies: Array) -> Merged:
    """Drop rows of no weight, and merge the copies among the rest. Sorts them by hash."""
    order = np.lexsort((weights, labels, hashes))
    order = order[weights[order] > NEGLIGIBLE * weights.max()]
    starts = np.flatnonzero(changes(hashes[order]) | changes(labels[order]))
    sources = order[starts]
    summed = np.add.reduceat(weights[order], starts)
    rounded = (summed / summed.max()).astype(np.float32)  # a sum and its product may differ in bits
    return Merged(
        sources=sources,
        labels=labels[sources],
        weights=rounded.astype(float),
        copies=np.add.reduceat(copies[order], starts),
        n_given=np.diff(starts, append=len(order)),
    )
