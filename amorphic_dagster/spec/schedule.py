"""A schedule: what to run, and when."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from amorphic_dagster.spec.addresses import Addresses
from amorphic_dagster.spec.calendars import parse_expression
from amorphic_dagster.spec.calendars.cron import Cron
from amorphic_dagster.spec.calendars.fields import YEAR
from amorphic_dagster.spec.calendars.rate import EPOCH, Rate
from amorphic_dagster.spec.dataset_reading import TimeZone
from amorphic_dagster.spec.model import Model, Name, Texts, choice
from amorphic_dagster.spec.nodes.base import Resource
from amorphic_dagster.spec.problems import Finding

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project

JobType = Literal[
    "workflows",
    "etl_job",
    "data_ingestion",
    "jdbc_full_load",
    "jdbc_cdc",
    "forecast_predictors",
    "forecast_reports",
    "hcls_store",
    "health_image_data_conversion",
]
Ending = Literal["success", "failure", "any"]
_TRIGGERS = ("expression", "on_new_files", "after")
_NEEDS = {
    "start_time": "expression",
    "quiet_seconds": "on_new_files",
    "max_wait_seconds": "on_new_files",
    "after_status": "after",
}


def runnables(project: "Project") -> list[str]:
    return [*project.workflows, *project.jobs]


def _expression(text: str) -> str:
    parse_expression(text)
    return text


def _start(moment: datetime) -> datetime:
    if moment.second or moment.microsecond or not YEAR.low <= moment.year <= YEAR.high:
        raise ValueError(f"expected a whole minute in the years {YEAR.low}-{YEAR.high}, such as 2026-01-05T09:00")
    return moment


class Schedule(Model):
    ALIASES: ClassVar[Mapping[str, str]] = {
        "ScheduleName": "name",
        "ScheduleExpression": "expression",
        "Resource": "run",
        "ExecutionProperties": "properties",
    }
    # The trigger's key says this.
    NO_EFFECT: ClassVar[tuple[str, ...]] = ("ScheduleType",)

    name: Name
    run: Resource
    job_type: Annotated[JobType, choice(JobType, workflow="workflows")] | None = None
    description: str = ""
    enabled: bool = True
    expression: Annotated[str, AfterValidator(_expression)] | None = None
    timezone: TimeZone = "UTC"
    start_time: Annotated[datetime, AfterValidator(_start)] | None = None
    on_new_files: Texts = ()
    quiet_seconds: float | None = Field(default=None, ge=0)
    max_wait_seconds: float = Field(default=60, ge=0)
    after: str | None = None
    after_status: Annotated[Ending, choice(Ending)] = "success"
    properties: dict[str, str] = Field(default_factory=dict)
    arguments: dict[str, str] = Field(default_factory=dict)
    notify_on_success: Addresses = ()
    notify_on_failure: Addresses = ()

    @property
    def is_on_demand(self) -> bool:
        return not any(getattr(self, trigger) for trigger in _TRIGGERS)

    @property
    def trigger(self) -> str:
        """What starts it, in words."""
        if self.expression:
            return f"{self.expression} in {self.timezone}" if isinstance(self.calendar, Cron) else self.expression
        if self.after:
            return f"{'the end' if self.after_status == 'any' else self.after_status} of {self.after}"
        return f"new files in {', '.join(self.on_new_files)}" if self.on_new_files else "on demand"

    @cached_property
    def calendar(self) -> Cron | Rate | None:
        return parse_expression(self.expression) if self.expression else None

    @property
    def start(self) -> datetime:
        """Nothing fires before this, and a rate counts from it."""
        return self.moment(self.start_time) if self.start_time else EPOCH

    def moment(self, time: datetime) -> datetime:
        """In UTC. A time with no offset is read in the schedule's zone."""
        return time.replace(tzinfo=time.tzinfo or ZoneInfo(self.timezone)).astimezone(UTC)

    def fire_times(self, after: datetime) -> Iterator[datetime]:
        """In UTC and in order, each later than `after`."""
        if isinstance(self.calendar, Rate):
            yield from self.calendar.fire_times(after, self.start)
        elif self.calendar:
            yield from self.calendar.fire_times(max(after, self.start - timedelta(seconds=1)), ZoneInfo(self.timezone))

    def run_options(self) -> dict[str, Any]:
        """Fields of the `run_options` resource."""
        return {"properties": dict(self.properties), "arguments": dict(self.arguments)}

    def findings(self) -> Iterator[Finding]:
        triggers = [trigger for trigger in _TRIGGERS if getattr(self, trigger)]
        for extra in triggers[1:]:
            yield (extra,), f"a schedule has one trigger, and this has `{triggers[0]}`; add a second schedule"
        for key, trigger in _NEEDS.items():
            if key in self.model_fields_set and trigger not in triggers:
                yield (key,), f"this needs `{trigger}`"
        if not self.enabled and not triggers:
            yield ("enabled",), "a schedule with no trigger runs only by hand, so there is nothing to turn off"
