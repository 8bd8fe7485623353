"""One series' rows as a value for every period, with its gaps told from its zeros."""

from dataclasses import dataclass

import numpy as np

from amorphic_dagster.errors import counted
from amorphic_dagster.services.forecasting import Floats, NoForecast, Observed
from amorphic_dagster.services.forecasting.periods import Calendar
from amorphic_dagster.services.forecasting.span import Span
from amorphic_dagster.spec.forecast import Forecast

# Up to this share of periods with no row, either reading of them gives much the same forecast.
FEW_GAPS = 0.1
LARGEST_VALUE = 1e100  # its square must still be a number


@dataclass(frozen=True)
class History:
    first: int
    values: Floats  # up to the end of the span; NaN where unknown
    gaps: int
    note: str = ""

    @property
    def known(self) -> Floats:
        """Up to the last value."""
        return self.values[: np.flatnonzero(np.isfinite(self.values))[-1] + 1]


class Histories:
    def __init__(self, forecast: Forecast, calendar: Calendar, span: Span, are_transactions: bool) -> None:
        self._forecast, self._calendar, self._span = forecast, calendar, span
        self._occurrences = calendar.occurrences(span.first, span.last)
        self._adds_up = forecast.aggregate in ("sum", "count")
        is_evident = forecast.aggregate == "count" or are_transactions
        self._gaps = forecast.gaps or ("unknown" if not self._adds_up else "zero" if is_evident else None)

    def of(self, observed: Observed) -> History:
        """Raises `NoForecast`."""
        span, known = self._span, observed.periods[np.isfinite(observed.values)]
        if not len(known) or known[0] > span.last:
            raise NoForecast("it has no value in a whole period of the history")
        if known[-1] < span.first:
            raise NoForecast(f"it ended before {self._calendar.label(span.first)}")
        inside = (observed.periods >= known[known >= span.first][0]) & (observed.periods <= span.last)
        periods, given = observed.periods[inside], observed.values[inside]
        if not len(periods):
            raise NoForecast("it has no value in a whole period of the history")
        if np.nanmax(np.abs(given)) > LARGEST_VALUE:
            raise NoForecast(f"it has a value beyond {LARGEST_VALUE:g}; correct that row", "failed")
        first, last = int(periods[0]), int(periods[np.isfinite(given)][-1])
        occurrences = self._occurrences[first - span.first :]
        values, is_absent = np.full(len(occurrences), np.nan), occurrences > 0
        values[periods - first], is_absent[periods - first] = given, False
        self._refuse_ended(last, int(np.diff(periods).max(initial=0)))
        gaps = int((np.isnan(values) & (occurrences > 0)).sum())
        if self._gaps is None and (share := is_absent[: last - first + 1].mean()) > FEW_GAPS:
            raise NoForecast(
                f"{share:.0%} of its periods have no row; set `gaps: zero` if nothing happened in them, "
                "or `gaps: unknown` if nothing was recorded",
                "failed",
            )
        zeros = int(is_absent.sum()) if self._gaps == "zero" else 0
        if zeros:
            values[is_absent] = 0
        if self._adds_up:
            values /= np.maximum(occurrences, 1)
        notes = {"with no row taken as zero": zeros, "with no value taken as unknown": gaps - zeros}
        note = "; ".join(f"{counted(count, 'period')} {what}" for what, count in notes.items() if count)
        return History(first, values, gaps, note)

    def _refuse_ended(self, last: int, longest_wait: int) -> None:
        silence, season = self._span.last - last, min(self._calendar.seasons, default=0)
        if silence > max(self._forecast.horizon, season, 2 * longest_wait):
            ago = counted(silence, "period")
            raise NoForecast(f"it ended on {self._calendar.label(last)}, {ago} before the history does")
