"""Whether a plain block of numbers is a table, or one series in each row."""

import numpy as np
from numpy import ndarray as Array

from .._data.order import neighbour_correlation
from .._data.preparation import Prepared
from .._model.features import filters, points
from .._solvers import ridge
from .._solvers.comparison import clearly_worse
from .._solvers.prototypes import fit_prototypes

SHORTEST = 12  # values in a series
# Filters must predict better than separate columns by this many standard errors, at each roughness.
ROUGHNESS, ERRORS_NEEDED = (0.2, 0.6), (-6.0, 3.5)


def is_sequence(prepared: Prepared) -> bool:
    """Try both readings. The more alike neighbours are, the less filters have to prove."""
    block = prepared.raw.as_block() if prepared.raw else None
    if block is None or block.shape[1] < SHORTEST or len(block) < 4:
        return False
    rough = _roughness(block)
    needed = float(np.interp(rough, ROUGHNESS, ERRORS_NEEDED))
    return rough < ROUGHNESS[0] or _filters_win(block, prepared, needed)


def _roughness(block: Array) -> float:
    """How much neighbouring columns differ, beside distant ones. About 1 in a table."""
    lags = np.linspace(0.2, 0.5, 4) * block.shape[1]
    far = np.mean([neighbour_correlation(block, round(lag)) for lag in lags])
    return float((1.02 - neighbour_correlation(block)) / (1.02 - far))


def _filters_win(block: Array, prepared: Prepared, by: float) -> bool:
    """Compare two quick ridge regressions by their errors on held-out rows."""
    block = block[: max(400_000 // block.shape[1], 50)]
    examples, rng = prepared.data.train.subset(slice(len(block))), np.random.default_rng(0)
    targets = prepared.task.loss.expected(examples.targets)
    sample = ridge.Sample(
        targets, np.ones(len(block)), examples.folds if prepared.data.grouped else None
    )
    table = examples.rows.main.take(slice(None)).stretched(block.shape[1])
    columns = points.coordinates(points.draw(table, points.n_ramps(table.shape[1]), rng), table)
    with np.errstate(all="ignore"):
        offsets = block - np.median(np.nan_to_num(block))
        series = (offsets / np.abs(np.nan_to_num(offsets)).mean()).clip(-100, 100)
    features = filters.proportions(
        filters.draw_thresholds(series, 512, rng), series, filters.pool
    ).astype(float)
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-3)
    as_table = fit_prototypes(columns, sample, rng)[1]
    as_series = ridge.search(features @ features.T / features.shape[1], sample, 0.1)
    errors = (np.square(fit.held_out - targets).sum(axis=1) for fit in (as_table, as_series))
    return clearly_worse(next(errors), next(errors), sample.weights, by)
