"""The backends of this service."""

from amorphic_dagster.services.service import Service

SERVICES: dict[str, Service] = {}
