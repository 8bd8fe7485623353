"""Which datasets each one is made from, and the classifications that its values may therefore carry."""

import sqlalchemy as sa

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.schema import derivations, versions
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


def holds_classified_values(lake: Lake, dataset: Dataset) -> bool:
    """Whether a live file was made from another, classified dataset, whatever the definitions say by now."""
    project = lake.project
    classified = [key for key, other in project.datasets.items() if key != dataset.key and _is_classified(other)]
    if not classified:
        return False
    stored = [source.key for source in ([dataset] if dataset.is_stored else project.stored_sources(dataset))]
    made = sa.select(versions.c.id).where(versions.c.dataset.in_(stored), versions.c.status == "completed")
    behind = made.where(versions.c.producer.is_not(None)).cte(recursive=True)
    behind = behind.union(sa.select(derivations.c.input_id).where(derivations.c.output_id == behind.c.id))
    found = sa.select(versions.c.id).where(versions.c.id == behind.c.id, versions.c.dataset.in_(classified))
    with lake.ledger.read() as connection:
        return connection.scalar(found.limit(1)) is not None


def _is_classified(dataset: Dataset) -> bool:
    return bool(
        dataset.classifications
        or dataset.restricted_columns
        or any(column.classifications for column in dataset.columns)
    )
