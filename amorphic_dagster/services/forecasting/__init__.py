"""Forecasts series on this machine, with statsmodels. Nothing here knows the lake."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Key = tuple[object, ...]  # a series' ids
Status = Literal["forecast", "skipped", "failed"]

# Every prediction has these quantiles, besides those asked for. They score it, and stand for it in a mixture.
GRID = tuple(round(0.05 * step, 2) for step in range(1, 20))


@dataclass(frozen=True)
class Observed:
    """The periods that have rows, by number and in order. A value is NaN if its rows hold no number."""

    periods: Integers
    values: Floats


@dataclass(frozen=True)
class Prediction:
    mean: Floats
    quantiles: Floats  # a row for each step, a column for each level
    levels: tuple[float, ...]

    def at(self, level: float) -> Floats:
        return self.quantiles[:, self.levels.index(level)]

    def last(self, steps: int) -> "Prediction":
        return Prediction(self.mean[-steps:], self.quantiles[-steps:], self.levels)


@dataclass(frozen=True)
class Choice:
    """A series' model, and how it did in the backtests."""

    model: str
    reason: str
    basis: str = ""
    backtests: int = 0
    mae: float | None = None
    seasonal_naive_mae: float | None = None
    wape: float | None = None
    coverage: float | None = None
    spread: float = 1.0


@dataclass(frozen=True)
class Verdict:
    """What became of one series."""

    key: Key
    status: Status
    reason: str
    choice: Choice | None = None
    prediction: Prediction | None = None
    history: Floats = field(default_factory=lambda: np.empty(0))  # up to the end of all history; NaN where unknown
    gaps: int = 0
    reused: bool = False  # the choice is an earlier predictor's

    @property
    def periods(self) -> int:
        return int(np.isfinite(self.history).sum())


class NoForecast(Exception):
    """Why one series has none. It has `failed` if somebody must act."""

    def __init__(self, reason: str, status: Status = "skipped") -> None:
        super().__init__(reason)
        self.status = status
