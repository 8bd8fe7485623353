"""`rate()`: even gaps of elapsed time, whatever clocks and calendars do."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from amorphic_dagster.spec.calendars.fields import YEAR

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_END = datetime(YEAR.high + 1, 1, 1, tzinfo=UTC)
_MINUTES = {"minute": 1, "hour": 60, "day": 1440}
_MOST_DAYS = 3660


@dataclass(frozen=True)
class Rate:
    minutes: int

    def fire_times(self, after: datetime, anchor: datetime) -> Iterator[datetime]:
        gap, anchor = timedelta(minutes=self.minutes), anchor.astimezone(UTC)
        moment = anchor + max(0, (min(after, _END) - anchor) // gap + 1) * gap
        while moment < _END:
            yield moment
            moment += gap


def rate(text: str) -> Rate:
    found = re.fullmatch(r"\s*([0-9]{1,9})\s+(minute|hour|day)(s?)\s*", text.lower())
    if not found or not (number := int(found[1])):
        raise ValueError("a rate is a whole number above 0 of minutes, hours or days, such as rate(90 minutes)")
    if (number == 1) == bool(found[3]):
        raise ValueError(f"the unit is singular for 1 only; write rate({number} {found[2]}{'s' * (number > 1)})")
    if (minutes := number * _MINUTES[found[2]]) > _MOST_DAYS * _MINUTES["day"]:
        raise ValueError(f"a rate is at most {_MOST_DAYS:,} days")
    return Rate(minutes)
