"""The stretch of whole periods that all the series of a dataset are forecast from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from amorphic_dagster.errors import TerminalError, counted
from amorphic_dagster.services.forecasting import Integers
from amorphic_dagster.services.forecasting.periods import Calendar, Times

LEAST_KEPT_PERIODS = 2000
RECENT_PERIODS = 60
RECENT_SEASONS = 4
STRAY_SHARE = 0.01
STRAY_DISTANCE = 10  # times the usual distance between periods that have rows


@dataclass(frozen=True)
class Coverage:
    """For each period that has values, in order: its number, its rows, and the first and last of their local times."""

    periods: Integers
    rows: Integers
    earliest: Times
    latest: Times


@dataclass(frozen=True)
class Span:
    first: int
    last: int
    notes: tuple[str, ...] = ()
    later_rows: int = 0  # left out on a guess, as strays or as the rows of incomplete periods


def span_of(calendar: Calendar, coverage: Coverage, now: np.datetime64, end: int | None = None) -> Span:
    """`end` is the last period, if the definition says."""
    periods, notes = coverage.periods, []
    count = len(periods) if end is None else int(np.searchsorted(periods, end, "right"))
    if not count:
        raise TerminalError("no row is as early as `history_end`; set a later one")
    low, high = _without_strays(calendar, periods[:count], coverage.rows[:count], trims_end=end is None)
    if strays := int(coverage.rows[:low].sum() + coverage.rows[high:count].sum()):
        notes.append(f"Left out: {counted(strays, 'row')} dated far from all the others.")
    if end is None and (kept := low + _without_thin_end(calendar, periods[low:high], coverage.rows[low:high])) < high:
        since = calendar.label(int(periods[kept]))
        notes.append(f"From {since} there are far fewer rows than usual, so that is incomplete and is not history.")
        high = kept
    periods, earliest, latest = periods[low:high], coverage.earliest[low:high], coverage.latest[low:high]
    starts, ends = calendar.starts(periods), calendar.starts(periods + 1)
    first, last = int(periods[0]), int(periods[-1]) if end is None else end
    # With one time for each period, that time is a label and says nothing of how much the period covers.
    is_finer = len(periods) > 2 and (latest > earliest)[1:-1].mean() > 0.5
    if end is None and (starts[-1] <= now < ends[-1] or (is_finer and _falls_short(ends - latest))):
        notes.append(f"The period {calendar.label(last)} is incomplete, so it is forecast and is not history.")
        last -= 1
    if is_finer and _falls_short((earliest - starts)[::-1]):
        notes.append(f"The first period, {calendar.label(first)}, is incomplete and is left out.")
        first += 1
    if last < first:
        raise TerminalError("the rows cover no whole period; load more history, or use a shorter `frequency`")
    if last - first >= (most := max(LEAST_KEPT_PERIODS, 4 * max(calendar.seasons, default=0))):
        notes.append(f"Only the last {most:,} periods are used.")
        first = last - most + 1
    later_rows = int(coverage.rows[coverage.periods > last].sum()) if end is None else 0
    return Span(first, last, tuple(notes), later_rows)


def _without_strays(calendar: Calendar, periods: Integers, rows: Integers, trims_end: bool) -> tuple[int, int]:
    """A few rows beyond a long void, such as 1970-01-01 or 9999-12-31, must not move every series' history."""
    low, high, distances = 0, len(periods), np.diff(periods)
    if len(periods) < 4:
        return low, high
    void = max(STRAY_DISTANCE * np.percentile(distances, 90, method="lower"), *calendar.seasons, 0)
    few, before = max(STRAY_SHARE * rows.sum(), 1), np.cumsum(rows)
    for place in map(int, np.flatnonzero(distances > void)):
        is_vast = distances[place] > STRAY_DISTANCE * len(periods)
        if before[place] <= few or (is_vast and place < 2):
            low = place + 1
        elif trims_end and (before[-1] - before[place] <= few or (is_vast and place >= high - 3)):
            return low, place + 1
    return low, high


def _without_thin_end(calendar: Calendar, periods: Integers, rows: Integers) -> int:
    """How many periods are whole. A fall in rows that lasts is real, unless next to nothing has been reported."""

    def share(place: int) -> float:
        return rows[place] / _quiet_rows(calendar, periods[:place], rows[:place], periods[place]) if place > 3 else 1

    count = len(rows)
    while share(count - 1) <= 1 / 4:
        count -= 1
    return count - int(share(count - 1) <= 1 / 2 < share(count - 2))


def _quiet_rows(calendar: Calendar, periods: Integers, rows: Integers, coming: int) -> float:
    """The rows of a quiet period, or of the coming one's place in the season if that is quieter, as Sunday may be."""
    quiet = np.percentile(rows[-RECENT_PERIODS:], 20, method="lower")
    alike = (rows[(coming - periods) % season == 0][-RECENT_SEASONS:] for season in calendar.seasons)
    return float(min([quiet, *(np.median(earlier) for earlier in alike if len(earlier))]))


def _falls_short(margins: NDArray[np.timedelta64]) -> bool:
    """Whether the last period's rows stop further from its edge than those of whole periods do."""
    seconds = margins.astype("m8[s]").astype(float)
    return bool(seconds[-1] > np.percentile(seconds[1:-1], 90, method="higher"))
