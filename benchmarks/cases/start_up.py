"""`--help`, an upload of 50 rows and a query of them, against importing the libraries that each needs."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import AMORPHIC, Ratio, Side
from benchmarks.orders import DIGEST, CsvFiles, lake_digest, write_project

_LAKE = "typer, yaml, sqlalchemy.dialects.sqlite, pyarrow.parquet, pyarrow.compute"
LIBRARIES = {
    "--help": "import typer",
    "upload": f"import {_LAKE}, pyarrow.csv; from pydantic import BaseModel",
    "query": f"import {_LAKE}, pyarrow.dataset, duckdb; from pydantic import BaseModel",
}
TARGETS = [Ratio(command, f"libraries of {command}", 2) for command in LIBRARIES]


def _printing(name: str, arguments: list[str], words: str, prepare: Callable[[Path], None] = lambda _: None) -> Side:
    command = ["sh", "-c", 'exec "$@" > printed', "sh", *AMORPHIC, *arguments]
    return Side(name, command, lambda folder: words in (folder / "printed").read_text(), True, prepare)


def sides(data: Path, scale: float) -> list[Side]:
    files = CsvFiles.write(data, 1, 50)
    upload = [*AMORPHIC, "upload", "shop.orders", files.folder]

    def with_ledger(project: Path) -> None:
        write_project(project)
        lake_digest(project)

    def with_rows(project: Path) -> None:
        write_project(project)
        subprocess.run(upload, cwd=project, check=True, capture_output=True)

    return [
        _printing("--help", ["--help"], "upload"),
        Side("upload", upload, lake_digest, files.digest, with_ledger),
        _printing("query", ["query", f"{DIGEST} shop.orders"], files.digest[1], with_rows),
        *(
            Side(f"libraries of {command}", [sys.executable, "-c", imports], lambda _: None, None)
            for command, imports in LIBRARIES.items()
        ),
    ]
