"""Keeps what services answered, so that nothing is paid for twice."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.database import in_chunks, upsert
from amorphic_dagster.lake.ledger.schema import results
from amorphic_dagster.lake.storage import storage_errors


@dataclass(frozen=True)
class KeptResult:
    key: str
    sha256: str  # of the file that it is about
    location: str | None
    value: str | None = None  # a small result itself, as JSON, in place of a location


def find_results(connection: sa.Connection, keys: Iterable[str]) -> dict[str, KeptResult]:
    return {row["key"]: KeptResult(**row) for row in _rows(connection, keys, *results.c)}


def kept_keys(connection: sa.Connection, keys: Iterable[str]) -> set[str]:
    """Those that have a result, without reading any."""
    return {row["key"] for row in _rows(connection, keys, results.c.key)}


def _rows(connection: sa.Connection, keys: Iterable[str], *columns: sa.ColumnElement[Any]) -> Iterator[sa.RowMapping]:
    for chunk in in_chunks(keys):
        yield from connection.execute(sa.select(*columns).where(results.c.key.in_(chunk))).mappings()


def record_results(connection: sa.Connection, kept: Iterable[KeptResult]) -> None:
    upsert(connection, results, [vars(result) for result in kept])


def store_json(lake: Lake, folder: str, value: Any) -> str:
    """Store a value under a new name, and return its location."""
    location = lake.storage.location(f"{folder}/{lake.new_id()}.json")
    with lake.scratch() as scratch, storage_errors(f"write {location}"):
        (scratch / "value").write_text(json.dumps(value), encoding="utf-8")
        lake.storage.put(scratch / "value", location)
    return location


def load_json(lake: Lake, location: str) -> Any:
    return json.loads(lake.storage.read(location))


def load_result(lake: Lake, kept: KeptResult) -> Any:
    return load_json(lake, kept.location) if kept.location else json.loads(str(kept.value))
