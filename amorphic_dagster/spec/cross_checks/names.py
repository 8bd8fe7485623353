"""Names that could mean two things."""

from amorphic_dagster.spec.cross_checks.checker import Checker, Rule


def _names_are_unambiguous(check: Checker) -> None:
    project = check.project
    for name in project.workflows.keys() & project.jobs.keys():
        check.report(
            project.workflows[name], ("name",), f"a job is also named '{name}'; `run` could not tell them apart"
        )
    for name, schedule in project.schedules.items():
        if schedule.run != name and (name in project.workflows or name in project.jobs):
            check.report(schedule, ("name",), f"a workflow or job is also named '{name}'")
    for dataset in project.datasets.values():
        if dataset.id and (other := project.dataset(dataset.id)) is not dataset:
            check.report(dataset, ("id",), f"'{dataset.id}' also refers to {other.ref}")


RULES: tuple[Rule, ...] = (_names_are_unambiguous,)
