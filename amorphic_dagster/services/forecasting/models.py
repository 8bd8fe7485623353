"""The models, each of which predicts from one stretch of history and sees nothing after it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from amorphic_dagster.services.forecasting import Floats, Prediction
from amorphic_dagster.services.forecasting.decomposition import (
    by_position,
    closed_periods,
    decompose,
    filled,
    is_multiplicative,
    lone_spikes,
)
from amorphic_dagster.services.forecasting.extrapolation import Extrapolation, Path

COMBINATION, SEASONAL_NAIVE, INTERMITTENT, PEERS = "combination", "seasonal_naive", "intermittent", "peer_season"
FITTED = (COMBINATION, "smoothing", "damped_trend", "theta", "arima")
WITH_RELATED = "+related"
INTERMITTENT_ZEROS = 0.25
_MEMORIES = (0.01, 0.03, 0.1)  # the weight of the latest period, in an intermittent series


@dataclass(frozen=True)
class Setting:
    """What the models know besides the history. Arrays start at the history's first period."""

    levels: tuple[float, ...]
    seasons: tuple[int, ...]
    year: float | None
    drivers: Floats
    peer_ratios: Floats | None = None  # for each period, what the peers sold against their last season's mean
    peer_lead: int = 0  # how many periods earlier those start

    @property
    def season(self) -> int:
        return min(self.seasons, default=1)


@dataclass(frozen=True)
class Models:
    values: Floats  # NaN where unknown
    steps: int
    setting: Setting
    weights: dict[Hashable, dict[str, Floats]] = field(default_factory=dict)  # may come from a shorter history
    _fits: dict[bool, tuple[Extrapolation, Floats, float]] = field(default_factory=dict)

    def predict(self, model: str) -> Prediction:
        if model == INTERMITTENT:
            prediction = self._intermittent()
        elif model == SEASONAL_NAIVE:
            prediction = self._around(self._seasonal_naive())
        elif model == PEERS:
            prediction = self._peer_season()
        else:
            prediction = self._fitted(model.removesuffix(WITH_RELATED), model.endswith(WITH_RELATED))
        is_open = ~self._closed[len(self.values) :]
        return self.bounded(prediction.mean * is_open, prediction.quantiles * is_open[:, None])

    def bounded(self, mean: Floats, quantiles: Floats) -> Prediction:
        floor = 0 if np.nanmin(self.values) >= 0 else -np.inf
        return Prediction(np.maximum(mean, floor) + 0.0, np.maximum(quantiles, floor) + 0.0, self.setting.levels)

    @property
    def is_intermittent(self) -> bool:
        return bool((self._open[np.isfinite(self._open)] == 0).mean() >= INTERMITTENT_ZEROS)

    @cached_property
    def peer_shape(self) -> Floats | None:
        """The peers' season for each period, past and coming, as it was known at the end of this history."""
        ratios, lead, season = self.setting.peer_ratios, self.setting.peer_lead, self.setting.season
        if ratios is None or np.nanmin(self.values) < 0:
            return None
        ratios = ratios[: lead + len(self.values)]
        if len(ratios) < season or not by_position(np.isfinite(ratios) * 1.0, season).all():
            return None
        shape = np.resize(by_position(ratios, season)[:season], len(ratios) + self.steps)[lead:]
        return np.maximum(shape / shape.max(), 1e-3) if shape.any() else None

    @cached_property
    def _closed(self) -> NDArray[np.bool_]:
        return closed_periods(self.values, self.steps, self.setting.seasons)

    @cached_property
    def _open(self) -> Floats:
        return np.where(self._closed[: len(self.values)], np.nan, self.values)

    @cached_property
    def spikes(self) -> NDArray[np.bool_]:
        return lone_spikes(self._open, self.setting.season)

    @cached_property
    def _usual(self) -> Floats:
        return np.where(self.spikes, np.nan, self._open)

    @cached_property
    def _is_logged(self) -> bool:
        return bool(np.nanmin(self._open) > 0) and is_multiplicative(self._usual, self.setting.season)

    def _around(self, path: Path, is_logged: bool = False) -> Prediction:
        multiples = stdtrit(max(np.isfinite(self.values).sum() - 2, 2), self.setting.levels)
        quantiles = path.centre[:, None] + path.deviation[:, None] * multiples
        if not is_logged:
            return Prediction(path.centre, quantiles, self.setting.levels)
        mean = np.exp(path.centre + np.minimum(path.deviation, 1) ** 2 / 2)
        return Prediction(mean, np.exp(quantiles), self.setting.levels)

    def _fitted(self, model: str, with_related: bool) -> Prediction:
        if with_related not in self._fits:
            # A related series may be just what explains a spike.
            values, setting = self._open if with_related else self._usual, self.setting
            values = np.log(values) if self._is_logged else values
            drivers = setting.drivers[: len(values) + self.steps, : None if with_related else 0]
            parts = decompose(values, self.steps, setting.seasons, setting.year, drivers)
            weights = self.weights.setdefault((with_related, self._is_logged, parts.inflation > 1), {})
            rest = Extrapolation(parts.rest, self.steps, np.isfinite(values).mean(), weights)
            self._fits[with_related] = rest, parts.ahead, parts.inflation
        rest, ahead, inflation = self._fits[with_related]
        path = rest.path(model)
        return self._around(Path(path.centre + ahead, path.deviation * inflation), self._is_logged)

    def _seasonal_naive(self) -> Path:
        season = self.setting.season if len(self.values) > self.setting.season else 1
        values = filled(self.values, season)
        changes = self.values[season:] - self.values[:-season]
        variance = np.nanmean(changes**2) if np.isfinite(changes).any() else values.var()
        return Path(np.resize(values[-season:], self.steps), np.sqrt(variance * (np.arange(self.steps) // season + 1)))

    def _peer_season(self) -> Prediction:
        if (shape := self.peer_shape) is None:
            return self._fitted(COMBINATION, False)
        past, ahead = shape[: len(self.values)], shape[len(self.values) :]
        # A period in which the peers sell next to nothing says little about the level.
        levels = np.where(past > 0.05 * past[np.isfinite(self.values)].max(), self.values / past, np.nan)
        path = Extrapolation(filled(levels, 1), self.steps, np.isfinite(levels).mean(), {}).path("smoothing")
        return self._around(Path(path.centre * ahead, path.deviation * ahead))

    def _intermittent(self) -> Prediction:
        """Each coming period is drawn from the past ones, of which the recent weigh more."""
        values = self._open[np.isfinite(self._open)]
        ages = np.arange(len(values))[::-1]

        def misses(memory: float) -> float:
            weights = (1 - memory) ** ages
            means = np.cumsum(weights * values) / np.cumsum(weights)
            return float(np.nansum((values[1:] - means[:-1]) ** 2))

        weights = (1 - min(_MEMORIES, key=misses)) ** ages
        quantiles = np.quantile(values, self.setting.levels, weights=weights, method="inverted_cdf")
        mean = np.full(self.steps, np.average(values, weights=weights))
        return Prediction(mean, np.tile(quantiles, (self.steps, 1)), self.setting.levels)
