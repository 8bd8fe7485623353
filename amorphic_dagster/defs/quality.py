"""What keeps quality checks current."""

import dagster as dg

from amorphic_dagster.spec.project import Project


def quality_definitions(project: Project) -> dg.Definitions:
    return dg.Definitions()
