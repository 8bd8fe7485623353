"""The nodes that have a language model read documents."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, StringConstraints

from amorphic_dagster.errors import suggest
from amorphic_dagster.spec.model import Texts
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.nodes.model_use import MOST_AT_ONCE, ModelNode
from amorphic_dagster.spec.output_schema import OutputSchema
from amorphic_dagster.spec.problems import Finding

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project

Description = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=5000)]
_PAGE_IMAGES = "Send a picture of each page with its text. False for a model without vision."


class DocumentNode(ModelNode):
    READS: ClassVar[tuple[str, ...]] = ("pdf",)
    ALIASES: ClassVar[Mapping[str, str]] = {"timeout_minutes": "timeout"}

    def services(self, project: "Project") -> tuple[str, ...]:
        source = project.find_dataset(self.source)
        return ("llm",) if source and source.file_type == "txt" else ("llm", "textract")


class SummarizationNode(DocumentNode):
    """Summarises each text or PDF, however long."""

    READS = ("txt", "pdf")
    PROMPTS = ("prompt",)

    prompt: str = Field(default="", description="What the summary should stress, or its length or language.")
    chunk_bytes: int = Field(default=10_000, ge=1000, le=4_000_000, description="The most text for one model call.")

    def output_types(self) -> set[str]:
        return {"txt"}


class SplitterNode(DocumentNode):
    """Splits each PDF into the documents that were merged into it."""

    PACING = (*DocumentNode.PACING, "parallel_workers")
    PROMPTS = ("file_description", "starting_point_of_file", "ending_point_of_file")
    ALIASES: ClassVar[Mapping[str, str]] = {
        "starting_point": "starting_point_of_file",
        "ending_point": "ending_point_of_file",
    }

    file_description: Description = Field(description="What the inner documents are.")
    starting_point_of_file: Description = Field(description="What shows only on a document's first page.")
    ending_point_of_file: Description = Field(description="What shows only on a document's last page.")
    parallel_workers: int = Field(default=5, ge=1, le=20, description="The most model calls at once.")
    batch_pages: int = Field(default=5, ge=1, le=20, description="Pages in one model call.")
    page_images: bool = Field(default=True, description=_PAGE_IMAGES)
    concurrency: int = Field(default=MOST_AT_ONCE, ge=1, le=MOST_AT_ONCE, description="Caps `parallel_workers`.")

    def output_types(self) -> set[str]:
        return {"pdf"}


class ExtractorNode(DocumentNode):
    """Reads fields and line items from each PDF, as JSON or as rows."""

    PACING = (*DocumentNode.PACING, "parallel_file_workers", "parallel_page_workers")
    PROMPTS = ("extraction_instructions",)

    models: Texts = Field(default=(), description="One or two models. Where two disagree, the field is flagged.")
    extraction_instructions: str = Field(default="", description="Which fields to extract, and by which rules.")
    output_schema: OutputSchema | None = Field(default=None, description="The fields of one document.")
    rows_from: str | None = Field(default=None, description="A list in `output_schema`; each item makes a row.")
    parallel_file_workers: int = Field(default=5, ge=1, le=50, description="Files at once.")
    parallel_page_workers: int = Field(default=10, ge=1, le=50, description="Pages at once in each file.")
    page_images: bool = Field(default=True, description=_PAGE_IMAGES)
    concurrency: int = Field(default=MOST_AT_ONCE, ge=1, le=MOST_AT_ONCE, description="Caps the calls at once.")

    def model_names(self, project: "Project") -> tuple[str, ...]:
        return self.models or super().model_names(project)

    def output_types(self) -> set[str]:
        return set()

    def row_fields(self) -> dict[str, Any]:
        """The schema of each field that `output_schema` gives a row."""
        fields = dict(self.output_schema["properties"]) if self.output_schema else {}
        of_an_item = _item_fields(fields.pop(self.rows_from, None))
        return fields | of_an_item

    def findings(self) -> Iterator[Finding]:
        yield from super().findings()
        if len(self.models) > 2:
            yield ("models",), "name at most two models"
        elif len({model_label(model).lower() for model in self.models}) < len(self.models):
            yield ("models",), "the two models must differ, also as part of a file's name"
        if self.models and self.model:
            yield ("model",), "give `model` or `models`, not both"
        if not self.rows_from:
            return
        fields = self.output_schema["properties"] if self.output_schema else {}
        if not fields:
            yield ("rows_from",), "this needs `output_schema`, to say which fields an item of the list has"
        elif self.rows_from not in fields:
            yield ("rows_from",), f"'{self.rows_from}' is not in `output_schema`; {suggest(self.rows_from, fields)}"
        elif not (own := _item_fields(fields[self.rows_from])):
            yield ("rows_from",), f"'{self.rows_from}' must be `type: array`, with `items: {{properties: ...}}`"
        elif both := sorted(own.keys() & fields.keys()):
            yield ("rows_from",), f"a row would have '{both[0]}' from the document and from the item; rename one"


def _item_fields(field: Any) -> dict[str, Any]:
    items = field.get("items") if isinstance(field, dict) and field.get("type") == "array" else None
    return items.get("properties", {}) if isinstance(items, dict) else {}


def model_label(model: str) -> str:
    """A model's name as part of a file's name."""
    return re.sub(r"[^\w.-]+", "_", model)[-120:]


TYPES: dict[str, type[Node]] = {
    "summarization": SummarizationNode,
    "document_splitter": SplitterNode,
    "field_extractor": ExtractorNode,
}
