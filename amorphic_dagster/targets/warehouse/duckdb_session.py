"""A DuckDB file, once it is open."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.targets.warehouse.position import Position
from amorphic_dagster.targets.warehouse.session import FETCH_ROWS, Batches, Found, Session

_HERE = "database_name = current_database()"


class DuckDbSession(Session):
    has_written = False
    needs_compacting = False

    def run(self, sql: str, parameters: Sequence[object] | None = None) -> list[Any]:
        return list(self.connection.execute(sql, parameters).fetchall())

    def count_changed(self, sql: str) -> int:
        return int(self.run(sql)[0][0])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with super().transaction():
            yield
        self.has_written = True

    def cancel(self) -> None:
        self.connection.interrupt()

    def scrub(self) -> None:
        self.needs_compacting = True

    def find(self) -> Found | None:
        named = f"{_HERE} AND lower(schema_name) = ? AND lower(table_name) = ?"
        parts = [self.place.schema, self.place.table]
        query = f"SELECT column_name, lower(data_type) FROM duckdb_columns() WHERE {named} ORDER BY column_index"
        if not (columns := dict(self.run(query, parts))):
            return None
        comments = self.run(f"SELECT comment FROM duckdb_tables() WHERE {named}", parts)
        return Found(columns, Position.read(comments[0][0]) if comments else None)

    def dependent_views(self) -> list[str]:
        """DuckDB binds a view when it is read, so there is only its text to go by."""
        views = self.run(f"SELECT schema_name, view_name, sql FROM duckdb_views() WHERE {_HERE} AND NOT internal")
        return sorted(
            f"{schema}.{name}"
            for schema, name, sql in views
            if {self.place.schema, self.place.table} <= set(re.findall(r"\w+", sql.lower()))
        )

    @contextmanager
    def rewriting(self, dataset: Dataset, found: Found | None, lake_id: str) -> Iterator[str]:
        with self.transaction():
            self.run(f"CREATE SCHEMA IF NOT EXISTS {self.quoted(self.place.schema)}")
            self.run(f"CREATE OR REPLACE TABLE {self.place.sql} ({self.declarations(dataset)})")
            yield self.place.sql

    def insert(self, table: str, dataset: Dataset, batches: Batches) -> int:
        count = 0
        for batch in batches:
            self.connection.register("_amorphic_batch", pa.table(batch))
            count += self.count_changed(f"INSERT INTO {table} ({self.names(dataset)}) FROM _amorphic_batch")
        return count

    def read(self, dataset: Dataset, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        columns = ", ".join(
            f"{self.quoted(name)}{'::VARCHAR' if kind == 'time with time zone' else ''} AS {self.quoted(name)}"
            for name, kind in self.columns(dataset).items()
        )
        for batch in self.connection.sql(f"SELECT {columns} FROM {self.place.sql}").to_arrow_reader(5 * FETCH_ROWS):
            yield batch.cast(schema)
