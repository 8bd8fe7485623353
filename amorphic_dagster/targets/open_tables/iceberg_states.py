"""The numbered metadata files of an Iceberg table, and the hint that names the current one."""

import json
import re
from dataclasses import dataclass
from typing import Any

from amorphic_dagster.errors import SetupError
from amorphic_dagster.lake.upkeep.open_table_holds import METADATA
from amorphic_dagster.targets.open_tables.folder import Folder
from amorphic_dagster.targets.open_tables.form import OWNER

HINT = f"{METADATA}/version-hint.text"
_STATE = re.compile(rf"{METADATA}/v(\d+)\.metadata\.json")


@dataclass(frozen=True)
class State:
    number: int
    metadata: dict[str, Any]

    @property
    def owner(self) -> str | None:
        return self.metadata.get("properties", {}).get(OWNER)


def state_name(number: int) -> str:
    return f"{METADATA}/v{number}.metadata.json"


def state_names(folder: Folder) -> set[str]:
    return {name for name in folder.found if name == HINT or _STATE.fullmatch(name)}


def last_state(folder: Folder) -> State | None:
    """After a kill it may be ahead of the hint."""
    numbers = [int(found[1]) for name in folder.found if (found := _STATE.fullmatch(name))]
    if not numbers:
        return None
    try:
        return State(max(numbers), json.loads(folder.read(state_name(max(numbers)))))
    except ValueError:
        raise damaged(folder) from None


def damaged(folder: Folder) -> SetupError:
    return SetupError(f"{folder.address}/{METADATA} is damaged; remove that folder, and run `amorphic publish`")


def make_current(folder: Folder, state: State) -> str:
    """Returns the state's address."""
    if HINT not in folder.found or folder.read(HINT) != str(state.number).encode():
        folder.write(HINT, str(state.number))
    folder.use(HINT)
    return folder.use(state_name(state.number))
