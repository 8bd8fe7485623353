"""Rows as Parquet objects, and the manifest that lists them in the form that Redshift reads and writes."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSelector

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.storage import storage_errors

PART_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Part:
    location: str
    size: int
    rows: int


def store_parts(lake: Lake, batches: Iterable[pa.RecordBatch], folder: str, split: bool = True) -> list[Part]:
    parts: list[Part] = []
    waiting = iter(batches)
    with lake.scratch() as scratch:
        for first in waiting:
            path, rows = scratch / "part", 0
            with pq.ParquetWriter(path, first.schema) as writer:
                for batch in chain([first], waiting):
                    writer.write_batch(batch)
                    rows += len(batch)
                    if split and path.stat().st_size >= PART_BYTES:
                        break
            parts.append(Part(f"{folder}/part-{len(parts):05}.parquet", path.stat().st_size, rows))
            lake.storage.put(path, parts[-1].location)
    return parts


def store_manifest(lake: Lake, parts: list[Part], location: str, **meta: int) -> str:
    """The parts are durable first, and an earlier manifest is replaced in one step."""
    entries = [
        {
            "url": lake.storage.address(part.location),
            "mandatory": True,
            "meta": {"content_length": part.size} | ({"record_count": part.rows} if meta else {}),
        }
        for part in parts
    ]
    lake.storage.sync()
    with lake.scratch() as scratch:
        (scratch / "manifest").write_text(json.dumps({"entries": entries} | ({"meta": meta} if meta else {}), indent=1))
        lake.storage.put(scratch / "manifest", location)
    lake.storage.sync()
    return location


def discard_parts(lake: Lake, parent: str, but: str = "") -> None:
    """Removes each folder of parts in `parent`, but for the one at that location."""
    filesystem, path = lake.storage.resolve(parent)
    with storage_errors(f"clear {parent}"):
        for entry in filesystem.get_file_info(FileSelector(path, allow_not_found=True)):
            if not entry.is_file and f"{parent}/{entry.base_name}" != but:
                filesystem.delete_dir(entry.path)
