"""Loading 1,000 datasets of 10 columns and 100 workflows of 3 nodes, each from a file of its own."""

from pathlib import Path

from benchmarks.harness import Ratio, Side
from benchmarks.orders import TYPES
from benchmarks.projects import chain, program, table, write_files

TARGETS = [Ratio("amorphic", "bare Dagster", 1.5)]
COLUMNS = [{"name": name, "type": kind} for name, kind in TYPES.items()]


def sides(data: Path, scale: float) -> list[Side]:
    workflows = max(1, round(100 * scale))
    datasets = 10 * workflows
    write_files(data, {f"datasets/t{n}.yaml": table(f"t{n}", columns=COLUMNS) for n in range(datasets)})
    for number in range(workflows):
        first = 10 * number
        nodes = [
            {"type": "copy_dataset", "source": f"d.t{n}", "target": f"d.t{n + 1}"} for n in range(first, first + 3)
        ]
        write_files(data, {f"workflows/w{number}.yaml": chain(f"w{number}", nodes)})

    def side(name: str, *arguments: object) -> Side:
        command = program("load_definitions", *arguments)
        return Side(name, command, lambda folder: (folder / "loaded").read_text(), f"{datasets} {3 * workflows}")

    return [
        side("amorphic", "project", data),
        side("bare Dagster", "bare", datasets, workflows),
        side("Dagster with checks and partitions", "equipped", datasets, workflows),
    ]
