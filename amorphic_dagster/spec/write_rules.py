"""What a write does to what its target already holds."""

from enum import Enum

from amorphic_dagster.errors import UsageError
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.job import WriteMode


class Reading(Enum):
    NOTHING = "reads no dataset"
    NEW = "sees only new input"
    ALL = "reads all of its input on every run"


class Effect(Enum):
    ADD = "add"
    REPLACE_OWN = "replace the writer's earlier output"
    REPLACE_ALL = "replace all that the dataset holds"


def write_effect(writer: str, reading: Reading, write_mode: WriteMode | None, target: Dataset) -> Effect:
    """Refuses every combination that would count rows twice or drop them on a guess."""
    if reading is Reading.NEW:
        if target.update == "reload":
            raise UsageError(
                f"{writer} {reading.value}, so the reload dataset {target.ref} would keep only its last increment; "
                "give the target `update: append`, or read all of the input"
            )
        if write_mode == "overwrite":
            raise UsageError(
                f"{writer} {reading.value}, so `write_mode: overwrite` would keep only its last increment; "
                "remove `write_mode`, or read all of the input"
            )
        return Effect.ADD
    if target.update == "reload":
        if write_mode == "append":
            raise UsageError(
                f"{writer} has `write_mode: append`, but every write to the reload dataset {target.ref} replaces it; "
                "remove `write_mode`, or give the target `update: append`"
            )
        return Effect.REPLACE_ALL
    if write_mode is None and reading is Reading.ALL and target.update == "append":
        raise UsageError(
            f"{writer} {reading.value} and writes to the append dataset {target.ref}; set `write_mode: overwrite` "
            "to replace its own earlier output, or `write_mode: append` to keep every run's"
        )
    return Effect.REPLACE_OWN if write_mode == "overwrite" else Effect.ADD
