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
from .._statistics import weighted_mean
from .probe import Probe

LEAST_ROWS = 12  # on which two probes can be compared
CLEARLY = 1.5  # standard errors by which they must differ
LEAST_DRIFT = 0.02  # of the loss; less is not worth a second fit
SHORT_SHARE = 1 / 16  # of the rows, that are held out after a late change
LATE_HALF_LIFE = 1 / 16  # of the weights of a probe that looks for one
LATE_GAIN = 0.5  # of the loss, which that probe must save


def dated_if_drifting(problem: Problem, prepared: Prepared) -> Prepared | None:
    """For ``time_feature="auto"``: the rows as if their date had been named, if it matters.

    It matters if the latest rows are harder to predict from earlier ones than from their own time.
    """
    dated = _dated(prepared)
    if dated is None:
        return None
    train = prepared.data.train
    assert dated.data.ages is not None
    is_later = dated.data.ages < LATER_SHARE
    is_judged = is_later & (train.units % 2 == 0)
    if min(is_judged.sum(), (~is_later).sum()) < LEAST_ROWS:
        return None
    # Both probes have equally many rows, in the order of their hashes.
    informed_rows = np.flatnonzero(~is_judged)[: (~is_later).sum()]
    probe = Probe(problem, prepared)
    judged = train.subset(is_judged)
    forward, informed = (
        probe.loss.values(probe.scores(_split(train.subset(rows), judged)), judged.targets)
        for rows in (~is_later, informed_rows)
    )
    return dated if clearly_worse(forward, informed * (1 + LEAST_DRIFT), judged, CLEARLY) else None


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


def _dated(prepared: Prepared) -> Prepared | None:
    """Of several dates, a row's own is taken to be the latest: births and sign-ups come before."""
    transform = prepared.transform
    layout = transform.layout
    numbers = layout.columns_of(DatetimeColumn.kind)
    if not numbers:
        return None
    places = np.array([layout.token_of(number) for number in numbers])
    train = prepared.data.train
    table = train.rows[TABLE]
    times = table.values[table.starts[:, None] + places, 0]  # (n, dates)
    is_usable = (np.isnan(times).mean(axis=0) < 0.5) & (
        np.fmin.reduce(times) < np.fmax.reduce(times)
    )
    if not is_usable.any():
        return None
    scaling = transform.scaling
    typical = scaling.centre[places, 0] if scaling else weighted_mean(times, train.weights)
    best = int(np.where(is_usable, typical, -np.inf).argmax())
    if prepared.constraints and prepared.constraints.is_hidden[places[best]]:
        return None  # a change of networks at some date could go against its constraint

    ages = ages_of(times[:, best])
    if not prepared.data.has_groups:
        train = train._replace(units=time_blocks(ages))
    data = prepared.data._replace(train=train, ages=ages)
    if not all(rows.any() for rows in earlier_and_later(data)):
        return None
    return replace(prepared, data=data, time_column=numbers[best])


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
