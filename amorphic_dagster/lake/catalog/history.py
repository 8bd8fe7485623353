"""Who created and changed a dataset, and when."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from amorphic_dagster.lake.ledger.commits import ADDED, REBUILT, RETIREMENTS, Commit
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.ledger.schema import changes, commits, definitions, versions
from amorphic_dagster.lake.users import current_user
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project

# Leaves out, or masks, the versions that a reader may not know all about.
Seen = Callable[[list[Version]], list[Version]]


@dataclass(frozen=True)
class Event:
    at: float
    user: str
    action: str
    subject: str  # a file's name, or the keys of the definition that changed
    run_id: str | None = None


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def record_definitions(
    connection: sa.Connection, project: Project, keys: Iterable[str], at: float | None = None
) -> None:
    """Note each definition that differs from the last one noted. Needs a write transaction."""
    for key in project.datasets.keys() & set(keys):
        written, last = _as_written(project, project.datasets[key]), _latest(connection, key)
        if last is None or last.definition != written:
            row = {"dataset": key, "number": last.number + 1 if last else 1, "definition": written}
            connection.execute(definitions.insert(), row | {"at": at or time.time(), "user": current_user()})


def record_used_definitions(commit: Commit, project: Project) -> None:
    """For the datasets that a commit changes."""
    if "seq" in vars(commit):  # asking for the number would take one
        changed = sa.select(changes.c.dataset).where(changes.c.seq == commit.seq).distinct()
        at = commit.connection.scalar(sa.select(commits.c.at).filter_by(seq=commit.seq))
        record_definitions(commit.connection, project, commit.connection.scalars(changed).all(), at)


def unrecorded_edits(connection: sa.Connection, project: Project, dataset: Dataset) -> list[str]:
    """The keys that were edited since the dataset was last used."""
    last = _latest(connection, dataset.key)
    return _differing(last.definition, _as_written(project, dataset)) if last else []


def definition_events(connection: sa.Connection, dataset: Dataset) -> list[Event]:
    query = sa.select(definitions).where(definitions.c.dataset == dataset.key).order_by(definitions.c.number)
    rows = connection.execute(query).all()
    edits = (
        Event(row.at, row.user, "edited", ", ".join(_differing(before.definition, row.definition)))
        for before, row in pairwise(rows)
    )
    return [Event(rows[0].at, rows[0].user, "created", dataset.ref), *edits] if rows else []


def last_write(connection: sa.Connection, dataset: Dataset) -> Event | None:
    found = _file_events(connection, dataset, 1, changes.c.kind.in_((ADDED, REBUILT, *RETIREMENTS)))
    return found[0] if found else None


def events(connection: sa.Connection, dataset: Dataset, most: int, seen: Seen = list) -> list[Event]:
    """The latest changes to the definition and the files, newest first."""
    both = [*_file_events(connection, dataset, most, seen=seen), *reversed(definition_events(connection, dataset))]
    return sorted(both, key=lambda event: -event.at)[:most]


def _file_events(
    connection: sa.Connection, dataset: Dataset, most: int, *where: sa.ColumnElement[bool], seen: Seen = list
) -> list[Event]:
    rows = connection.execute(
        sa.select(commits.c.at, commits.c.user, changes.c.kind, commits.c.run_id, versions)
        .join_from(changes, commits, commits.c.seq == changes.c.seq)
        .join(versions, versions.c.id == changes.c.version_id)
        .where(changes.c.dataset == dataset.key, *where)
        .order_by(changes.c.seq.desc(), versions.c.arrival.desc())
        .limit(most)
    )
    found = [(row, Version(**dict(zip(versions.c.keys(), row[4:], strict=True)))) for row in rows]
    labels = {version.id: version.label for version in seen([version for _, version in found])}
    return [Event(row.at, row.user, row.kind, labels[v.id], row.run_id) for row, v in found if v.id in labels]


def _latest(connection: sa.Connection, key: str) -> sa.Row[Any] | None:
    query = sa.select(definitions).where(definitions.c.dataset == key).order_by(definitions.c.number.desc())
    return connection.execute(query.limit(1)).first()


def _as_written(project: Project, dataset: Dataset) -> dict[str, Any]:
    """With `${env:NAME}` left unread, so that no secret reaches the ledger."""
    spellings = Dataset.spellings()
    return {spellings.get(key) or key: value for key, value in project.origins[id(dataset)].data.items()}


def _differing(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    return sorted(key for key in {*before, *after} if before.get(key) != after.get(key))
