"""Whether the rows change with time, and how that changes the splits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy import ndarray as Array
from scipy.optimize import minimize

from .._columns.datetime import DatetimeColumn
from .._data.comparison import clearly_worse
from .._data.examples import LATER_SHARE, Data, Examples
from .._data.preparation import Prepared
from .._data.splits import Split, earlier_and_later
from .._data.units import ages_of, time_blocks
from .._model.losses import Loss
from .._model.views import TABLE
from .._problem import Problem
from .probe import Probe

MAX_DATES = 3  # that are tested; each costs two probes
LEAST_ROWS = 12  # on which two probes can be compared
CLEARLY = 1.5  # standard errors by which they must differ
LEAST_DRIFT = 0.02  # of the loss; less is not worth a second fit
SHORT_SHARE = 1 / 16  # of the rows, that are held out after a late change
LATE_HALF_LIFE = 1 / 16  # of the weights of a probe that looks for one
LATE_GAIN = 0.5  # of the loss, which that probe must save


def dated_if_drifting(problem: Problem, prepared: Prepared) -> Prepared | None:
    """For ``time_feature="auto"``: the rows as if their date had been named, if it matters.

    It matters if the latest rows are harder to predict from earlier ones than from their own time.
    Of several dates, it takes the one for which that is most so.
    """
    candidates = list(filter(None, (_dated(prepared, number) for number in _dates(prepared))))
    if not candidates:
        return None
    probe = Probe(problem, prepared)
    drifts = [_drift(probe, prepared.data.train, dated) for dated in candidates]
    return candidates[int(np.argmax(drifts))] if any(drifts) else None


def _drift(probe: Probe, train: Examples, dated: Prepared) -> float:
    """The loss from earlier rows over that from rows of all times; 0 unless clearly above 1."""
    assert dated.data.ages is not None
    is_later = dated.data.ages < LATER_SHARE
    is_judged = is_later & (train.units % 2 == 0)
    if min(is_judged.sum(), (~is_later).sum()) < LEAST_ROWS:
        return 0.0
    # Both probes have equally many rows, in the order of their hashes.
    informed_rows = np.flatnonzero(~is_judged)[: (~is_later).sum()]
    judged = train.subset(is_judged)
    forward, informed = (
        probe.loss.values(probe.scores(_split(train.subset(rows), judged)), judged.targets)
        for rows in (~is_later, informed_rows)
    )
    if not clearly_worse(forward, informed * (1 + LEAST_DRIFT), judged, CLEARLY):
        return 0.0
    return float(judged.weights @ forward / (judged.weights @ informed + 1e-12))


def has_late_change(probe: Probe, use: Callable[[Split], Split], short: Data) -> bool:
    """Whether the latest quarter shows something new, so that only its end may be held out.

    A test on the whole quarter would find that nothing can be learned. What the best ``use`` of
    time foresees does not count, and nor does a mere shift of all the scores.
    """
    assert short.ages is not None
    train = short.train
    informing, is_judged = earlier_and_later(short)
    is_stale = informing & (short.ages >= LATER_SHARE)
    if min(is_judged.sum(), is_stale.sum()) < LEAST_ROWS or short.validation is not None:
        return False
    judged = train.subset(is_judged)
    weighted = train._replace(weights=train.weights * 0.5 ** (short.ages / LATE_HALF_LIFE))
    splits = use(_split(train.subset(is_stale), judged)), _split(weighted.subset(informing), judged)
    stale, recent = (_losses_after_shift(probe.loss, probe.scores(one), judged) for one in splits)
    independent = judged._replace(units=np.arange(judged.n_rows))  # they span one or two blocks
    is_large = judged.weights @ recent < (1 - LATE_GAIN) * (judged.weights @ stale)
    return bool(is_large) and clearly_worse(stale, recent, independent, 2 * CLEARLY)


def _dates(prepared: Prepared) -> list[int]:
    """The numbers of the columns to test. The latest come first, since births precede a row."""
    layout = prepared.transform.layout
    scaling = prepared.transform.scaling
    train = prepared.data.train
    typical = {}
    for number in layout.columns_of(DatetimeColumn.kind):
        place = layout.token_of(number)
        times = train.rows[TABLE].column(place)
        is_usable = np.isnan(times).mean() < 0.5 and np.fmin.reduce(times) < np.fmax.reduce(times)
        # A change of networks at some date could go against its constraint.
        is_constrained = prepared.constraints and prepared.constraints.is_hidden[place]
        if is_usable and not is_constrained:
            typical[number] = scaling.centre[place, 0] if scaling else np.nanmean(times)
    return sorted(typical, key=lambda number: -typical[number])[:MAX_DATES]


def _dated(prepared: Prepared, number: int) -> Prepared | None:
    """The rows as if this column had been named, unless it cannot split them."""
    train = prepared.data.train
    ages = ages_of(train.rows[TABLE].column(prepared.transform.layout.token_of(number)))
    if not prepared.data.has_groups:
        train = train._replace(units=time_blocks(ages))
    data = prepared.data._replace(train=train, ages=ages)
    if not all(rows.any() for rows in earlier_and_later(data)):
        return None
    return replace(prepared, data=data, time_column=number)


def _split(train: Examples, held_out: Examples) -> Split:
    return Split(train, held_out, np.arange(held_out.n_rows))


def _losses_after_shift(loss: Loss, scores: Array, examples: Examples) -> Array:
    """Each row's, once the best constant has been added to each output."""

    def cost(shift: Array) -> tuple[float, Array]:
        value, slopes = loss.total(scores + shift, examples.targets, examples.row_weights)
        return value, slopes.sum(axis=0)

    bounds = [(-10, 10)] * loss.n_outputs
    start = np.zeros(loss.n_outputs)
    shift = minimize(cost, start, jac=True, bounds=bounds, options={"maxiter": 20}).x
    return loss.values(scores + shift, examples.targets)
