"""Databases."""

from amorphic_dagster.spec.datasources.base import Datasource

TYPES: dict[str, type[Datasource]] = {}
