"""PostgreSQL. Rows come as Arrow through ADBC's binary COPY, and questions about them go through psycopg."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from queue import Empty, Queue
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from amorphic_dagster.errors import TransientError
from amorphic_dagster.sources.jdbc.columns import SourceColumn, decimal_type, typed_column
from amorphic_dagster.sources.jdbc.database import (
    Batches,
    Relation,
    Selected,
    Server,
    Transaction,
    schema_of,
)

# One spelling of every value, whatever the server and the role prefer.
_SESSION = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "bytea_output": "hex",
    "extra_float_digits": "3",
    "default_transaction_read_only": "on",
    "synchronize_seqscans": "off",
}
_SET_SESSION = "SELECT " + ", ".join(f"set_config('{name}', '{value}', false)" for name, value in _SESSION.items())
_NATIVE = {
    "smallint": ("smallint", pa.int16()),
    "integer": ("integer", pa.int32()),
    "bigint": ("bigint", pa.int64()),
    "real": ("real", pa.float32()),
    "double precision": ("double precision", pa.float64()),
    "boolean": ("boolean", pa.bool_()),
    "date": ("date", pa.date32()),
    "timestamp without time zone": ("timestamp", pa.timestamp("us")),
    "timestamp with time zone": ("timestamptz", pa.timestamp("us", "UTC")),
}
_FROM_TEXT = {"time without time zone": "time", "time with time zone": "timetz", "oid": "bigint"}
_ONLY_TEXT = ("bytea", "interval", "uuid")
_BATCH_BYTES = 8 * 2**20  # each becomes a row group, and small ones are slower to encode
_BATCHES_AHEAD = 2
# A row is stamped with its transaction's start, perhaps long before it is written, and a number is drawn from a
# sequence. Every role sees locks, but only some see when another role's transaction began.
_OPEN_TRANSACTIONS = """
    SELECT l.virtualtransaction, clock_timestamp() - min(a.xact_start),
           bool_or(l.mode = 'RowExclusiveLock' AND l.database = d.oid AND (
               t.relkind IS DISTINCT FROM 'r' OR t.relhassubclass OR l.relation = t.oid OR c.relkind = 'S'))
    FROM pg_locks l
    JOIN pg_database d ON d.datname = current_database()
    LEFT JOIN pg_stat_activity a ON a.pid = l.pid
    LEFT JOIN pg_class c ON c.oid = l.relation
    LEFT JOIN pg_class t ON t.oid = to_regclass(:table)
    WHERE l.pid IS DISTINCT FROM pg_backend_pid() AND (l.pid IS NULL OR a.datid = d.oid AND a.usesysid IS NOT NULL)
    GROUP BY 1
"""


def _base(source_type: str) -> str:
    return re.sub(r"\(.*?\)", "", source_type)


class Postgres(Server):
    EXTRA = "postgres"
    ENCODING_OPTION = ("client_encoding", "utf8")

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self.clock_offset = self.execute("SELECT localtimestamp - (now() AT TIME ZONE 'UTC')").scalar_one()
        self.execute(_SET_SESSION)
        self._reader: Any = None

    def tables(self, schema: str | None) -> list[str]:
        """A partition's rows are its parent's."""
        query = sa.text(
            "SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p') "
            "AND NOT relispartition AND nspname = coalesce(:schema, current_schema()) ORDER BY 1"
        )
        return list(self.connection.scalars(query, {"schema": schema}))

    def columns(self, relation: Relation) -> list[SourceColumn]:
        """A result gives the type that a domain stands on."""
        with self.execute(f"SELECT * FROM {self.sql_of(relation)} LIMIT 0") as result:
            described: Any = result.cursor.pgresult
            names = list(result.keys())
            types = [f"format_type({described.ftype(at)}, {described.fmod(at)})" for at in range(len(names))]
        return list(map(self.column, names, self.execute(f"SELECT {', '.join(types)}").one()))

    def column(self, name: str, kind: str) -> SourceColumn:
        base = _base(kind)
        if base in _NATIVE or base in _FROM_TEXT:
            return typed_column(name, kind, _FROM_TEXT.get(base) or _NATIVE[base][0])
        if base in ("numeric", "money"):
            digits, scale = map(int, re.findall(r"-?\d+", kind) or ((19, 2) if base == "money" else (0, 0)))
            return SourceColumn(name, kind, decimal_type(digits, scale), "number")
        return SourceColumn(name, kind, kind="other" if base.startswith(_ONLY_TEXT) or base.endswith("[]") else None)

    def selected(self, column: SourceColumn, read_as: str) -> Selected:
        name, base = self.quoted(column.name), _base(column.source_type)
        if base in _NATIVE and column.kind in ("number", "boolean"):
            return Selected(column.name, name, _NATIVE[base][1])
        if base in _NATIVE and read_as != "varchar":
            # The driver's arithmetic overflows on infinity. A year past 9999 is refused by the cell's check instead.
            sql = f"CASE WHEN {name} > '10000-01-01' OR NOT isfinite({name}) THEN '10000-01-01' ELSE {name} END"
            return Selected(column.name, sql, _NATIVE[base][1])
        if base in ("text", "character varying", "numeric", "money"):
            return Selected(column.name, f"{name}{'::numeric' if base == 'money' else ''}::text")
        # Unlike a cast, this keeps the padding of a char and adds no mask to an inet.
        return Selected(column.name, f"CASE WHEN num_nulls({name}) = 0 THEN concat({name}) END")

    def literal(self, value: int | datetime) -> str:
        return f"'{value}'" if isinstance(value, datetime) else str(value)

    def open_transactions(self, relation: Relation) -> list[Transaction]:
        table = self.sql_of(relation) if relation.table else None
        rows = self.connection.execute(sa.text(_OPEN_TRANSACTIONS), {"table": table})
        return [Transaction(name, bool(is_writing), age) for name, age, is_writing in rows]

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Not through ADBC's DB-API layer, which imports pandas."""
        import adbc_driver_postgresql
        from adbc_driver_manager import AdbcConnection, Error
        from psycopg.conninfo import make_conninfo

        _, given = self.connection.dialect.create_connect_args(self.connection.engine.url)
        address = make_conninfo(**{key: str(value) for key, value in given.items() if isinstance(value, str | int)})
        try:
            with adbc_driver_postgresql.connect(address) as server, AdbcConnection(server) as self._reader:
                self._reader.set_autocommit(False)
                for sql in ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", _SET_SESSION):
                    with self._statement(sql) as statement:
                        statement.execute_update()
                yield
        except Error as error:
            raise _failure(error) from None

    @contextmanager
    def _statement(self, sql: str) -> Iterator[Any]:
        from adbc_driver_manager import AdbcStatement

        with AdbcStatement(self._reader) as statement:
            statement.set_sql_query(sql)
            yield statement

    def batches(self, sql: str, selected: Sequence[Selected]) -> Batches:
        """A thread waits for the server, so that this one can check rows meanwhile, and hears a stop or a timeout."""
        ahead: Queue[pa.RecordBatch | Exception | None] = Queue(_BATCHES_AHEAD)
        schema, stopped = schema_of(selected), threading.Event()

        def receive(statement: Any) -> None:
            try:
                statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": _BATCH_BYTES})
                with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
                    for batch in reader:
                        if not stopped.is_set():
                            ahead.put(batch)
                ahead.put(None)
            except Exception as error:
                ahead.put(error)

        with self._statement(sql) as statement:
            thread = threading.Thread(target=receive, args=(statement,), daemon=True)
            thread.start()
            try:
                while (received := ahead.get()) is not None:
                    if isinstance(received, Exception):
                        raise _failure(received)
                    yield received.rename_columns(schema.names).cast(schema)
                thread.join()
            finally:
                stopped.set()
                while thread.is_alive():
                    with suppress(Exception):
                        statement.cancel()
                    with suppress(Empty):
                        ahead.get_nowait()
                    thread.join(0.1)


def _failure(error: Exception) -> TransientError:
    return TransientError(f"the database stopped giving rows: {str(error).partition('Query was:')[0].strip()}")
