"""Versions of files, and the questions asked about them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Literal

import sqlalchemy as sa

from amorphic_dagster.lake.ledger.database import in_chunks
from amorphic_dagster.lake.ledger.schema import derivations, versions

Status = Literal["pending", "processing", "completed", "failed", "deleted"]
# Only `replaced` is a correction, which reaches what was derived from the file.
Retirement = Literal["replaced", "deleted", "expired"]


@dataclass(frozen=True)
class Version:
    """One version of one file. Its bytes never change."""

    id: str
    file_id: str  # shared by the versions of one file
    dataset: str
    name: str
    partition: str  # the values given with the upload, as JSON
    sha256: str
    size: int
    location: str
    uploaded_at: float
    uploaded_by: str
    number: int = 1
    arrival: int = 0  # the order of upload; 0 until the ledger has the version
    status: Status = "pending"
    retired: Retirement | None = None  # on a failed version: a good file has since taken its place
    error: str | None = None
    producer: str | None = None
    written_as_rows: bool = False  # the original is our own rendering of a job's rows
    rows: int | None = None
    table_location: str | None = None
    shape: str | None = None
    first_shape: str | None = None  # once it has been rebuilt, the shape that it was first loaded with
    rows_set_aside: int | None = None
    set_aside_location: str | None = None
    findings_location: str | None = None
    scan: str | None = None  # what the malware scan found, if there was one
    source: str | None = None  # the path or URL that the file came from
    retired_at: float | None = None
    purged: bool = False  # its objects are gone, so it cannot be restored

    @property
    def locations(self) -> tuple[str | None, ...]:
        return self.location, *self.derived_locations, self.findings_location

    @property
    def derived_locations(self) -> tuple[str | None, ...]:
        """The objects that can be made again from the original."""
        return self.table_location, self.set_aside_location

    @property
    def partition_values(self) -> dict[str, str]:
        return json.loads(self.partition)

    @property
    def label(self) -> str:
        """The name, below its partition's folders."""
        return "".join(f"{key}={value}/" for key, value in self.partition_values.items()) + self.name


_FIELDS = [versions.c[field.name] for field in fields(Version)]
# Asked for each file, and building a query takes longer than running it.
_NAMESAKES = (
    sa.select(*_FIELDS).filter_by(dataset=sa.bindparam("dataset"), name=sa.bindparam("name")).order_by("arrival")
)


def partition_text(values: Mapping[str, str]) -> str:
    return json.dumps({key.lower(): value for key, value in values.items()}, sort_keys=True, ensure_ascii=False)


def select_versions(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Version]:
    rows = connection.execute(sa.select(*_FIELDS).where(*conditions).order_by(versions.c.arrival))
    return [Version(*row) for row in rows]


def by_ids(connection: sa.Connection, ids: Iterable[str]) -> list[Version]:
    found = (version for chunk in in_chunks(ids) for version in select_versions(connection, versions.c.id.in_(chunk)))
    return sorted(found, key=lambda version: version.arrival)


def with_status(connection: sa.Connection, dataset: str, *statuses: Status) -> list[Version]:
    return select_versions(connection, versions.c.dataset == dataset, versions.c.status.in_(statuses))


def live(connection: sa.Connection, dataset: str) -> list[Version]:
    return with_status(connection, dataset, "completed")


def live_among(connection: sa.Connection, dataset: str, ids: Iterable[str]) -> list[Version]:
    return [v for v in by_ids(connection, ids) if (v.dataset, v.status) == (dataset, "completed")]


def one_of_each_shape(connection: sa.Connection, dataset: str) -> list[Version]:
    """Steps through an index from one shape to the next, where grouping would read every file."""
    found: list[Version] = []
    shape = versions.c.shape
    for as_rows in (False, True):
        alike = sa.select(*_FIELDS).filter_by(dataset=dataset, status="completed", written_as_rows=as_rows).limit(1)
        found += (Version(*row) for row in connection.execute(alike.where(shape.is_(None))))
        after = ""
        while row := connection.execute(alike.where(shape > after).order_by(shape)).first():
            found.append(Version(*row))
            after = row.shape
    return sorted(found, key=lambda version: version.arrival)


def history(connection: sa.Connection, dataset: str) -> list[Version]:
    return select_versions(connection, versions.c.dataset == dataset)


def namesakes(connection: sa.Connection, version: Version) -> list[Version]:
    """The other versions, not yet retired, that are known by the same name and partition."""
    rows = connection.execute(_NAMESAKES, {"dataset": version.dataset, "name": version.name})
    return among(version, (Version(*row) for row in rows))


def among(version: Version, same_name: Iterable[Version]) -> list[Version]:
    """Its namesakes, out of the versions that have its name."""
    return [v for v in same_name if v.partition == version.partition and not v.retired and v.id != version.id]


def by_names(connection: sa.Connection, dataset: str, names: Iterable[str]) -> dict[str, list[Version]]:
    """Every version that has had one of these names, in any partition."""
    found: dict[str, list[Version]] = {}
    for chunk in in_chunks(set(names)):
        query = sa.select(*_FIELDS).where(versions.c.dataset == dataset, versions.c.name.in_(chunk))
        for row in connection.execute(query):
            found.setdefault(row.name, []).append(Version(*row))
    return found


def made_by(connection: sa.Connection, producer: str) -> list[Version]:
    return select_versions(connection, versions.c.producer == producer, versions.c.status == "completed")


def made_from(connection: sa.Connection, file_ids: Iterable[str], target: str) -> list[tuple[Version, Version]]:
    """Each live file of `target` that came from any version of these files, with that version."""
    inputs = {
        version.id: version
        for chunk in in_chunks(file_ids)
        for version in select_versions(connection, versions.c.file_id.in_(chunk))
    }
    links = [
        link
        for chunk in in_chunks(inputs)
        for link in connection.execute(sa.select(derivations).where(derivations.c.input_id.in_(chunk)))
    ]
    outputs = {version.id: version for version in by_ids(connection, {link.output_id for link in links})}
    pairs = ((outputs[link.output_id], inputs[link.input_id]) for link in links)
    return [(output, source) for output, source in pairs if output.dataset == target and output.status == "completed"]


def has_made_from(connection: sa.Connection, producer: str, source: str) -> bool:
    """Whether any live output of a producer came from that dataset."""
    output, origin = versions.alias(), versions.alias()
    link = sa.and_(derivations.c.output_id == output.c.id, derivations.c.input_id == origin.c.id)
    found = sa.exists().where(
        output.c.producer == producer, output.c.status == "completed", link, origin.c.dataset == source
    )
    return bool(connection.scalar(sa.select(found)))


@dataclass(frozen=True)
class Totals:
    files: int
    rows: int
    size: int


def totals(connection: sa.Connection, dataset: str, status: Status = "completed") -> Totals:
    query = sa.select(sa.func.count(), sa.func.sum(versions.c.rows), sa.func.sum(versions.c.size))
    row = connection.execute(query.where(versions.c.dataset == dataset, versions.c.status == status)).one()
    return Totals(*(int(value or 0) for value in row))
