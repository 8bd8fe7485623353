"""A connection to any database that SQLAlchemy knows. Subclasses know one of them better."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa
import sqlalchemy as sa

from amorphic_dagster.errors import UsageError, shown, suggest
from amorphic_dagster.sources.jdbc.columns import SourceColumn, decimal_type, typed_column
from amorphic_dagster.sources.jdbc.values import text_array

Batches = Generator[pa.RecordBatch, None, None]
CONNECT_SECONDS = 10
_BATCH_CELLS = 200_000
_BATCH_BYTES = 8 * 2**20
_QUERY_END = re.compile(r";\s*--[^\n'\"`]*\Z")  # a comment after the semicolon
_LAKE_TYPES = {
    sa.Boolean: "boolean",
    sa.Integer: "bigint",
    sa.Float: "double precision",
    sa.DateTime: "timestamp",
    sa.Date: "date",
    sa.Time: "time",
}


@dataclass(frozen=True)
class Relation:
    """A table, or else a query."""

    table: str | None = None
    schema: str | None = None
    query: str | None = None

    def __str__(self) -> str:
        return ".".join(filter(None, (self.schema, self.table))) or "the query"


@dataclass(frozen=True)
class Selected:
    """One column of a result."""

    name: str
    sql: str
    type: pa.DataType = pa.string()  # noqa: RUF009


@dataclass(frozen=True)
class Transaction:
    """One that is open, so that rows which it has stamped may appear later."""

    id: str
    is_writing: bool
    age: timedelta | None = None


class Database:
    EXTRA: ClassVar[str | None] = None

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.inspector = sa.inspect(connection)
        # Times without a zone may be in UTC or in the server's own, and the earlier is the safer guess.
        self.clock_offset = timedelta()

    @classmethod
    def engine(cls, url: sa.URL, root: Path) -> sa.Engine:
        return sa.create_engine(url, poolclass=sa.NullPool)

    def execute(self, sql: str) -> sa.CursorResult[Any]:
        """The text goes as it is, so `%` and `:name` mean nothing."""
        return self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})

    def quoted(self, name: str) -> str:
        preparer = self.connection.dialect.identifier_preparer
        if self.connection.dialect.requires_name_normalize:
            name = self.connection.dialect.denormalize_name(name)
        closing = preparer.final_quote
        return f"{preparer.initial_quote}{name.replace(closing, closing * 2)}{closing}"

    def sql_of(self, relation: Relation) -> str:
        if relation.query:
            return f"(\n{_QUERY_END.sub('', relation.query.strip()).rstrip(';')}\n) fetched"
        return ".".join(map(self.quoted, filter(None, (relation.schema, relation.table))))

    @property
    def product(self) -> str:
        version = self.connection.dialect.server_version_info or ()
        return f"{self.connection.dialect.name} {'.'.join(map(str, version[:3]))}".strip()

    def tables(self, schema: str | None) -> list[str]:
        return sorted(self.inspector.get_table_names(schema))

    def find_table(self, name: str, schema: str | None) -> Relation:
        """A name with a dot is a table's own if there is such a table, and else has the schema before it."""
        readings = [(name, schema)]
        if "." in name and not schema and name.partition(".")[0] in self.inspector.get_schema_names():
            readings.append((name.partition(".")[2], name.partition(".")[0]))
        known: list[str] = []
        for table, place in readings:
            known = [*self.tables(place), *self.inspector.get_view_names(place)]
            alike = [other for other in known if other.lower() == table.lower()]
            if len(alike) == 1 or self.inspector.has_table(table, place):
                return Relation(alike[0] if len(alike) == 1 else table, place)
        raise UsageError(f"the database has no table {shown(name)}; {suggest(readings[-1][0], known)}")

    def primary_key(self, relation: Relation) -> list[str]:
        return self.inspector.get_pk_constraint(str(relation.table), relation.schema)["constrained_columns"]

    def description(self, relation: Relation) -> Sequence[Any]:
        with self.execute(f"SELECT * FROM {self.sql_of(relation)} WHERE 1 = 0") as result:
            return list(result.cursor.description)

    def columns(self, relation: Relation) -> list[SourceColumn]:
        if not relation.table:
            return [SourceColumn(column[0]) for column in self.description(relation)]
        found = self.inspector.get_columns(relation.table, relation.schema)
        return [self.column(column["name"], column["type"]) for column in found]

    def column(self, name: str, kind: Any) -> SourceColumn:
        lake_type = next((ours for theirs, ours in _LAKE_TYPES.items() if isinstance(kind, theirs)), "varchar")
        if lake_type == "varchar" and isinstance(kind, sa.Numeric):
            lake_type = decimal_type(kind.precision, kind.scale or 0)
        if lake_type in ("timestamp", "time") and kind.timezone:
            lake_type += "tz"
        return typed_column(name, type(kind).__name__.lower(), lake_type)

    def selected(self, column: SourceColumn, read_as: str) -> Selected:
        """How a column is read without loss."""
        return Selected(column.name, self.quoted(column.name))

    def now(self) -> datetime:
        return datetime.now(UTC).replace(tzinfo=None) + min(self.clock_offset, timedelta())

    def cursor_sql(self, column: SourceColumn, is_time: bool) -> str:
        return self.quoted(column.name)

    def literal(self, value: int | datetime) -> str:
        return str(sa.literal(value).compile(self.connection, compile_kwargs={"literal_binds": True}))

    def highest(self, relation: Relation, column: SourceColumn, is_time: bool, conditions: list[str]) -> Any:
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return self.execute(
            f"SELECT max({self.cursor_sql(column, is_time)}) FROM {self.sql_of(relation)}{where}"
        ).scalar()

    def open_transactions(self, relation: Relation) -> list[Transaction] | None:
        """None if the database does not tell."""
        return None

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All that `read` gives within this block is of one moment, where the database can do that."""
        yield

    def read(self, selected: Sequence[Selected], relation: Relation, where: str = "") -> Batches:
        sql = f"SELECT {', '.join(one.sql for one in selected)} FROM {self.sql_of(relation)}"
        return self.batches(f"{sql} WHERE {where}" if where else sql, selected)

    def batches(self, sql: str, selected: Sequence[Selected]) -> Batches:
        options = {"no_parameters": True, "stream_results": True}
        return self.fetched(self.connection.exec_driver_sql(sql, execution_options=options), selected)

    def fetched(self, result: Any, selected: Sequence[Selected]) -> Batches:
        """The first batch is small, and shows how many rows fit in the others."""
        size = 16
        while rows := result.fetchmany(size):
            cells = zip(selected, zip(*rows, strict=True), strict=True)
            batch = pa.record_batch([text_array(one.name, values) for one, values in cells], schema_of(selected).names)
            size = max(1, min(size * 4, _BATCH_CELLS // len(selected), _BATCH_BYTES * len(rows) // batch.nbytes))
            yield batch.cast(schema_of(selected))


class Server(Database):
    """One whose driver is known, and whose transactions are begun by hand."""

    ENCODING_OPTION: ClassVar[tuple[str, str]]

    @classmethod
    def engine(cls, url: sa.URL, root: Path) -> sa.Engine:
        url = url.set(query={"connect_timeout": str(CONNECT_SECONDS), **url.query, **dict([cls.ENCODING_OPTION])})
        return sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")


def schema_of(selected: Sequence[Selected]) -> pa.Schema:
    return pa.schema((str(position), one.type) for position, one in enumerate(selected))
