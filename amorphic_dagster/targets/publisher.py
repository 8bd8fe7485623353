"""What a destination must provide to be kept up with the ledger."""

from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from amorphic_dagster.errors import TransientError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.leases import Lease
from amorphic_dagster.spec.dataset import Dataset


class Unreachable(TransientError):
    """The destination could not be connected to, so the message can quote no row."""


@dataclass(frozen=True)
class Publisher:
    """One dataset's way to one destination. Making one must be cheap and offline."""

    destination: str  # as messages name it, such as "the warehouse"
    # Makes the destination equal to the ledger from whatever state it is in, or raises an `AmorphicError`.
    publish: Callable[[Lake, Dataset, Lease], object]
    settings: object = None  # all that shapes the result besides the rows; a change puts the dataset behind
    # Whether the destination still holds what it was given. Asked now and then, so it must be quick.
    is_intact: Callable[[Lake, Dataset], bool] = lambda lake, dataset: True
    # Whether the ledger holds work for the destination that is no change of rows.
    is_owed: Callable[[sa.Connection, Dataset], bool] = lambda connection, dataset: False
    # Where it is for this process, without secrets, if a Dagster resource or the environment can say otherwise.
    address: Callable[[Lake], str] = lambda lake: ""


def note_key(dataset: str, destination: str) -> str:
    """Of the ledger's note on how far a dataset has got. Without the note, it is behind."""
    return f"publish {dataset} to {destination}"
