"""Databases as datasources."""

from collections.abc import Iterator
from pathlib import Path

from amorphic_dagster.errors import AmorphicError, SetupError, TerminalError, UsageError, counted, listed
from amorphic_dagster.sources.jdbc.bulk import Pairing, pairings, write_definitions
from amorphic_dagster.sources.jdbc.connecting import connect
from amorphic_dagster.sources.jdbc.database import Database, Relation
from amorphic_dagster.sources.jdbc.table_load import TableLoad
from amorphic_dagster.sources.jdbc.urls import database_url, place_of
from amorphic_dagster.sources.secrets import Secrets
from amorphic_dagster.sources.session import Session
from amorphic_dagster.spec.datasources.jdbc import BulkTask, DatabaseSource, TableSource
from amorphic_dagster.spec.problems import Finding
from amorphic_dagster.spec.project import Project

_CONNECTION_ONLY = "this is only a connection; to load from it, give it a `table` or a `query`, and a `target`"


def _table_load(database: Database, source: TableSource, project: Project) -> TableLoad:
    relation = database.find_table(source.table, source.source_schema) if source.table else Relation(query=source.query)
    return TableLoad(database, relation, source, project.dataset(str(source.target)))


def _faults(found: list[Pairing]) -> list[str]:
    return [f"{pairing.table}: {pairing.fault}" for pairing in found if pairing.fault]


def fetch(source: BulkTask | TableSource, session: Session) -> None:
    if isinstance(source, TableSource) and not source.target:
        raise UsageError(_CONNECTION_ONLY)
    url, project = database_url(source, session.secrets), session.project
    with connect(url, project.root) as database:
        if isinstance(source, TableSource):
            _table_load(database, source, project).run(session, place_of(url))
            return
        found = pairings(database, source, project)
    loads = [pairing.load for pairing in found if pairing.load]
    if not loads:
        raise UsageError(f"the task is not ready: {listed(_faults(found), 5, '; ')}")
    session.failures += _faults(found)
    for load in loads:
        try:
            # A connection of its own, as one that failed in the middle of a result is of no further use.
            with connect(url, project.root) as database:
                TableLoad(database, load.relation, source, load.target).run(session, place_of(url))
        except SetupError:
            raise
        except AmorphicError as error:
            session.failures.append(f"{load.relation.table}: {error}")


def test(source: BulkTask | TableSource, project: Project, secrets: Secrets) -> str:
    with connect(database_url(source, secrets), project.root) as database:
        connected = f"Connected to {database.product}."
        if isinstance(source, BulkTask):
            found = pairings(database, source, project)
            if faults := _faults(found):
                raise TerminalError("\n".join([f"{connected} The task is not ready:", *faults]))
            return f"{connected} The task is ready, with {counted(len(found), 'table')}."
        if not source.target:
            return f"{connected} It has {counted(len(database.tables(source.source_schema)), 'table')}."
        load = _table_load(database, source, project)
        return f"{connected} The columns of {load.relation} fit {load.target.ref}."


def prepare(task: BulkTask, project: Project, secrets: Secrets) -> list[tuple[Path, str]]:
    with connect(database_url(task, secrets), project.root) as database:
        return write_definitions(database, task, project)


def findings(source: DatabaseSource, project: Project, secrets: Secrets) -> Iterator[Finding]:
    """Reads no rows."""
    if isinstance(source, TableSource) and not source.target:
        raise SetupError(_CONNECTION_ONLY)
    try:
        secrets.read(f"{source.url} {source.username} {source.password}")
    except UsageError as error:
        raise SetupError(str(error)) from None
    key = "url"
    try:
        with connect(database_url(source, secrets), project.root) as database:
            if isinstance(source, TableSource):
                key = "table" if source.table else "query"
                _table_load(database, source, project)
            elif isinstance(source, BulkTask):
                key = "tables"
                found = pairings(database, source, project)
                yield from (((key,), fault) for fault in _faults([p for p in found if not p.is_unprepared]))
                if waiting := _faults([pairing for pairing in found if pairing.is_unprepared]):
                    raise SetupError(f"the task is not ready: {listed(waiting, 3, '; ')}")
    except SetupError:
        raise
    except TerminalError as error:
        yield (key,), str(error)
