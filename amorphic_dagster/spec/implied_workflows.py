"""The workflows that stand behind datasources, forecasts, health stores and schedules with a `job_type`."""

from dataclasses import replace
from itertools import pairwise

from amorphic_dagster.errors import UsageError
from amorphic_dagster.spec import datasources, forecast, health
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.problems import Problem
from amorphic_dagster.spec.project import Project
from amorphic_dagster.spec.runnable import Runnable
from amorphic_dagster.spec.schedule import Schedule
from amorphic_dagster.spec.workflow import Exits, Workflow

_SCHEDULED = {kind: nodes for module in (datasources, forecast, health) for kind, nodes in module.SCHEDULED.items()}


def with_implied_workflows(project: Project, broken: set[str], problems: list[Problem]) -> Project:
    workflows, schedules = dict(project.workflows), dict(project.schedules)

    def add(definition: Runnable | Schedule, nodes: tuple[Node, ...]) -> None:
        if definition.name in workflows or definition.name in project.jobs:
            message = f"something else that runs is also named '{definition.name}'; `run` could not tell them apart"
            problems.append(project.problem(definition, ("name",), message))
            return
        workflows[definition.name] = workflow = Workflow(
            name=definition.name,
            description=definition.description,
            keywords=getattr(definition, "keywords", ()),
            nodes=nodes,
            graph={node.name: Exits(success=(after.name,)) for node, after in pairwise(nodes)},
        )
        project.origins.update({id(part): project.origins[id(definition)] for part in (workflow, *nodes)})

    for runnable in project.runnables:
        add(runnable, runnable.nodes())
    for name, schedule in project.schedules.items():
        if schedule.job_type not in _SCHEDULED or {schedule.run, schedule.run.lower()} & broken:
            continue
        try:
            nodes = _SCHEDULED[schedule.job_type](project, schedule)
        except UsageError as error:
            problems.append(project.problem(schedule, ("run",), str(error)))
            del schedules[name]
            continue
        if nodes:
            add(schedule, nodes)
            schedules[name] = schedule.model_copy(update={"run": name})
            project.origins[id(schedules[name])] = project.origins.pop(id(schedule))
    return replace(project, workflows=workflows, schedules=schedules)
