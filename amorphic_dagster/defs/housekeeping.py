"""Clean-up and the sweep, on a schedule."""

import dagster as dg

from amorphic_dagster.spec.project import Project


def housekeeping_definitions(project: Project) -> dg.Definitions:
    return dg.Definitions()
