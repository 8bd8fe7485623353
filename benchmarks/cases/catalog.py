"""A profile and a materialization's metadata for 1M rows of 10 columns, and a search of 2,000 datasets."""

import subprocess
from pathlib import Path

from benchmarks.harness import AMORPHIC, Side
from benchmarks.orders import TYPES, CsvFiles
from benchmarks.projects import program, table, write_files

TARGETS = []
COLUMNS = [{"name": name, "type": kind} for name, kind in TYPES.items()]


def sides(data: Path, scale: float) -> list[Side]:
    rows, count = max(1, round(1_000_000 * scale)), max(1, round(2000 * scale))
    datasets = [table(f"t{n}", columns=COLUMNS, description=f"Invoices of shop {n}") for n in range(count)]
    write_files(data, {"datasets/all.yaml": datasets})
    files = CsvFiles.write(data / "rows", 1, rows)
    subprocess.run([*AMORPHIC, "upload", "d.t0", files.folder], cwd=data, check=True, capture_output=True)
    expected = f"{rows} {rows} True"
    return [Side("catalog", program("catalog", data), lambda folder: (folder / "found").read_text(), expected)]
