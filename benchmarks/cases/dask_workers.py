"""A per-file node on 320 files, with a service that takes a second, on one Dask worker and on two."""

import atexit
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from amorphic_dagster_tests.cluster.servers import Dask, Translator
from benchmarks.harness import AMORPHIC, Ratio, Side
from benchmarks.notes import Notes, translations

TARGETS = [Ratio("two workers", "one worker", 0.58)]  # a half, but for the start of the run
_NO_ACCOUNT = {"AWS_ACCESS_KEY_ID": "none", "AWS_SECRET_ACCESS_KEY": "none", "AWS_DEFAULT_REGION": "us-east-1"}


def sides(data: Path, scale: float) -> list[Side]:
    notes, servers = Notes.write(data, max(1, round(320 * scale))), ExitStack()
    atexit.register(servers.close)  # if a side fails

    def start(workers: int, project: Path) -> None:
        translator = servers.enter_context(Translator(seconds=1))
        dask = servers.enter_context(Dask(Path(servers.enter_context(tempfile.TemporaryDirectory()))))
        notes.upload(project, services={"translate": "aws"}, cluster={"address": dask.address})
        dask.add_workers(workers, project, **translator.variables, **_NO_ACCOUNT)

    def finish(project: Path) -> object:
        servers.close()
        return translations(project)

    return [
        Side(name, [*AMORPHIC, "run", "translate"], finish, notes.translated, partial(start, workers))
        for name, workers in (("one worker", 1), ("two workers", 2))
    ]
