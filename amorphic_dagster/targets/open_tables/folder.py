"""An open table's own objects, which lie in folders among its dataset's Parquet files."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.storage import S3, storage_errors
from amorphic_dagster.lake.upkeep import open_table_holds as holds
from amorphic_dagster.lake.upkeep.expiry import READERS_GRACE
from amorphic_dagster.spec.dataset import Dataset

FILE_LIST = "manifest"


class Folder:
    def __init__(self, lake: Lake, location: str) -> None:
        self.lake, self.location = lake, location
        self.address = lake.storage.address(location)
        self._used: set[str] = set()

    @cached_property
    def found(self) -> set[str]:
        """The names that were there when first asked."""
        listings = (self.lake.storage.listing(f"{self.location}/{name}") for name in holds.OPEN_FOLDERS)
        return {location.removeprefix(f"{self.location}/") for listing in listings for location, _ in listing}

    def read(self, name: str) -> bytes:
        return self.lake.storage.read(f"{self.location}/{name}")

    def use(self, name: str) -> str:
        """Keep an object from being tidied away. Returns its address."""
        self._used.add(name)
        return f"{self.address}/{name}"

    def put(self, source: Path, name: str) -> str:
        """The object appears whole or not at all, and only after all that was put before it."""
        storage, location = self.lake.storage, f"{self.location}/{name}"
        if location.startswith(S3):
            storage.put(source, location)
            return self.use(name)
        unfinished = f"{location.rpartition('/')[0]}/{self.lake.new_id()}.part"
        storage.put(source, unfinished)
        storage.sync()
        with storage_errors(f"write {location}"):
            os.replace(storage.address(unfinished), storage.address(location))
        return self.use(name)

    def write(self, name: str, text: str) -> str:
        with self.lake.scratch() as scratch:
            (scratch / "text").write_text(text, encoding="utf-8")
            return self.put(scratch / "text", name)

    def tidy(self, at_once: bool, also_ours: Collection[str] = ()) -> None:
        """Remove our objects that are no longer used, once the queries that may have started on them have had time."""
        kind, now = f"open tables: unused in {self.location}", time.time()
        unused = {name for name in self.found - self._used if self.lake.id in name or name in also_ours}
        with self.lake.ledger.read() as connection:
            since = {name: float(stamp) for stamp, names in holds.held(connection, kind).items() for name in names}
        due = {name for name in unused if at_once or since.get(name, now) < now - READERS_GRACE.total_seconds()}
        remove(self.lake, [f"{self.location}/{name}" for name in sorted(due)])
        with self.lake.ledger.write() as connection:
            holds.release(connection, kind, since.keys() - (unused - due))
            holds.hold(connection, kind, dict.fromkeys(unused - due - since.keys(), str(now)))


def folder_of(lake: Lake, dataset: Dataset) -> Folder:
    return Folder(lake, lake.new_table_location(dataset).rpartition("/")[0])


def remove(lake: Lake, locations: Collection[str]) -> None:
    """Unlike `Storage.discard` this tells of a failure, as the objects may hold rows that were deleted for good."""
    for location in locations:
        with storage_errors(f"remove {location}"), suppress(FileNotFoundError):
            filesystem, path = lake.storage.resolve(location)
            if path.endswith(f"/{FILE_LIST}"):  # on S3, its emptied folder would stay as an object
                filesystem.delete_dir(path.rpartition("/")[0])
            else:
                filesystem.delete_file(path)
