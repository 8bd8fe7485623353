"""Schedules against what they run and watch."""

from amorphic_dagster.spec.cross_checks.checker import Checker, Rule


def _schedules_name_what_exists(check: Checker) -> None:
    for schedule in check.project.schedules.values():
        check.known(schedule, "run", "workflow or job", [*check.project.workflows, *check.project.jobs])
        check.datasets(schedule, "on_new_files")


RULES: tuple[Rule, ...] = (_schedules_name_what_exists,)
