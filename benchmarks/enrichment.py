"""Enrichment against a loopback server with 200 ms of latency, 64 calls at once.

python -m benchmarks.enrichment speed [ROWS]    rows a second, of an ideal 320
python -m benchmarks.enrichment kills [ROWS]    three kills; every row once, and the calls repaid
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from amorphic_dagster_tests.model_server import ModelServer
from amorphic_dagster_tests.workspace import Workspace

LATENCY, AT_ONCE = 0.2, 64


def prepare(root: Path, server: ModelServer, rows: int) -> Workspace:
    project = Workspace(root)
    project.settings(llm=server.settings(retry_seconds=60))
    project.dataset("help.tickets", {"id": "bigint", "text": "varchar"})
    project.dataset("help.labelled", {"id": "bigint", "text": "varchar", "label": "varchar", "score": "integer"})
    node = {"name": "label", "type": "llm", "execution_mode": "enrichment", "per_record_prompt": "Label the ticket."}
    project.workflow("enrich", node | {"source": "help.tickets", "target": "help.labelled", "concurrency": AT_ONCE})
    project.upload("help.tickets", "t.csv", "id,text\n" + "".join(f"{n},Order {n} came late\n" for n in range(rows)))
    server.latency = LATENCY
    return project


def answer(asked) -> dict:
    return {"label": f"late {asked.row['id']}", "score": asked.row["id"] % 5}


def start(project: Workspace) -> subprocess.Popen:
    return subprocess.Popen(project.command("run", "enrich"), start_new_session=True)


def speed(project: Workspace, server: ModelServer, rows: int) -> None:
    first: list[float] = []

    def timed(asked) -> dict:
        if not first:
            first.append(time.time() - LATENCY)
        return answer(asked)

    server.answer = timed
    began = time.time()
    _, _, usage = os.wait4(start(project).pid, 0)
    whole = time.time() - began
    working = max(Path(file["location"]).stat().st_mtime for file in project.files("help.labelled")) - first[0]
    ideal = AT_ONCE / LATENCY
    for span, seconds in (("first call to last output", working), ("whole command", whole)):
        print(f"{span}: {seconds:.1f} s, {rows / seconds:.0f} rows a second, {rows / seconds / ideal:.0%} of the ideal")
    print(
        f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {usage.ru_maxrss / 1024:.0f} MB, load {os.getloadavg()[0]:.1f}"
    )


def kills(project: Workspace, server: ModelServer, rows: int) -> None:
    marks, lock = [rows * 23 // 100, rows * 51 // 100, rows * 77 // 100], threading.Lock()

    def killing(asked) -> dict:
        with lock:
            if marks and len(server.requests) >= marks[0]:
                marks.pop(0)
                os.killpg(running.pid, signal.SIGKILL)
        return answer(asked)

    server.answer = killing
    for ending in (-signal.SIGKILL, -signal.SIGKILL, -signal.SIGKILL, 0):
        running = start(project)
        assert running.wait() == ending
    print(f"{len(server.requests) - rows} calls repaid, of at most {3 * AT_ONCE} in flight")
    assert len(server.requests) - rows <= 3 * AT_ONCE


if __name__ == "__main__":
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 20_000
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        workspace = prepare(Path(folder), model, count)
        {"speed": speed, "kills": kills}[sys.argv[1]](workspace, model, count)
        totals = workspace.rows(
            "select count(*), count(distinct id), count_if(label = 'late ' || id) from help.labelled"
        )
        assert [tuple(map(int, row)) for row in totals] == [(count, count, count)], totals
        print(f"{count:,} rows, each once and with its own answer")
