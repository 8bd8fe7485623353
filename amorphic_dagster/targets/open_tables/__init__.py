"""Datasets as tables in a catalog."""

from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project
from amorphic_dagster.targets.publisher import Publisher


def publishers(project: Project, dataset: Dataset) -> list[Publisher]:
    """They run in this order, after the warehouse's."""
    return []
