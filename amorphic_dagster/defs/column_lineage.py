"""Which source columns each column of a dataset comes from, as asset metadata."""

from typing import Any

from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project


def column_lineage(project: Project, dataset: Dataset) -> dict[str, Any]:
    return {}
