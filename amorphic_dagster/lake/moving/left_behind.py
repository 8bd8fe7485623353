"""Keeps a project that names a new ledger from starting afresh beside its old one."""

from pathlib import Path

import sqlalchemy as sa

from amorphic_dagster.errors import SetupError
from amorphic_dagster.lake.ledger import move_mark
from amorphic_dagster.lake.ledger.database import ledger_errors, open_engine, revision_of
from amorphic_dagster.lake.ledger.schema import head


def refuse_unmoved(file: Path) -> None:
    if not file.exists():
        return
    engine = open_engine(sa.URL.create("sqlite", database=str(file)))
    try:
        with ledger_errors(), engine.connect() as connection:
            if not revision_of(connection) or not connection.scalar(sa.select(head.c.seq)):
                return
            if (mark := move_mark.read(connection)) and mark.stage == "done":
                return
    finally:
        engine.dispose()
    raise SetupError(
        f"`ledger` names a server, and {file} has files and progress that have not been moved there. "
        "Run `amorphic move`, or rename that file to do without them"
    )
