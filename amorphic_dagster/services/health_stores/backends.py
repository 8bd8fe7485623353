"""The backends of the health stores."""

from amorphic_dagster.services.service import Service

SERVICES: dict[str, Service] = {}
