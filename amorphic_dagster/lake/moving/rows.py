"""The ledger's rows, and their verified copy."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from amorphic_dagster.errors import TerminalError
from amorphic_dagster.lake.ledger import move_mark, schema
from amorphic_dagster.lake.ledger.database import in_chunks
from amorphic_dagster.lake.moving.objects import Copy, Relocation
from amorphic_dagster.lake.storage import S3
from amorphic_dagster.lake.upkeep import open_table_holds as holds

Row = dict[str, Any]


def objects_of(source: sa.Connection, relocation: Relocation) -> Iterator[Copy]:
    for table in schema.metadata.sorted_tables:
        if table is schema.outcomes or any(column.name.endswith("location") for column in table.c):
            yield from (copy for row in _read(source, table) for copy in relocation.of_row(table, row)[1])


def copy_rows(source: sa.Connection, target: sa.Connection, relocation: Relocation) -> int:
    """Fills the target's tables in its open transaction, and reads them back. Returns the number of rows."""
    count = 0
    for table in schema.metadata.sorted_tables:
        target.execute(table.delete())
        sent = 0
        for chunk in in_chunks(relocation.of_row(table, r)[0] for r in _read(source, table) if _goes_along(table, r)):
            target.execute(table.insert(), chunk)
            count, sent = count + len(chunk), sent + _digest(chunk)
        if _digest(_read(target, table)) != sent:
            raise TerminalError(f"nothing was moved, because the ledger's table `{table.name}` came back changed")
        target.exec_driver_sql(f'ANALYZE "{table.name}"')
    return count


def _goes_along(table: sa.Table, row: Row) -> bool:
    if table is schema.positions:
        return bool(row["key"] != move_mark.KEY)
    if table is schema.source_items and row["source"] == holds.PLACES:
        # Publishing would clear the Iceberg table that stays behind.
        return bool(json.loads(row["item"])["folder"].startswith(S3))
    return table is not schema.leases


def _read(connection: sa.Connection, table: sa.Table) -> Iterator[Row]:
    return map(dict, connection.execute(table.select().execution_options(yield_per=5000)).mappings())


def _digest(rows: Iterable[Row]) -> int:
    """The same in any order."""
    return sum(int.from_bytes(hashlib.sha256(json.dumps(list(row.values())).encode()).digest()) for row in rows)
