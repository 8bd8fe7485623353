"""A query over 10,000 uploaded files of 50 rows, and over one file of the same rows."""

import subprocess
from pathlib import Path

from benchmarks.harness import AMORPHIC, Ratio, Side
from benchmarks.orders import DIGEST, CsvFiles, answering, write_project

TARGETS = [Ratio("many files", "one file", 2)]


def _side(name: str, files: CsvFiles) -> Side:
    project = files.folder.with_suffix(".project")
    project.mkdir()
    write_project(project)
    subprocess.run([*AMORPHIC, "upload", "shop.orders", files.folder], cwd=project, check=True, capture_output=True)
    query = [*AMORPHIC, "--project", project, "query", f"{DIGEST} shop.orders", "--format", "json"]
    return answering(name, query, files.digest)


def sides(data: Path, scale: float) -> list[Side]:
    count = max(1, round(10_000 * scale))
    return [
        _side("many files", CsvFiles.write(data / "many", count, 50)),
        _side("one file", CsvFiles.write(data / "one", 1, count * 50)),
    ]
