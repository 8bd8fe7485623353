"""Runs a workflow, job or schedule as a Dagster run, from this process."""

import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import FileLock

from amorphic_dagster.defs.brief_log import BRIEF_LOGGER
from amorphic_dagster.defs.liveness import has_live_step
from amorphic_dagster.defs.names import runnable_names
from amorphic_dagster.defs.resources import RUN_OPTIONS, default_resources, options_config
from amorphic_dagster.defs.steps import earlier_runs
from amorphic_dagster.defs.workflows import workflow_job
from amorphic_dagster.errors import UsageError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.outcomes import outcomes_of
from amorphic_dagster.nodes.execution import run_properties
from amorphic_dagster.planning.check import runnable_project
from amorphic_dagster.spec.project import Project


@dataclass(frozen=True)
class RunSummary:
    run_id: str
    status: str
    properties: dict[str, str]
    nodes: dict[str, str]


def load_job(root: str, name: str, launch_id: str) -> dg.JobDefinition:
    """One job alone, which is all that a run and each of its step processes needs.

    Dagster caches the result by these arguments, so `launch_id` makes each launch read the definitions afresh.
    """
    project = runnable_project(Path(root))
    job = workflow_job(project, project.workflow_for(name), runnable_names(project)[name])
    return dg.Definitions(jobs=[job], resources=default_resources()).resolve_job_def(job.name)


def open_instance(home: Path) -> dg.DagsterInstance:
    # Two processes that create Dagster's tables at once trip over each other.
    with FileLock(home / ".creating"):
        return dg.DagsterInstance.from_config(str(home))


def launch(project: Project, home: Path, name: str, options: dict[str, Any], resume: str | None = None) -> RunSummary:
    workflow = project.workflow_for(name)
    job = dg.build_reconstructable_job(
        __name__,
        load_job.__name__,
        reconstructable_kwargs={"root": str(project.root), "name": workflow.name, "launch_id": uuid.uuid4().hex},
    )
    with open_instance(home) as instance, Lake(project) as lake:
        config: dict[str, Any] = {}
        base: dict[str, Any] = {"properties": project.schedules[name].properties} if name in project.schedules else {}
        reexecution = None
        if resume:
            config = dict(_resumable(instance, lake, resume, runnable_names(project)[workflow.name]).run_config)
            base = config.get("resources", {}).get(RUN_OPTIONS, {}).get("config", {})
            reexecution = dg.ReexecutionOptions.from_failure(resume, instance)
        options = base | options | {"properties": base.get("properties", {}) | options.get("properties", {})}
        config |= options_config(**options) | {"loggers": {BRIEF_LOGGER: {}}}
        with dg.execute_job(job, instance, run_config=config, reexecution_options=reexecution) as result:
            run_ids = [result.run_id, *earlier_runs(instance, result.dagster_run)]
            succeeded = result.success
        with lake.ledger.read() as connection:
            outcomes = {outcome.node: outcome for outcome in outcomes_of(connection, run_ids)}
        properties = run_properties(lake, workflow, run_ids[0], options["properties"], list(outcomes.values()))
    nodes: dict[str, str] = {}
    for node in workflow.nodes:
        outcome = outcomes.get(node.name)
        nodes[node.name] = "skipped" if outcome is None else "failure" if outcome.failed else outcome.status
    return RunSummary(run_ids[0], "success" if succeeded else "failure", properties.listing(), nodes)


def _resumable(instance: dg.DagsterInstance, lake: Lake, run_id: str, job: str) -> dg.DagsterRun:
    run = instance.get_run_by_id(run_id)
    if run is None or run.job_name != job:
        raise UsageError(f"'{run_id}' is not a run of {job}")
    if run.is_success:
        raise UsageError(f"the run {run_id} succeeded, so there is nothing to resume")
    if not run.is_finished:
        if has_live_step(lake, run_id):
            raise UsageError(f"the run {run_id} is still going")
        instance.report_run_failed(run, "The run's process has ended without finishing it.")
    return run
