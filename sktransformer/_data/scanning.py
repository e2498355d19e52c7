"""The two passes over the input: one to merge and scale the rows, and one to copy them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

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
from .reading import Reader
from .scaling import Scaling, fit_scaling, standardise, without_constants
from .weights import Merged, merge

# Scales, bins and whitening come from a sample of about this many values, and 256 rows at least.
SAMPLE_VALUES = 1 << 19


class Scan(NamedTuple):
    merged: Merged
    lengths: Array  # of every row
    extremes: Array  # the least and greatest value of each column of a table, or else channel
    contents: Array  # a hash of every row's texts and events


def scan_rows(reader: Reader, targets: Array, weights: Array, copies: Array, groups: Any) -> Scan:
    layout, by_column = reader.layout, reader.layout.is_table and type(reader.source) is not list
    hashes, contents = np.zeros((2, len(reader)), np.uint64)
    lengths = np.empty(len(reader), np.intp)
    ends = np.full((2, layout.length if by_column else 1, layout.token_dim), np.nan)
    for part in reader.parts():
        rows = reader.take(part)
        hashes[part], lengths[part] = hash_rows(rows), rows.lengths
        for column, cells in reader.cells(part) if layout.columns_of("text", "sequence") else ():
            if column.kind == "text":
                contents[part] = mix(contents[part] + hash_strings(as_texts(cells)))
            elif column.kind == "sequence":  # field by field, so that structs equal plain lists
                values, *rest = event_values([(column, cells)])
                for own in values.T:
                    contents[part] = mix(contents[part] + hash_rows(Sequences(own[:, None], *rest)))
        if rows.values.size:
            values = rows.values[np.repeat(weights[part] > 0, rows.lengths)]
            values = np.vstack([ends, values.reshape(-1, *ends.shape[1:])])
            ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    measured = np.nan_to_num(targets, nan=np.inf)
    labels = np.unique(measured, axis=0 if targets.shape[1] > 1 else None, return_inverse=True)[1]
    hashes = hashes + contents if groups is None else mix(hashes + contents + groups)
    return Scan(merge(hashes, labels.ravel(), weights, copies), lengths, ends, contents)


def sample_of(take: Callable[[slice], Sequences], lengths: Array, d: int) -> Sequences:
    """The first rows, which in the order of hashes are a fair sample. Long ones are thinned."""
    longest = 4 * max(int(np.median(lengths)), 8)
    n_rows = SAMPLE_VALUES / max(np.minimum(lengths, longest).mean() * d, 1)
    return take(slice(max(int(n_rows), 256))).thinned(longest)


def choose_scaling(reader: Reader, scan: Scan, standardize: bool, needs: Needs) -> Scaling | None:
    layout, (sources, _, weights, _) = reader.layout, scan.merged
    if layout.columns and not layout.length:  # every column holds sequences
        return None
    if not (lengths := scan.lengths[sources]).any():
        raise ValueError("X is all padding: every token is NaN, or every row is empty.")
    sample = sample_of(lambda part: reader.take(sources[part]), lengths, layout.token_dim)
    weights, block = weights[: len(sample.lengths)], sample.as_block()
    if not standardize:
        _check_unscaled(sample, scan)
        return None
    scaling = fit_scaling(sample, weights, per_position=layout.is_table)
    if block is not None and not layout.is_table:
        own = fit_scaling(sample, weights, per_position=True)
        jumps = np.abs(np.diff(np.log(own.scale), axis=0))  # only a table changes its units so
        scaling = own if jumps.size and np.median(jumps) > np.log(2) else scaling
    if needs.is_whole:
        scaling = without_constants(scaling, scan.extremes)
    else:  # the first batch may show only a part of each cycle
        for number in layout.columns_of("datetime"):
            cycles = slice(layout.token_of(number) + 1, layout.token_of(number + 1))
            scaling.centre[cycles], scaling.scale[cycles] = 0, 0.7
    for _, start, stop in layout.series:  # its steps share one scale, so that it keeps its shape
        own = fit_scaling(Sequences.of_table(sample.as_table()[:, start:stop]), weights)
        scaling.centre[start:stop], scaling.scale[start:stop] = own.centre, own.scale
    # A table's networks can learn what any one value means; filters along a series cannot.
    if layout.is_table or not needs.flags_gaps:
        scaling = replace(scaling, fill=None)
    is_code = layout.code_counts[:, None] > 0
    return replace(scaling, is_code=is_code) if is_code.any() else scaling


def copy_rows(reader: Reader, scan: Scan, scaling: Scaling | None) -> tuple[Sequences, Array]:
    """The one standardised float32 copy, and for each row a hash that no unit affects."""
    starts, keys = bounds(scan.lengths), scan.contents.copy()
    values = np.empty((starts[-1], reader.layout.token_dim), np.float32)
    for part in reader.parts():
        rows = reader.take(part)
        rows = standardise(rows._replace(values=rows.values.astype(np.float64)), scaling)
        with np.errstate(over="ignore"):  # only in rows of no weight, or shows in the loss
            values[starts[part.start] : starts[part.stop]] = rows.values
        # Coarse, so that rounding errors change no key. The offset keeps whole numbers off an edge.
        coarse = np.floor(rows.values * 1024 + 0.318) if scaling else rows.values
        keys[part] += hash_rows(rows._replace(values=coarse))
    return Sequences.packed(values, scan.lengths), keys


def _check_unscaled(sample: Sequences, scan: Scan) -> None:
    sizes = np.abs(sample.values[np.nan_to_num(sample.values) != 0])
    largest = np.fmax.reduce(np.abs(scan.extremes), axis=None, initial=0)
    if largest > np.finfo(np.float32).max:
        raise ValueError(f"X is too large for float32: it has {largest:g}. Use standardize=True.")
    if sizes.size and largest > 1e6 * float(typical := np.median(sizes)):
        warn(
            f"X has the value {largest:g}, which is too large beside its typical {typical:g} for "
            "training to work. Use standardize=True, or replace such values with NaN.",
            ConvergenceWarning,
        )
