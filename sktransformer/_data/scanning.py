"""The two passes over the input: one to merge and scale the rows, and one to copy them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from sklearn.exceptions import ConvergenceWarning

from .._checks import warn
from .._columns.sequence import event_values
from .._columns.text import as_texts
from .._model.views import Sequences
from .._segments import bounds
from .._splitmix import mix
from .column_types import Needs
from .hashing import hash_rows, hash_strings
from .ranges import Ranges
from .reading import Layout, Reader
from .scaling import Scaling, fit_scaling, standardise, with_later_columns, without_constants
from .weights import Merged, merge

# Scales, bins and whitening come from a sample of about this many values, which bounds their time.
SAMPLE_VALUES = 1 << 19
MIN_SAMPLE_ROWS = 256
CYCLE_SCALE = 0.7  # the deviation of a sine
# Keys come from values on this grid, so that rounding errors change none. The shift keeps whole
# numbers off an edge.
KEY_RESOLUTION = 1024
KEY_SHIFT = 0.318


class Scan(NamedTuple):
    merged: Merged
    lengths: Array  # of every row
    extremes: Array  # the least and greatest value of each column of a table, or else channel
    contents: Array  # a hash of every row's texts and events


def scan_rows(
    reader: Reader, targets: Array, weights: Array, copies: Array, groups: Array | None
) -> Scan:
    layout = reader.layout
    has_columns = layout.is_table and not isinstance(reader.source, list)
    hashes = np.zeros(len(reader), np.uint64)
    contents = np.zeros(len(reader), np.uint64)
    lengths = np.empty(len(reader), np.intp)
    extremes = np.full((2, layout.length if has_columns else 1, layout.token_dim), np.nan)
    for part in reader.parts():
        rows = reader.take(part)
        hashes[part] = hash_rows(rows)
        lengths[part] = rows.lengths
        if layout.columns_of("text", "sequence"):
            contents[part] = _hash_contents(reader, part)
        if rows.values.size:
            values = rows.values[np.repeat(weights[part] > 0, rows.lengths)]
            values = np.vstack([extremes, values.reshape(-1, *extremes.shape[1:])])
            extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    hashes += contents
    if groups is not None:
        hashes = mix(hashes + groups)
    measured = np.nan_to_num(targets, nan=np.inf)
    labels = np.unique(measured, axis=0 if targets.shape[1] > 1 else None, return_inverse=True)[1]
    return Scan(merge(hashes, labels.ravel(), weights, copies), lengths, extremes, contents)


def _hash_contents(reader: Reader, part: slice) -> Array:
    """One hash of each row's texts and events."""
    hashes = np.zeros(part.stop - part.start, np.uint64)
    for column, cells in reader.cells(part):
        if column.kind == "text":
            hashes = mix(hashes + hash_strings(as_texts(cells)))
        elif column.kind == "sequence":
            events = event_values([(column, cells)])
            for field in events.values.T:  # one by one, so that structs equal plain lists
                hashes = mix(hashes + hash_rows(events._replace(values=field[:, None])))
    return hashes


def sample_of(take: Callable[[slice], Sequences], lengths: Array, d: int) -> Sequences:
    """The first rows, which in the order of hashes are a fair sample. Long ones are thinned."""
    longest = 4 * max(int(np.median(lengths)), 8)
    n_rows = SAMPLE_VALUES / max(np.minimum(lengths, longest).mean() * d, 1)
    return take(slice(max(int(n_rows), MIN_SAMPLE_ROWS))).thinned(longest)


def choose_scaling(reader: Reader, scan: Scan, standardize: bool, needs: Needs) -> Scaling | None:
    layout = reader.layout
    sources = scan.merged.sources
    if layout.columns and not layout.length:  # every column holds sequences
        return None
    lengths = scan.lengths[sources]
    if not lengths.any():
        raise ValueError("X is all padding: every token is NaN, or every row is empty.")
    sample = sample_of(lambda part: reader.take(sources[part]), lengths, layout.token_dim)
    if not standardize:
        _check_unscaled(sample, scan)
        return None

    weights = scan.merged.weights[: len(sample.lengths)]
    scaling = fit_scaling(sample, weights, per_position=layout.is_table)
    if sample.as_block() is not None and not layout.is_table:
        by_position = fit_scaling(sample, weights, per_position=True)
        jumps = np.abs(np.diff(np.log(by_position.scale), axis=0))
        if jumps.size and np.median(jumps) > np.log(2):  # only a table changes its units so
            scaling = by_position
    if not needs.is_stream:
        scaling = without_constants(scaling, scan.extremes)
    elif scan.extremes.shape[1:] == scaling.centre.shape and layout.is_table:
        scaling = _for_stream(scaling, layout, scan.extremes)
    for _, start, stop in layout.series:  # its steps share one scale, so that it keeps its shape
        shared = fit_scaling(Sequences.of_table(sample.as_table()[:, start:stop]), weights)
        scaling.centre[start:stop] = shared.centre
        scaling.scale[start:stop] = shared.scale
    # A table's networks can learn what any one value means; filters along a series cannot.
    if layout.is_table or not needs.flags_gaps:
        scaling = replace(scaling, fill=None)
    is_code = layout.code_counts[:, None] > 0
    return replace(scaling, is_code=is_code) if is_code.any() else scaling


def _for_stream(scaling: Scaling, layout: Layout, extremes: Array) -> Scaling:
    """The first batch may show only one value of a column, and only a part of each cycle."""
    low, high = extremes
    only_value = np.where((low < high) | (layout.code_counts[:, None] > 0), np.inf, low)
    for number in layout.columns_of("datetime"):
        cycles = slice(layout.token_of(number) + 1, layout.token_of(number + 1))
        scaling.centre[cycles] = 0
        scaling.scale[cycles] = CYCLE_SCALE
        only_value[cycles] = np.inf
    return replace(scaling, only_value=only_value)


def continue_scaling(reader: Reader, scan: Scan, scaling: Scaling | None) -> Scaling | None:
    """For a later batch of a stream."""
    if scaling is None or scaling.only_value is None or np.isinf(scaling.only_value).all():
        return scaling
    sources = scan.merged.sources
    sample = sample_of(lambda part: reader.take(sources[part]), scan.lengths[sources], 1)
    return with_later_columns(scaling, sample, scan.merged.weights[: len(sample.lengths)])


def find_ranges(layout: Layout, rows: Sequences, time_column: int | None) -> Ranges:
    """From a table's standardised training rows. Later rows are expected to be later in time."""
    columns = np.flatnonzero(np.array(layout.kinds) == "numeric")
    columns = columns[columns != time_column]
    places = (np.cumsum(layout.widths) - layout.widths)[columns]
    extremes = np.full((2, layout.length), np.nan)
    had_gaps = np.zeros(layout.length, bool)
    for _, chunk in rows.chunks(layout.length):
        values = np.vstack([extremes, chunk.as_table()])
        extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        had_gaps |= np.isnan(values[2:]).any(axis=0)
    return Ranges.of(columns, places, extremes, had_gaps)


def copy_rows(reader: Reader, scan: Scan, scaling: Scaling | None) -> tuple[Sequences, Array]:
    """The one standardised float32 copy, and for each row a hash that its units do not affect."""
    starts = bounds(scan.lengths)
    keys = scan.contents.copy()
    values = np.empty((starts[-1], reader.layout.token_dim), np.float32)
    for part in reader.parts():
        rows = reader.take(part)
        rows = standardise(rows._replace(values=rows.values.astype(np.float64)), scaling)
        with np.errstate(over="ignore"):  # only in rows of no weight, or shows in the loss
            values[starts[part.start] : starts[part.stop]] = rows.values
        if scaling:
            rows = rows._replace(values=np.floor(rows.values * KEY_RESOLUTION + KEY_SHIFT))
        keys[part] += hash_rows(rows)
    return Sequences.packed(values, scan.lengths), keys


def _check_unscaled(sample: Sequences, scan: Scan) -> None:
    largest = np.fmax.reduce(np.abs(scan.extremes), axis=None, initial=0)
    if largest > np.finfo(np.float32).max:
        raise ValueError(f"X is too large for float32: it has {largest:g}. Use standardize=True.")
    sizes = np.abs(sample.values[np.nan_to_num(sample.values) != 0])
    typical = float(np.median(sizes)) if sizes.size else np.inf
    if largest > 1e6 * typical:
        warn(
            f"X has the value {largest:g}, which is too large beside its typical {typical:g} for "
            "training to work. Use standardize=True, or replace such values with NaN.",
            ConvergenceWarning,
        )
