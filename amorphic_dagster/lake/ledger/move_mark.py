"""The mark that closes a local ledger from the moment that its lake starts to move."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

import sqlalchemy as sa

from amorphic_dagster.errors import SetupError
from amorphic_dagster.lake.ledger.schema import positions

KEY = "moved to"
_READ = sa.select(positions.c.value).filter_by(key=KEY)


@dataclass(frozen=True)
class Mark:
    ledger: str  # without its login
    storage: str
    # From `committing` on, the new ledger may be in use, so there is no way back.
    stage: Literal["copying", "committing", "done"]


def read(connection: sa.Connection) -> Mark | None:
    text = connection.scalar(_READ)
    return Mark(**json.loads(text)) if text else None


def write(connection: sa.Connection, mark: Mark | None) -> None:
    connection.execute(positions.delete().filter_by(key=KEY))
    if mark:
        connection.execute(positions.insert(), {"key": KEY, "value": json.dumps(asdict(mark))})


def refuse_if_set(connection: sa.Connection) -> None:
    if mark := read(connection):
        where = f"`ledger: {mark.ledger}` and `storage: {mark.storage}`"
        if mark.stage == "done":
            raise SetupError(f"this lake has moved; set {where} in amorphic.yaml, and restart what is running")
        way_back = ", or stay here with `amorphic move --cancel`" if mark.stage == "copying" else ""
        raise SetupError(f"this lake is being moved to {where}; finish with `amorphic move`{way_back}")
