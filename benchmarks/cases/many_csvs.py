"""2,000 CSV files of 50 rows, into a new project."""

from pathlib import Path

from benchmarks.harness import Ratio, Side
from benchmarks.orders import CsvFiles

TARGETS = [Ratio("amorphic", "dlt", 0.5)]


def sides(data: Path, scale: float) -> list[Side]:
    files = CsvFiles.write(data, max(1, round(2000 * scale)), 50)
    return [files.amorphic(), files.dlt(), files.dlt("dlt, fed by pyarrow", "pyarrow"), files.floor()]
