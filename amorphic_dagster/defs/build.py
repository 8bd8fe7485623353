"""The one entry point: a project's folder to Dagster's definitions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dagster as dg

from amorphic_dagster.defs.arrivals import arrival_sensor
from amorphic_dagster.defs.assets import dataset_assets
from amorphic_dagster.defs.lake_sensors import commit_sensor, landing_sensor, retry_sensor
from amorphic_dagster.defs.loading import landing_job
from amorphic_dagster.defs.names import runnable_names
from amorphic_dagster.defs.resources import default_resources, options_config
from amorphic_dagster.defs.workflows import workflow_job
from amorphic_dagster.planning.check import runnable_project
from amorphic_dagster.spec.nodes import FileNode
from amorphic_dagster.spec.project import find_project


def build_definitions(project: str | Path | None = None, resources: Mapping[str, Any] | None = None) -> dg.Definitions:
    """`resources` replaces the lake or a service by its key: `lake`, `textract`, `email`."""
    loaded = runnable_project(find_project(project))
    names = runnable_names(loaded)
    jobs = {
        name: workflow_job(loaded, loaded.workflow_for(name), names[name]) for name in (*loaded.workflows, *loaded.jobs)
    }
    loader = landing_job(loaded)
    sensors = [landing_sensor(loaded, loader), commit_sensor(loaded)]
    if per_file := {
        workflow.name: jobs[workflow.name] for workflow, node in loaded.nodes() if isinstance(node, FileNode)
    }:
        sensors.append(retry_sensor(loaded, per_file))
    for name, schedule in loaded.schedules.items():
        if schedule.on_new_files:
            sensors.append(arrival_sensor(loaded, schedule, names[name], jobs[schedule.run]))
        elif name not in jobs:
            config = options_config(properties=schedule.properties)
            jobs[name] = workflow_job(loaded, loaded.workflow_for(name), names[name], config)
    assets, checks = dataset_assets(loaded)
    return dg.Definitions(
        assets=assets,
        asset_checks=checks,
        jobs=[*jobs.values(), loader],
        sensors=sensors,
        resources=default_resources() | dict(resources or {}),
        executor=dg.in_process_executor,
    )
