"""Every service, by the key of its Dagster resource."""

from amorphic_dagster.errors import UsageError
from amorphic_dagster.services.inference import backends as inference
from amorphic_dagster.services.mail import backends as mail
from amorphic_dagster.services.remote_jobs import backends as remote_jobs
from amorphic_dagster.services.service import Backend
from amorphic_dagster.services.textract import backends as textract
from amorphic_dagster.spec.project import Project

SERVICES = {**mail.SERVICES, **remote_jobs.SERVICES, **inference.SERVICES, **textract.SERVICES}


def backend_name(project: Project, service: str) -> str:
    return SERVICES[service].chosen(project)


def chosen_backend(project: Project, service: str) -> Backend:
    name, backends = backend_name(project, service), SERVICES[service].backends
    if name not in backends:
        raise UsageError(f"this version has no {name} backend for {service}; it has {', '.join(backends)}")
    return backends[name]
