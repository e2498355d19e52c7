"""What a table's columns are to each other: the steps of a series, or time and its cycles."""

import re
from itertools import compress, groupby

import numpy as np
from numpy import ndarray as Array

from ._checks import warn
from ._columns.datetime import PERIODS, YEAR
from ._data.comparison import clearly_worse
from ._data.preparation import Prepared
from ._families.ridge import filters, points
from ._families.ridge import solver as ridge
from ._families.ridge.fitting import ridge_sample
from ._families.ridge.prototypes import fit_prototypes
from ._model.views import TABLE
from ._selection.time_use import TimeColumns

SHORTEST = 12  # values in a series
FEW_CYCLES = 5  # with fewer, a network can learn each turn of a cycle by heart
# Filters must predict better than separate columns by this many standard errors, at each roughness.
ROUGHNESS, ERRORS_NEEDED = (0.2, 0.6), (-6.0, 3.5)


def find_series(prepared: Prepared) -> list[list[int]]:
    """Among other columns, runs of numbers that are named alike but for digits, and are series."""
    layout, names = prepared.transform.layout, prepared.transform.names
    stems = [re.sub(r"[-+.]?\d+", "", name) for name in names or [""] * layout.n_tokens]
    kinds = layout.kinds
    keys = [(s, kinds[j] == "numeric" and j != prepared.time_column) for j, s in enumerate(stems)]
    found = []
    for (_, is_numeric), run in groupby(range(len(keys)), keys.__getitem__):
        numbers = list(run)
        if is_numeric and SHORTEST <= len(numbers) < len(keys):
            start = layout.token_of(numbers[0])
            if is_sequence(prepared, slice(start, start + len(numbers))):
                found.append([numbers[0], start, start + len(numbers)])
    # Each series brings kinds of its own, which a few short ones must not take from a wide table.
    shares = [(stop - start) / len(keys) for _, start, stop in found]
    return found if sum(shares) > 0.5 else list(compress(found, np.greater(shares, 0.1)))


def time_columns(prepared: Prepared) -> TimeColumns:
    layout, number = prepared.transform.layout, prepared.time_column
    assert number is not None
    time, slow = layout.token_of(number), []
    if layout.columns and (column := layout.columns[number]).kind == "datetime":
        scaling, times = prepared.transform.scaling, prepared.sample[TABLE].as_table()[:, time]
        span = (np.fmax.reduce(times) - np.fmin.reduce(times)) * YEAR
        span *= scaling.scale[time, 0] if scaling else 1
        slow = [time + j for j in range(1, column.width) if span < FEW_CYCLES * PERIODS[j]]
    return TimeColumns(time, slow, prepared.transform.code_counts(TABLE) > 0)


def is_sequence(prepared: Prepared, run: slice = slice(None)) -> bool:
    """Try both readings. The more alike neighbours are, the less filters have to prove."""
    block = prepared.raw.as_block() if prepared.raw else None
    if block is None or (block := block[:, run]).shape[1] < SHORTEST or len(block) < 4:
        return False
    rough = _roughness(block)
    needed = float(np.interp(rough, ROUGHNESS, ERRORS_NEEDED))
    return rough < ROUGHNESS[0] or _filters_win(block, prepared, run, needed)


def check_axes(prepared: Prepared) -> None:
    """Few, wide tokens whose values run on like a series are a sign of swapped axes."""
    layout, block = prepared.transform.layout, prepared.raw and prepared.raw.as_block()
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
    order = np.sort(block, axis=0)  # NaN comes last
    middle = np.take_along_axis(order, (~np.isnan(block)).sum(axis=0, keepdims=True) // 2 - 1, 0)
    signs = (block > middle).astype(float) - (block < middle)
    signs -= signs.mean(axis=0)
    return float(np.mean(signs[:, lag:] * signs[:, :-lag]) / max(np.mean(signs**2), 1e-9))


def _roughness(block: Array) -> float:
    """How much neighbouring columns differ, beside distant ones. About 1 in a table."""
    lags = np.linspace(0.2, 0.5, 4) * block.shape[1]
    far = np.mean([_correlation(block, round(lag)) for lag in lags])
    return float((1.02 - _correlation(block)) / (1.02 - far))


def _filters_win(block: Array, prepared: Prepared, run: slice, by: float) -> bool:
    """Compare two quick ridge regressions by their errors on held-out rows."""
    block = block[: max(400_000 // block.shape[1], 50)]
    examples, rng = prepared.data.train.subset(slice(len(block))), np.random.default_rng(0)
    sample = ridge_sample(prepared.task.loss, examples, prepared.data.grouped)
    table = examples.rows.main.take(slice(None)).as_table()[:, run, None]
    tables = points.draw(table, points.n_ramps(table.shape[1]), rng, {})
    with np.errstate(all="ignore"):
        offsets = block - np.median(np.nan_to_num(block))
        series = (offsets / np.abs(np.nan_to_num(offsets)).mean()).clip(-100, 100)
    thresholds = filters.draw_thresholds(series, 512, rng)
    features = filters.proportions(thresholds, series, filters.pool).astype(float)
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-3)
    coordinates, owners = points.coordinates(tables, table), points.owners(tables, None)
    as_table = fit_prototypes(coordinates, owners, sample, rng)[1]
    as_series = ridge.search(features @ features.T / features.shape[1], sample, 0.1)
    errors = (np.square(fit.held_out - sample.targets).sum(axis=1) for fit in (as_table, as_series))
    return clearly_worse(next(errors), next(errors), examples, by)
