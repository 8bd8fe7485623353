"""A connection to a warehouse, about one table. Subclasses say what their kind of warehouse does otherwise."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import pyarrow as pa

from amorphic_dagster.errors import TerminalError
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.warehouse_settings import Kind
from amorphic_dagster.spec.warehouse_types import warehouse_columns
from amorphic_dagster.targets.warehouse.position import Position

Batches = Iterable[pa.RecordBatch]
# To `glance` is to read, unless that would mean waiting for a DuckDB file or copying it.
Mode = Literal["write", "read", "glance"]
INCOMING = "_amorphic_incoming"
LOCK_WAIT_SECONDS = 60
CONNECT_SECONDS = 10
FETCH_ROWS = 20_000


def quoted(kind: Kind, name: str) -> str:
    mark = "`" if kind == "mysql" else '"'
    return mark + name.replace(mark, 2 * mark) + mark


@dataclass(frozen=True)
class Place:
    kind: Kind
    database: str  # for DuckDB, the file; on MySQL, the same as the schema
    schema: str
    table: str

    @property
    def sql(self) -> str:
        return f"{quoted(self.kind, self.schema)}.{quoted(self.kind, self.table)}"

    def __str__(self) -> str:
        return f"{self.schema}.{self.table}"


@dataclass(frozen=True)
class Found:
    """The table or view that stands at a place. One without a position is not ours."""

    columns: dict[str, str]
    position: Position | None

    def position_for(self, lake_id: str, place: Place) -> Position:
        if not self.position or self.position.lake != lake_id:
            maker = "another lake published" if self.position else "amorphic-dagster did not create"
            raise TerminalError(
                f"the warehouse has a {place} that {maker}, and it was left as it is; "
                "drop or rename it there, or rename the dataset"
            )
        return self.position


class Session(ABC):
    sorts_by_itself: ClassVar[bool] = False

    def __init__(self, connection: Any, place: Place) -> None:
        self.connection, self.place = connection, place

    def quoted(self, name: str) -> str:
        return quoted(self.place.kind, name)

    def run(self, sql: str, parameters: Sequence[object] | None = None) -> list[Any]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall()) if cursor.description else []

    def count_changed(self, sql: str) -> int:
        with self.connection.cursor() as cursor:
            cursor.execute(sql)
            return int(cursor.rowcount)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN")
        try:
            yield
        except BaseException:
            with suppress(Exception):  # on a broken connection, the server rolls back
                self.run("ROLLBACK")
            raise
        self.run("COMMIT")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All that is read in here is of one moment."""
        with self.transaction():
            yield

    def columns(self, dataset: Dataset) -> dict[str, str]:
        return warehouse_columns(self.place.kind, dataset)

    def names(self, dataset: Dataset) -> str:
        return ", ".join(map(self.quoted, self.columns(dataset)))

    def declarations(self, dataset: Dataset) -> str:
        return ", ".join(f"{self.quoted(name)} {kind}" for name, kind in self.columns(dataset).items())

    def count(self, most: int | None = None) -> int:
        rows = self.place.sql if most is None else f"(SELECT 1 AS one FROM {self.place.sql} LIMIT {most}) AS sample"
        return int(self.run(f"SELECT count(*) FROM {rows}")[0][0])

    def record(self, position: Position) -> None:
        self.run(f"COMMENT ON TABLE {self.place.sql} IS '{position}'")

    def merge(self, dataset: Dataset, batches: Batches) -> int:
        """Rows take the place of those with their record keys. Returns by how many rows the table grew."""
        self.create_incoming(dataset)
        added = self.insert(INCOMING, dataset, batches)
        same = " AND ".join(self.same_key(dataset, key.lower()) for key in dataset.record_keys)
        removed = self.count_changed(self.deletion(same))
        self.run(f"INSERT INTO {self.place.sql} ({self.names(dataset)}) SELECT {self.names(dataset)} FROM {INCOMING}")
        return added - removed

    def create_incoming(self, dataset: Dataset) -> None:
        self.run(f"CREATE TEMPORARY TABLE {INCOMING} ({self.declarations(dataset)})")

    def same_key(self, dataset: Dataset, key: str) -> str:
        return f"{self.place.sql}.{self.quoted(key)} = {INCOMING}.{self.quoted(key)}"

    def deletion(self, condition: str) -> str:
        return f"DELETE FROM {self.place.sql} USING {INCOMING} WHERE {condition}"

    def drop(self) -> None:
        with self.transaction():
            self.run(f"DROP TABLE {self.place.sql}")

    def lock(self) -> None:  # noqa: B027
        """Wait for any other writer of the table, such as one that was killed and whose commit is on its way."""

    def arrange(self, dataset: Dataset) -> None:  # noqa: B027
        """Give the table its sort and distribution keys, where there are such things."""

    def scrub(self) -> None:  # noqa: B027
        """Remove what is left on disk of deleted rows, unless a server sees to that."""

    @abstractmethod
    def cancel(self) -> None:
        """End the running statement. Another thread calls this."""

    @abstractmethod
    def find(self) -> Found | None: ...

    @abstractmethod
    def dependent_views(self) -> list[str]: ...

    @abstractmethod
    @contextmanager
    def rewriting(self, dataset: Dataset, found: Found | None, lake_id: str) -> Iterator[str]:
        """A transaction with an empty table of the dataset's columns. Readers see the old rows until it ends."""

    @abstractmethod
    def insert(self, table: str, dataset: Dataset, batches: Batches) -> int: ...

    @abstractmethod
    def read(self, dataset: Dataset, schema: pa.Schema) -> Iterator[pa.RecordBatch]: ...


def batch_of(rows: Sequence[Sequence[object]], schema: pa.Schema) -> pa.RecordBatch:
    columns = zip(*rows, strict=True)
    return pa.record_batch(
        [pa.array(values, field.type) for values, field in zip(columns, schema, strict=True)], schema
    )
