"""AWS's six-field cron and the plain five-field one. Weekdays are kept with Sunday as 0."""

import re
from calendar import monthrange
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import product

from amorphic_dagster.spec.calendars.fields import AWS_WEEKDAY, DAY, HOUR, MINUTE, MONTH, PLAIN_WEEKDAY, YEAR

EVERY_DAY = DAY.values("*")
EVERY_WEEKDAY = frozenset(range(7))
SUNDAY, SATURDAY = 0, 6


@dataclass(frozen=True)
class Days:
    """Which days of a month fire."""

    numbers: frozenset[int] = EVERY_DAY
    weekdays: frozenset[int] = EVERY_WEEKDAY
    either: bool = False  # plain cron with both day fields set fires when one of them matches
    from_end: bool = False  # `numbers` counts back from the month's last day, which is 0
    nearest_workday: bool = False

    def of(self, year: int, month: int) -> list[date]:
        length = monthrange(year, month)[1]
        days = [date(year, month, number) for number in range(1, length + 1)]
        numbered = {day for day in days if (length - day.day if self.from_end else day.day) in self.numbers}
        if self.nearest_workday:
            workdays = [day for day in days if _weekday(day) not in (SATURDAY, SUNDAY)]
            return sorted(min((abs(workday - day), workday) for workday in workdays)[1] for day in numbered)
        named = {day for day in days if _weekday(day) in self.weekdays}
        return sorted(numbered | named if self.either else numbered & named)


@dataclass(frozen=True)
class Cron:
    minutes: frozenset[int]
    hours: frozenset[int]
    days: Days
    months: frozenset[int]
    years: frozenset[int]

    def dates(self, since: date) -> Iterator[date]:
        for year, month in product(sorted(self.years), sorted(self.months)):
            if (year, month) >= (since.year, since.month):
                yield from (day for day in self.days.of(year, month) if day >= since)

    def fire_times(self, after: datetime, zone: tzinfo) -> Iterator[datetime]:
        """A time that the clocks skip does not fire, and one that they repeat fires the first time."""
        times = list(product(sorted(self.hours), sorted(self.minutes)))
        for day in self.dates(after.astimezone(UTC).date() - timedelta(days=1)):
            for hour, minute in times:
                wall = datetime(day.year, day.month, day.day, hour, minute)
                moment = wall.replace(tzinfo=zone).astimezone(UTC)
                if moment > after and moment.astimezone(zone).replace(tzinfo=None) == wall:
                    yield moment


def _weekday(day: date) -> int:
    return day.isoweekday() % 7


def aws_cron(fields: list[str]) -> Cron:
    if len(fields) != 6:
        raise ValueError(
            f"cron() takes six fields, MINUTE HOUR DAY MONTH WEEKDAY YEAR, and this has {len(fields)}; "
            "write five-field cron without `cron()`"
        )
    minute, hour, day, month, weekday, year = fields
    if (day == "?") == (weekday == "?"):
        raise ValueError("exactly one of the day of the month and the weekday must be `?`, as in cron(0 6 * * ? *)")
    days = _aws_weekdays(weekday) if day == "?" else _aws_month_days(day)
    return _checked(Cron(MINUTE.values(minute), HOUR.values(hour), days, MONTH.values(month), YEAR.values(year)))


def _aws_month_days(text: str) -> Days:
    if last := re.fullmatch("L(?:-([12]?[0-9]|30))?(W?)", text):
        return Days(frozenset({int(last[1] or 0)}), from_end=True, nearest_workday=bool(last[2]))
    if nearest := re.fullmatch("([0-9]+)W", text):
        return Days(frozenset({DAY.number(nearest[1])}), nearest_workday=True)
    if re.search("[LW]", text):
        raise ValueError(f"'{text}' is not valid: L, L-3, LW and 15W each stand alone in their field")
    return Days(DAY.values(text))


def _aws_weekdays(text: str) -> Days:
    if text == "L":  # the last day of the week
        return Days(weekdays=frozenset({SATURDAY}))
    if last := re.fullmatch(r"(\w+)L", text):
        return Days(frozenset(range(7)), frozenset({AWS_WEEKDAY.number(last[1]) - 1}), from_end=True)
    if nth := re.fullmatch(r"(\w+)#([1-5])", text):
        week = EVERY_DAY.intersection(range(7 * int(nth[2]) - 6, 7 * int(nth[2]) + 1))
        return Days(week, frozenset({AWS_WEEKDAY.number(nth[1]) - 1}))
    if re.search("[L#]", text):
        raise ValueError(f"'{text}' is not valid: FRIL and FRI#1 to FRI#5 each stand alone in their field")
    return Days(weekdays=frozenset(number - 1 for number in AWS_WEEKDAY.values(text)))


def plain_cron(fields: list[str]) -> Cron:
    minute, hour, day, month, weekday = fields
    if re.search("[?LW]", day) or re.search("[?L#]", weekday):
        raise ValueError("`?`, `L`, `W` and `#` need the six fields of cron(), as in cron(0 6 L * ? *)")
    weekdays = frozenset(number % 7 for number in PLAIN_WEEKDAY.values(weekday))
    days = Days(DAY.values(day), weekdays, either=not day.startswith("*") and not weekday.startswith("*"))
    return _checked(Cron(MINUTE.values(minute), HOUR.values(hour), days, MONTH.values(month), YEAR.values("*")))


def _checked(cron: Cron) -> Cron:
    if next(cron.dates(date.min), None) is None:
        raise ValueError("it would never fire, as those months have no such day; for a month's last day use `L`")
    return cron
