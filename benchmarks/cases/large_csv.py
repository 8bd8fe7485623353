"""One CSV of 20M rows, against one of 2M."""

from pathlib import Path

from benchmarks.harness import MemoryLimit, Ratio, Side
from benchmarks.orders import CsvFiles

TARGETS = [Ratio("ten times the rows", "amorphic", 11), MemoryLimit("ten times the rows", 1000)]


def sides(data: Path, scale: float) -> list[Side]:
    rows = round(2_000_000 * scale)
    return [
        CsvFiles.write(data / "usual", 1, rows).amorphic(),
        CsvFiles.write(data / "large", 1, 10 * rows).amorphic("ten times the rows"),
    ]
