"""The backends of this service."""

from typing import Any

from amorphic_dagster.services.service import Backend, Service
from amorphic_dagster.spec.project import Project


def _outbox(project: Project) -> Any:
    from amorphic_dagster.services.mail.outbox import Outbox

    return Outbox(project.home / "outbox")


def _smtp(project: Project) -> Any:
    from amorphic_dagster.services.mail.smtp import Smtp

    return Smtp(project.settings.email, project.root)


def _ses(project: Project) -> Any:
    from amorphic_dagster.services.mail.ses import Ses

    return Ses(project.settings.email)


_BACKENDS = {"outbox": Backend(_outbox), "smtp": Backend(_smtp), "ses": Backend(_ses)}
SERVICES = {"email": Service(_BACKENDS, lambda project: project.settings.email.backend)}
