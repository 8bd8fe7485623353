"""The nodes that read documents."""

from typing import Annotated, Literal

from pydantic import Field

from amorphic_dagster.spec.model import OneOrMany, choice
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.nodes.per_file import FileNode

TextractFeature = Literal["Text", "Forms", "Tables"]
Language = Literal["en", "ar"]


class TextractNode(FileNode):
    """Extracts the text, form fields and tables of each document."""

    READS = ("pdf", "jpg", "png")

    features: Annotated[tuple[Annotated[TextractFeature, choice(TextractFeature)], ...], OneOrMany] = Field(
        default=("Text",), min_length=1, description="What to extract."
    )
    language: Annotated[Language, choice(Language, english="en", arabic="ar")] = Field(
        default="en", description="For scans: en, which also reads other languages in Latin letters, or ar."
    )

    def output_types(self) -> set[str]:
        return {{"Text": "txt", "Forms": "json", "Tables": "csv"}[feature] for feature in self.features}


TYPES: dict[str, type[Node]] = {"textract": TextractNode}
