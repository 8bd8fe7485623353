"""Takes what is known about the future out of a history: its seasons, its year and the effects of related series."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, stats
from statsmodels.regression.linear_model import OLS
from statsmodels.tsa.seasonal import STL

from amorphic_dagster.services.forecasting import Floats

SIGNIFICANCE = 0.01
YEAR_HARMONICS = 5
SPIKE = 8  # times the distance from the neighbours that nine values in ten stay within
SEASONAL_WINDOW = 11  # cycles


@dataclass(frozen=True)
class Decomposition:
    rest: Floats  # with no gaps
    ahead: Floats  # what was taken out, for each coming step
    inflation: float  # a season that was fitted to few cycles has swallowed some of the noise


def decompose(
    values: Floats, steps: int, seasons: tuple[int, ...], year: float | None, drivers: Floats
) -> Decomposition:
    count = len(values)
    seasons = tuple(season for season in seasons if count >= 2 * season)
    effects = np.zeros(count + steps)
    waves = _waves(count + steps, year) if year and count >= 2 * year else np.empty((count + steps, 0))
    if drivers.shape[1] or waves.shape[1]:
        effects = _effects(values, drivers, waves, max(seasons, default=1))
    rest, ahead, inflation = filled(values - effects[:count], max(seasons, default=1)), effects[count:], 1.0
    for season in seasons:
        if not (strength := _strength(rest, season)):
            continue
        jump = max(season // 8, 1)
        # In its few rounds, STL would leave part of a steep trend in the season.
        level = rest - _trend(rest, season)
        fit = STL(level, season, SEASONAL_WINDOW, seasonal_deg=0, trend_jump=jump, low_pass_jump=jump).fit(2)
        seasonal = strength * fit.seasonal
        rest, ahead = rest - seasonal, ahead + np.resize(seasonal[-season:], steps)
        share = strength / min(count / season, SEASONAL_WINDOW)
        inflation = max(inflation, np.sqrt((1 + share) / (1 - share)))
    return Decomposition(rest, ahead, inflation)


def by_position(values: Floats, season: int) -> Floats:
    """For each value, the mean of the known values at its place in the season; zero if there is none."""
    places, known = np.arange(len(values)) % season, np.isfinite(values)
    totals = np.bincount(places[known], values[known], season)
    return (totals / np.maximum(np.bincount(places[known], minlength=season), 1))[places]


def filled(values: Floats, season: int) -> Floats:
    """Gaps are bridged along the season's shape."""
    known, times = np.isfinite(values), np.arange(len(values))
    if known.all():
        return values
    bridged = np.interp(times, times[known], values[known])
    if season == 1 or len(values) < 2 * season:
        return bridged
    shape = by_position(values - _trend(bridged, season), season)
    return np.interp(times, times[known], (values - shape)[known]) + shape


def closed_periods(values: Floats, steps: int, seasons: tuple[int, ...]) -> NDArray[np.bool_]:
    """The periods, past and coming, whose place in the season is always zero, as Sundays are for a shop."""
    for season in (season for season in reversed(seasons) if len(values) >= 3 * season):
        is_active = np.where(np.isfinite(values), values != 0, np.nan)
        activity, was_seen = by_position(is_active, season)[:season], by_position(is_active * 0 + 1, season)[:season]
        # In a sparse series, places can be empty by chance.
        if activity.any() and activity[activity > 0].mean() > 0.7:
            return np.resize((activity == 0) & (was_seen > 0), len(values) + steps)
    return np.zeros(len(values) + steps, bool)


def lone_spikes(values: Floats, season: int) -> NDArray[np.bool_]:
    """Extreme values that neither last nor come back with the season. The last two may be a new level."""
    bridged = filled(values, 1)
    distances = np.abs(bridged - ndimage.median_filter(bridged, 5, mode="mirror"))
    # In a smooth series most values are their neighbours' median, and a turning point is no spike.
    usual = max(np.quantile(distances, 0.9), np.quantile(np.abs(np.diff(bridged)), 0.9) / 2)
    spikes = (distances > SPIKE * usual) & np.isfinite(values) & bool(usual) & (len(values) >= 20)
    spikes[-2:] = False
    notable = np.flatnonzero(distances > SPIKE / 2 * usual)
    for place in np.flatnonzero(spikes) if season > 1 else ():
        # A feast can move by a week from one year to the next.
        spikes[place] = not (np.abs(np.abs(notable - place) - season) <= (season > 24)).any()
    return spikes


def is_multiplicative(values: Floats, season: int) -> bool:
    """Whether a positive series' changes are clearly likelier as shares of the level than as amounts."""
    lag = season if len(values) >= 2 * season else 1
    amounts, shares = values[lag:] - values[:-lag], np.log(values[lag:] / values[:-lag])
    known = np.isfinite(amounts)
    if known.sum() < 8 or not 0 < shares[known].std() < 0.5:
        return False
    gain = np.log(amounts[known].std() / shares[known].std()) - np.log(values[lag:] * values[:-lag])[known].mean() / 2
    return bool(known.sum() * gain > 2)


def _trend(values: Floats, season: int) -> Floats:
    """A moving average. For the half season at either end, it goes on at its overall slope."""
    averages = np.convolve(values, np.full(season, 1 / season), "valid")
    times, centres = np.arange(len(values)), np.arange(len(averages)) + (season - 1) / 2
    slope = (averages[-1] - averages[0]) / (len(averages) - 1)
    return np.interp(times, centres, averages) + slope * (times - times.clip(centres[0], centres[-1]))


def _strength(values: Floats, season: int) -> float:
    """The share of the season's apparent shape that is not noise; zero unless an F-test finds it."""
    deviations = values - _trend(values, season)
    deviations -= deviations.mean()
    shape, freedom = by_position(deviations, season), len(values) - season
    signal, noise = (shape**2).sum() / (season - 1), ((deviations - shape) ** 2).sum() / freedom
    return 1 - noise / signal if signal and signal > noise * stats.f.isf(SIGNIFICANCE, season - 1, freedom) else 0


def _waves(count: int, year: float) -> Floats:
    angles = np.outer(np.arange(count) * 2 * np.pi / year, np.arange(1, YEAR_HARMONICS + 1))
    return np.hstack([np.sin(angles), np.cos(angles)])


def _effects(values: Floats, drivers: Floats, waves: Floats, season: int) -> Floats:
    """The significant terms of a regression with a trend, the season and autocorrelated errors."""
    count, known = len(values), np.isfinite(values)
    terms = np.hstack([drivers, waves])
    terms = terms - terms[:count].mean(axis=0)
    table = np.column_stack([values, terms[:count], np.arange(count)])
    table[~known] = np.nan
    table = np.column_stack([column - by_position(column, season) for column in table.T])
    scales = np.nanstd(table, axis=0)
    varies = scales > 1e-9 * np.nanmax(np.abs(np.column_stack([values, terms[:count], np.arange(count)])), axis=0)
    table = (table / np.where(varies, scales, np.inf))[known]
    if len(table) < season + table.shape[1] + 4 or not varies[0]:
        return np.zeros(len(terms))
    errors = table[:, 0] - table[:, 1:] @ np.linalg.lstsq(table[:, 1:], table[:, 0], rcond=None)[0]
    persistence = np.clip(errors[1:] @ errors[:-1] / max(errors @ errors, 1e-12), 0, 1)
    changes = table[1:] - persistence * table[:-1]
    fit = OLS(changes[:, 0], changes[:, 1:]).fit()
    evidence = np.nan_to_num(fit.tvalues[:-1]) ** 2
    keeps = evidence > stats.chi2.isf(SIGNIFICANCE, 1)
    if waves.shape[1]:
        keeps[drivers.shape[1] :] = evidence[drivers.shape[1] :].sum() > stats.chi2.isf(SIGNIFICANCE, waves.shape[1])
    return terms @ (keeps * fit.params[:-1] * scales[0] / np.where(varies, scales, np.inf)[1:-1])
