"""The backends of this service."""

from typing import Any

from amorphic_dagster.services.service import Backend, Service
from amorphic_dagster.spec.project import Project


def _outbox(project: Project) -> Any:
    from amorphic_dagster.services.mail.outbox import Outbox

    return Outbox(project.home / "outbox")


SERVICES = {"email": Service({"outbox": Backend(_outbox)}, lambda project: project.settings.email.backend)}
