"""The backends of this service."""

from typing import Any

from amorphic_dagster.services.medical_comprehend import CATEGORIES
from amorphic_dagster.services.medical_comprehend.aws import AwsMedicalComprehend
from amorphic_dagster.services.prices import Price
from amorphic_dagster.services.service import Backend, Service
from amorphic_dagster.spec.project import Project

_AS_OF = "2025, us-east-1, not checked"


def _local(project: Project) -> Any:
    from amorphic_dagster.services.medical_comprehend.local import LocalMedicalComprehend

    return LocalMedicalComprehend(project)


SERVICES = {
    "medical_comprehend": Service(
        {"local": Backend(_local, tuple(CATEGORIES)), "aws": Backend(AwsMedicalComprehend, tuple(CATEGORIES))},
        lambda project: project.settings.services.backend("medical_comprehend"),
        {
            "medical_comprehend.entities": Price(0.01, "100 characters", _AS_OF),
            "medical_comprehend.phi": Price(0.0014, "100 characters", _AS_OF),
        },
    )
}
