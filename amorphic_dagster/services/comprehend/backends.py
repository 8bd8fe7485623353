"""The backends of this service."""

from typing import Any

from amorphic_dagster.services.service import Backend, Service
from amorphic_dagster.spec.project import Project


def _local(project: Project) -> Any:
    from amorphic_dagster.services.comprehend.local import LocalComprehend

    return LocalComprehend(project)


SERVICES = {
    "comprehend": Service(
        {"local": Backend(_local, ("Entities", "PiiEntities"))},
        lambda project: project.settings.services.backend("comprehend"),
    )
}
