"""What every step that runs a node does around it."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from amorphic_dagster.defs.launcher import SubprocessLauncher
from amorphic_dagster.defs.liveness import RESUMES_TAG, step_lease
from amorphic_dagster.defs.resources import LAKE, RUN_OPTIONS, RunOptions, open_service
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import changes
from amorphic_dagster.lake.ledger.commits import Author
from amorphic_dagster.nodes.context import Run
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.project import Project
from amorphic_dagster.spec.workflow import Workflow


def resource_keys(project: Project, *nodes: Node) -> set[str]:
    return {LAKE, RUN_OPTIONS} | {service for node in nodes for service in node.services(project)}


@contextmanager
def open_lake(context: dg.OpExecutionContext, project: Project) -> Iterator[Lake]:
    with getattr(context.resources, LAKE).open(project) as lake, step_lease(lake, context.run_id):
        yield lake


def run_of(context: dg.OpExecutionContext, lake: Lake, workflow: Workflow, node: Node) -> Run:
    options: RunOptions = getattr(context.resources, RUN_OPTIONS)
    services = node.services(lake.project)
    earlier = earlier_runs(context.instance, context.run)
    repeated = context.instance.get_run_by_id(earlier[0]) if earlier else None
    return Run(
        id=context.run_id,
        lake=lake,
        workflow=workflow,
        launcher=SubprocessLauncher(lake.project.root),
        log=context.log,
        services={name: open_service(getattr(context.resources, name), lake.project, name) for name in services},
        earlier=earlier,
        resuming=repeated is not None and not repeated.is_success,
        properties=options.properties,
        arguments=options.arguments,
        retry_failed=options.retry_failed,
        full_refresh=options.full_refresh,
        accept_missing_inputs=options.accept_missing_inputs,
    )


def earlier_runs(instance: dg.DagsterInstance, run: dg.DagsterRun | None) -> list[str]:
    found = []
    while run and (earlier := run.parent_run_id or run.tags.get(RESUMES_TAG)):
        found.append(earlier)
        run = instance.get_run_by_id(earlier)
    return found


def changes_by(lake: Lake, author: Author) -> list[changes.Change]:
    with lake.ledger.read() as connection:
        return changes.made_by(connection, author)
