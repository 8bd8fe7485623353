"""The job that takes metrics and profiles, and its daily schedule."""

import dagster as dg

from amorphic_dagster.defs.asset_metadata import Metadata, profile_metadata, shown_error, state_metadata
from amorphic_dagster.defs.loading import fail_on
from amorphic_dagster.defs.names import METRICS_JOB, asset_key
from amorphic_dagster.defs.resources import LAKE
from amorphic_dagster.defs.steps import open_lake
from amorphic_dagster.errors import AmorphicError
from amorphic_dagster.lake.catalog.metrics import keep, measure
from amorphic_dagster.lake.catalog.previews import has_rows
from amorphic_dagster.lake.catalog.profiles import profile_of
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project

METRICS_OP = "collect"
# Late enough to stand for the day that it is filed under, and early enough for a long run to end in that day.
DAILY = "0 22 * * *"


def catalog_definitions(project: Project) -> dg.Definitions:
    enabled = [d for d in project.datasets.values() if d.enable_data_metrics_collection or d.enable_data_profiling]

    @dg.op(
        name=f"{METRICS_JOB}__op",
        description="Measures and profiles datasets, and shows the results on their assets.",
        config_schema={
            "datasets": dg.Field(
                [str], default_value=[], description="As domain.name. Empty means those that enable either."
            )
        },
        required_resource_keys={LAKE},
        out=dg.Out(dg.Nothing),
    )
    def collect(context: dg.OpExecutionContext) -> None:
        asked, troubles = list(map(project.dataset, context.op_config["datasets"])), []
        with open_lake(context, project) as lake:
            for dataset in asked or enabled:
                try:
                    context.log_event(
                        dg.AssetObservation(asset_key(dataset), metadata=_take(lake, dataset, bool(asked)))
                    )
                except AmorphicError as error:
                    troubles.append(f"{dataset.ref}: {shown_error(project, dataset, error)}")
        fail_on(troubles)

    @dg.job(name=METRICS_JOB, description=collect.description, executor_def=dg.in_process_executor)
    def job() -> None:
        collect.alias(METRICS_OP)()

    daily = dg.ScheduleDefinition(
        name=METRICS_JOB,
        job=job,
        cron_schedule=DAILY,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(jobs=[job], schedules=[daily] if enabled else [])


def _take(lake: Lake, dataset: Dataset, was_asked: bool) -> Metadata:
    profile = profile_of(lake, dataset) if has_rows(dataset) else None
    metadata: Metadata = {}
    if was_asked or dataset.enable_data_metrics_collection:
        metadata |= measure(lake, dataset, profile)
    if dataset.enable_data_metrics_collection:
        keep(lake, dataset, metadata)
    if profile and (was_asked or dataset.enable_data_profiling):
        metadata |= profile_metadata(lake, dataset, profile)
    return state_metadata(lake, dataset) | metadata
