"""Periods as consecutive numbers on the local calendar and clock."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from amorphic_dagster.services.forecasting import Floats, Integers
from amorphic_dagster.spec.forecast import MINUTES

Times = NDArray[np.datetime64]
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SEASONS = {"day": (7,), "business_day": (5,), "week": (52,), "month": (12,), "quarter": (4,), "hour": (24, 168)}
_YEARS = {"day": 365.2425, "business_day": 365.2425 * 5 / 7}
_FIRST_MONDAY = 4  # days after 1970-01-01


@dataclass(frozen=True)
class Calendar:
    frequency: str
    zone: str | None = None  # if the times are instants
    week_start: int = 0  # Monday
    labels_at_end: bool = False  # a period is known by its last day
    season: int | None = None

    @property
    def seasons(self) -> tuple[int, ...]:
        """Shortest first. Each is a multiple of the one before."""
        if self.season:
            return (self.season,) if self.season > 1 else ()
        if self.frequency in _SEASONS or self.frequency not in MINUTES:
            return _SEASONS.get(self.frequency, ())
        day = 24 * 60 // MINUTES[self.frequency]
        return (day, 7 * day) if day <= 96 else (day,)

    @property
    def year(self) -> float | None:
        """Its length, where it is a cycle beside the seasons."""
        return None if self.season else _YEARS.get(self.frequency)

    @property
    def shifts(self) -> bool:
        """Whether a change of the clocks can skip or repeat a period."""
        return self.zone is not None and self.frequency in MINUTES

    def number_sql(self, local: str) -> str:
        """The period of a local TIMESTAMP. A weekend belongs to the business day before it."""
        if self.frequency in MINUTES:
            return f"floor(epoch(date_trunc('minute', {local})) / {60 * MINUTES[self.frequency]})::BIGINT"
        if self.frequency in _MONTHS:
            return f"floor(((year({local}) - 1970) * 12 + month({local}) - 1) / {_MONTHS[self.frequency]})::BIGINT"
        day = f"({local}::DATE - DATE '1970-01-01')"
        week = f"floor(({day} - {_FIRST_MONDAY + self.week_start}) / 7)::BIGINT"
        return {"day": f"{day}::BIGINT", "week": week}.get(
            self.frequency, f"{week} * 5 + least(isodow({local}), 5) - 1"
        )

    def starts(self, numbers: Integers) -> Times:
        if self.frequency in MINUTES:
            return (numbers * MINUTES[self.frequency]).astype("M8[m]").astype("M8[us]")
        if self.frequency in _MONTHS:
            return (numbers * _MONTHS[self.frequency]).astype("M8[M]").astype("M8[us]")
        if self.frequency == "week":
            numbers = numbers * 7 + _FIRST_MONDAY + self.week_start
        elif self.frequency == "business_day":
            numbers = numbers // 5 * 7 + numbers % 5 + _FIRST_MONDAY
        return numbers.astype("M8[D]").astype("M8[us]")

    def labels(self, numbers: Integers) -> Times:
        if self.frequency in MINUTES:
            return self.starts(numbers)
        days = self.starts(numbers + self.labels_at_end).astype("M8[D]")
        return days - np.timedelta64(int(self.labels_at_end), "D")

    def label(self, number: int) -> str:
        return str(self.labels(np.array([number]))[0]).replace("T", " ")[:16]

    def occurrences(self, first: int, last: int) -> Floats:
        """How often the clocks showed each of these periods: never or twice around a change."""
        if not self.shifts:
            return np.ones(last - first + 1)
        numbers = self._instants(first, last)[0]
        return np.bincount(numbers - first, minlength=last - first + 1).astype(float)

    def coming(self, end: int, horizon: int) -> tuple[Integers, Times]:
        """The periods after `end` as they will really pass, with their labels; an instant is in UTC."""
        if not self.shifts:
            numbers = np.arange(end + 1, end + 1 + horizon)
            return numbers, self.labels(numbers)
        numbers, instants = self._instants(end, end + horizon + 24 * 60 // MINUTES[self.frequency])
        after = numbers > end
        return numbers[after][:horizon], instants[after][:horizon]

    def _instants(self, first: int, last: int) -> tuple[Integers, Times]:
        numbers = np.arange(first, last + 1)
        local = pd.DatetimeIndex(self.starts(numbers))
        readings = (
            local.tz_localize(self.zone, ambiguous=np.full(len(local), summer), nonexistent="NaT")
            for summer in (True, False)
        )
        instants = np.concatenate([reading.tz_convert(None).to_numpy() for reading in readings])
        exists = ~np.isnat(instants)
        distinct, places = np.unique(instants[exists], return_index=True)
        return np.tile(numbers, 2)[exists][places], distinct
