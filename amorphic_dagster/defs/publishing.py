"""Keeps warehouses and catalogs up with the ledger."""

import time
from contextlib import suppress

import dagster as dg

from amorphic_dagster.defs.lake_sensors import ALWAYS_ON
from amorphic_dagster.defs.liveness import is_going, latest_run
from amorphic_dagster.defs.loading import fail_on
from amorphic_dagster.defs.names import PUBLISH_JOB, PUBLISH_SENSOR
from amorphic_dagster.defs.reporting import report
from amorphic_dagster.defs.resources import LAKE
from amorphic_dagster.defs.steps import open_lake
from amorphic_dagster.errors import AmorphicError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project
from amorphic_dagster.targets import publishing

DESCRIPTION = "Brings warehouse and catalog tables up to date with the lake."
PUBLISH_OP = "publish"
PROBE_EVERY_SECONDS = 300
PROBE_FOR_SECONDS = 20


def publishing_definitions(project: Project) -> dg.Definitions:
    if not (published := publishing.published_datasets(project)):
        return dg.Definitions()

    @dg.op(
        name=f"{PUBLISH_JOB}__op",
        description=DESCRIPTION,
        config_schema={"datasets": dg.Field([str], default_value=[], description="As domain.name. Empty means all.")},
        required_resource_keys={LAKE},
        out=dg.Out(dg.Nothing),
    )
    def publish(context: dg.OpExecutionContext) -> None:
        chosen = [project.dataset(reference) for reference in context.op_config["datasets"]] or published
        with open_lake(context, project) as lake:
            troubles = publishing.catch_up(lake, chosen, verify=True)
            report(lake, (), chosen).log(context)
        fail_on(troubles)

    @dg.job(name=PUBLISH_JOB, description=DESCRIPTION, executor_def=dg.in_process_executor)
    def job() -> None:
        publish.alias(PUBLISH_OP)()

    return dg.Definitions(jobs=[job], sensors=[_sensor(project, published, job)])


def _sensor(project: Project, published: list[Dataset], job: dg.JobDefinition) -> dg.SensorDefinition:
    def tick(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        with getattr(context.resources, LAKE).open(project) as lake:
            if (last := latest_run(context.instance, PUBLISH_SENSOR)) and is_going(context.instance, lake, last):
                return dg.SkipReason("The previous catch-up is still going.")
            with lake.ledger.read() as connection:
                due = [dataset for dataset in published if publishing.is_due(connection, lake, dataset)]
            due = due or _damaged(context, lake, published)
        if not due:
            return dg.SkipReason("Nothing is due.")
        return dg.RunRequest(run_config={"ops": {PUBLISH_OP: {"config": {"datasets": [d.key for d in due]}}}})

    description = "Catches up on what could not be published when it was committed, or has been lost since."
    return dg.sensor(name=PUBLISH_SENSOR, job=job, description=description, **ALWAYS_ON)(tick)


def _damaged(context: dg.SensorEvaluationContext, lake: Lake, published: list[Dataset]) -> list[Dataset]:
    """Looks at the destinations themselves. A round that outlasts one tick goes on in the next."""
    due_at, _, done = (context.cursor or "0 0").partition(" ")
    if (started := time.time()) < float(due_at):
        return []
    found = []
    for count, dataset in enumerate(published[int(done) :], int(done) + 1):
        with suppress(AmorphicError, OSError):  # one that is down is looked at in the next round
            if not all(
                publisher.is_intact(lake, dataset) for publisher in publishing.publishers(lake.project, dataset)
            ):
                found.append(dataset)
        if time.time() > started + PROBE_FOR_SECONDS:
            context.update_cursor(f"0 {count}")
            return found
    context.update_cursor(f"{time.time() + PROBE_EVERY_SECONDS} 0")
    return found
