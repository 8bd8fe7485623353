"""1M PostgreSQL rows of ten columns into Parquet, beside each fast backend of dlt.

The "later" sides have loaded an empty table before, so neither tool is setting up its own state.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import duckdb
import yaml

from amorphic_dagster_tests.database_servers import Database, Postgres
from benchmarks import dlt_database, orders
from benchmarks.harness import AMORPHIC, ENVIRONMENT, MemoryLimit, Ratio, Side

FASTEST = ("connectorx", "connectorx stream")
TARGETS = [
    *(Ratio("amorphic", f"dlt {backend}", 1) for backend in dlt_database.BACKENDS),
    *(Ratio("amorphic, later", f"dlt {backend}, later", 1) for backend in FASTEST),
    MemoryLimit("amorphic", 1000),
]


def fill(database: Database, rows: int) -> object:
    """Gives the digest of the rows."""
    columns = ", ".join(f"{name} {kind.replace('double', 'float8')}" for name, kind in orders.TYPES.items())
    database(f"create table orders ({columns}, primary key (id))", "create table nothing (id bigint)")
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
    command = [sys.executable, "-P", dlt_database.__file__, url, backend, "orders"]
    return Side(f"dlt {backend}", command, lambda folder: orders.parquet_digest(folder / "out/*/orders"), digest)


def later(side: Side, url: str) -> Side:
    def prepare(folder: Path) -> None:
        side.prepare(folder)
        if side.name == "amorphic":
            dataset = {"name": "nothing", "domain": "shop", "file_type": "parquet"}
            source = {"name": "nothing", "type": "jdbc", "url": url, "table": "nothing", "target": "shop.nothing"}
            (folder / "datasets/nothing.yaml").write_text(
                yaml.safe_dump(dataset | {"update": "reload", "columns": [{"name": "id", "type": "bigint"}]})
            )
            (folder / "datasources/nothing.yaml").write_text(yaml.safe_dump(source))
        subprocess.run([*side.command[:-1], "nothing"], cwd=folder, env=ENVIRONMENT, check=True, capture_output=True)

    return replace(side, name=f"{side.name}, later", prepare=prepare)


@contextmanager
def sides(data: Path, scale: float) -> Iterator[list[Side]]:
    with Postgres() as server:
        database = server.new_database()
        url, digest = database.url, fill(database, round(1_000_000 * scale))
        whole = amorphic("amorphic", url, digest, write_mode="overwrite")
        yield [
            whole,
            amorphic("amorphic by cursor", url, digest, cursor="updated_at"),
            *(dlt(backend, url, digest) for backend in dlt_database.BACKENDS),
            *(later(side, url) for side in (whole, *(dlt(backend, url, digest) for backend in FASTEST))),
        ]
