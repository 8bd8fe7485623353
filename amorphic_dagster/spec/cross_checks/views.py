"""Views against the datasets that they read, and against what would write to them."""

from graphlib import CycleError, TopologicalSorter

from amorphic_dagster.spec.cross_checks.checker import Checker, Rule
from amorphic_dagster.spec.views import refresh_job_name


def _views_can_be_worked_out(check: Checker) -> None:
    project = check.project
    views = [dataset for dataset in project.datasets.values() if dataset.is_view]
    for view in views:
        if not project.beside(view, str(view.view)).is_file():
            check.report(view, ("view",), f"there is no file '{view.view}' beside this definition")
    try:
        TopologicalSorter({view.key: [source.key for source in project.view_sources(view)] for view in views}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        check.report(project.datasets[cycle[0]], ("view",), f"the views read each other: {' -> '.join(cycle)}")


def _nothing_takes_a_view_for_files(check: Checker) -> None:
    project = check.project
    for job in project.jobs.values():
        for target in filter(None, map(project.find_dataset, job.writes)):
            if target.is_view and job.name != refresh_job_name(target):
                check.report(job, ("writes",), f"{target.ref} is a view, and cannot be written")
    for _, node in project.nodes():
        if (written := project.find_dataset(str(getattr(node, "target", "")))) and written.is_view:
            check.report(node, ("target",), f"{written.ref} is a view, and cannot be written")
        read = project.find_dataset(str(getattr(node, "source", "")))
        if read and not read.is_stored and node.type != "dataflow":
            check.report(node, ("source",), f"{read.ref} is a standard view, which has no files")
    for schedule in project.schedules.values():
        for watched in filter(None, map(project.find_dataset, schedule.on_new_files)):
            if not watched.is_stored:
                check.report(schedule, ("on_new_files",), f"{watched.ref} is a standard view; watch what it reads")


RULES: tuple[Rule, ...] = (_views_can_be_worked_out, _nothing_takes_a_view_for_files)
