"""The settings of each node type."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from amorphic_dagster.errors import UsageError, suggest
from amorphic_dagster.spec.job import Arguments, WriteMode
from amorphic_dagster.spec.model import Model, Name, OneOrMany, Texts, choice, squash
from amorphic_dagster.spec.problems import Finding

Join = Literal["all", "any"]
Mode = Literal["cdc", "all", "time_based", "selected"]
TextractFeature = Literal["Text", "Forms", "Tables"]


def _resource_name(resource: Any) -> Any:
    return resource.get("Name", resource) if isinstance(resource, dict) else resource


Resource = Annotated[str, BeforeValidator(_resource_name)]


class Node(Model):
    ALIASES: ClassVar[Mapping[str, str]] = {"NodeName": "name", "ModuleType": "type"}
    # These shape the graph or say whose progress this is, so one run cannot change them.
    FIXED: ClassVar[tuple[str, ...]] = ("name", "type", "id", "join", "description")
    # These may hold ${property} and ${env:NAME}, which are filled in when the node runs.
    TEMPLATED: ClassVar[tuple[str, ...]] = ()

    name: Name
    type: str
    id: Name | None = None
    description: str = ""
    join: Annotated[Join, choice(Join)] = "all"

    def findings(self) -> Iterator[Finding]:
        """What is wrong between this node's own fields."""
        yield from ()


class MarkerNode(Node):
    """Marks where a workflow starts or ends, and does nothing."""


class EtlJobNode(Node):
    """Runs a job and commits what it writes."""

    FIXED = (*Node.FIXED, "resource")
    TEMPLATED = ("arguments",)
    ALIASES: ClassVar[Mapping[str, str]] = {"input_configurations": "arguments"}

    resource: Resource
    arguments: Arguments = Field(default_factory=dict, description="Added to the job's own arguments.")


class FileLoadValidationNode(Node):
    """Counts the files that the job before it wrote in this run, and fails if any was rejected."""

    timeout: float = Field(default=60, gt=0, description="Minutes to wait for pending files.")


class EmailNode(Node):
    """Sends one mail."""

    TEMPLATED = ("to", "subject", "body")
    ALIASES: ClassVar[Mapping[str, str]] = {
        "email_recipient": "to",
        "email_to": "to",
        "email_subject": "subject",
        "email_body": "body",
        "EmailRecipient": "to",
        "EmailSubject": "subject",
        "EmailBody": "body",
    }

    to: Texts = Field(min_length=1, description="Addresses, or a property that holds them.")
    subject: str
    body: str


class FileNode(Node):
    """A node that turns each file of its source into files of its target."""

    FIXED = (*Node.FIXED, "source", "target")
    TEMPLATED = ("include", "files", "from_time", "to_time")
    READS: ClassVar[tuple[str, ...]] = ()
    ALIASES: ClassVar[Mapping[str, str]] = {
        "input_dataset": "source",
        "source_dataset": "source",
        "target_dataset": "target",
        "file_processing_mode": "mode",
        "InputDatasetId": "source",
        "TargetDatasetId": "target",
        "DatasetProcessingMode": "mode",
        "FileProcessingMode": "mode",
        "FileNamesList": "files",
    }

    source: str
    target: str
    include: str = Field(default="*", description="Only files whose names match this glob.")
    mode: Annotated[
        Mode,
        choice(
            Mode,
            change_data_capture="cdc",
            all_files="all",
            selected_files="selected",
            custom_file_selection="selected",
        ),
    ] = Field(default="cdc", description="cdc, all, time_based or selected.")
    from_time: str | None = Field(default=None, description="With time_based: the first upload time, in UTC.")
    to_time: str | None = Field(default=None, description="With time_based: the last upload time, in UTC.")
    files: Texts = Field(default=(), description="With selected: the names of the files.")
    write_mode: Annotated[WriteMode, choice(WriteMode)] | None = None

    def output_types(self) -> set[str]:
        """The file types that this node writes, given its settings."""
        raise NotImplementedError

    def result_settings(self) -> dict[str, Any]:
        """The settings that shape a file's result, as opposed to which files are chosen."""
        return self.model_dump(mode="json", exclude=set(FileNode.model_fields))

    def producer(self, workflow: str, source_key: str, target_key: str) -> str:
        """The name under which the ledger keeps this node's progress and output."""
        return f"node:{workflow}:{self.id or self.name}:{source_key}:{target_key}"

    def findings(self) -> Iterator[Finding]:
        if self.mode == "selected" and not self.files:
            yield ("mode",), "`mode: selected` needs `files`"
        if self.mode == "time_based" and not (self.from_time or self.to_time):
            yield ("mode",), "`mode: time_based` needs `from_time`, `to_time` or both"
        for field, mode in (("files", "selected"), ("from_time", "time_based"), ("to_time", "time_based")):
            if getattr(self, field) and self.mode != mode:
                yield (field,), f"this only applies with `mode: {mode}`"
        if self.mode == "time_based" and "${" not in f"{self.from_time}{self.to_time}":
            try:
                self.time_window()
            except UsageError as error:
                yield ("from_time",), str(error)

    def time_window(self) -> tuple[datetime, datetime]:
        """The first and last upload time, both included. A bare date stands for that whole day."""
        start = _instant(self.from_time or "0001-01-01", "00:00:00")
        end = _instant(self.to_time or "9999-12-31", "23:59:59.999999")
        if start > end:
            raise UsageError(f"`from_time` ({self.from_time}) is after `to_time` ({self.to_time})")
        return start, end


def _instant(text: str, time_of_bare_date: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text if len(text) > len("2026-01-05") else f"{text}T{time_of_bare_date}")
    except ValueError:
        raise UsageError(f"'{text}' is not a time; write it like 2026-01-05 or 2026-01-05T09:00:00Z") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class TextractNode(FileNode):
    """Extracts the text of each document."""

    READS = ("pdf", "jpg", "png")

    features: Annotated[tuple[Annotated[TextractFeature, choice(TextractFeature)], ...], OneOrMany] = Field(
        default=("Text",), min_length=1, description="What to extract."
    )

    def output_types(self) -> set[str]:
        return {{"Text": "txt", "Forms": "json", "Tables": "csv"}[feature] for feature in self.features}


NODE_TYPES: dict[str, type[Node]] = {
    "start_node": MarkerNode,
    "end_node": MarkerNode,
    "etl_job": EtlJobNode,
    "file_load_validation": FileLoadValidationNode,
    "email": EmailNode,
    "textract": TextractNode,
}


def node_type(spelling: str) -> str:
    for name in NODE_TYPES:
        if squash(name) == squash(spelling):
            return name
    raise ValueError(f"'{spelling}' is not a node type of this version; {suggest(spelling, NODE_TYPES)}")
