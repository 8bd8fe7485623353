"""Stores of health data. Files are checked and tabulated here on every backend; a remote store also gets a copy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Protocol, TypedDict

from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.spec.health import HealthStore

Row = dict[str, Any]


class PassedOver(Exception):
    """The file belongs with the data and holds none, as an index does."""


@dataclass(frozen=True)
class Incoming:
    path: Path
    name: str
    uploaded_at: datetime
    partition: Mapping[str, str]
    encoding: str = "utf-8"  # these two are its dataset's, for a file that does not say
    timezone: str | None = None


@dataclass(frozen=True)
class Parcel:
    """What is imported or refused as a whole: one file, or a pair of FASTQ files."""

    key: str  # hex digits that name it to the store, as a file's name may name a patient
    files: tuple[Incoming, ...]
    rows: Callable[[], Iterator[Row]]  # as in the store's table, less any that a newer record has overtaken


class Receipt(TypedDict, total=False):
    job: str
    remote_id: str  # of the read set or image set
    error: str  # holds no value from the file
    blame: Literal["file", "service", "setup"]
    report: Any  # the store's own words, which may


class HealthStores(Protocol):
    engine: str
    is_remote: bool

    def submit(self, store: HealthStore, parcels: Sequence[Parcel], call: ServiceCall) -> dict[str, Receipt]:
        """Imports the parcels in one job, and gives a receipt for each by its key.

        After an error or a kill it is called again with the same `call`, and with those of the parcels that are left.
        """
