"""From a file's arrival to the start of its run under `amorphic dev`: 5 files each way, with default settings."""

import json
import subprocess
from functools import partial
from pathlib import Path

from benchmarks.harness import AMORPHIC, Side, TimeLimit
from benchmarks.projects import program, table, write_files

TARGETS = [TimeLimit("dev: from a landing zone", 10), TimeLimit("dev: from the end of an upload", 10)]
_JOB = {"name": "copy", "type": "sql", "script": "copy.sql", "reads": ["d.a"], "writes": ["d.b"]}
_FILES = {
    "datasets/all.yaml": [table("a"), table("b")],
    "jobs/copy.yaml": _JOB | {"write_mode": "append"},
    "jobs/copy.sql": "select max(id) as id from d.a",
    "schedules/arrivals.yaml": {"name": "arrivals", "run": "copy", "on_new_files": ["d.a"]},
    "lake/landing/d/a/1.csv": "id\n1\n",
}


def _seen_by_runs(project: Path) -> list[int]:
    query = [*AMORPHIC, "query", "from d.b order by id", "--format", "json"]
    return [row["id"] for row in json.loads(subprocess.check_output(query, cwd=project))]


def sides(data: Path, scale: float) -> list[Side]:
    each_way = max(1, round(5 * scale))
    expected = list(range(1, 2 * each_way + 2))
    return [Side("dev", program("arrivals", each_way), _seen_by_runs, expected, partial(write_files, files=_FILES))]
