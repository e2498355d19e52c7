"""Whether a table's rows can be equal by chance."""

import numpy as np
from numpy import ndarray as Array

MAX_DISCRETE_VALUES = 32  # a column of numbers with more is a measurement
SPACE_FACTOR = 4  # discrete rows fill their space if its size is at most this many times theirs


def fills_its_space(distinct: Array, is_code: Array) -> bool:
    """Whether these distinct rows are a good part of all that their columns' values can make."""
    entropy = 0.0
    partitions = set()
    for column, has_codes in zip(distinct.T, is_code, strict=True):
        values = np.nan_to_num(column, nan=np.inf)
        _, first_rows, places = np.unique(values, return_index=True, return_inverse=True)
        if len(first_rows) > MAX_DISCRETE_VALUES and not has_codes:
            return False
        partition = first_rows[places].tobytes()
        if has_codes and partition in partitions:  # another name for the same levels
            continue
        if has_codes:
            partitions.add(partition)
        shares = np.bincount(places) / len(distinct)
        entropy -= float(shares @ np.log(shares))
        if entropy > np.log(SPACE_FACTOR * len(distinct)):
            return False
    return True


def tells_rows_apart(distinct: Array) -> bool:
    """Whether some column has another value in most of these rows."""
    return any(2 * len(np.unique(column)) > len(distinct) for column in distinct.T)
