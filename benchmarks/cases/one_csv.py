"""One CSV of 2M rows and 10 mixed columns, into a new project."""

from pathlib import Path

from benchmarks.harness import Ratio, Side
from benchmarks.orders import CsvFiles

TARGETS = [Ratio("amorphic", "dlt", 0.85), Ratio("amorphic", "DuckDB, unchecked", 2.1)]


def sides(data: Path, scale: float) -> list[Side]:
    files = CsvFiles.write(data, 1, round(2_000_000 * scale))
    return [files.amorphic(), files.dlt(), files.dlt("dlt, fed by pyarrow", "pyarrow"), files.floor()]
