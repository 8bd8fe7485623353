"""The sensors that every project has: landing zones, commits made by commands, and retries."""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from amorphic_dagster.defs.liveness import is_going, latest_run
from amorphic_dagster.defs.loading import LANDING_OP
from amorphic_dagster.defs.names import COMMIT_SENSOR, LANDING_SENSOR, RETRY_SENSOR
from amorphic_dagster.defs.reporting import report
from amorphic_dagster.defs.resources import LAKE
from amorphic_dagster.errors import listed
from amorphic_dagster.lake import landing
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import changes
from amorphic_dagster.lake.ledger.commits import Author
from amorphic_dagster.lake.ledger.progress import retries_due
from amorphic_dagster.spec.model import fingerprint
from amorphic_dagster.spec.project import Project

# The daemon goes round every 5 seconds. An interval as long as that would miss every other round.
TICK_SECONDS = 2
HEAD_START_SECONDS = 3
LONGEST_BACKOFF_SECONDS = 900
COMMITS_PER_TICK = 1000
_NOTHING_TRIED = '["", 0, 0]'
ALWAYS_ON: dict[str, Any] = {
    "minimum_interval_seconds": TICK_SECONDS,
    "default_status": dg.DefaultSensorStatus.RUNNING,
    "required_resource_keys": {LAKE},
}


def landing_sensor(project: Project, job: dg.JobDefinition) -> dg.SensorDefinition:
    def tick(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        tried, wait, at = json.loads(context.cursor or _NOTHING_TRIED)
        with getattr(context.resources, LAKE).open(project) as lake:
            found = landing.scan(lake)
            waiting = [item for item in found if item.zone in project.datasets]
            if not waiting:
                context.update_cursor(_NOTHING_TRIED)
            ready = landing.settled(lake, waiting) or ([] if tried else _about_to_settle(lake, waiting))
            if not ready:
                strays = [item.location for item in found if item.zone not in project.datasets]
                return dg.SkipReason(
                    f"In no dataset's landing folder: {listed(strays)}" if strays else "No file is ready."
                )
            if (last := latest_run(context.instance, LANDING_SENSOR)) and is_going(context.instance, lake, last):
                return dg.SkipReason("The previous load is still going.")
        # The very same files again mean that the last run could not take them.
        listing = fingerprint([item.signature for item in ready])
        if listing == tried and time.time() < at + wait:
            return dg.SkipReason("The last run left these files; waiting before the next try.")
        wait = min(2 * wait, LONGEST_BACKOFF_SECONDS) if listing == tried else TICK_SECONDS
        context.update_cursor(json.dumps([listing, wait, time.time()]))
        zones = sorted({item.zone for item in ready})
        return dg.RunRequest(run_config={"ops": {LANDING_OP: {"config": {"datasets": zones}}}})

    description = "Loads files once they have finished arriving in a landing zone."
    return dg.sensor(name=LANDING_SENSOR, job=job, description=description, **ALWAYS_ON)(tick)


def _about_to_settle(lake: Lake, items: list[landing.Landed]) -> list[landing.Landed]:
    """A load waits for its files to settle, so its process can start meanwhile.

    Only for the first files in empty zones: a slow sender would otherwise get a run on every tick.
    """
    waits = [landing.seconds_until_settled(lake, item) for item in items]
    return items if 0 < max(waits, default=0) <= HEAD_START_SECONDS else []


def commit_sensor(project: Project) -> dg.SensorDefinition:
    def tick(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        seen = int(context.cursor or 0)
        with getattr(context.resources, LAKE).open(project) as lake:
            with lake.ledger.read() as connection:
                until = min(changes.latest_seq(connection), seen + COMMITS_PER_TICK)
                found = changes.made_by(connection, Author(), seen, until)
            events = report(lake, found)
        # Here, and not as a request in the result, which Dagster would apply after the events.
        for name, keys in events.partitions.items():
            context.instance.add_dynamic_partitions(name, keys)
        return dg.SensorResult(asset_events=events.events, cursor=str(until))

    description = "Shows what commands such as `amorphic upload` committed as materializations and checks."
    return dg.sensor(name=COMMIT_SENSOR, description=description, **ALWAYS_ON)(tick)


def retry_sensor(project: Project, jobs: Mapping[str, dg.JobDefinition]) -> dg.SensorDefinition:
    def tick(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        with getattr(context.resources, LAKE).open(project) as lake:
            with lake.ledger.read() as connection:
                due = retries_due(connection)
            latest = {project.producers[key][0].name: at for key, at in due.items() if key in project.producers}
            for name, at in latest.items():
                last = latest_run(context.instance, RETRY_SENSOR, jobs[name].name)
                if not (last and is_going(context.instance, lake, last)):
                    yield dg.RunRequest(run_key=f"{name} {at}", job_name=jobs[name].name)

    description = "Runs a workflow again when files that failed for a passing reason are due another try."
    return dg.sensor(name=RETRY_SENSOR, jobs=list(jobs.values()), description=description, **ALWAYS_ON)(tick)
