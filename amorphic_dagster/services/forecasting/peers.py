"""What the series with the same item metadata can tell about one that has little or no history."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from amorphic_dagster.services.forecasting import GRID, Floats, Key, Prediction
from amorphic_dagster.services.forecasting.history import History
from amorphic_dagster.services.forecasting.span import Span

MOST_EXAMPLES = 50
LEAST_PEERS = 2


@dataclass(frozen=True)
class Metadata:
    positions: tuple[int, ...]  # of its ids among a series' ids
    groups: dict[Key, Hashable]

    def group(self, key: Key) -> Hashable | None:
        return self.groups.get(tuple(key[position] for position in self.positions))


@dataclass
class Peers:
    """One group's series."""

    span: Span
    season: int
    members: int = 0
    _ratios: Floats | None = None  # their sum and their number, for each period of the span
    _examples: list[tuple[Floats, Floats, Floats]] = field(default_factory=list)
    _offered: int = 0
    _lots: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def learn_season(self, history: History) -> None:
        """A period's ratio uses nothing later than that period, so a backtest can stop reading wherever it starts."""
        values, season = history.values, self.season
        if season == 1 or len(values) < 2 * season or np.nanmin(values) < 0:
            return
        known, window = np.isfinite(values), np.ones(season)
        totals, counts = np.convolve(np.nan_to_num(values), window, "valid"), np.convolve(known, window, "valid")
        usable = (totals > 0) & known[season - 1 :] & (counts >= 0.7 * season)
        if self._ratios is None:
            self._ratios = np.zeros((2, self.span.last - self.span.first + 1))
        places = np.flatnonzero(usable) + history.first - self.span.first + season - 1
        self._ratios[0, places] += values[season - 1 :][usable] * counts[usable] / totals[usable]
        self._ratios[1, places] += 1
        self.members += 1

    @property
    def ratios(self) -> Floats | None:
        if self._ratios is None or self.members < LEAST_PEERS:
            return None
        return self._ratios[0] / np.where(self._ratios[1], self._ratios[1], np.nan)

    def learn_forecast(self, history: History, prediction: Prediction) -> None:
        """Keeps an even sample of the group, and the same one on every run."""
        self._offered += 1
        place = len(self._examples) if self._offered <= MOST_EXAMPLES else int(self._lots.integers(self._offered))
        if place < MOST_EXAMPLES:
            grid = np.column_stack([prediction.at(level) for level in GRID])
            self._examples[place : place + 1] = [(history.values, prediction.mean, grid)]

    def borrowed(self, own: Floats, levels: tuple[float, ...]) -> tuple[Prediction, int] | None:
        """A mixture of the peers' forecasts, each scaled to the few values in `own`, and the number of those peers."""
        means, grids = [], []
        for values, mean, grid in self._examples:
            theirs = np.r_[np.full(len(own), np.nan), values][len(values) :]
            shared = np.isfinite(own) & np.isfinite(theirs)
            if len(own) and (theirs[shared].sum() <= 0 or own[shared].sum() < 0):
                continue
            scale = own[shared].sum() / theirs[shared].sum() if len(own) else 1
            means.append(mean * scale)
            grids.append(grid * scale)
        if len(means) < LEAST_PEERS:
            return None
        floor = 0 if len(own) and np.nanmin(own) >= 0 else -np.inf
        quantiles = np.quantile(np.hstack(grids), levels, axis=1).T
        return Prediction(np.maximum(np.mean(means, axis=0), floor), np.maximum(quantiles, floor), levels), len(means)
