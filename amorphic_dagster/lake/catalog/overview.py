"""What the catalog says of datasets and domains. Nothing here reads rows."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from amorphic_dagster.lake.access.session import Session
from amorphic_dagster.lake.catalog import history
from amorphic_dagster.lake.catalog.file_details import current_files
from amorphic_dagster.lake.catalog.history import Event, iso_time
from amorphic_dagster.lake.catalog.lineage import classified_origins, sources_of
from amorphic_dagster.lake.catalog.previews import column_types, has_rows
from amorphic_dagster.lake.catalog.tags import tag_counts
from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.schema import versions
from amorphic_dagster.lake.shapes import unapplied_change
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.tenants import Tenants


def kind_of(dataset: Dataset) -> str:
    return "internal" if not dataset.is_view else "materialized view" if dataset.is_stored else "standard view"


def status_of(connection: sa.Connection, dataset: Dataset) -> str:
    if dataset.is_stored and unapplied_change(connection, dataset, files.one_of_each_shape(connection, dataset.key)):
        return "needs_rebuild"
    is_waiting = dataset.update == "reload" and files.totals(connection, dataset.key, "pending").files
    return "reloading" if is_waiting else "active"


def summaries(session: Session, datasets: list[Dataset]) -> list[dict[str, Any]]:
    tenants = Tenants(session.project)
    with session.lake.ledger.read() as connection:
        return [_summary(session, connection, dataset, tenants) for dataset in datasets]


def _summary(session: Session, connection: sa.Connection, dataset: Dataset, tenants: Tenants) -> dict[str, Any]:
    totals = files.totals(connection, dataset.key)
    if session.rights(dataset).file_tags is not None:
        shared = current_files(session, connection, dataset, versions.c.status == "completed")
        totals = files.Totals(len(shared), 0, sum(version.size for version in shared))
    # The current rows of a latest_record dataset can only be counted by reading them.
    is_counted = dataset.columns and dataset.update != "latest_record"
    return {
        "dataset": dataset.ref,
        **{key: getattr(dataset, key) for key in ("name", "domain", "id", "description")},
        "tenant": tenants.of(dataset.domain),
        "status": status_of(connection, dataset),
        "kind": kind_of(dataset),
        **{
            key: None if dataset.is_view else getattr(dataset, key)
            for key in ("file_type", "connection_type", "update")
        },
        "classifications": list(dataset.classifications),
        "keywords": list(dataset.keywords),
        "files": totals.files,
        "size": totals.size,
        "rows": totals.rows if is_counted else None,
    }


def describe_dataset(session: Session, dataset: Dataset) -> dict[str, Any]:
    lake, project, rights = session.lake, session.project, session.rights(dataset)
    unseen = {other.ref for other in project.datasets.values() if not session.rights(other).level}
    origin = project.problem(dataset, (), "")
    descriptions = {column.name: column.description for column in dataset.table_columns}
    columns = [
        {"name": name, "type": kind, "description": descriptions.get(name, "")}
        for name, kind in column_types(lake, dataset, rights).items()
    ]
    with lake.ledger.read() as connection:
        return _summary(session, connection, dataset, Tenants(project)) | {
            "target": dataset.target or ("s3athena" if has_rows(dataset) else "s3"),
            "location": lake.storage.address(lake.originals_folder(dataset))
            if dataset.is_stored and rights.is_whole
            else None,
            "definition": f"{origin.file}:{origin.line}",
            **authorship(connection, dataset),
            "edited_since": history.unrecorded_edits(connection, project, dataset),
            "enable_data_profiling": dataset.enable_data_profiling,
            "enable_data_metrics_collection": dataset.enable_data_metrics_collection,
            "partition_keys": [key.name for key in session.narrowed(dataset).ranked_partition_keys],
            "sources": [source.ref for source in sources_of(project, dataset) if source.ref not in unseen],
            "classified_sources": [
                d.ref for d in classified_origins(project, dataset) if d.key != dataset.key and d.ref not in unseen
            ],
            "dependents": [name for name in project.dependents(dataset) if name.removeprefix("view ") not in unseen],
            "file_tags": tag_counts(connection, dataset) if rights.file_tags is None else {},
            "columns": columns,
        }


def authorship(connection: sa.Connection, dataset: Dataset) -> dict[str, str | None]:
    """`modified` is about the definition, and `written` about the files."""
    edits = history.definition_events(connection, dataset)
    first, last = (edits[0], edits[-1]) if edits else (None, None)
    return (
        _stamp("created", first) | _stamp("modified", last) | _stamp("written", history.last_write(connection, dataset))
    )


def _stamp(verb: str, event: Event | None) -> dict[str, str | None]:
    return {f"{verb}_by": event.user if event else None, f"{verb}_at": iso_time(event.at) if event else None}


def latest_source(connection: sa.Connection, dataset: Dataset) -> str | None:
    """Where the newest live file came from."""
    live = sa.select(versions.c.source).where(versions.c.dataset == dataset.key, versions.c.status == "completed")
    return connection.scalar(live.order_by(versions.c.arrival.desc()).limit(1))


def describe_domains(session: Session) -> list[dict[str, Any]]:
    """A user is told of those in which they can see a dataset."""
    tenants, declared = Tenants(session.project), () if session.user else session.project.domains
    members: dict[str, list[Dataset]] = defaultdict(list, {name.lower(): [] for name in declared})
    for dataset in session.datasets():
        members[dataset.domain.lower()].append(dataset)
    return [
        tenants.domain(datasets[0].domain if datasets else name).model_dump(exclude={"access"})
        | {"tenant": tenants.of(name), "datasets": sorted(dataset.name for dataset in datasets)}
        for name, datasets in sorted(members.items())
    ]
