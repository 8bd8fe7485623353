"""Which datasets each one is made from, and the classifications that its values may therefore carry."""

from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project


def sources_of(project: Project, dataset: Dataset) -> list[Dataset]:
    if dataset.is_view:
        return list(project.view_sources(dataset))
    read = [source for writer in project.writers(dataset) for source in project.flow(*writer).reads]
    return list({source.key: source for source in read}.values())


def classified_origins(project: Project, dataset: Dataset) -> list[Dataset]:
    """The classified datasets whose values this one may hold: itself, or any upstream."""
    seen, waiting = {dataset.key: dataset}, [dataset]
    while waiting:
        new = {source.key: source for source in sources_of(project, waiting.pop()) if source.key not in seen}
        seen |= new
        waiting += new.values()
    return [origin for origin in seen.values() if origin.classifications]
