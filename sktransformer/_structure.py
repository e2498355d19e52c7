"""Whether a table's columns are separate quantities, or the steps of a series."""

import re
from itertools import groupby

import numpy as np
from numpy import ndarray as Array

from ._checks import warn
from ._data.comparison import clearly_worse
from ._data.preparation import Prepared
from ._families.ridge import filters, points, solver
from ._families.ridge.prototypes import fit_prototypes

SHORTEST = 12  # values in a series
# Below the first roughness, columns are a series. From there to the second, filters must predict
# better than separate columns by a number of standard errors that rises between these two.
ROUGHNESS = (0.2, 0.6)
ERRORS_NEEDED = (-6.0, 3.5)
PROBED_VALUES = 400_000  # on which the two readings are compared
PROBE_FILTERS = 512


def find_series(prepared: Prepared) -> list[list[int]]:
    """Among other columns, runs of numbers that are named alike but for digits, and are series.

    Each is given as its first column, and its first and last token.
    """
    layout = prepared.transform.layout
    names = prepared.transform.names or [""] * layout.n_tokens
    stems = [re.sub(r"[-+.]?\d+", "", name) for name in names]
    is_numeric = [kind == "numeric" for kind in layout.kinds]
    if prepared.time_column is not None:
        is_numeric[prepared.time_column] = False
    series = []
    for _, run in groupby(range(len(names)), lambda j: (stems[j], is_numeric[j])):
        columns = list(run)
        if is_numeric[columns[0]] and SHORTEST <= len(columns) < len(names):
            start = layout.token_of(columns[0])
            if is_sequence(prepared, slice(start, start + len(columns))):
                series.append([columns[0], start, start + len(columns)])
    # Each series brings kinds of its own, which a few short ones in a wide table are not worth.
    shares = [(stop - start) / len(names) for _, start, stop in series]
    if sum(shares) > 0.5:
        return series
    return [run for run, share in zip(series, shares, strict=True) if share > 0.1]


def is_sequence(prepared: Prepared, run: slice = slice(None)) -> bool:
    """Try both readings. The more alike neighbours are, the less filters have to prove."""
    block = prepared.raw.as_block() if prepared.raw else None
    if block is None:
        return False
    block = block[:, run]
    if block.shape[1] < SHORTEST or len(block) < 4:
        return False
    roughness = _roughness(block)
    if roughness < ROUGHNESS[0]:
        return True
    return _filters_win(block, prepared, run, float(np.interp(roughness, ROUGHNESS, ERRORS_NEEDED)))


def check_axes(prepared: Prepared) -> None:
    """Few, wide tokens whose values run on like a series are a sign of swapped axes."""
    layout = prepared.transform.layout
    block = prepared.raw.as_block() if prepared.raw else None
    if block is None or layout.channels or layout.token_dim < max(2 * layout.n_tokens, 8):
        return
    if _correlation(block.swapaxes(1, 2)) > max(_correlation(block) + 0.2, 0.35):
        warn(
            f"X is read as {layout.n_tokens} token(s) of {layout.token_dim} values, but the values "
            "within a token run on like a series, so the axes look swapped. If so, set "
            f"channels_first={not layout.channels_first}. aeon's and sktime's (n, d, l) need True."
        )


def _correlation(block: Array, lag: int = 1) -> float:
    """How alike an (n, l, d) block is at positions ``lag`` apart. No position's units matter."""
    if block.shape[1] <= lag:
        return 0.0
    ordered = np.sort(block, axis=0)  # NaN comes last
    n_known = (~np.isnan(block)).sum(axis=0, keepdims=True)
    median = np.take_along_axis(ordered, n_known // 2 - 1, axis=0)
    signs = (block > median).astype(float) - (block < median)
    signs -= signs.mean(axis=0)
    return float(np.mean(signs[:, lag:] * signs[:, :-lag]) / max(np.mean(signs**2), 1e-9))


def _roughness(block: Array) -> float:
    """How much neighbouring columns differ, beside distant ones. About 1 in a table."""
    lags = np.linspace(0.2, 0.5, 4) * block.shape[1]
    distant = np.mean([_correlation(block, round(lag)) for lag in lags])
    return float((1.02 - _correlation(block)) / (1.02 - distant))


def _filters_win(block: Array, prepared: Prepared, run: slice, errors: float) -> bool:
    """Compare two quick ridge regressions by their errors on held-out rows."""
    block = block[: max(PROBED_VALUES // block.shape[1], 50)]
    examples = prepared.data.train.subset(slice(len(block)))
    sample = solver.Sample.of(examples, prepared.task.loss)
    rng = np.random.default_rng(0)
    table = examples.rows.main.take(slice(None)).as_table()[:, run, None]
    tables = points.draw(table, points.n_ramps(table.shape[1]), rng, {})

    with np.errstate(all="ignore"):
        offsets = block - np.median(np.nan_to_num(block))
        series = (offsets / np.abs(np.nan_to_num(offsets)).mean()).clip(-100, 100)
    thresholds = filters.draw_thresholds(series, PROBE_FILTERS, rng)
    features = filters.proportions(thresholds, series, filters.pool).astype(float)
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-3)
    as_series = solver.search_kernel(features @ features.T / features.shape[1], sample)

    coordinates = points.coordinates(tables, table)
    _, as_table = fit_prototypes(coordinates, points.owners(tables, None), sample, rng)
    table_errors = np.square(as_table.held_out - sample.targets).sum(axis=1)
    series_errors = np.square(as_series.held_out - sample.targets).sum(axis=1)
    return clearly_worse(table_errors, series_errors, examples, errors)
