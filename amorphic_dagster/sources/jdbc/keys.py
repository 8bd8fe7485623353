"""Compares the keys of a source's rows with those that it has loaded, on disk if they are many."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from amorphic_dagster.formats.arrow_types import FILE_COLUMN, ROW_COLUMN, arrow_type
from amorphic_dagster.formats.cells import check_column
from amorphic_dagster.formats.typed_rows import BATCH_ROWS, SavedRows
from amorphic_dagster.lake.query_interrupts import interrupted_by_signals
from amorphic_dagster.lake.tables import open_table, quoted
from amorphic_dagster.sources.load import Load
from amorphic_dagster.sources.placing import own_files
from amorphic_dagster.spec.dataset import Column

_ENGINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "512MB",
}


class KeyFile:
    """Some columns of a source's rows, typed as the target has them."""

    def __init__(self, load: Load, name: str, columns: Sequence[Column], stack: ExitStack) -> None:
        self.path, self.rows = load.folder / name, 0
        # A record key may be the indicator too.
        self._columns = {columns.index(column): column for column in columns}
        self._conventions = SavedRows(self.path, load.target).conventions
        self._schema = pa.schema((column.name, arrow_type(column.sql_type)) for column in self._columns.values())
        self._writer = stack.enter_context(pq.ParquetWriter(self.path, self._schema))

    def add(self, values: Sequence[pa.Array]) -> None:
        typed = [check_column(values[at], c.sql_type, self._conventions).values for at, c in self._columns.items()]
        self._writer.write_batch(pa.record_batch(typed, schema=self._schema))
        self.rows += len(typed[0])


def _equal(columns: Sequence[Column], ours: str = "loaded", theirs: str = "source") -> str:
    def cell(table: str, column: Column) -> str:
        return f"{table}.{quoted(column.name)}{'::TIMETZ' if column.type == 'timetz' else ''}"

    return " AND ".join(f"{cell(ours, column)} IS NOT DISTINCT FROM {cell(theirs, column)}" for column in columns)


@dataclass(frozen=True)
class Loaded:
    """All the rows that a datasource has in its target, also those that a later one has outdated."""

    load: Load
    engine: duckdb.DuckDBPyConnection

    def _view(self, name: str, keys: KeyFile) -> None:
        self.engine.read_parquet(str(keys.path)).create_view(name)

    def first_repeat(self, new: KeyFile, key: Sequence[Column]) -> str | None:
        self._view("source", new)
        cells = ", ".join(f"source.{quoted(column.name)}::VARCHAR" for column in key)
        rows = self.engine.sql(f"SELECT {cells} FROM source SEMI JOIN loaded ON {_equal(key)} LIMIT 1").fetchall()
        return ", ".join(f"{column.name} = {cell}" for column, cell in zip(key, rows[0], strict=True)) if rows else None

    def count_missing(self, everything: KeyFile, new: KeyFile, columns: Sequence[Column]) -> int:
        """Of the source's rows, those that are neither loaded nor about to be."""
        self._view("source", everything)
        self._view("new", new)
        joins = f"ANTI JOIN loaded ON {_equal(columns)} ANTI JOIN new ON {_equal(columns, 'new')}"
        return self.engine.sql(f"SELECT count(*) FROM source {joins}").fetchall()[0][0]

    def remove_deleted(self, everything: KeyFile, key: Sequence[Column], indicator: Column) -> int:
        """Also removes rows that would outrank the source's, as after a key was deleted and an older row put back."""
        self._view("source", everything)
        ours, theirs = (f"{table}.{quoted(indicator.name)}" for table in ("loaded", "source"))
        cells = ", ".join(quoted(column.name) for column in key)
        self.engine.execute(
            f"CREATE TABLE gone AS SELECT {FILE_COLUMN}, {ROW_COLUMN}, {cells} FROM loaded "
            f"ANTI JOIN source ON {_equal(key)} AND ({ours} IS NULL OR {ours} <= {theirs})"
        )
        self._rewrite([row[0] for row in self.engine.sql(f"SELECT DISTINCT {FILE_COLUMN} FROM gone").fetchall()])
        deleted = f"SELECT DISTINCT {cells} FROM gone ANTI JOIN source ON {_equal(key, 'gone')}"
        return self.engine.sql(f"SELECT count(*) FROM ({deleted})").fetchall()[0][0]

    def _rewrite(self, version_ids: list[str]) -> None:
        target = self.load.target
        headers = {column.lower(): header for column, header in target.header_names.items()}
        labels = [headers.get(column.name.lower(), column.name) for column in target.table_columns]
        cells = ", ".join(f"{quoted(c.name)}{'::VARCHAR' if c.type == 'timetz' else ''}" for c in target.table_columns)
        sql = (
            f"SELECT {cells} FROM loaded ANTI JOIN gone USING ({FILE_COLUMN}, {ROW_COLUMN}) "
            f"WHERE {FILE_COLUMN} = $id ORDER BY {ROW_COLUMN}"
        )
        for version_id in version_ids:
            rows = self.engine.sql(sql, params={"id": version_id}).to_arrow_reader(BATCH_ROWS)
            schema = pa.schema(zip(labels, rows.schema.types, strict=True))
            kept = (batch.rename_columns(labels) for batch in rows)
            self.load.rewrite(version_id, pa.RecordBatchReader.from_batches(schema, kept))


@contextmanager
def loaded_rows(load: Load) -> Iterator[Loaded]:
    lake, every_row = load.session.lake, load.target.model_copy(update={"update": "append"})
    with lake.ledger.read() as connection:
        own = {version.id for version in own_files(connection, load.bookmark.producer, load.target, "completed")}
        table = open_table(connection, lake.storage, every_row, own, numbered=True)
    settings = _ENGINE | {"temp_directory": str(load.folder / "spill")}
    with duckdb.connect(config=settings) as engine, interrupted_by_signals(engine):
        engine.execute("SET TimeZone = 'UTC'")
        for name, source in table.sources.items():
            engine.register(name, source)
        engine.execute(f"CREATE VIEW loaded AS {table.select}")
        yield Loaded(load, engine)
