"""A chain of 10 trivial nodes, in a project that has run before."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from benchmarks.harness import AMORPHIC, ENVIRONMENT, Ratio, Side
from benchmarks.projects import chain, program, write_files

TARGETS = [Ratio("nodes that do nothing", "bare Dagster", 1.5), Ratio("nodes that write a mail", "bare Dagster", 1.5)]
MAIL = {"type": "email", "to": ["a@example.com"], "subject": "Done", "body": "Done."}


def _successes(project: Path) -> int:
    with closing(sqlite3.connect(project / "lake/ledger.db")) as ledger:
        return ledger.execute("select count(*) from outcomes where status = 'success'").fetchone()[0]


def _ours(name: str, node: dict[str, object], length: int) -> Side:
    command = [*AMORPHIC, "run", "chain"]

    def prepare(project: Path) -> None:
        write_files(project, {"workflows/chain.yaml": chain("chain", [node] * length)})
        subprocess.run(command, cwd=project, check=True, capture_output=True)

    return Side(name, command, _successes, 2 * length, prepare)


def sides(data: Path, scale: float) -> list[Side]:
    length = max(1, round(10 * scale))
    bare = program("bare_chain", length)
    return [
        _ours("nodes that do nothing", {"type": "start_node"}, length),
        _ours("nodes that write a mail", MAIL, length),
        Side(
            "bare Dagster",
            bare,
            lambda folder: int((folder / "steps").read_text()),
            length,
            lambda folder: subprocess.run(bare, cwd=folder, env=ENVIRONMENT, check=True, capture_output=True),
        ),
    ]
