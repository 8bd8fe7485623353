"""PostgreSQL rows into Parquet, beside each fast backend of dlt: python -m benchmarks.database_load [ROWS [REPEATS]]"""

import sys
import tempfile
from pathlib import Path

import duckdb
import yaml

from amorphic_dagster_tests.database_servers import Database, Postgres
from benchmarks import orders
from benchmarks.dlt_database import BACKENDS
from benchmarks.harness import AMORPHIC, MemoryLimit, Ratio, Side, measure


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
    command = [sys.executable, "-P", Path(__file__).with_name("dlt_database.py"), url, backend]
    return Side(f"dlt {backend}", command, lambda folder: orders.parquet_digest(folder / "out"), digest)


def main(rows: str = "1000000", repeats: str = "3") -> None:
    with Postgres() as server:
        database = server.new_database()
        url, digest = database.url, fill(database, int(rows))
        ours = [
            amorphic("amorphic", url, digest, write_mode="overwrite"),
            amorphic("amorphic by cursor", url, digest, cursor="updated_at"),
        ]
        theirs = [dlt(backend, url, digest) for backend in BACKENDS]
        usage = measure([*ours, *theirs], int(repeats))
    print(f"{'':24}{'wall s':>9}{'CPU s':>9}{'peak MB':>9}")
    for side, used in usage.items():
        print(f"{side:24}{used.wall:9.2f}{used.cpu:9.2f}{used.megabytes:9,.0f}")
    fastest = min(theirs, key=lambda side: usage[side.name].wall).name
    for target in (Ratio("amorphic", fastest, 1), MemoryLimit("amorphic", 1000)):
        is_met, figures = target.judge(usage)
        print(f"{'met' if is_met else 'MISSED':8}{figures}")


if __name__ == "__main__":
    main(*sys.argv[1:])
