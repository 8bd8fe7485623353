"""The ways to carry on a series that has no gaps and no season."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.signal import lfilter, lfiltic
from statsmodels.regression.linear_model import burg
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.stattools import kpss, pacf_burg

from amorphic_dagster.services.forecasting import Floats

LEAST_FOR_TREND = 8
LONGEST_AUTOREGRESSION = 12
_KPSS_5_PERCENT = 0.463


@dataclass(frozen=True)
class Path:
    centre: Floats
    deviation: Floats  # of the error at each step


class Extrapolation:
    """Each model is fitted once, when it is first asked for."""

    def __init__(self, values: Floats, steps: int, known_share: float, weights: dict[str, Floats]) -> None:
        """`weights` are smoothing weights by model. Those that it lacks are estimated and added."""
        self._weights = weights
        # Optimisers need values near 1, whatever the unit.
        self._offset, self._unit = values.mean(), values.std()
        self._is_flat = self._unit <= 1e-12 * abs(self._offset)
        self._values = (values - self._offset) / (self._unit or 1)
        self._steps = np.arange(1, steps + 1)
        self._known_share = known_share  # bridged gaps add no error of their own

    def path(self, model: str) -> Path:
        if self._is_flat:
            return Path(np.full(len(self._steps), self._offset), np.zeros(len(self._steps)))
        path: Path = getattr(self, f"_{model if len(self._values) >= LEAST_FOR_TREND else 'smoothing'}")
        return Path(self._offset + self._unit * path.centre, self._unit * path.deviation / np.sqrt(self._known_share))

    def _path(self, centre: Floats, errors: Floats, responses: Floats, parameters: int) -> Path:
        """`responses` say how much of one error is left in the value after each further step."""
        variance = errors @ errors / max(len(errors) - parameters, 1)
        return Path(centre, np.sqrt(variance * np.cumsum(np.r_[1, responses[:-1]] ** 2)))

    def _weights_of(self, name: str, **model: Any) -> Floats:
        if name not in self._weights:
            unfitted = ETSModel(self._values, initialization_method="known", **model)
            self._weights[name] = unfitted.fit(disp=False, return_params=True)
        return self._weights[name]

    @cached_property
    def _smoothing(self) -> Path:
        start = self._values[: max(len(self._values) // 10, 3)][:10].mean()
        (weight,) = self._weights_of("smoothing", initial_level=start)
        levels = lfilter([weight], [1, weight - 1], self._values, zi=[(1 - weight) * start])[0]
        errors = self._values - np.r_[start, levels[:-1]]
        return self._path(np.full(len(self._steps), levels[-1]), errors, np.full(len(self._steps), weight), 1)

    @cached_property
    def _damped_trend(self) -> Path:
        """Run as the linear filter that it is, which is far cheaper than statsmodels' full results."""
        times = np.arange(1, len(self._values) + 1)
        slope, level = np.polyfit(times[:10], self._values[:10], 1)
        start = {"initial_level": level, "initial_trend": slope}
        alpha, beta, damping = self._weights_of("damped_trend", trend="add", damped_trend=True, **start)
        undisturbed = level + slope * np.cumsum(damping**times)
        moving_average = [1, alpha + damping * beta - 1 - damping, (1 - alpha) * damping]
        errors = lfilter([1, -1 - damping, damping], moving_average, self._values - undisturbed)
        slope = slope * damping ** len(times) + beta * errors @ damping ** (times[::-1] - 1)
        level, damped = self._values[-1] - (1 - alpha) * errors[-1], np.cumsum(damping**self._steps)
        return self._path(level + slope * damped, errors, alpha + beta * damped, 3)

    @cached_property
    def _theta(self) -> Path:
        """Smoothing, with half the slope of the whole history."""
        slope = np.polyfit(np.arange(len(self._values)), self._values, 1)[0]
        return Path(self._smoothing.centre + slope / 2 * self._steps, self._smoothing.deviation)

    @cached_property
    def _arima(self) -> Path:
        """An autoregression of the order that AIC picks, on differences if a KPSS test asks for them."""
        values = self._values
        wanders = kpss(values, nlags=int(3 * np.sqrt(len(values)) / 13))[0] > _KPSS_5_PERCENT
        series = np.diff(values) if wanders else values
        mean, polynomial = series.mean(), np.ones(1)
        centred = series - mean
        if centred.std() > 1e-9:
            variances = pacf_burg(centred, min(len(series) // 5, LONGEST_AUTOREGRESSION))[1]
            scores = len(series) * np.log(np.maximum(variances, 1e-18)) + 2 * np.arange(len(variances))
            if order := int(np.nanargmin(scores)):
                polynomial = np.r_[1, -burg(centred, order)[0]]
        impulse = np.r_[1.0, np.zeros(len(self._steps))]
        state = lfiltic([1], polynomial, centred[::-1])
        centre = mean + (lfilter([1], polynomial, impulse[1:], zi=state)[0] if len(state) else impulse[1:])
        responses, errors = lfilter([1], polynomial, impulse), np.convolve(centred, polynomial, "valid")
        if wanders:
            centre, responses = values[-1] + np.cumsum(centre), np.cumsum(responses)
        return self._path(centre, errors, responses[1:], len(polynomial))

    @cached_property
    def _combination(self) -> Path:
        paths = (self._damped_trend, self._theta, self._arima)
        centres, deviations = np.array([p.centre for p in paths]), np.array([p.deviation for p in paths])
        return Path(centres.mean(axis=0), np.sqrt(deviations.mean(axis=0) ** 2 + centres.var(axis=0)))
