"""Summaries of each row's events, such as an analyst would compute by hand.

Values are given for all events end to end, with the ``lengths`` of their rows.
"""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray as Array

from .._segments import changes, ranks, segment_sums

STATISTICS = ("first", "last", "mean", "least", "greatest", "change")

Named = Iterator[tuple[str, Array]]  # a name, and a value for each row


def statistics(values: Array, cells: Array, n_cells: int) -> dict[str, Array]:
    """The `STATISTICS` of the values in each cell; NaN if it has none. Cell -1 is left out."""
    known = np.flatnonzero(~np.isnan(values) & (cells >= 0))
    order = known[np.argsort(cells[known], kind="stable")]
    out = np.full((len(STATISTICS), n_cells), np.nan)
    if order.size:
        values, starts = values[order], np.flatnonzero(changes(cells[order]))
        sizes = np.diff(starts, append=len(order))
        first, last = values[starts], values[starts + sizes - 1]
        sums, least, greatest = (f.reduceat(values, starts) for f in (np.add, np.fmin, np.fmax))
        out[:, cells[order[starts]]] = first, last, sums / sizes, least, greatest, last - first
    return dict(zip(STATISTICS, out, strict=True))


def row_numbers(lengths: Array) -> Array:
    return np.repeat(np.arange(len(lengths)), lengths)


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
    rows = row_numbers(lengths)
    return statistics(times, rows, len(lengths))["greatest"][rows] - times


def of_number(values: Array, lengths: Array) -> Named:
    found = statistics(values, rows := row_numbers(lengths), len(lengths))
    yield from found.items()
    squares = (values - found["mean"][rows]) ** 2
    yield "spread", np.sqrt(statistics(squares, rows, len(lengths))["mean"])
    yield "total", segment_sums(np.nan_to_num(values), lengths)
    yield "last but one", from_end(values, lengths, 1)


def of_levels(ages: Array, lengths: Array, places: Array, names: list[str]) -> Named:
    """How often each named level occurs, and when. ``places`` is -1 for any other level."""
    cells, n = _cells(lengths, places), len(lengths)
    counts = np.bincount(cells[cells >= 0], minlength=len(names) * n)
    found = statistics(ages, cells, len(counts))
    for j, name in enumerate(names):
        yield f"count of {name}", np.log1p(counts[j * n : (j + 1) * n])
        yield from ((f"{end} {name}", found[end][j * n : (j + 1) * n]) for end in ("first", "last"))


def of_number_by_level(values: Array, lengths: Array, places: Array, names: list[str]) -> Named:
    """For a long format, in which one field says what another has measured."""
    found = statistics(values, _cells(lengths, places), len(names) * len(lengths))
    for statistic in STATISTICS[:5]:
        labels = (f"{statistic} for {name}" for name in names)
        yield from zip(labels, found[statistic].reshape(len(names), len(lengths)), strict=True)


def _cells(lengths: Array, places: Array) -> Array:
    """A number for each pair of a named level and a row, or else -1."""
    return np.where(places < 0, -1, places * len(lengths) + row_numbers(lengths))
