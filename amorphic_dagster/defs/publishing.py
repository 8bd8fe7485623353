"""Keeps warehouses and catalogs up with the ledger."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass

import dagster as dg

from amorphic_dagster.defs.lake_sensors import ALWAYS_ON, LONGEST_BACKOFF_SECONDS
from amorphic_dagster.defs.liveness import is_going, latest_run
from amorphic_dagster.defs.loading import fail_on
from amorphic_dagster.defs.names import PUBLISH_JOB, PUBLISH_SENSOR
from amorphic_dagster.defs.reporting import report
from amorphic_dagster.defs.resources import LAKE
from amorphic_dagster.defs.steps import open_lake
from amorphic_dagster.errors import AmorphicError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.model import fingerprint
from amorphic_dagster.spec.project import Project
from amorphic_dagster.targets import publishing

DESCRIPTION = "Brings warehouse and catalog tables up to date with the lake."
PUBLISH_OP = "publish"
FIRST_WAIT_SECONDS = 5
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


@dataclass
class _Cursor:
    probe_at: float = 0
    probed: int = 0  # how many datasets this round of probes has done
    asked: str = ""  # a fingerprint of what the last run was started for
    asked_at: float = 0
    wait: float = 0

    def may_ask(self, request: str) -> bool:
        """A run reads the definitions afresh. Until this process is reloaded too, it can never be satisfied."""
        is_repeat = request == self.asked
        if is_repeat and time.time() < self.asked_at + self.wait:
            return False
        self.wait = min(2 * self.wait or FIRST_WAIT_SECONDS, LONGEST_BACKOFF_SECONDS) if is_repeat else 0
        self.asked, self.asked_at = request, time.time()
        return True


def _sensor(project: Project, published: list[Dataset], job: dg.JobDefinition) -> dg.SensorDefinition:
    def tick(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        cursor = _Cursor(**json.loads(context.cursor or "{}"))
        with getattr(context.resources, LAKE).open(project) as lake:
            if (last := latest_run(context.instance, PUBLISH_SENSOR)) and is_going(context.instance, lake, last):
                return dg.SkipReason("The previous catch-up is still going.")
            with lake.ledger.read() as connection:
                due = [dataset for dataset in published if publishing.is_due(connection, lake, dataset)]
                request = fingerprint([(dataset.key, publishing.last_change(connection, dataset)) for dataset in due])
            if not (due and cursor.may_ask(request)):
                due = _damaged(cursor, lake, published)
        context.update_cursor(json.dumps(asdict(cursor)))
        if not due:
            return dg.SkipReason("Nothing is due.")
        return dg.RunRequest(run_config={"ops": {PUBLISH_OP: {"config": {"datasets": [d.key for d in due]}}}})

    description = "Catches up on what could not be published when it was committed, or has been lost since."
    return dg.sensor(name=PUBLISH_SENSOR, job=job, description=description, **ALWAYS_ON)(tick)


def _damaged(cursor: _Cursor, lake: Lake, published: list[Dataset]) -> list[Dataset]:
    """Looks at the destinations themselves. A round that outlasts one tick goes on in the next."""
    if (started := time.time()) < cursor.probe_at:
        return []
    found = []
    for dataset in published[cursor.probed :]:
        with suppress(AmorphicError, OSError):  # one that is down is looked at in the next round
            if not all(each.is_intact(lake, dataset) for each in publishing.publishers(lake.project, dataset)):
                found.append(dataset)
        cursor.probed += 1
        if time.time() > started + PROBE_FOR_SECONDS:
            return found
    cursor.probe_at, cursor.probed = time.time() + PROBE_EVERY_SECONDS, 0
    return found
