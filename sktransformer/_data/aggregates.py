"""Summaries of each row's events: what an analyst would compute by hand, for the table's networks."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray as Array

from .._model.views import Sequences
from .._segments import changes, ranks, segment_sums

STATISTICS = ("first", "last", "mean", "least", "greatest", "change")

Named = Iterator[tuple[str, Array]]  # a name, and a value for each row


def statistics(values: Array, cells: Array, n_cells: int) -> Array:
    """(`STATISTICS`, n_cells) of the values in each cell, in their order; NaN if it has none."""
    known = np.flatnonzero(~np.isnan(values))
    order = known[np.argsort(cells[known], kind="stable")]
    out = np.full((len(STATISTICS), n_cells), np.nan)
    if order.size:
        values, starts = values[order], np.flatnonzero(changes(cells[order]))
        sizes = np.diff(starts, append=len(order))
        first, last = values[starts], values[starts + sizes - 1]
        totals, least, greatest = (
            f.reduceat(values, starts) for f in (np.add, np.minimum, np.maximum)
        )
        out[:, cells[order[starts]]] = first, last, totals / sizes, least, greatest, last - first
    return out


def row_numbers(events: Sequences) -> Array:
    return np.repeat(np.arange(len(events.lengths)), events.lengths)


def from_end(events: Sequences, field: Array, count: int) -> Array:
    """Each row's value ``count`` events before its last; NaN if it has fewer."""
    places = np.where(
        events.lengths > count, events.starts + events.lengths - 1 - count, len(field)
    )
    return np.append(field, np.nan)[places]


def gaps(events: Sequences, times: Array) -> Array:
    """The time since the event before; NaN for a row's first."""
    return np.where(ranks(events.lengths) > 0, times - np.roll(times, 1), np.nan)


def ages(events: Sequences, times: Array) -> Array:
    """The time from each event to its row's latest."""
    rows = row_numbers(events)
    return statistics(times, rows, len(events.lengths))[STATISTICS.index("greatest"), rows] - times


def of_number(events: Sequences, values: Array) -> Named:
    found = statistics(values, rows := row_numbers(events), len(events.lengths))
    yield from zip(STATISTICS, found, strict=True)
    yield "spread", np.sqrt(statistics((values - found[2, rows]) ** 2, rows, found.shape[1])[2])
    yield "total", segment_sums(np.nan_to_num(values), events.lengths)
    yield "last but one", from_end(events, values, 1)


def of_levels(events: Sequences, places: Array, names: list[str], ages: Array) -> Named:
    """How often each common level occurs, and when. ``places`` is -1 for any other level."""
    n, cells = len(events.lengths), _cells(events, places, len(names))
    counts = np.bincount(cells, minlength=n * len(names) + 1)[:-1].reshape(n, -1)
    first, last = statistics(ages, cells, counts.size + 1)[:2, :-1].reshape(2, n, -1)
    for j, name in enumerate(names):
        yield f"count of {name}", np.log1p(counts[:, j])
        yield f"first {name}", first[:, j]
        yield f"last {name}", last[:, j]


def of_number_by_level(events: Sequences, values: Array, places: Array, names: list[str]) -> Named:
    """For a long format, in which one field says what another has measured."""
    n = len(events.lengths)
    found = statistics(values, _cells(events, places, len(names)), n * len(names) + 1)
    for statistic, own in zip(STATISTICS[:5], found[:, :-1], strict=False):
        yield from zip(
            (f"{statistic} for {name}" for name in names), own.reshape(n, -1).T, strict=True
        )


def _cells(events: Sequences, places: Array, n_levels: int) -> Array:
    """A number for each pair of a row and a common level, and one more for all the rest."""
    return np.where(
        places < 0, len(events.lengths) * n_levels, row_numbers(events) * n_levels + places
    )
