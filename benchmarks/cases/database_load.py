"""1M PostgreSQL rows of ten columns into Parquet, beside each fast backend of dlt."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import yaml

from amorphic_dagster_tests.database_servers import Database, Postgres
from benchmarks import dlt_database, orders
from benchmarks.harness import AMORPHIC, MemoryLimit, Ratio, Side

TARGETS = [
    *(Ratio("amorphic", f"dlt {backend}", 1) for backend in dlt_database.BACKENDS),
    MemoryLimit("amorphic", 1000),
]


def fill(database: Database, rows: int) -> object:
    """Gives the digest of the rows."""
    columns = ", ".join(f"{name} {kind.replace('double', 'float8')}" for name, kind in orders.TYPES.items())
    database(f"create table orders ({columns}, primary key (id))")
    with tempfile.NamedTemporaryFile() as file, database.engine.connect() as connection:
        duckdb.sql(orders.select(rows)).to_csv(file.name, use_tmp_file=False)
        with connection.connection.cursor().copy("copy orders from stdin (format csv, header)") as copy:
            while block := file.read(2**20):
                copy.write(block)
    database("vacuum analyze orders")
    return duckdb.sql(f"{orders.DIGEST} ({orders.select(rows)})").fetchall()[0]


def amorphic(name: str, url: str, digest: object, **keys: str) -> Side:
    def prepare(folder: Path) -> None:
        orders.write_project(folder, file_type="parquet")
        source = {"name": "shop", "type": "jdbc", "url": url, "table": "orders", "target": "shop.orders", **keys}
        (folder / "datasources").mkdir()
        (folder / "datasources/shop.yaml").write_text(yaml.safe_dump(source))

    return Side(name, [*AMORPHIC, "run", "shop"], orders.lake_digest, digest, prepare)


def dlt(backend: str, url: str, digest: object) -> Side:
    command = [sys.executable, "-P", dlt_database.__file__, url, backend]
    return Side(f"dlt {backend}", command, lambda folder: orders.parquet_digest(folder / "out"), digest)


@contextmanager
def sides(data: Path, scale: float) -> Iterator[list[Side]]:
    with Postgres() as server:
        database = server.new_database()
        url, digest = database.url, fill(database, round(1_000_000 * scale))
        yield [
            amorphic("amorphic", url, digest, write_mode="overwrite"),
            amorphic("amorphic by cursor", url, digest, cursor="updated_at"),
            *(dlt(backend, url, digest) for backend in dlt_database.BACKENDS),
        ]
