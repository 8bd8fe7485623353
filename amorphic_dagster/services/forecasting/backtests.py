"""Chooses a series' model by predicting stretches of its past from what came before them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from amorphic_dagster.errors import counted
from amorphic_dagster.services.forecasting import GRID, Choice, Floats, Prediction
from amorphic_dagster.services.forecasting.extrapolation import LEAST_FOR_TREND
from amorphic_dagster.services.forecasting.models import (
    COMBINATION,
    FITTED,
    INTERMITTENT,
    PEERS,
    SEASONAL_NAIVE,
    WITH_RELATED,
    Models,
)

LEAST_TRAINING = 6
# A few windows are noisy, so another model must beat the usual one by this much.
MARGIN = 0.1
_BAND_DEVIATIONS = 2.563  # the width of a normal 10-90% band
_PRIOR_WINDOWS = 2  # what a model's own idea of its error counts for, beside the backtests


@dataclass(frozen=True)
class _Trial:
    """One model's predictions for every known value of every window."""

    actual: Floats
    grid: Floats

    def at(self, level: float) -> Floats:
        return self.grid[:, GRID.index(level)]

    @property
    def loss(self) -> float:
        misses = self.actual[:, None] - self.grid
        loss = float(np.maximum(misses * GRID, misses * (np.array(GRID) - 1)).mean())
        return loss if np.isfinite(loss) else np.inf

    @property
    def mae(self) -> float:
        return float(np.abs(self.actual - self.at(0.5)).mean())

    def spread(self, windows: int) -> float:
        deviations = (self.at(0.9) - self.at(0.1)) / _BAND_DEVIATIONS
        if not (has_band := deviations > 1e-9 * np.abs(self.actual).max()).any():
            return 1.0
        misses = np.abs(self.actual - self.at(0.5))[has_band] / deviations[has_band]
        needed = np.quantile(misses, 0.8) / (_BAND_DEVIATIONS / 2)
        return float(np.clip((windows * needed + _PRIOR_WINDOWS) / (windows + _PRIOR_WINDOWS), 0.8, 5))


def candidates(models: Models) -> list[str]:
    """The usual choice for such a series comes first."""
    names = [*FITTED, SEASONAL_NAIVE]
    if models.setting.drivers.shape[1]:
        names += [name + WITH_RELATED for name in FITTED]
    if models.peer_shape is not None:
        names.insert(0 if len(models.values) < 2 * models.setting.season else len(names), PEERS)
    return [INTERMITTENT, *names] if models.is_intermittent else names


def windows_of(values: Floats, steps: int, season: int, most: int) -> list[tuple[int, int]]:
    """Where each starts and ends. They overlap where history is scarce."""
    count = len(values)
    training = max(count // 2, LEAST_TRAINING, 2 * season if count >= 2 * season else 0)
    length = min(steps, (count - training + 1) // 2)
    if length < 1:
        return []
    # Short horizons are tried all over the last season, and not only at its end.
    earliest = max(training, count - length - max((most - 1) * length, season - 1 if most > 1 else 0))
    starts = np.unique(np.linspace(count - length, earliest, most).round().astype(int))
    known = np.isfinite(values)
    return [(s, s + length) for s in starts if known[:s].sum() >= LEAST_TRAINING and known[s : s + length].any()]


def choose(models: Models, most_windows: int) -> Choice:
    names, values = candidates(models), models.values
    windows = windows_of(values, models.steps, models.setting.season, most_windows)
    if not windows:
        return Choice(
            "smoothing" if names[0] == COMBINATION and len(values) < LEAST_FOR_TREND else names[0],
            "it is too short to backtest",
        )
    # The earliest window estimates the smoothing weights, which is most of the work, and later ones keep them.
    weights: dict[Hashable, dict[str, Floats]] = {}
    pasts = [Models(values[:start], end - start, models.setting, weights) for start, end in windows]
    actual = np.concatenate([values[start:end] for start, end in windows])
    known = np.isfinite(actual)
    trials = {
        name: _Trial(actual[known], np.vstack([_grid(past.predict(name)) for past in pasts])[known]) for name in names
    }
    losses = {name: trial.loss for name, trial in trials.items()}
    usual = names[0]
    if losses.get(usual + WITH_RELATED, np.inf) < losses[usual]:
        usual += WITH_RELATED
    best, tried = min(losses, key=losses.__getitem__), counted(len(windows), "backtest")
    if losses[best] < (1 - MARGIN) * losses[usual]:
        reason = f"its loss was {1 - losses[best] / losses[usual]:.0%} below that of {usual} in {tried}"
    else:
        best, reason = usual, f"no model was clearly better in {tried}"
    if best.endswith(WITH_RELATED) and (plain := losses[best.removesuffix(WITH_RELATED)]):
        reason += f"; related series cut its loss by {1 - losses[best] / plain:.0%}"
    trial, volume = trials[best], np.abs(actual[known]).mean()
    slack = 1e-9 * volume
    return Choice(
        best,
        reason,
        backtests=len(windows),
        mae=trial.mae,
        seasonal_naive_mae=trials[SEASONAL_NAIVE].mae,
        wape=float(trial.mae / volume) if volume else None,
        coverage=float(((trial.at(0.1) - slack <= trial.actual) & (trial.actual <= trial.at(0.9) + slack)).mean()),
        spread=1.0 if best == INTERMITTENT else trial.spread(len(windows)),
    )


def predict(models: Models, choice: Choice) -> Prediction:
    prediction = models.predict(choice.model)
    median = prediction.at(0.5)[:, None]
    return models.bounded(prediction.mean, np.sort(median + choice.spread * (prediction.quantiles - median), axis=1))


def _grid(prediction: Prediction) -> Floats:
    return prediction.quantiles[:, [prediction.levels.index(level) for level in GRID]]
