"""The nodes that read documents."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from amorphic_dagster.spec.model import OneOrMany, choice
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.nodes.per_file import FileNode

if TYPE_CHECKING:
    pass

TextractFeature = Literal["Text", "Forms", "Tables"]


class TextractNode(FileNode):
    """Extracts the text of each document."""

    READS = ("pdf", "jpg", "png")

    features: Annotated[tuple[Annotated[TextractFeature, choice(TextractFeature)], ...], OneOrMany] = Field(
        default=("Text",), min_length=1, description="What to extract."
    )

    def output_types(self) -> set[str]:
        return {{"Text": "txt", "Forms": "json", "Tables": "csv"}[feature] for feature in self.features}


TYPES: dict[str, type[Node]] = {"textract": TextractNode}
