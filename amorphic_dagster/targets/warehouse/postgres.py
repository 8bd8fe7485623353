"""PostgreSQL. A table is never dropped or truncated, so its grants and views stay and no reader finds it empty."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import ClassVar

import pyarrow as pa
import pyarrow.csv

from amorphic_dagster.errors import TerminalError, listed
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.targets.warehouse.position import Position
from amorphic_dagster.targets.warehouse.session import FETCH_ROWS, LOCK_WAIT_SECONDS, Batches, Found, Session, batch_of

_PLACEHOLDER = "_amorphic_placeholder"
# These queries are in the dialect of PostgreSQL 8, which Redshift shares.
TABLE = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
IS_OURS = "n.nspname = %s AND c.relname = %s"
COLUMNS = f"{TABLE} JOIN pg_attribute a ON a.attrelid = c.oid WHERE {IS_OURS} AND a.attnum > 0 AND NOT a.attisdropped"
_VIEWS = f"""
    SELECT DISTINCT vn.nspname, v.relname, a.attname FROM {TABLE}
    JOIN pg_depend used ON used.refobjid = c.oid
    JOIN pg_depend own ON own.objid = used.objid AND own.classid = used.classid AND own.deptype = 'i'
    JOIN pg_class v ON v.oid = own.refobjid AND v.relkind IN ('v', 'm')
    JOIN pg_namespace vn ON vn.oid = v.relnamespace
    LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = used.refobjsubid
    WHERE {IS_OURS}
"""


class PostgresSession(Session):
    SETTINGS: ClassVar[tuple[str, ...]] = (
        "timezone TO 'UTC'",
        "datestyle TO 'ISO, YMD'",
        "extra_float_digits TO 3",
        f"lock_timeout TO '{LOCK_WAIT_SECONDS}s'",
    )
    rows_per_fetch: ClassVar[int] = FETCH_ROWS

    @property
    def name_parts(self) -> tuple[str, str]:
        return self.place.schema, self.place.table

    def cancel(self) -> None:
        self.connection.cancel_safe()

    def lock(self) -> None:
        self.run("SELECT pg_advisory_lock(%s)", [zlib.crc32(f"amorphic {self.place}".encode())])

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self.transaction():
            self.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield

    def find(self) -> Found | None:
        comments = self.run(f"SELECT obj_description(c.oid, 'pg_class') FROM {TABLE} WHERE {IS_OURS}", self.name_parts)
        if not comments:
            return None
        query = f"SELECT a.attname, format_type(a.atttypid, a.atttypmod) FROM {COLUMNS} ORDER BY a.attnum"
        return Found(dict(self.run(query, self.name_parts)), Position.read(comments[0][0]))

    def dependent_views(self) -> list[str]:
        return sorted({f"{schema}.{view}" for schema, view, _ in self.run(_VIEWS, self.name_parts)})

    def drop(self) -> None:
        self.run(f"DROP TABLE {self.place.sql} CASCADE")

    def create_missing(self, kind: str, name: str) -> None:
        """Even IF NOT EXISTS needs the right to create, and fails if another writer is creating the same."""
        catalog = "pg_namespace WHERE nspname" if kind == "SCHEMA" else "pg_database WHERE datname"
        if not self.run(lookup := f"SELECT 1 FROM {catalog} = %s", [name]):
            try:
                self.run(f"CREATE {kind} {self.quoted(name)}")
            except self.connection.DatabaseError:
                if self.connection.closed or not self.run(lookup, [name]):
                    raise

    @contextmanager
    def rewriting(self, dataset: Dataset, found: Found | None, lake_id: str) -> Iterator[str]:
        table = self.place.sql
        if found is None:
            self.create_missing("SCHEMA", self.place.schema)
            with self.transaction():
                self.run(f"CREATE TABLE {table} ({self.declarations(dataset)}){self.table_options(dataset)}")
                yield table
            return
        wanted = self.columns(dataset)
        going = self._columns_to_drop(found.columns, wanted)
        self.release(going)
        with self.transaction():
            self.run(f"DELETE FROM {table}")
            changes = [f"DROP COLUMN {self.quoted(name)}" for name in going]
            kept = found.columns.keys() - going
            changes += (f"ADD COLUMN {self.quoted(name)} {kind}" for name, kind in wanted.items() if name not in kept)
            if not kept:  # Redshift has no table without columns
                changes = [f"ADD COLUMN {_PLACEHOLDER} integer", *changes, f"DROP COLUMN {_PLACEHOLDER}"]
            for change in changes:
                self.run(f"ALTER TABLE {table} {change}")
            yield table

    def _columns_to_drop(self, actual: dict[str, str], wanted: dict[str, str]) -> list[str]:
        """Columns can only be added at the end, so to keep their order, all after the first difference go."""
        in_order = len(
            list(takewhile(lambda pair: pair[0] == pair[1], zip(actual.items(), wanted.items(), strict=False)))
        )
        if not (going := list(actual)[in_order:]):
            return []
        uses = self.run(_VIEWS, self.name_parts)
        if not any(column in going for *_, column in uses) and not self.has_extras():
            return going
        # Their order is worth less than a view, a grant or an index.
        going = [name for name in going if wanted.get(name) != actual[name]]
        if blocked := sorted({f"{schema}.{view} uses {column}" for schema, view, column in uses if column in going}):
            raise TerminalError(
                f"a column cannot be changed or dropped while a view uses it: {listed(blocked)}; "
                "drop the view, run `amorphic publish`, and create the view again"
            )
        return going

    def has_extras(self) -> bool:
        """Whether someone has added to the table what would go with a dropped column."""
        return bool(self.run(f"SELECT 1 FROM {COLUMNS} AND (c.relhasindex OR a.attacl IS NOT NULL)", self.name_parts))

    def table_options(self, dataset: Dataset) -> str:
        return ""

    def release(self, columns: list[str]) -> None:
        """Undo what would keep these columns from being dropped."""

    def insert(self, table: str, dataset: Dataset, batches: Batches) -> int:
        options = pyarrow.csv.WriteOptions(include_header=False)  # all text is quoted, which tells "" from null
        with self.connection.cursor() as cursor:
            with cursor.copy(f"COPY {table} ({self.names(dataset)}) FROM STDIN (FORMAT csv)") as copy:
                for batch in batches:
                    pyarrow.csv.write_csv(batch, text := pa.BufferOutputStream(), options)
                    copy.write(memoryview(text.getvalue()))
            return int(cursor.rowcount)

    def read(self, dataset: Dataset, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        columns = ", ".join(
            f"{self.quoted(name)}{'::varchar' if kind == 'time with time zone' else ''}"
            for name, kind in self.columns(dataset).items()
        )
        self.run(f"DECLARE amorphic_rows CURSOR FOR SELECT {columns} FROM {self.place.sql}")
        while rows := self.run(f"FETCH FORWARD {self.rows_per_fetch} FROM amorphic_rows"):
            yield batch_of(rows, schema)
