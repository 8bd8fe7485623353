"""Schedules that give one job different arguments."""

import re
from collections.abc import Iterator

from amorphic_dagster.spec.cross_checks.checker import Checker
from amorphic_dagster.spec.job import Job
from amorphic_dagster.spec.nodes.child_workflow import WorkflowNode
from amorphic_dagster.spec.nodes.jobs import EtlJobNode
from amorphic_dagster.spec.project import Project
from amorphic_dagster.spec.schedule import Schedule, runnables

_Use = tuple[Job, EtlJobNode, dict[str, str]]  # with the properties that are declared around the node


def schedules_keep_their_progress_apart(check: Checker) -> None:
    project, names = check.project, set(runnables(check.project))
    first_use: dict[str, tuple[Schedule, dict[str, str]]] = {}
    # Those that give nothing come first, so that the error stands where the difference is.
    for schedule in sorted(project.schedules.values(), key=lambda s: bool(s.arguments or s.properties)):
        for job, node, properties in _uses(project, schedule.run, {}, set()) if schedule.run in names else ():
            # SQL has no `new_only`, so it shares something only if it overwrites.
            if job.write_mode != "overwrite" and (job.type == "sql" or not job.readable(project)):
                continue
            arguments = _arguments(project, schedule, job, node, properties | schedule.properties)
            other, other_arguments = first_use.setdefault(job.producer(node.id), (schedule, arguments))
            if other is not schedule and arguments != other_arguments:
                check.report(
                    schedule,
                    ("arguments" if schedule.arguments else "properties" if schedule.properties else "run",),
                    f"the schedule '{other.name}' runs the job '{job.name}' with other arguments, and the two would "
                    "share progress and output; have each run a workflow whose `etl_job` node has its own `id`",
                )


def _uses(project: Project, name: str, inherited: dict[str, str], seen: set[str]) -> Iterator[_Use]:
    """`seen` ends a cycle, which another rule reports."""
    seen.add(name)
    workflow = project.workflow_for(name)
    properties = workflow.properties | inherited
    for node in workflow.nodes:
        if isinstance(node, EtlJobNode) and node.resource in project.jobs:
            yield project.jobs[node.resource], node, properties
        elif isinstance(node, WorkflowNode) and node.resource in project.workflows and node.resource not in seen:
            yield from _uses(project, node.resource, properties, seen)


def _arguments(
    project: Project, schedule: Schedule, job: Job, node: EtlJobNode, properties: dict[str, str]
) -> dict[str, str]:
    """Every job of a run gets the schedule's arguments. Only those that it declares or names can matter to it."""
    arguments = job.arguments | node.arguments
    if schedule.run == job.name:
        arguments |= {name: value for name, value in schedule.properties.items() if name in arguments}
    script = project.script(job)
    source = script.read_text(encoding="utf-8", errors="replace") if schedule.arguments and script.is_file() else ""
    for name, value in ((name.lstrip("-"), value) for name, value in schedule.arguments.items()):
        if name in arguments or re.search(rf"[\"'$-]{re.escape(name)}\b", source, re.IGNORECASE):
            arguments[name] = value
    return {
        name: re.sub(r"\$\{([^{}]+)\}", lambda found: properties.get(found[1].strip(), found[0]), text)
        for name, text in arguments.items()
    }
