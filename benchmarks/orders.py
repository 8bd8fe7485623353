"""Made-up orders in ten mixed columns, and the sides that load them from CSV into Parquet."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import yaml

from benchmarks.harness import AMORPHIC, Side

# The type of each column, and its value in row `i`.
COLUMNS = {
    "id": ("bigint", "i"),
    "customer": ("varchar(40)", "'Customer ' || hash(i, 1) % 200000"),
    "country": ("varchar(2)", "['DE', 'FR', 'US', 'GB', 'JP', 'BR', 'IN'][(hash(i, 2) % 7)::integer + 1]"),
    "quantity": ("integer", "hash(i, 3) % 500"),
    "price": ("decimal(12,2)", "hash(i, 4) % 1000000 / 100"),
    "weight": ("double", "hash(i, 5) % 10000000 / 10000"),
    "paid": ("boolean", "hash(i, 6) % 2 = 0"),
    "ordered_on": ("date", "date '2020-01-01' + (hash(i, 7) % 2000)::integer"),
    "updated_at": ("timestamp", "timestamp '2020-01-01' + to_seconds(hash(i, 8) % 170000000)"),
    "note": ("varchar", "if(hash(i, 9) % 10 = 0, null, md5(i::varchar)[:20])"),
}
TYPES = {name: kind for name, (kind, _) in COLUMNS.items()}
_TYPED = ", ".join(f"{name}::{kind}" for name, kind in TYPES.items())
# The same for the same rows in any order, and different if any cell is.
DIGEST = f"select count(*) as n, sum(hash({_TYPED}))::varchar as cells from"

_FLOOR = """
import json, sys, duckdb
duckdb.read_csv(sys.argv[1], columns=json.loads(sys.argv[2]), header=True, auto_detect=False).to_parquet("rows.parquet")
"""


def select(rows: int, first: int = 0) -> str:
    values = ", ".join(f"({sql})::{kind} as {name}" for name, (kind, sql) in COLUMNS.items())
    return f"select {values} from range({first}, {first + rows}) numbers(i)"


def write_project(folder: Path, **keys: object) -> None:
    """A project with the one dataset `shop.orders`."""
    columns = [{"name": name, "type": kind} for name, kind in TYPES.items()]
    (folder / "datasets").mkdir()
    (folder / "amorphic.yaml").touch()
    definition = {"name": "orders", "domain": "shop", "file_type": "csv", "columns": columns, **keys}
    (folder / "datasets/orders.yaml").write_text(yaml.safe_dump(definition))


def lake_digest(project: Path) -> object:
    query = [*AMORPHIC, "query", f"{DIGEST} shop.orders", "--format", "json"]
    return tuple(json.loads(subprocess.check_output(query, cwd=project))[0].values())


def answering(
    name: str, command: Sequence[str | Path], digest: object, prepare: Callable[[Path], object] = lambda _: None
) -> Side:
    """A side whose command prints the digest, as `query --format json` does."""

    def printed(folder: Path) -> object:
        return tuple(json.loads((folder / "answer").read_text())[0].values())

    return Side(name, ["sh", "-c", 'exec "$@" > answer', "sh", *command], printed, digest, prepare)


def parquet_digest(folder: Path) -> object:
    return duckdb.execute(f"{DIGEST} read_parquet(?)", [f"{folder}/**/*.parquet"]).fetchall()[0]


@dataclass(frozen=True)
class CsvFiles:
    folder: Path
    digest: object

    @classmethod
    def write(cls, folder: Path, files: int, rows_each: int) -> "CsvFiles":
        folder.mkdir(exist_ok=True)
        for number in range(files):
            duckdb.sql(select(rows_each, number * rows_each)).to_csv(str(folder / f"{number:05}.csv"))
        return cls(folder, duckdb.sql(f"{DIGEST} ({select(files * rows_each)})").fetchall()[0])

    def amorphic(self, name: str = "amorphic") -> Side:
        return Side(name, [*AMORPHIC, "upload", "shop.orders", self.folder], lake_digest, self.digest, write_project)

    def dlt(self, name: str = "dlt", reader: str = "own") -> Side:
        command = [sys.executable, "-P", Path(__file__).with_name("dlt_csv.py"), self.folder, json.dumps(TYPES), reader]
        return Side(name, command, lambda folder: parquet_digest(folder / "out"), self.digest)

    def floor(self) -> Side:
        command = [sys.executable, "-c", _FLOOR, self.folder / "*.csv", json.dumps(TYPES)]
        return Side("DuckDB, unchecked", command, parquet_digest, self.digest)
