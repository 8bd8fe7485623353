"""The steps of a move. Each can be repeated after a kill, and the new ledger appears in one transaction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from amorphic_dagster.errors import TransientError, UsageError
from amorphic_dagster.lake.ledger import leases, move_mark
from amorphic_dagster.lake.ledger.database import bring_up_to_date, ledger_errors, open_engine
from amorphic_dagster.lake.ledger.move_mark import Mark
from amorphic_dagster.lake.ledger.schema import head
from amorphic_dagster.lake.moving.objects import Relocation, copy_all
from amorphic_dagster.lake.moving.rows import copy_rows, objects_of
from amorphic_dagster.lake.storage import S3, Storage
from amorphic_dagster.spec.cross_checks.machines import is_shared
from amorphic_dagster.spec.project import Project


@dataclass(frozen=True)
class Moved:
    objects: int
    size: int
    rows: int


def move(project: Project, on_object: Callable[[], None] = lambda: None) -> Moved | None:
    """From lake/ledger.db to where the settings point. None if that was done before."""
    _require_destination(project)
    assert project.settings.ledger
    storage = Storage(project.root, project.settings.storage)
    with _old_ledger(project) as source, _connected(project.settings.ledger.get_secret_value()) as target:
        url = target.engine.url
        mark = Mark(
            str(sa.URL.create("postgresql", None, None, url.host, url.port, url.database)), storage.root, "copying"
        )
        earlier, ledger_id = move_mark.read(source), source.execute(sa.select(head.c.ledger_id)).scalar_one()
        source.commit()
        # A ledger of this id that we never committed came from another copy of the folder, and may lack our files.
        if _has_arrived(target, ledger_id if earlier and earlier.stage != "copying" else None):
            _set(source, replace(mark, stage="done"))
            return None
        target.rollback()
        if earlier and earlier.stage != "copying":
            if earlier != replace(mark, stage="committing"):
                raise UsageError(
                    f"this lake has moved to {earlier.ledger} and {earlier.storage}, and what is here may be out of "
                    "date; name those in amorphic.yaml"
                )
            mark = earlier
        _try_writing(project, storage, ledger_id)
        _set(source, mark, unless_busy=earlier is None)

        relocation = Relocation(project, storage)
        objects, size = copy_all(storage, objects_of(source, relocation), on_object)
        _has_arrived(target, None)
        rows = copy_rows(source, target, relocation)
        _set(source, replace(mark, stage="committing"))
        target.commit()
        _set(source, replace(mark, stage="done"))
        return Moved(objects, size, rows)


def cancel(project: Project) -> None:
    with _old_ledger(project) as source:
        if (mark := move_mark.read(source)) is None:
            raise UsageError("no move has been started")
        if mark.stage != "copying":
            raise UsageError(f"it is too late, as {mark.ledger} may be in use; `amorphic move` makes sure of the rest")
        _set(source, None)


def _require_destination(project: Project) -> None:
    if not is_shared(project.settings):
        raise UsageError("first set `ledger: postgresql://...` and `storage: s3://...` in amorphic.yaml")
    for dataset in project.datasets.values():
        if dataset.storage and not dataset.storage.startswith(S3):
            raise UsageError(f"{dataset.ref} has a folder as its own `storage`; take that out, or name a place on S3")


def _has_arrived(target: sa.Connection, ledger_id: str | None) -> bool:
    """Leaves the target with its tables and locked, in a transaction. Refuses one that another lake has used."""
    bring_up_to_date(target)
    found = target.execute(sa.select(head).with_for_update()).one()
    if found.ledger_id != ledger_id and found.seq:
        raise UsageError(
            "`ledger` holds another lake, or another copy of this one, and two cannot be merged; name an empty database"
        )
    return bool(found.ledger_id == ledger_id)


def _try_writing(project: Project, storage: Storage, ledger_id: str) -> None:
    """So that a misspelt bucket does not close the lake."""
    trial = storage.location(f"manifests/{ledger_id}.move")
    storage.upload(str(_lock_file(project)), trial)
    storage.read(trial)
    storage.discard(trial)


def _set(source: sa.Connection, mark: Mark | None, unless_busy: bool = False) -> None:
    source.commit()
    source.exec_driver_sql("BEGIN IMMEDIATE")
    if unless_busy and leases.is_held(source, "", prefix=True):
        raise TransientError("a run or a load is going; let it end, stop `amorphic dev`, and move then")
    move_mark.write(source, mark)
    source.commit()


def _lock_file(project: Project) -> Path:
    return project.home / ".moving"


@contextmanager
def _old_ledger(project: Project) -> Iterator[sa.Connection]:
    if not (file := project.home / "ledger.db").exists():
        raise UsageError(f"there is no {file}, so there is nothing to move")
    try:
        with FileLock(_lock_file(project), timeout=0), _connected(sa.URL.create("sqlite", database=str(file))) as old:
            bring_up_to_date(old)
            yield old
    except Timeout:
        raise TransientError("another `amorphic move` is at work") from None


@contextmanager
def _connected(url: str | sa.URL) -> Iterator[sa.Connection]:
    engine = open_engine(url)
    try:
        with ledger_errors(), engine.connect() as connection:
            yield connection
    finally:
        engine.dispose()
