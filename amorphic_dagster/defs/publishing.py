"""Keeps warehouses and catalogs up with the ledger."""

import dagster as dg

from amorphic_dagster.spec.project import Project


def publishing_definitions(project: Project) -> dg.Definitions:
    return dg.Definitions()
