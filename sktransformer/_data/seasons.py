"""The rhythm of a panel: its step, its seasons, and how far ahead it is usually forecast."""

import numpy as np
from numpy import ndarray as Array
from numpy.polynomial import Polynomial
from scipy.signal import find_peaks

from .._columns.datetime import DAY, YEAR

MONTH = YEAR / 12
CALENDAR = (DAY, 7 * DAY, YEAR)
LEAST_TURNS = 1.1  # of a season, that the rows must span
MAX_SEASONS = 3
MAX_LAG = 2000  # steps, up to which a season that is not the calendar's is looked for ...
MAX_SERIES = 64  # ... in so many of the longest series
TREND_DEGREE = 3  # what a line leaves of a curved trend would shift the peaks, or hide them
LEAST_PROMINENCE = 0.2  # of a season's peak in the autocorrelation
CLEARLY = 4.0  # standard errors of the autocorrelation of noise, by which a peak must exceed 0
TOLERANCE = 0.05  # seasons that differ by this share are the same
LEAST_HORIZON = 12
LONG_SEASON = 200  # steps; few turns of a longer one are kept, and nobody forecasts a whole one


def find_step(gaps: Array, has_dates: bool) -> float:
    """From the positive gaps between a series' successive rows.

    The lower quartile overlooks absent steps. Months differ in length, so they count as their mean.
    """
    step = float(np.quantile(gaps, 0.25, method="lower"))
    months = round(step / MONTH)
    if has_dates and months and abs(step - months * MONTH) < 3 * DAY:
        return months * MONTH
    return step


def calendar_seasons(step: float, span: float) -> list[float]:
    """In steps. Each is a whole number of the one before, so a year of days keeps its weekday."""
    seasons: list[float] = []
    for period in CALENDAR:
        season = period / step
        if season > 1.5 and span >= LEAST_TURNS * season:
            seasons.append(round(season / seasons[-1]) * seasons[-1] if seasons else season)
    return seasons


def with_own_seasons(seasons: list[float], series: list[tuple[Array, Array]]) -> list[float]:
    """Add the first and the highest peak of the autocorrelation, unless they are known already.

    Each of the ``series`` is its ascending times, in steps, and its values.
    """
    longest = sorted(series, key=lambda one: -len(one[0]))[:MAX_SERIES]
    correlations = _autocorrelation(longest)
    chance = CLEARLY / np.sqrt(max(sum(len(times) for times, _ in longest), 1))
    peaks, _ = find_peaks(correlations, height=min(chance, 0.5), prominence=LEAST_PROMINENCE)
    if not peaks.size:
        return seasons
    seasons = list(seasons)
    if not any(_is_multiple(peaks[0], known) or _is_multiple(known, peaks[0]) for known in seasons):
        seasons.append(float(peaks[0]))
    highest = peaks[correlations[peaks].argmax()]
    is_known = any(abs(highest - known) <= TOLERANCE * known for known in seasons)
    if not is_known and correlations[highest] > correlations[peaks[0]] + LEAST_PROMINENCE / 4:
        seasons.append(float(highest))
    return sorted(seasons[:MAX_SEASONS])


def main_season(seasons: list[float]) -> float:
    """The longest of which several turns are kept; 1 without any."""
    return max((season for season in seasons if season <= LONG_SEASON), default=1.0)


def usual_horizon(seasons: list[float], span: float) -> int:
    """Whole turns of the main season, as far as a quarter of the span allows."""
    season = main_season(seasons)
    horizon = np.ceil(LEAST_HORIZON / season - TOLERANCE) * season
    return max(round(min(horizon, span / 4)), 1)


def _is_multiple(longer: float, shorter: float) -> bool:
    turns = max(round(longer / shorter), 1)
    return abs(longer - turns * shorter) <= TOLERANCE * longer


def _autocorrelation(series: list[tuple[Array, Array]]) -> Array:
    """At each lag from 0, as a mean over the series. A peak needs two whole turns."""
    sums = np.zeros(MAX_LAG)
    n_used = 0
    most_lags = 0
    for times, values in series:
        is_known = ~np.isnan(values)
        if is_known.sum() < 8:
            continue
        times = times[is_known]
        n_steps = min(round(times[-1] - times[0]) + 1, 4 * MAX_LAG)
        even = np.interp(times[-1] - np.arange(n_steps), times, values[is_known])
        residuals = _without_trend(even)
        products = np.fft.irfft(np.abs(np.fft.rfft(residuals, 2 * n_steps)) ** 2)
        if products[0] > 1e-12 * n_steps:
            n_lags = min(n_steps // 2 + 2, MAX_LAG)
            sums[:n_lags] += products[:n_lags] / products[0]
            n_used += 1
            most_lags = max(most_lags, n_lags)
    return sums[:most_lags] / max(n_used, 1)  # zeros after the last lag would make it a peak


def _without_trend(values: Array) -> Array:
    steps = np.arange(len(values))
    return values - Polynomial.fit(steps, values, min(TREND_DEGREE, len(values) - 1))(steps)
