"""Objects in S3, and files in a folder."""

from amorphic_dagster.spec.datasources.base import Datasource

TYPES: dict[str, type[Datasource]] = {}
