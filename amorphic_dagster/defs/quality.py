"""Rules as asset checks, and the sensor that keeps them current and takes up what waits.

Rules that read a table are evaluated in a run. In a sensor, one slow rule would hold up every dataset.
"""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import dagster as dg
import sqlalchemy as sa

from amorphic_dagster.defs.lake_sensors import ALWAYS_ON, LONGEST_BACKOFF_SECONDS, TICK_SECONDS
from amorphic_dagster.defs.liveness import is_going, latest_run
from amorphic_dagster.defs.loading import WAITING_OP, waiting_job
from amorphic_dagster.defs.names import QUALITY_SENSOR, asset_key, dagster_names
from amorphic_dagster.defs.reporting import check_fields
from amorphic_dagster.defs.resources import LAKE
from amorphic_dagster.defs.steps import open_lake
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import ADDED, REBUILT, RETIREMENTS
from amorphic_dagster.lake.ledger.schema import changes
from amorphic_dagster.lake.notices import is_mail_owed
from amorphic_dagster.lake.screening import first_awaiting_scan, scanner_of
from amorphic_dagster.planning.health import Health
from amorphic_dagster.planning.quality import datasets_read, evaluate_rules, freshness
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.dataset_quality import rule_checks
from amorphic_dagster.spec.model import fingerprint
from amorphic_dagster.spec.project import Project

RULES_OP = "evaluate"
CLOCK_RULE_SECONDS = 3600
_READS_CLOCK = re.compile(r"\b(now|today|current_date|\w*current_time\w*|localtime\w*)\b", re.I)


def quality_definitions(project: Project) -> dg.Definitions:
    ruled = [dataset for dataset in project.datasets.values() if rule_checks(dataset)]
    guarded = [dataset for dataset in project.datasets.values() if dataset.enable_malware_detection or dataset.notify]
    if not ruled and not guarded:
        return dg.Definitions()
    names = dagster_names(dataset.ref.replace(".", "..") for dataset in ruled).values()
    rules, waiting = _rules_job(project), waiting_job(project)
    return dg.Definitions(
        asset_checks=[_checks(project, dataset, name) for dataset, name in zip(ruled, names, strict=True)],
        jobs=[rules, waiting],
        sensors=[_sensor(project, ruled, guarded, rules, waiting)],
    )


def _checks(project: Project, dataset: Dataset, name: str) -> dg.AssetChecksDefinition:
    specs = [dg.AssetCheckSpec(check, asset=asset_key(dataset), description=why) for check, why in rule_checks(dataset)]

    @dg.multi_asset_check(name=f"{name}__rules", specs=specs, can_subset=True, required_resource_keys={LAKE})
    def evaluate(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        with getattr(context.resources, LAKE).open(project) as lake:
            found = evaluate_rules(lake, dataset, {key.name for key in context.selected_asset_check_keys})
        yield from (dg.AssetCheckResult(**check_fields(project, item)) for item in found)

    return evaluate


def _evaluation(project: Project, dataset: Dataset, item: Health) -> dg.AssetCheckEvaluation:
    return dg.AssetCheckEvaluation(asset_key=asset_key(dataset), **check_fields(project, item))


def _checks_for_a_run(dataset: Dataset) -> set[str]:
    """Freshness is left to the sensor: a run's older answer could otherwise be reported after its newer one."""
    return {name for name, _ in rule_checks(dataset)} - {rule.check for rule in dataset.rules if rule.freshness}


def _rules_job(project: Project) -> dg.JobDefinition:
    @dg.op(
        name=f"{QUALITY_SENSOR}__op",
        description="Evaluates datasets' rules. A rule that fails shows on its check, and does not fail the run.",
        config_schema={"datasets": dg.Field([str], default_value=[], description="As domain.name. Empty means all.")},
        required_resource_keys={LAKE},
        out=dg.Out(dg.Nothing),
    )
    def evaluate(context: dg.OpExecutionContext) -> None:
        with open_lake(context, project) as lake:
            for dataset in map(project.dataset, context.op_config["datasets"] or project.datasets):
                for item in evaluate_rules(lake, dataset, _checks_for_a_run(dataset)):
                    context.log_event(_evaluation(project, dataset, item))  # type: ignore[arg-type]

    @dg.job(name=QUALITY_SENSOR, description=evaluate.description, executor_def=dg.in_process_executor)
    def job() -> None:
        evaluate.alias(RULES_OP)()

    return job


@dataclass
class _Tries:
    """Lengthens the wait for as long as the same thing is asked for again."""

    what: str = ""
    wait: float = 0
    at: float = 0

    def allow(self, what: str) -> bool:
        if what == self.what and time.time() < self.at + self.wait:
            return False
        self.wait = min(2 * self.wait, LONGEST_BACKOFF_SECONDS) if what == self.what else 5 * TICK_SECONDS
        self.what, self.at = what, time.time()
        return True


@dataclass
class _Cursor:
    shown: dict[str, str] = field(default_factory=dict)  # each freshness check, as it was last reported
    evaluated: dict[str, str] = field(default_factory=dict)  # the state of each dataset when its rules last ran
    asked: dict[str, str] = field(default_factory=dict)  # the same, for a run that is not yet known to have succeeded
    rules: _Tries = field(default_factory=_Tries)
    waiting: _Tries = field(default_factory=_Tries)

    @classmethod
    def read(cls, text: str | None) -> "_Cursor":
        saved = json.loads(text or "{}")
        return cls(**saved | {name: _Tries(**saved.get(name, {})) for name in ("rules", "waiting")})


def _sensor(
    project: Project, ruled: list[Dataset], guarded: list[Dataset], rules: dg.JobDefinition, waiting: dg.JobDefinition
) -> dg.SensorDefinition:
    def tick(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        cursor, requests = _Cursor.read(context.cursor), []
        with getattr(context.resources, LAKE).open(project) as lake:
            events = list(_freshness_changes(lake, ruled, cursor))
            last = latest_run(context.instance, QUALITY_SENSOR, rules.name)
            if not (last and is_going(context.instance, lake, last)):
                if last and last.is_success and last.run_config == _config(RULES_OP, cursor.asked):
                    cursor.evaluated |= cursor.asked
                cursor.asked = {}
                if (due := _rules_due(lake, ruled, cursor)) and cursor.rules.allow(fingerprint(due)):
                    cursor.asked = due
                    requests.append(dg.RunRequest(job_name=rules.name, run_config=_config(RULES_OP, due)))
            last = latest_run(context.instance, QUALITY_SENSOR, waiting.name)
            is_free = not (last and is_going(context.instance, lake, last))
            if is_free and not (due := _waiting_due(lake, guarded)):
                cursor.waiting = _Tries()
            elif is_free and cursor.waiting.allow(fingerprint(due)):
                requests.append(dg.RunRequest(job_name=waiting.name, run_config=_config(WAITING_OP, due)))
        return dg.SensorResult(requests, asset_events=[*events], cursor=json.dumps(asdict(cursor)))

    description = "Evaluates rules as data changes and time passes, and takes up scans and mail that had to wait."
    return dg.sensor(name=QUALITY_SENSOR, jobs=[rules, waiting], description=description, **ALWAYS_ON)(tick)


def _config(op: str, due: dict[str, str]) -> dict[str, Any]:
    return {"ops": {op: {"config": {"datasets": sorted(due)}}}}


def _freshness_changes(lake: Lake, ruled: list[Dataset], cursor: _Cursor) -> Iterator[dg.AssetCheckEvaluation]:
    before, cursor.shown = cursor.shown, {}
    with lake.ledger.read() as connection:
        for dataset, rule in ((d, r) for d in ruled for r in d.rules if r.freshness):
            item, key = freshness(connection, dataset, rule), f"{dataset.key} {rule.check}"
            cursor.shown[key] = fingerprint(item)[:16]
            if cursor.shown[key] != before.get(key):
                yield _evaluation(lake.project, dataset, item)


def _rules_due(lake: Lake, ruled: list[Dataset], cursor: _Cursor) -> dict[str, str]:
    with lake.ledger.read() as connection:
        states = {
            dataset.key: _state(connection, lake.project, dataset) for dataset in ruled if _checks_for_a_run(dataset)
        }
    return {key: state for key, state in states.items() if cursor.evaluated.get(key) != state}


def _state(connection: sa.Connection, project: Project, dataset: Dataset) -> str:
    """Changes whenever the rules could give another answer."""
    latest = sa.select(changes.c.seq).where(changes.c.kind.in_((ADDED, REBUILT, *RETIREMENTS)))
    latest = latest.order_by(changes.c.seq.desc()).limit(1)
    read = datasets_read(project, dataset, *dataset.rules)
    sql = [*(rule.sql or "" for rule in dataset.rules), *(project.view_sql(d) for d in read if not d.is_stored)]
    hour = time.time() // CLOCK_RULE_SECONDS if any(map(_READS_CLOCK.search, sql)) else None
    seqs = [connection.scalar(latest.filter_by(dataset=found.key)) for found in read]
    return fingerprint([found.model_dump() for found in read], sql, seqs, hour)[:16]


def _waiting_due(lake: Lake, guarded: list[Dataset]) -> dict[str, str]:
    """A scanner that is away costs one try a tick, and no run."""
    with lake.ledger.read() as connection:
        unscanned = {d.key: first for d in guarded if (first := first_awaiting_scan(connection, d))}
        unmailed = {dataset.key: "mail" for dataset in guarded if is_mail_owed(connection, dataset)}
    is_back = bool(unscanned) and (scanner := scanner_of(lake.project)) is not None and scanner.answers()
    return unmailed | {k: first for k, first in unscanned.items() if is_back or not lake.project.datasets[k].is_scanned}
