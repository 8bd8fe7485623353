"""Which datasets each one is made from, and the classifications that its values may therefore carry."""

from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.nodes.jobs import EtlJobNode
from amorphic_dagster.spec.project import Project


def sources_of(project: Project, dataset: Dataset) -> list[Dataset]:
    if dataset.is_view:
        return list(project.view_sources(dataset))
    read = [source for writer in project.writers(dataset) for source in project.flow(*writer).reads]
    return list({source.key: source for source in read}.values())


def _within_reach(project: Project, dataset: Dataset) -> list[Dataset]:
    """A job may also read the datasets that it owns, which lineage does not show."""
    jobs = (project.jobs[node.resource] for _, node in project.writers(dataset) if isinstance(node, EtlJobNode))
    return [*sources_of(project, dataset), *(source for job in jobs for source in job.readable(project))]


def classified_origins(project: Project, dataset: Dataset) -> list[Dataset]:
    """The datasets with classified or restricted values that this one may hold: itself, or any upstream."""
    seen, waiting = {dataset.key: dataset}, [dataset]
    while waiting:
        new = {source.key: source for source in _within_reach(project, waiting.pop()) if source.key not in seen}
        seen |= new
        waiting += new.values()
    return [origin for origin in seen.values() if _is_classified(origin)]


def _is_classified(dataset: Dataset) -> bool:
    return bool(
        dataset.classifications
        or dataset.restricted_columns
        or any(column.classifications for column in dataset.columns)
    )
