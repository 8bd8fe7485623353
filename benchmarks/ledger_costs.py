"""What one file costs a ledger on PostgreSQL: `python -m benchmarks.ledger_costs [FILES]`."""

import statistics
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.database import Ledger
from amorphic_dagster.spec.loader import load_project
from amorphic_dagster_tests.database_servers import Database, Postgres
from amorphic_dagster_tests.workspace import Workspace

SINGLE_UPLOADS = 30


class DurablePostgres(Postgres):
    def command(self) -> list[str]:
        return [word for word in super().command() if word != "-F"]


@contextmanager
def timing_writes() -> Iterator[list[float]]:
    spans, write = [], Ledger.write

    @contextmanager
    def timed(ledger: Ledger) -> Iterator[sa.Connection]:
        started = time.perf_counter()
        with write(ledger) as connection:
            yield connection
        spans.append(time.perf_counter() - started)

    Ledger.write = timed
    try:
        yield spans
    finally:
        Ledger.write = write


def size(database: Database) -> int:
    return database("vacuum analyze", "select pg_database_size(current_database())")[0][0]


def measure(project: Workspace, database: Database, count: int) -> None:
    for name in ("t", "copy"):
        project.dataset(f"d.{name}", {"id": "integer"})
    project.python_job(
        "copy",
        "job.files('d.t', new_only=True); job.write('d.copy', pd.DataFrame({'id': [1]}))",
        reads=["d.t"],
        writes=["d.copy"],
    )
    longest = []
    for number in range(SINGLE_UPLOADS):
        with timing_writes() as spans:
            project.upload("d.t", f"single-{number}.csv", "id\n1\n")
        longest.append(max(spans))
    print(f"a commit of one file: {statistics.median(longest) * 1e3:.0f} ms")

    for number in range(count):
        project.write(f"in/orders-{number:09}.csv", f"id\n{number}\n")
    empty, objects = size(database), len(project.objects("data") + project.objects("tables"))
    with timing_writes() as spans:
        project("upload", "d.t", project.root / "in")
    loaded = size(database)
    print(f"commit time for each file of a large upload: {sum(spans) / count * 1e3:.2f} ms")
    print(f"ledger for each file: {(loaded - empty) / count:,.0f} bytes")
    print(f"objects for each file: {(len(project.objects('data') + project.objects('tables')) - objects) / count:.1f}")
    project.run("copy")
    print(f"ledger for each file and consumer: {(size(database) - loaded) / count:,.0f} bytes")

    with Lake(load_project(project.root)) as lake, lake.ledger.read() as connection:
        for name, ask in {"listing live versions": files.live, "totals": files.totals}.items():
            spans = []
            for _ in range(5):
                started = time.perf_counter()
                ask(connection, "d.t")
                spans.append(time.perf_counter() - started)
            print(f"{name}, for each file: {statistics.median(spans) / count * 1e6:.1f} us")
        tracemalloc.start()
        files.live(connection, "d.t")
        print(f"memory of that listing, for each file: {tracemalloc.get_traced_memory()[1] / count:,.0f} bytes")


if __name__ == "__main__":
    with DurablePostgres() as server, tempfile.TemporaryDirectory() as folder:
        ledger = server.new_database()
        measure(Workspace(Path(folder), ledger=ledger.url), ledger, int(sys.argv[1]) if sys.argv[1:] else 20_000)
