"""Iceberg's manifests: the list of a snapshot's files, with what lets a reader skip them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow.fs
import pyarrow.parquet as pq
from pyiceberg import manifest as avro
from pyiceberg.conversions import to_bytes
from pyiceberg.io.pyarrow import PyArrowFile
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
from pyiceberg.types import DoubleType, FloatType

from amorphic_dagster.lake.storage import storage_errors
from amorphic_dagster.lake.upkeep.open_table_holds import METADATA
from amorphic_dagster.targets.open_tables.folder import Folder

MOST_MANIFESTS = 16
LONGEST_BOUND = 64


class Manifests:
    def __init__(self, folder: Folder, schema: Schema, bounded: tuple[str, ...], earlier_list: str | None) -> None:
        """`earlier_list` is the manifest list of a snapshot with the same schema, whose entries can be kept."""
        self._folder, self._schema, self._bounded = folder, schema, bounded
        self._earlier: list[tuple[Any, list[Any]]] = []
        self._earlier_list = earlier_list if self._exists(earlier_list) else None
        for manifest in avro.read_manifest_list(self.new_input(self._earlier_list)) if self._earlier_list else ():
            if self._exists(manifest.manifest_path):
                self._earlier.append((manifest, manifest.fetch_manifest_entry(self)))
            else:
                self._earlier_list = None

    def keep_if_listing(self, files: list[str]) -> bool:
        """Whether the earlier snapshot has exactly these files, and so can stay."""
        listed = sorted(entry.data_file.file_path for _, entries in self._earlier for entry in entries)
        if not self._earlier_list or listed != files:
            return False
        for address in (self._earlier_list, *(manifest.manifest_path for manifest, _ in self._earlier)):
            self._folder.use(self._name(address))
        return True

    def write(self, files: list[str], snapshot_id: int, parent_id: int | None, sequence: int) -> tuple[str, int]:
        """Returns the new manifest list and its number of rows. A file that has left is not mentioned at all."""
        missing, manifests, carried = set(files), [], []
        for manifest, entries in self._earlier:
            live = [entry for entry in entries if entry.data_file.file_path in missing]
            missing.difference_update(entry.data_file.file_path for entry in live)
            if len(live) == len(entries) and len(self._earlier) < MOST_MANIFESTS:
                self._folder.use(self._name(manifest.manifest_path))
                manifests.append(manifest)
            else:
                carried += live
        if missing or carried:
            with self._output() as output:
                spec = UNPARTITIONED_PARTITION_SPEC
                with avro.write_manifest(2, spec, self._schema, output, snapshot_id, "deflate") as writer:
                    for entry in carried:
                        writer.existing(entry)
                    for address in sorted(missing):
                        writer.add(avro.ManifestEntry.from_args(data_file=self._described(address)))
                manifests.append(writer.to_manifest_file())
        with (
            self._output() as output,
            avro.write_manifest_list(2, output, snapshot_id, parent_id, sequence, "deflate") as listing,
        ):
            listing.add_manifests(manifests)
        return output.location, sum(each.added_rows_count + each.existing_rows_count for each in manifests)

    def new_input(self, address: str) -> PyArrowFile:
        """The part of PyIceberg's `FileIO` that reading needs, over the lake's own connection to storage."""
        filesystem, path = self._folder.lake.storage.resolve(address)
        return PyArrowFile(address, path, filesystem)

    def _name(self, address: str) -> str:
        return address.removeprefix(f"{self._folder.address}/")

    def _exists(self, address: str | None) -> bool:
        return address is not None and self._name(address) in self._folder.found

    @contextmanager
    def _output(self) -> Iterator[PyArrowFile]:
        name = f"{METADATA}/{self._folder.lake.new_id()}.avro"
        with self._folder.lake.scratch() as scratch:
            yield PyArrowFile(self._folder.use(name), str(scratch / "avro"), pyarrow.fs.LocalFileSystem())
            self._folder.put(scratch / "avro", name)

    def _described(self, address: str) -> Any:
        filesystem, path = self._folder.lake.storage.resolve(address)
        with storage_errors(f"read {address}"), filesystem.open_input_file(path) as stream:
            size, footer = stream.size(), pq.read_metadata(stream)
        groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
        positions = {name: index for index, name in enumerate(footer.schema.names)}
        counts, nulls, lower, upper = {}, {}, {}, {}
        for field in self._schema.fields:
            if (name := field.name.lower()) not in positions or name not in self._bounded:
                continue
            parts = [group.column(positions[name]).statistics for group in groups if group.num_rows]
            if not all(part and part.has_null_count for part in parts):
                continue
            counts[field.field_id], nulls[field.field_id] = footer.num_rows, sum(part.null_count for part in parts)
            if bounds := _bounds(field.field_type, [part for part in parts if part.num_values]):
                lower[field.field_id], upper[field.field_id] = bounds
        return avro.DataFile.from_args(
            content=avro.DataFileContent.DATA,
            file_path=address,
            file_format=avro.FileFormat.PARQUET,
            partition=Record(),
            record_count=footer.num_rows,
            file_size_in_bytes=size,
            value_counts=counts,
            null_value_counts=nulls,
            lower_bounds=lower,
            upper_bounds=upper,
        )


def _bounds(kind: Any, parts: list[Any]) -> tuple[bytes, bytes] | None:
    """Parquet's own bounds leave out NaN, and a row group with a long text has none. A wrong bound would hide rows."""
    if not parts or isinstance(kind, FloatType | DoubleType) or not all(part.has_min_max for part in parts):
        return None
    least, greatest = to_bytes(kind, min(part.min for part in parts)), to_bytes(kind, max(part.max for part in parts))
    return (least, greatest) if max(len(least), len(greatest)) <= LONGEST_BOUND else None
