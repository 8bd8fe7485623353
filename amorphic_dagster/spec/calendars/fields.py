"""The lists, ranges and steps that every cron field takes."""

import re
from dataclasses import dataclass

_DAY_NAMES = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")


@dataclass(frozen=True)
class CronField:
    name: str
    low: int
    high: int
    names: tuple[str, ...] = ()
    wraps: bool = True  # 22-2 is 22, 23, 0, 1 and 2
    high_is_low: bool = False  # in plain cron, 0 and 7 are both Sunday

    def number(self, text: str) -> int:
        if text in self.names:
            return self.low + self.names.index(text)
        if re.fullmatch("[0-9]{1,4}", text) and self.low <= int(text) <= self.high:
            return int(text)
        named = f" or {self.names[0]}-{self.names[-1]}, where {self.low} is {self.names[0]}" if self.names else ""
        raise ValueError(f"'{text}' is not a valid {self.name}; use {self.low}-{self.high}{named}")

    def values(self, text: str) -> frozenset[int]:
        return frozenset(value for item in text.split(",") for value in self._item(item))

    def _item(self, item: str) -> list[int]:
        span, has_step, step = item.partition("/")
        size = self.high - self.low + 1
        if has_step and not (re.fullmatch("[0-9]{1,4}", step) and 0 < int(step) <= size):
            raise ValueError(
                f"the step in '{item}' must be 1-{size}, as the {self.name} starts over after that; "
                "for even gaps use rate(), such as rate(90 minutes)"
            )
        if span == "*":
            first, last = self.low, self.high
        else:
            start, is_range, end = span.partition("-")
            first = self.number(start)
            last = self.number(end) if is_range else self.high if has_step else first
        if first <= last:
            return list(range(first, last + 1, int(step or 1)))
        if not self.wraps:
            raise ValueError(f"the range '{span}' ends before it starts")
        return [*range(first, self.high + 1), *range(self.low + self.high_is_low, last + 1)][:: int(step or 1)]


MINUTE = CronField("minute", 0, 59)
HOUR = CronField("hour", 0, 23)
DAY = CronField("day of the month", 1, 31)
MONTH = CronField("month", 1, 12, _MONTH_NAMES)
YEAR = CronField("year", 1970, 2199, wraps=False)
AWS_WEEKDAY = CronField("weekday", 1, 7, _DAY_NAMES)
PLAIN_WEEKDAY = CronField("weekday", 0, 7, _DAY_NAMES, high_is_low=True)
