"""Views. A materialized one is a reload dataset with a SQL job and a schedule that nobody has to write."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.job import Job
from amorphic_dagster.spec.schedule import Schedule
from amorphic_dagster.spec.side_tables import dataset_behind

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project

_NOT_CODE = re.compile(r"""("[^"]*")|--[^\n]*|/\*.*?\*/|'[^']*'""", re.DOTALL)
_DOTTED = re.compile(r'(?<!\w)(?=(\w+)"?\s*\.\s*"?(\w+))')


def table_names_in(sql: str) -> list[str]:
    """Each `a.b` outside comments and strings. Cheap, and never misses a dataset that the SQL names in full."""
    code = _NOT_CODE.sub(lambda part: part[1] or " ", sql.lower())
    names = (f"{domain}.{name}" for domain, name in _DOTTED.findall(code))
    return list(dict.fromkeys(spelling for name in names for spelling in (name, dataset_behind(name))))


def refresh_job_name(view: Dataset) -> str:
    return f"refresh.{view.key}"


def refreshers(project: "Project") -> Iterator[tuple[Job, Schedule]]:
    for view in project.datasets.values():
        if view.is_view and view.materialized and project.beside(view, str(view.view)).is_file():
            name = refresh_job_name(view)
            reads = tuple(source.ref for source in project.view_sources(view) if source is not view)
            watched = tuple(source.ref for source in project.stored_sources(view))
            job = Job.model_construct(
                name=name,
                type="sql",
                script=str(view.view),
                reads=reads,
                writes=(view.ref,),
                description=f"Refreshes the view {view.ref}.",
            )
            yield job, Schedule.model_construct(name=name, run=name, on_new_files=watched)


def with_refreshers(project: "Project") -> "Project":
    jobs, schedules = dict(project.jobs), dict(project.schedules)
    for job, schedule in refreshers(project):
        jobs[job.name], schedules[schedule.name] = job, schedule
        project.origins[id(job)] = project.origins[id(schedule)] = project.origins[id(project.dataset(job.writes[0]))]
    return replace(project, jobs=jobs, schedules=schedules)
