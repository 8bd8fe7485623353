"""The backends of this service."""

from typing import Any

from amorphic_dagster.services.service import Backend, Service
from amorphic_dagster.spec.project import Project


def _local_textract(_: Project) -> Any:
    from amorphic_dagster.services.textract.local import LocalTextract

    return LocalTextract()


SERVICES = {
    "textract": Service(
        {"local": Backend(_local_textract, features=("Text",), file_types=("pdf", "jpg", "png"))},
        lambda project: project.settings.services.backend("textract"),
    )
}
