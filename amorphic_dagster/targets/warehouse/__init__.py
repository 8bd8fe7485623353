"""Datasets as tables in a SQL warehouse."""

from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project
from amorphic_dagster.targets.publisher import Publisher


def publishers(project: Project, dataset: Dataset) -> list[Publisher]:
    return []
