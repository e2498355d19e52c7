"""Summaries of each row's events, such as an analyst would compute by hand.

Values are given for all events end to end, with the ``lengths`` of their rows.
"""

import numpy as np
from numpy import ndarray as Array

from .._segments import changes, ranks, row_numbers, segment_sums

STATISTICS = ("first", "last", "mean", "least", "greatest", "count")


def statistics(values: Array, lengths: Array, places: Array | int = 0, n_places: int = 1) -> dict:
    """The `STATISTICS` of each row's values at each place, (places, rows). -1 is no place."""
    cells = places * len(lengths) + row_numbers(lengths)
    known = np.flatnonzero(~np.isnan(values) & (cells >= 0))
    order = known[np.argsort(cells[known], kind="stable")]
    out = np.full((len(STATISTICS), n_places * len(lengths)), np.nan)
    if order.size:
        values, starts = values[order], np.flatnonzero(changes(cells[order]))
        sizes = np.diff(starts, append=len(order))
        first, last = values[starts], values[starts + sizes - 1]
        sums, least, greatest = (f.reduceat(values, starts) for f in (np.add, np.fmin, np.fmax))
        out[:, cells[order[starts]]] = first, last, sums / sizes, least, greatest, sizes
    out[-1] = np.log1p(np.nan_to_num(out[-1]))
    return dict(zip(STATISTICS, out.reshape(len(out), n_places, len(lengths)), strict=True))


def of_number(values: Array, lengths: Array) -> dict[str, Array]:
    """Named values for each row; NaN where it has too few."""
    found = {name: own[0] for name, own in statistics(values, lengths).items() if name != "count"}
    squares = (values - np.repeat(found["mean"], lengths)) ** 2
    return found | {
        "change": found["last"] - found["first"],
        "spread": np.sqrt(statistics(squares, lengths)["mean"][0]),
        "total": segment_sums(np.nan_to_num(values), lengths),
        "last but one": from_end(values, lengths, 1),
    }


def count_later(lengths: Array) -> Array:
    """How many events follow each one in its row."""
    return np.repeat(lengths, lengths) - 1 - ranks(lengths)


def from_end(values: Array, lengths: Array, count: int) -> Array:
    """Each row's value ``count`` events before its last; NaN if it has fewer."""
    return np.append(values, np.nan)[np.where(lengths > count, lengths.cumsum() - 1 - count, -1)]


def gaps(times: Array, lengths: Array) -> Array:
    """The time since the event before; NaN for a row's first."""
    return np.where(ranks(lengths) > 0, times - np.roll(times, 1), np.nan)


def ages(times: Array, lengths: Array) -> Array:
    """The time from each event to its row's latest."""
    return np.repeat(statistics(times, lengths)["greatest"][0], lengths) - times
