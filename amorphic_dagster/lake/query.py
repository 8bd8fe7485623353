"""Runs users' SQL over datasets, and over nothing else.

The engine is given Arrow objects, never paths, and is then locked with all outside access off. That, not the check
of the statement's type, is what confines a query.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import duckdb
import pyarrow as pa

from amorphic_dagster.errors import TerminalError, UsageError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.changes import seq_at
from amorphic_dagster.lake.query_interrupts import interrupted_by_signals
from amorphic_dagster.lake.tables import Table, open_table, open_tables, quoted, table_name
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.side_tables import dataset_behind
from amorphic_dagster.spec.tenants import of_one_tenant

BATCH_ROWS = 100_000
_OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_CONFINEMENT = (
    "SET TimeZone = 'UTC'",
    "SET python_enable_replacements = false",
    "SET temp_directory = ''",
    "SET enable_external_access = false",
    "SET lock_configuration = true",
)
_ASKS_FOR_CATALOG = re.compile(r"\b(show|information_schema|duckdb_\w+|pg_\w+|sqlite_master)\b", re.I)


@dataclass(frozen=True)
class Answer:
    """A query that is bound, and runs when its rows are asked for."""

    relation: duckdb.DuckDBPyRelation
    tables: list[Table]

    @property
    def names(self) -> list[str]:
        return self.relation.columns

    def rows(self) -> Iterator[tuple[object, ...]]:
        return self.relation.iter_rows()

    def batches(self) -> pa.RecordBatchReader:
        """Arrow has no time with an offset, so such a column comes as text."""
        relation = self.relation
        kinds = [str(kind) for kind in relation.types]
        if "TIME WITH TIME ZONE" in kinds:
            columns = (
                f"#{position}{'::VARCHAR' if kind == 'TIME WITH TIME ZONE' else ''} AS {quoted(name)}"
                for position, (name, kind) in enumerate(zip(self.names, kinds, strict=True), 1)
            )
            relation = relation.project(", ".join(columns))
        return relation.to_arrow_reader(BATCH_ROWS)


def parameters_of(sql: str) -> set[str]:
    """The `$names` in a statement. Raises `UsageError` unless it is one query."""
    with duckdb.connect(config=_OFFLINE | {"enable_external_access": False}) as engine:
        try:
            statements = engine.extract_statements(sql)
        except duckdb.Error as error:
            raise UsageError(str(error)) from None
    # A PIVOT counts as several statements.
    if len(statements) != 1 or statements[0].type.name not in ("SELECT", "MULTI"):
        raise UsageError("the SQL must be one SELECT: it can read datasets and change nothing")
    return set(statements[0].named_parameters)


def mentioned(sql: str, datasets: Iterable[Dataset]) -> list[Dataset]:
    """The datasets that a statement may name. Opening all of a large lake for every query would be slow."""
    words = set(re.findall(r"\w+", sql.lower()))
    words |= {dataset_behind(word) for word in words}
    everything = _ASKS_FOR_CATALOG.search(sql)
    return [
        d for d in datasets if (everything and (d.columns or d.is_view)) or {d.domain.lower(), d.name.lower()} <= words
    ]


@contextmanager
def run_query(
    lake: Lake,
    sql: str,
    datasets: Iterable[Dataset],
    parameter: Callable[[str], str] | None = None,
    as_of: datetime | None = None,
) -> Iterator[Answer]:
    """All tables are as of one commit. Parameters are bound, so their values are never read as SQL."""
    names, datasets = parameters_of(sql), of_one_tenant(lake.project, sql, datasets)
    with lake.ledger.read() as connection:
        seq = seq_at(connection, as_of) if as_of else None
        tables = open_tables(connection, lake, mentioned(sql, datasets), seq)
    with _answer(sql, tables, {name: _typed(parameter(name)) for name in names if parameter}) as answer:
        yield answer


def _typed(value: str) -> object:
    """The engine casts text to the type that it is compared with, which would round `1.5` or drop a time of day."""
    if re.fullmatch(r"-?(0|[1-9]\d{0,18})\.\d{1,18}", value, re.ASCII):
        return Decimal(value)
    if re.match(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d", value, re.ASCII):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    return value


@contextmanager
def stream_table(
    lake: Lake, dataset: Dataset, only: set[str] | None = None
) -> Iterator[tuple[pa.RecordBatchReader, Table]]:
    with lake.ledger.read() as connection:
        if dataset.is_stored:
            tables = [open_table(connection, lake.storage, dataset, only)]
        elif only is None:
            tables = open_tables(connection, lake, [dataset])
        else:
            raise UsageError(f"{dataset.ref} is a standard view, which has no files to be new; read what it reads")
    with _answer(f"FROM {table_name(dataset)}", tables, {}) as answer:
        yield answer.batches(), tables[-1]


@contextmanager
def _answer(sql: str, tables: list[Table], parameters: dict[str, object]) -> Iterator[Answer]:
    with duckdb.connect(config=_OFFLINE) as engine, interrupted_by_signals(engine):
        for name, source in (item for table in tables for item in table.sources.items()):
            engine.register(name, source)
        # Before the views, as a standard view is a user's SQL too.
        for setting in _CONFINEMENT:
            engine.execute(setting)
        try:
            for table in tables:
                if not table.dataset.is_stored:
                    parameters_of(table.select)
                engine.execute(f"CREATE SCHEMA IF NOT EXISTS {quoted(table.dataset.domain)}")
                engine.execute(f"CREATE VIEW {table_name(table.dataset)} AS {table.select}")
                for suffix, select in table.side_selects.items():
                    engine.execute(f"CREATE VIEW {table_name(table.dataset, suffix)} AS {select}")
            yield Answer(engine.sql(sql, params=parameters or None), tables)
        except (duckdb.PermissionException, duckdb.CatalogException, duckdb.BinderException) as error:
            raise UsageError(_explained(error)) from None
        except (duckdb.Error, pa.ArrowException) as error:
            is_storage = re.search(r"IOError|Parquet|Failed to open", str(error))
            raise TerminalError(f"{error}\nSee `amorphic repair`." if is_storage else str(error)) from None


def _explained(error: duckdb.Error) -> str:
    if isinstance(error, duckdb.PermissionException):
        return f"SQL can read datasets and nothing else: {error}"
    if missing := re.search(r'Table with name "?([^\s"]+)"? does not exist', str(error)):
        return f"'{missing[1]}' is not a dataset that this SQL may read; datasets are named domain.name"
    return str(error)
