"""The catalog's own jobs and schedules."""

import dagster as dg

from amorphic_dagster.spec.project import Project


def catalog_definitions(project: Project) -> dg.Definitions:
    return dg.Definitions()
