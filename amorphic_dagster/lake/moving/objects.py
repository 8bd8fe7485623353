"""Where each object on this machine goes, and its verified copy."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from amorphic_dagster.errors import TerminalError, TransientError, counted, listed
from amorphic_dagster.lake.ledger import schema
from amorphic_dagster.lake.ledger.database import in_chunks
from amorphic_dagster.lake.storage import S3, Storage
from amorphic_dagster.spec.project import Project

COPIES_AT_ONCE = 8
# The ledger does not know the root that an object was stored under, so its key is told by its form.
_KEY = re.compile(r"(?:^|/)((?:data/[^/]+/[^/]+/upload_date=\d+|tables/[^/]+/[^/]+(?:/[^/]+)?|results)/[^/]+)$")
_MANIFEST = re.compile(r"/.*/(manifests/[0-9a-f]{32}\.json)")


@dataclass(frozen=True)
class Copy:
    source: str
    target: str
    file: str | None = None  # the file that it belongs to, which cannot do without it
    sha256: str | None = None


@dataclass(frozen=True)
class Relocation:
    project: Project
    storage: Storage

    def of_row(self, table: sa.Table, row: dict[str, Any]) -> tuple[dict[str, Any], list[Copy]]:
        """The row as the new ledger must have it, and the copies that it then refers to."""
        copies: list[Copy] = []
        if table is schema.outcomes:
            return {name: self._with_manifests(value, copies) for name, value in row.items()}, copies
        moved = dict(row)
        for name in (name for name in row if name.endswith("location")):
            if row[name] and not row[name].startswith(S3) and not row.get("purged"):
                moved[name] = self._target(row[name], row.get("dataset"))
                file = f"{row['name']} of {row['dataset']}" if table is schema.versions else None
                copies.append(
                    Copy(row[name], moved[name], file, row["sha256"] if file and name == "location" else None)
                )
        return moved, copies

    def _target(self, location: str, dataset: str | None) -> str:
        if not (key := _KEY.search(location)):
            raise TerminalError(f"{location} is not a place where the lake keeps objects, so it cannot be moved")
        defined = self.project.datasets.get(dataset or "")
        return self.storage.location(key[1], defined.storage if defined else None)

    def _with_manifests(self, value: Any, copies: list[Copy]) -> Any:
        """A run's properties name manifests, which a resumed run may read."""
        if isinstance(value, dict):
            return {name: self._with_manifests(inner, copies) for name, inner in value.items()}
        if isinstance(value, str) and (key := _MANIFEST.fullmatch(value)):
            copies.append(Copy(value, self.storage.location(key[1])))
            return copies[-1].target
        return value


def copy_all(storage: Storage, copies: Iterable[Copy], on_object: Callable[[], None]) -> tuple[int, int]:
    """Returns the number of objects, and their bytes. One that is there already is read and not sent again."""
    count = size = 0
    damaged = []
    for copy, copied in _copied(storage, copies):
        on_object()
        if copied is not None:
            count, size = count + 1, size + copied
        elif copy.file:
            damaged.append(f"{copy.file} ({copy.source})")
    if damaged:
        raise TerminalError(
            f"nothing was moved, because of {counted(len(damaged), 'missing or altered object')}: {listed(damaged)}. "
            "Run `amorphic move --cancel`, take `ledger` and `storage` out again, and see `amorphic repair --deep`"
        )
    return count, size


def _copied(storage: Storage, copies: Iterable[Copy]) -> Iterator[tuple[Copy, int | None]]:
    with ThreadPoolExecutor(COPIES_AT_ONCE) as threads:
        for chunk in in_chunks(copies, 32 * COPIES_AT_ONCE):
            yield from zip(chunk, threads.map(lambda copy: _copy(storage, copy), chunk), strict=True)


def _copy(storage: Storage, copy: Copy) -> int | None:
    """The size, or None if the source is not what the ledger says."""
    if (size := storage.size(copy.source)) is None:
        return None
    digest = storage.sha256(copy.source)
    if copy.sha256 not in (None, digest):
        return None
    if storage.size(copy.target) != size or storage.sha256(copy.target) != digest:
        storage.upload(copy.source, copy.target)
        if storage.sha256(copy.target) != digest:
            raise TransientError(f"{copy.target} came back with other bytes than were sent; run `amorphic move` again")
    return size
