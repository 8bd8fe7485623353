"""MySQL and MariaDB. Cells come as the server spells them, so that the driver reinterprets none."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import starmap
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from amorphic_dagster.sources.jdbc.columns import SourceColumn, decimal_type, typed_column
from amorphic_dagster.sources.jdbc.database import Batches, Relation, Selected, Server, Transaction

_TYPES = {
    "tinyint": "smallint",
    "smallint": "smallint",
    "mediumint": "integer",
    "int": "integer",
    "bigint": "bigint",
    "year": "smallint",
    "bit": "decimal(20,0)",
    "float": "real",
    "double": "double precision",
    "date": "date",
    "datetime": "timestamp",
    "timestamp": "timestamptz",
    "time": "time",
}
_UNSIGNED = {"smallint": "integer", "int": "bigint", "bigint": "decimal(20,0)"}
# The protocol's codes for the types that matter in a query's result.
_CODES = {4: "float", 5: "double", 7: "timestamp", 10: "date", 11: "time", 12: "datetime", 16: "bit"}
_CODES |= dict.fromkeys((1, 2, 3, 8, 9, 13), "bigint")
_OF_TABLE = "table_schema = coalesce(:schema, database()) AND table_name = :table AND BINARY table_name = BINARY :table"
_NO_PRIVILEGE = 1227
# The server makes its list of transactions afresh only after it has been left alone this long.
_LIST_SECONDS = 0.11


class MySql(Server):
    EXTRA = "mysql"
    ENCODING_OPTION = ("charset", "utf8mb4")

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        ahead = self.execute("SELECT timestampdiff(SECOND, utc_timestamp(), now())").scalar_one()
        self.clock_offset = timedelta(seconds=ahead)
        zone = self.execute("SELECT if(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)").scalar_one()
        self._is_in_utc = zone in ("UTC", "Etc/UTC", "+00:00")
        # The server waits while a part of the rows is checked and stored, and must not cut the result short.
        self.execute("SET time_zone = '+00:00', net_write_timeout = 3600, sql_select_limit = 18446744073709551615")
        self.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def _about(self, relation: Relation, sql: str) -> sa.CursorResult[Any]:
        return self.connection.execute(sa.text(sql), {"schema": relation.schema, "table": relation.table})

    def primary_key(self, relation: Relation) -> list[str]:
        sql = f"SELECT column_name FROM information_schema.statistics WHERE {_OF_TABLE} AND index_name = 'PRIMARY'"
        return list(self._about(relation, f"{sql} ORDER BY seq_in_index").scalars())

    def columns(self, relation: Relation) -> list[SourceColumn]:
        found = self._columns(relation)
        return [replace(one, is_utc_anyway=self._is_in_utc and one.source_type == "timestamp") for one in found]

    def _columns(self, relation: Relation) -> list[SourceColumn]:
        if not relation.table:
            found = ((name, _CODES.get(code, "")) for name, code, *_ in self.description(relation))
            return [typed_column(name, kind, _TYPES.get(kind, "varchar")) for name, kind in found]
        sql = "SELECT column_name, data_type, column_type, numeric_precision, numeric_scale"
        rows = self._about(
            relation, f"{sql} FROM information_schema.columns WHERE {_OF_TABLE} ORDER BY ordinal_position"
        )
        return list(starmap(_column, rows))

    def selected(self, column: SourceColumn, read_as: str) -> Selected:
        name = self.quoted(column.name)
        if column.source_type == "float":  # the server would print six digits
            return Selected(column.name, f"{name} * 1e0", pa.float32())
        moment = name if read_as == "timestamp" else f"concat({name}, '+00:00')"
        spellings = {"timestamp": moment, "bit": f"CAST({name} AS UNSIGNED)"}
        return Selected(column.name, spellings.get(column.source_type, name))

    def open_transactions(self, relation: Relation) -> list[Transaction] | None:
        time.sleep(_LIST_SECONDS)
        sql = "SELECT trx_id FROM information_schema.innodb_trx WHERE trx_rows_modified > 0 OR trx_lock_structs > 0"
        try:
            return [Transaction(str(name), True) for name in self.execute(sql).scalars()]
        except sa.exc.DBAPIError as error:
            if error.orig and error.orig.args[0] == _NO_PRIVILEGE:
                return None
            raise

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        yield
        self.execute("COMMIT")

    def batches(self, sql: str, selected: Sequence[Selected]) -> Batches:
        from pymysql.cursors import SSCursor

        raw: Any = self.connection.connection.driver_connection
        cursor, decoders = raw.cursor(SSCursor), raw.decoders
        raw.decoders = {}
        try:
            cursor.execute(sql)
            yield from self.fetched(cursor, selected)
        except BaseException:
            # Closing the cursor would first read all the rows that are left.
            self.connection.invalidate()
            if result := cursor._result:
                result.unbuffered_active = False
            raise
        raw.decoders = decoders


def _column(name: str, kind: str, spelling: str, digits: int | None, scale: int | None) -> SourceColumn:
    if kind == "decimal":
        return SourceColumn(name, kind, decimal_type(digits, scale or 0), "number")
    if kind.endswith(("blob", "binary")):
        return SourceColumn(name, kind, kind="other")
    unsigned = _UNSIGNED.get(kind) if "unsigned" in spelling else None
    return typed_column(name, kind, unsigned or _TYPES.get(kind, "varchar"))
