"""Related series, lined up with a series so that a backtest sees no more of them than the forecast does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from amorphic_dagster.errors import counted
from amorphic_dagster.services.forecasting import Floats, Key, Observed


@dataclass(frozen=True)
class RelatedColumn:
    name: str
    positions: tuple[int, ...]  # of its ids among a series' ids
    series: Mapping[Key, Observed]
    absent_is_zero: bool


@dataclass(frozen=True)
class Drivers:
    names: tuple[str, ...]
    values: Floats  # a row for each period of the history and the future, a column for each name
    unused: tuple[str, ...]  # with reasons


def drivers_of(columns: Sequence[RelatedColumn], key: Key, first: int, known: int, steps: int) -> Drivers:
    """For `known` periods of history from `first`, and `steps` more.

    A column that stops short of the last step is shifted by as many periods, and so acts as a leading indicator.
    """
    names, values, unused = [], [], []
    periods = np.arange(first, first + known + steps)
    for column in columns:
        observed = column.series.get(tuple(key[position] for position in column.positions))
        if observed is None or not len(observed.periods):
            unused.append(f"{column.name} has no values for it")
            continue
        # A value holds until the next is due, so monthly prices cover the days of their last month.
        lasts = int(np.median(np.diff(observed.periods))) - 1 if len(observed.periods) > 1 else 0
        short = int(periods[-1] - observed.periods[-1])
        lag = 0 if column.absent_is_zero or short <= lasts else short
        places = np.maximum(np.searchsorted(observed.periods, periods - lag, "right") - 1, 0)
        lined_up = observed.values[places]
        if column.absent_is_zero:
            lined_up = np.where(observed.periods[places] == periods, lined_up, 0)
        if lag > 2 * steps:
            unused.append(f"{column.name} ends too early")
        elif not np.ptp(lined_up[:known]):
            unused.append(f"{column.name} never changes in its history")
        else:
            names.append(f"{column.name} from {counted(lag, 'period')} earlier" if lag else column.name)
            values.append(lined_up)
    return Drivers(tuple(names), np.array(values).reshape(len(names), len(periods)).T, tuple(unused))
