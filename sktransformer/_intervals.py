"""Prediction intervals from held-out errors, scaled by how noisy each row is likely to be.

This is conformal prediction with normalised errors (Papadopoulos et al., 2002). The scale is a
small frozen network. Its own held-out outputs normalise the errors, so that it cannot flatter them.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.special import ndtri, stdtrit

from ._data.comparison import effective_rows, unit_sums
from ._data.examples import Examples, HeldOut
from ._data.splits import Split
from ._data.units import ages_of, time_blocks
from ._engines import load
from ._families.past.member import PastAttention
from ._families.recipe import Job, Objective
from ._families.ridge.fitting import FrozenRecipe
from ._families.transformer.encoding import level_tables
from ._model.losses import Gamma, RegressionLoss
from ._model.member import Member
from ._model.mixture import Mixture
from ._model.period import Period
from ._model.views import PAST, TABLE, Sequences, Views
from ._runtime.progress import Progress
from ._statistics import weighted_mean, weighted_quantile

N_QUANTILES = 401  # of the scaled errors, from the least to the greatest
SCALE_ROWS = 1500  # that the scale is fitted on, at most ...
MIN_ROWS = 40  # ... and at least
MAX_COLUMNS = 64  # of a table, that the scale reads beside the prediction
N_RAMPS = 4
FLOOR = 0.1  # of the mean error, added to each, so that an exact hit does not count as no noise
MAX_LOG_SCALE = 4.0
LEAST_ROWS_IN_TIME = 40  # the latest quarter has few blocks of time, which would allow no interval
WIDENING_POWERS = (0.5, 1.0)  # a random walk's is 0.5, and that of a wrong slope 1
N_PERIODS = 8  # into which the held-out rows are cut, to find errors that go together
SHARED_FREEDOM = 2.0  # degrees of freedom in one stretch of a random walk
MEMORY = 2000  # rows, in a stream


class Widening(NamedTuple):
    """How errors grow after the training rows: as a power of the time, in spans of the test."""

    place: int  # of the time in the table
    latest: float  # standardised
    span: float  # of the held-out rows
    power: float

    def factors(self, xp: Any, times: Any) -> Any:
        """For (n, 1) times. ``xp`` is NumPy, or the namespace of a graph."""
        ahead = xp.where(times > self.latest, times - self.latest, 0.0)
        return xp.exp(self.power * xp.log(1 + ahead / self.span))


@dataclass(frozen=True)
class Errors:
    """Its size does not grow with the rows."""

    scale: Member | None  # gives the logarithm of a row's noise
    n_columns: int
    quantiles: Array  # (N_QUANTILES, targets)
    n_rows: float  # as many independent rows as would say as much
    is_checked: bool = False  # models up to format 3 gave their widest interval for any coverage
    widening: Widening | None = None
    later: "Errors | None" = None  # of the networks for later rows, which take over ...
    later_period: Period | None = None  # ... in this period
    forecaster: PastAttention | None = None  # the very network whose noise scaled the errors
    freedom: float = math.inf  # the degrees of it with which the errors' size is known

    def ends(self, coverage: float) -> Array:
        """(targets, 2) scaled errors. They lie beyond the sample's, as conformal ones do."""
        n_needed = math.ceil(coverage / (1 - coverage) - 1e-9)
        if self.is_checked and self.n_rows < n_needed - 1e-6:
            raise ValueError(
                f"coverage={coverage} takes at least {n_needed} independent held-out rows, or "
                f"groups, and this model's are worth {self.n_rows:.0f}. Ask for at most "
                f"{math.floor(1000 * self.n_rows / (self.n_rows + 1)) / 1000}, or fit on more."
            )
        return self._sample_ends(coverage) * _student_factor(coverage, self.freedom)

    def _sample_ends(self, coverage: float) -> Array:
        tail = ((1 - coverage) / 2 * (self.n_rows + 1) - 1) / max(self.n_rows - 1, 1)
        if self.is_checked and tail < 0:  # too few rows for each side to have its own end
            return np.abs(self.quantiles).max(axis=0)[:, None] * [-1.0, 1.0]
        grid = np.linspace(0, 1, len(self.quantiles))
        return np.array([np.interp([tail, 1 - tail], grid, errors) for errors in self.quantiles.T])

    def interval(self, loss: RegressionLoss, rows: Views, scores: Array, coverage: float) -> Array:
        """(n, targets, 2), as targets."""
        centre = loss.central(scores)
        scales = self.scales(rows, centre)
        if self.forecaster:
            scales *= _central_noise(loss, self.forecaster.noise(rows[PAST]))
        if self.widening:
            scales *= self.widening.factors(np, rows[TABLE].column(self.widening.place)[:, None])
        ends = centre[:, :, None] + scales[:, :, None] * self.ends(coverage)
        if self.later and self.later_period:
            is_later = self.later_period.holds(rows)
            if is_later.any():
                later_rows = rows.select(is_later)
                ends[is_later] = self.later.interval(loss, later_rows, scores[is_later], coverage)
        return ends

    def scales(self, rows: Views, centre: Array) -> Array:
        if self.scale is None:
            return np.ones_like(centre)
        mixture = Mixture([self.scale], np.ones(1), MAX_LOG_SCALE, centre.shape[1])
        return np.exp(mixture.scores(_inputs(rows, centre, self.n_columns), load("numpy")))


def fit_errors(
    loss: RegressionLoss, held_out: HeldOut, code_counts: Array, end: Period | None
) -> Errors:
    """``code_counts`` are those of the table, and empty without one.

    With a time, ``end`` is the period after the training rows.
    """
    examples, scores, own_noise = held_out
    centre = loss.central(scores)
    errors = loss.errors(centre, examples.targets) / _central_noise(loss, own_noise)
    n_targets = centre.shape[1]
    n_columns = min(len(code_counts), MAX_COLUMNS)
    n_rows = _count_independent(errors, examples)
    if end:
        n_rows = max(n_rows, min(len(errors), LEAST_ROWS_IN_TIME))
    quantiles_of = _timed_quantiles if end else _quantiles
    unscaled = Errors(None, n_columns, quantiles_of(errors, examples.weights), n_rows, True)
    if np.ndim(own_noise):  # a forecaster's own noise already allows for the row and the distance
        return unscaled
    if end:
        widening = _fit_widening(errors, examples, end)
        freedom = _freedom_in_time(errors, examples, end)
        unscaled = replace(unscaled, widening=widening, freedom=freedom)
    if len(errors) < MIN_ROWS:
        return unscaled
    sizes = np.abs(errors) / (weighted_mean(np.abs(errors), examples.weights) + 1e-12)
    noise = examples._replace(
        rows=_inputs(examples.rows, centre, n_columns), targets=(sizes + FLOOR) / (1 + FLOOR)
    )
    recipe = FrozenRecipe(
        view=TABLE,
        encoding="values",
        length=n_columns + n_targets,
        size=N_RAMPS,
        max_rows=SCALE_ROWS,
        tables=level_tables(np.pad(code_counts[:n_columns], (0, n_targets))),
    )
    split = Split.leaving_one_out(noise, np.arange(noise.n_rows))
    scale = recipe.fit(split, Progress(), Job(Objective(Gamma(n_targets), MAX_LOG_SCALE, "numpy")))
    quantiles = quantiles_of(errors / np.exp(scale.answers), examples.weights)
    return replace(unscaled, scale=scale.network, quantiles=quantiles)


def _fit_widening(errors: Array, examples: Examples, end: Period) -> Widening | None:
    """The later half of the held-out rows is three times as far ahead as the earlier half."""
    times = examples.rows[TABLE].column(end.place).astype(np.float64)
    latest = np.fmax.reduce(times)
    span = latest - np.fmin.reduce(times)
    if not span > 0:
        return None
    is_late = times > latest - span / 2
    early, late = (
        np.abs(np.nan_to_num(errors[rows])).mean() + 1e-12 for rows in (~is_late, is_late)
    )
    power = np.clip(math.log(late / early) / math.log(3), *WIDENING_POWERS)
    return Widening(end.place, max(float(latest), end.boundary), float(span), float(power))


def _freedom_in_time(errors: Array, examples: Examples, end: Period) -> float:
    """Errors that a whole period shares are few, however many rows it has (Satterthwaite, 1946)."""
    ages = ages_of(examples.rows[TABLE].column(end.place))
    periods = time_blocks(ages, N_PERIODS)
    weights = examples.row_weights[:, None]
    errors = np.nan_to_num(errors)
    # The mean product of two rows' errors within a period, over the mean square of one.
    pairs = unit_sums(weights * errors, periods) ** 2 - unit_sums((weights * errors) ** 2, periods)
    pair_weights = unit_sums(weights, periods) ** 2 - unit_sums(weights**2, periods)
    shared = pairs.sum(axis=0) / (pair_weights.sum() + 1e-12)
    correlation = np.mean(shared / (np.sum(weights * errors**2, axis=0) + 1e-12))
    return SHARED_FREEDOM / float(np.clip(correlation, 1e-3, 1)) ** 2


def _student_factor(coverage: float, freedom: float) -> float:
    """By which an interval is wider for not knowing the size of the errors."""
    level = (1 + coverage) / 2
    return 1.0 if freedom == math.inf else float(stdtrit(freedom, level) / ndtri(level))


def _central_noise(loss: RegressionLoss, noise: Array | float) -> Array | float:
    """For each target, where it has several quantiles."""
    return loss.central(noise) if isinstance(noise, np.ndarray) and loss.quantiles else noise


def _count_independent(errors: Array, examples: Examples) -> float:
    """Unequal weights make rows count less, and so do groups whose errors go together."""
    errors = np.nan_to_num(errors)
    n_units = 1 / np.square(unit_sums(examples.row_weights, examples.units)).sum()
    n_rows = min(effective_rows(examples, errors), effective_rows(examples, np.abs(errors)))
    return float(max(n_rows, n_units))


def update_errors(old: Errors | None, loss: RegressionLoss, held_out: HeldOut) -> Errors:
    """After a batch of a stream, whose errors were taken before the networks learned from it."""
    examples = held_out.examples
    centre = loss.central(held_out.scores)
    old = old or Errors(None, 0, np.empty((0, centre.shape[1])), 0, is_checked=True)
    errors = loss.errors(centre, examples.targets)
    pooled = np.vstack([old.quantiles, errors / old.scales(examples.rows, centre)])
    remembered = min(old.n_rows, MEMORY)
    # The ends of the grid each stand for half as many rows as its other points.
    past = np.full(len(old.quantiles), remembered / (N_QUANTILES - 1))
    past[:: N_QUANTILES - 1] /= 2
    weights = np.append(past, len(errors) * examples.row_weights)
    old = replace(old, widening=None, freedom=math.inf)  # the stream has moved on
    return replace(old, quantiles=_quantiles(pooled, weights), n_rows=remembered + len(errors))


def _inputs(rows: Views, centre: Array, n_columns: int) -> Views:
    table = rows[TABLE].take(slice(None)).as_table()[:, :n_columns] if n_columns else centre[:, :0]
    return Views({TABLE: Sequences.of_table(np.hstack([table, centre]))})


def _timed_quantiles(errors: Array, weights: Array) -> Array:
    """The next period may be as far too high as this one was too low, so both count."""
    mirrored = errors - 2 * weighted_mean(errors, weights)
    return _quantiles(np.vstack([errors, mirrored]), np.tile(weights, 2))


def _quantiles(errors: Array, weights: Array) -> Array:
    levels = np.linspace(2e-9, 1, N_QUANTILES)
    columns = [weighted_quantile(row[:, None], weights, levels[:, None, None]) for row in errors.T]
    return np.nan_to_num(np.hstack(columns))
