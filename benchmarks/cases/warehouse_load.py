"""2M rows from a CSV into the lake and the DuckDB warehouse, and then 1,000 more."""

import subprocess
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.harness import AMORPHIC, MemoryLimit, Ratio, Side
from benchmarks.orders import DIGEST, CsvFiles, select, write_project

TARGETS = [
    Ratio("lake and warehouse", "lake alone", 2.5),
    Ratio("append to a full table", "append to an empty one", 1.5),
    MemoryLimit("lake and warehouse", 1000),
]
MORE_ROWS = 1000


def _digest(project: Path) -> object:
    with duckdb.connect(project / "lake/warehouse.duckdb", read_only=True) as client:
        return client.execute(f"{DIGEST} shop.orders").fetchall()[0]


def _prepare(first_command: list[str | Path], project: Path) -> None:
    write_project(project, target="redshift")
    if first_command:
        subprocess.run([*AMORPHIC, *first_command], cwd=project, check=True, capture_output=True)


def sides(data: Path, scale: float) -> list[Side]:
    rows, more = round(2_000_000 * scale), data / "more.csv"
    files = CsvFiles.write(data / "orders", 1, rows)
    duckdb.sql(select(MORE_ROWS, rows)).to_csv(str(more))
    added, both = (
        duckdb.sql(f"{DIGEST} ({query})").fetchall()[0] for query in (select(MORE_ROWS, rows), select(rows + MORE_ROWS))
    )
    load: list[str | Path] = ["upload", "shop.orders", files.folder]
    append: list[str | Path] = [*AMORPHIC, "upload", "shop.orders", more]
    return [
        files.amorphic("lake alone"),
        Side("lake and warehouse", [*AMORPHIC, *load], _digest, files.digest, partial(_prepare, [])),
        Side("append to an empty one", append, _digest, added, partial(_prepare, ["publish"])),
        Side("append to a full table", append, _digest, both, partial(_prepare, load)),
    ]
