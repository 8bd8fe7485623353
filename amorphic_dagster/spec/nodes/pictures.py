"""The nodes that look at pictures and video."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from amorphic_dagster.spec.model import OneOrMany, choice
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.nodes.per_file import FileNode

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project

RekognitionFeature = Literal["Text", "Faces", "Labels", "ContentModeration", "Celebrities"]


class RekognitionNode(FileNode):
    """Finds text, faces, labels, unsafe content and celebrities in each picture or video."""

    READS = ("jpg", "png", "mp4")

    features: Annotated[tuple[Annotated[RekognitionFeature, choice(RekognitionFeature)], ...], OneOrMany] = Field(
        default=("Labels",), min_length=1, description="What to find."
    )

    def output_types(self) -> set[str]:
        return {"json"}

    def shaped_by(self, project: "Project") -> Any:
        uses_model = "Labels" in self.features and project.settings.services.backend(self.type) == "local"
        return self.result_settings(), project.settings.local_models.labels if uses_model else None


TYPES: dict[str, type[Node]] = {"rekognition": RekognitionNode}
