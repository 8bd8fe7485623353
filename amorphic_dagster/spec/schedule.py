"""A schedule: what to run, and when."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from pydantic import Field

from amorphic_dagster.spec.dataset_reading import TimeZone
from amorphic_dagster.spec.model import Model, Name, Texts
from amorphic_dagster.spec.problems import Finding


class Schedule(Model):
    ALIASES: ClassVar[Mapping[str, str]] = {"ScheduleName": "name", "ScheduleExpression": "expression"}

    name: Name
    run: str
    description: str = ""
    expression: str | None = None
    timezone: TimeZone = "UTC"
    on_new_files: Texts = ()
    properties: dict[str, str] = Field(default_factory=dict)

    def findings(self) -> Iterator[Finding]:
        if self.expression:
            yield ("expression",), "this version starts runs on demand and with `on_new_files` only"
