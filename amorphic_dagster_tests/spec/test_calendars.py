"""Fire times, against known answers and against a walk of the calendar that shares no code with the product."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise, takewhile
from random import Random

import pytest

from amorphic_dagster.spec.schedule import Schedule
from amorphic_dagster_tests.spec.random_calendars import random_case, walk


def next_times(project, expression, after="2026-01-01", count=1, code=0, **fields):
    project.workflow("w", {"name": "n", "type": "start_node"})
    project.define("schedules", "s", run="w", expression=expression, **fields)
    return project("next", "s", "--after", after, "--count", count, code=code)


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("cron(0 9 ? * 2 *)", "2026-01-05 2026-01-12"),
        ("cron(0 9 ? * 7 *)", "2026-01-03"),
        ("cron(0 9 L * ? *)", "2026-01-31 2026-02-28"),
        ("cron(0 9 LW * ? *)", "2026-01-30 2026-02-27 2026-03-31"),
        ("cron(0 9 1W AUG ? *)", "2026-08-03"),
        ("cron(0 9 31W * ? *)", "2026-01-30 2026-03-31 2026-05-29"),
        ("cron(0 9 ? * 6L *)", "2026-01-30 2026-02-27"),
        ("cron(0 9 ? * mon#5 *)", "2026-03-30 2026-06-29"),
        ("cron(0 9 29 2 ? 2027-2035)", "2028-02-29 2032-02-29"),
        ("0 9 * * 0", "2026-01-04"),
        ("0 9 * * 6-7", "2026-01-03 2026-01-04"),
        ("0 9 13 * FRI", "2026-01-02 2026-01-09 2026-01-13"),
    ],
)
def test_known_answers(project, expression, days):
    expected = [f"{day}T09:00:00Z" for day in days.split()]
    assert next_times(project, expression, count=len(expected)).out.split() == expected


def test_a_skipped_time_does_not_fire_and_a_repeated_one_fires_once(project):
    def berlin(after):
        return next_times(project, "cron(30 2 * * ? *)", after, 2, timezone="Europe/Berlin").out.split()

    assert berlin("2026-03-28") == ["2026-03-28T01:30:00Z", "2026-03-30T00:30:00Z"]
    assert berlin("2026-10-25") == ["2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"]


@pytest.mark.parametrize(("rate", "minutes"), [("90 minutes", 90), ("5 days", 7200), ("1 hour", 60)])
def test_a_rate_has_even_gaps_across_hours_months_and_clock_changes(project, rate, minutes):
    lines = next_times(project, f"rate({rate})", "2026-03-27", 80, timezone="Europe/Berlin").out.split()
    assert len(lines) == 80
    assert {b - a for a, b in pairwise(map(datetime.fromisoformat, lines))} == {timedelta(minutes=minutes)}


def test_a_start_time_anchors_a_rate_and_holds_back_a_cron(project):
    start = {"start_time": "2026-02-01T08:00", "timezone": "Asia/Tokyo"}
    assert next_times(project, "rate(5 days)", **start).out == "2026-01-31T23:00:00Z\n"
    assert next_times(project, "0 8 * * *", **start).out == "2026-01-31T23:00:00Z\n"


def test_an_expression_whose_years_have_passed_says_so(project):
    result = next_times(project, "cron(0 9 * * ? 2020)")
    assert (result.out, "no coming fire times" in result.err) == ("", True)


@pytest.mark.parametrize(
    ("expression", "hint"),
    [
        ("cron(0 9 ? * 0 *)", "1 is SUN"),
        ("cron(0 9 * * * *)", "`?`"),
        ("cron(0 9 ? * ? *)", "`?`"),
        ("cron(0 9 * * ?)", "six fields"),
        ("cron(0 9 ? * 2#1,6#3 *)", "stand alone"),
        ("cron(0 9 30 FEB ? *)", "never fire"),
        ("cron(0 24 * * ? *)", "0-23"),
        ("*/90 * * * *", "rate(90 minutes)"),
        ("0 9 L * *", "cron("),
        ("rate(1 days)", "rate(1 day)"),
        ("rate(0 minutes)", "above 0"),
        ("daily", "rate(NUMBER UNIT)"),
    ],
)
def test_a_wrong_expression_is_refused_at_its_line(project, expression, hint):
    text = next_times(project, expression, code=2).text
    assert "schedules/s.yaml:3" in text
    assert hint in text


def test_fire_times_agree_with_a_walk_of_the_calendar():
    random, fired = Random(4), 0
    for _ in range(300):
        case = random_case(random)
        schedule = Schedule(name="s", run="w", expression=case.expression, timezone=case.zone)
        times = list(takewhile(case.end.__ge__, schedule.fire_times(case.start)))
        assert times == walk(case), case.expression
        assert all(time.tzinfo is UTC for time in times)
        fired += bool(times)
    assert fired > 200
