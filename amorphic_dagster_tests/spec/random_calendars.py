"""Random cron expressions, each made together with its meaning as a test of one wall-clock time."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

# Clocks that change at midnight, by half an hour and by two, and offsets that are not whole hours.
ZONES = [
    "UTC",
    "Europe/Berlin",
    "America/New_York",
    "America/Santiago",
    "America/Havana",
    "Australia/Lord_Howe",
    "Antarctica/Troll",
]
ZONES += ["Asia/Kathmandu", "Pacific/Chatham", "Pacific/Kiritimati", "Africa/Cairo"]
NAMES = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
DAY = timedelta(days=1)


@dataclass
class Case:
    expression: str
    zone: str
    start: datetime
    end: datetime
    times: tuple[set[int], set[int]]  # hours and minutes
    fires_on: Callable[[date], bool]


def walk(case):
    """Every quarter of an hour of real time, reading the wall clock at each."""
    found, latest, moment, zone = [], datetime.min, case.start - DAY, ZoneInfo(case.zone)
    hours, minutes = case.times
    while (moment := moment + timedelta(minutes=15)) <= case.end:
        wall = moment.astimezone(zone).replace(tzinfo=None)
        if wall > latest:  # not the second time round
            latest = wall
            if wall.minute in minutes and wall.hour in hours and moment > case.start and case.fires_on(wall.date()):
                found.append(moment)
    return found


def field(random, low, high):
    a, b = random.randint(low, high), random.randint(low, high)
    step, everything = random.randint(2, 4), range(low, high + 1)
    return random.choice(
        [
            (str(a), {a}),
            (f"{a},{b}", {a, b}),
            (f"{a}-{b}", {n for n in everything if (a <= n <= b if a <= b else n >= a or n <= b)}),
            (f"{a}/{step}", {n for n in everything if n >= a and (n - a) % step == 0}),
            (f"*/{step}", {n for n in everything if (n - low) % step == 0}),
            ("*", set(everything)),
        ]
    )


def name_of(day):
    return NAMES[(day.weekday() + 1) % 7]


def workday_near(day):
    back, forth = {"SAT": (1, 2), "SUN": (2, 1)}.get(name_of(day), (0, 0))
    nearer, farther = (day - back * DAY, day + forth * DAY)[:: 1 if back < forth else -1]
    return nearer if nearer.month == day.month else farther


def aws_days(random):
    (days_text, days), (weekdays_text, weekdays) = field(random, 1, 28), field(random, 1, 7)
    if "/" in days_text or "-" in days_text or days_text == "*":
        days_text, days = field(random, 1, 31)
    name, nth, number = random.choice(NAMES), random.randint(1, 5), random.choice([1, 2, 15, 28, 30, 31])

    def is_near(day, is_meant):
        return any(is_meant(other := day + n * DAY) and workday_near(other) == day for n in range(-2, 3))

    return random.choice(
        [
            ("*", "?", lambda day: True),
            ("*", "?", lambda day: True),
            (days_text, "?", lambda day: day.day in days),
            ("L", "?", lambda day: (day + DAY).day == 1),
            (f"L-{nth}", "?", lambda day: (day + (nth + 1) * DAY).day == 1),
            ("LW", "?", lambda day: is_near(day, lambda other: (other + DAY).day == 1)),
            (f"{number}W", "?", lambda day: is_near(day, lambda other: other.day == number)),
            ("?", weekdays_text, lambda day: NAMES.index(name_of(day)) + 1 in weekdays),
            ("?", f"{name}L", lambda day: name_of(day) == name and (day + 7 * DAY).month != day.month),
            ("?", f"{name}#{nth}", lambda day: name_of(day) == name and (day.day + 6) // 7 == nth),
        ]
    )


def plain_days(random):
    (days_text, days), (weekdays_text, weekdays) = field(random, 1, 31), field(random, 0, 6)
    if "/" in weekdays_text:  # a step runs on to 7, which is Sunday again
        weekdays_text, weekdays = random.choice([("*/2", {0, 2, 4, 6}), ("1/2", {1, 3, 5, 0})])
    combine = all if "*" in days_text + weekdays_text else any
    return days_text, weekdays_text, lambda day: combine([day.day in days, NAMES.index(name_of(day)) in weekdays])


def random_case(random, year=2027):
    minutes_text, minutes = random.choice([("0", {0}), ("30", {30}), ("15/30", {15, 45}), ("*/15", {0, 15, 30, 45})])
    hour = random.choice([0, 1, 2, 3, 23])  # when clocks change
    hours_text, hours = random.choice([(str(hour), {hour}), field(random, 0, 23)])
    start = datetime(year, random.choice([1, 2, 3, 3, 4, 8, 9, 10, 10, 12]), random.randint(1, 28), tzinfo=UTC)
    months_text, months = field(random, 1, 12) if random.random() < 0.3 else ("*", set(range(1, 13)))
    months_text, months = (months_text if months_text == "*" else f"{months_text},1,7"), months | {1, 7}
    years_text, years = random.choice([("*", {year, year + 1}), (str(year), {year}), (f"{year - 2}/2", {year})])
    if random.random() < 0.75:
        day, weekday, fires_on = aws_days(random)
        expression = f"cron({minutes_text} {hours_text} {day} {months_text} {weekday} {years_text})"
    else:
        (day, weekday, fires_on), years = plain_days(random), {year, year + 1}
        expression = f"{minutes_text} {hours_text} {day} {months_text} {weekday}"
    return Case(
        expression,
        random.choice(ZONES),
        start,
        start + 40 * DAY,
        (hours, minutes),
        lambda day: day.year in years and day.month in months and fires_on(day),
    )
