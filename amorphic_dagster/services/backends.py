"""Which backend serves each service, and what each can do. An engine is imported only when it is opened."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from amorphic_dagster.errors import UsageError
from amorphic_dagster.spec.project import Project


@dataclass(frozen=True)
class Backend:
    open: Callable[[Project], Any]
    features: tuple[str, ...] = ()
    file_types: tuple[str, ...] = ()


def _local_textract(_: Project) -> Any:
    from amorphic_dagster.services.textract.local import LocalTextract

    return LocalTextract()


def _outbox(project: Project) -> Any:
    from amorphic_dagster.services.mail.outbox import Outbox

    return Outbox(project.home / "outbox")


# A service has the name of the node type that uses it, and of its Dagster resource.
BACKENDS: dict[str, dict[str, Backend]] = {
    "textract": {"local": Backend(_local_textract, features=("Text",), file_types=("pdf",))},
    "email": {"outbox": Backend(_outbox)},
}


def backend_name(project: Project, service: str) -> str:
    return project.settings.email.backend if service == "email" else project.settings.services.backend(service)


def chosen_backend(project: Project, service: str) -> Backend:
    name = backend_name(project, service)
    if name not in BACKENDS[service]:
        raise UsageError(f"this version has no {name} backend for {service}; it has {', '.join(BACKENDS[service])}")
    return BACKENDS[service][name]
