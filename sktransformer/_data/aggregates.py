"""Summaries of each row's events, such as an analyst would compute by hand.

Values are given for all events end to end, with the ``lengths`` of their rows.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._segments import changes, ranks, row_numbers, segment_sums

# What `statistics` gives. The count is log(1 + count); the others are NaN where it is 0.
STATISTICS = ("first", "last", "mean", "least", "greatest", "count")


class Summary(NamedTuple):
    """A value that sums up a column's words or events, and is appended to the table."""

    owner: int  # the number of that column
    name: str
    n_codes: int = 0  # 0 for a quantity


def statistics(values: Array, lengths: Array) -> dict[str, Array]:
    """The `STATISTICS` of each row's known values, each as (rows,)."""
    by_group = statistics_by_group(values, lengths, groups=0, n_groups=1)
    return {name: statistic[0] for name, statistic in by_group.items()}


def statistics_by_group(
    values: Array, lengths: Array, groups: Array | int, n_groups: int
) -> dict[str, Array]:
    """The same within each group of events, each as (n_groups, rows). Group -1 is left out."""
    n_rows = len(lengths)
    bins = groups * n_rows + row_numbers(lengths)  # one for each pair of a group and a row
    known = np.flatnonzero(~np.isnan(values) & (bins >= 0))
    order = known[np.argsort(bins[known], kind="stable")]
    table = np.full((len(STATISTICS), n_groups * n_rows), np.nan)
    if order.size:
        values = values[order]
        bins = bins[order]
        starts = np.flatnonzero(changes(bins))
        sizes = np.diff(starts, append=len(order))
        table[:, bins[starts]] = [
            values[starts],
            values[starts + sizes - 1],
            np.add.reduceat(values, starts) / sizes,
            np.fmin.reduceat(values, starts),
            np.fmax.reduceat(values, starts),
            sizes,
        ]
    table[-1] = np.log1p(np.nan_to_num(table[-1]))
    return dict(zip(STATISTICS, table.reshape(len(STATISTICS), n_groups, n_rows), strict=True))


def number_summaries(values: Array, lengths: Array) -> dict[str, Array]:
    """Named values for each row; NaN where it has too few. Saved models rely on their order."""
    summaries = statistics(values, lengths)
    del summaries["count"]
    squared_deviations = (values - np.repeat(summaries["mean"], lengths)) ** 2
    return summaries | {
        "change": summaries["last"] - summaries["first"],
        "spread": np.sqrt(statistics(squared_deviations, lengths)["mean"]),
        "total": totals(values, lengths),
        "last but one": from_end(values, lengths, 1),
    }


def totals(values: Array, lengths: Array) -> Array:
    """The sum of each row's known values."""
    return segment_sums(np.nan_to_num(values), lengths)


def count_later(lengths: Array) -> Array:
    """How many events follow each one in its row."""
    return np.repeat(lengths, lengths) - 1 - ranks(lengths)


def from_end(values: Array, lengths: Array, count: int) -> Array:
    """Each row's value ``count`` events before its last; NaN if it has fewer."""
    places = np.where(lengths > count, lengths.cumsum() - 1 - count, -1)
    return np.append(values, np.nan)[places]


def gaps(times: Array, lengths: Array) -> Array:
    """The time since the event before; NaN for a row's first."""
    return np.where(ranks(lengths) > 0, times - np.roll(times, 1), np.nan)


def ages(times: Array, lengths: Array) -> Array:
    """The time from each event to its row's latest."""
    return np.repeat(statistics(times, lengths)["greatest"], lengths) - times
