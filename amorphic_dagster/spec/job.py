"""A job: a script with the datasets that it reads and writes."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from amorphic_dagster.spec.model import Model, Name, Texts, choice
from amorphic_dagster.spec.problems import Finding

JobType = Literal["sql", "python", "spark", "glue"]
WriteMode = Literal["overwrite", "append"]

Arguments = Annotated[
    dict[str, str],
    BeforeValidator(
        lambda given: (
            {str(key).lstrip("-"): value for key, value in given.items()} if isinstance(given, dict) else given
        )
    ),
]


class Job(Model):
    ALIASES: ClassVar[Mapping[str, str]] = {"JobName": "name", "ETLJobType": "type", "DefaultArguments": "arguments"}
    NO_EFFECT = ("JobBookmarkOption", "MaxCapacity", "NetworkConfiguration")

    name: Name
    type: Annotated[JobType, choice(JobType, pythonshell="python")]
    script: str
    description: str = ""
    keywords: Texts = ()
    reads: Texts = ()
    writes: Texts = ()
    write_mode: Annotated[WriteMode, choice(WriteMode)] | None = None
    arguments: Arguments = Field(default_factory=dict)

    def findings(self) -> Iterator[Finding]:
        if self.type == "sql" and len(self.writes) != 1:
            yield ("writes",), f"a SQL job writes exactly one dataset, not {len(self.writes)}"
        if self.type in ("spark", "glue"):
            yield ("type",), f"this version runs sql and python jobs only, not {self.type}"


def job_producer(job: str, node_id: str | None = None) -> str:
    """The name under which the ledger keeps a job's progress and output, however the job is started."""
    return f"job:{job}:{node_id}" if node_id else f"job:{job}"
