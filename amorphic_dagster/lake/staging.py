"""Checks a file and stores its objects. Nothing is visible until a commit records the result."""

import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from amorphic_dagster.errors import BadFile, TransientError
from amorphic_dagster.formats.batches import RowSource
from amorphic_dagster.formats.checked_rows import RowChecker
from amorphic_dagster.formats.readers import check_content, open_source, render_rows, rendering_extension
from amorphic_dagster.formats.set_aside import all_rows_as_text
from amorphic_dagster.formats.table_file import TableSummary, write_table
from amorphic_dagster.formats.typed_rows import SavedRows, open_rows
from amorphic_dagster.lake.file_names import Identity, escaped
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import Staged
from amorphic_dagster.lake.ledger.files import Version, partition_text
from amorphic_dagster.lake.screening import Screen, awaits_scan, is_stopped
from amorphic_dagster.lake.shapes import recorded_definition, shape_of
from amorphic_dagster.lake.storage import storage_errors
from amorphic_dagster.lake.users import current_user
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.model import file_sha256


@dataclass(frozen=True)
class Tabulated(Staged):
    first_faults: str = ""  # of the rows that were set aside


def unless_all_set_aside(replacements: list[Staged]) -> list[Staged]:
    """Files that would take the place of good rows and bring only bad ones are rejected after all."""
    if any(staged.version.rows or staged.version.status != "completed" for staged in replacements):
        return replacements
    why = "every row would be set aside, leaving nothing in place of the rows that it replaces"
    return [
        unloaded(staged, status="failed", error=f"{why}:\n{staged.first_faults}")
        if isinstance(staged, Tabulated) and staged.version.rows_set_aside
        else staged
        for staged in replacements
    ]


def unloaded(staged: Staged, **changes: object) -> Staged:
    """Without its table. Discarding those objects is left to the caller."""
    bare = dict.fromkeys(("rows", "table_location", "shape", "rows_set_aside", "set_aside_location"))
    return staged.but(**bare, **changes)


@dataclass(frozen=True)
class Stager:
    lake: Lake
    dataset: Dataset
    producer: str | None = None

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.lake.project, self.dataset)

    @contextmanager
    def _scratch_file(self) -> Iterator[Path]:
        with self.lake.scratch() as folder, storage_errors("write a scratch file"):
            yield folder / "file"

    def file(
        self,
        identity: Identity,
        fetch: Callable[[Path], object],
        hold: bool = False,
        is_known: Callable[[Version], bool] = lambda _: False,
    ) -> Staged:
        """Take a private copy first, so that the bytes which are checked are the bytes which are kept.

        A version that `is_known` accepts is neither checked nor stored, and has no location.
        """
        with self._scratch_file() as copy:
            fetch(copy)
            staged = Staged(self._describe(identity, copy, self.lake.new_id()))
            if identity.fault:
                staged = staged.but(status="failed", error=identity.fault)
            elif is_known(staged.version):
                return staged.but(location="")
            elif not hold:
                staged = self._screen_and_check(staged.version, copy)
            self.lake.storage.put(copy, staged.version.location)
            return staged

    def content(self, identity: Identity, data: bytes) -> Staged:
        """A node's output. It cannot be pending, as its source counts as done once it is committed."""
        staged = self.file(identity, lambda copy: copy.write_bytes(data))
        if awaits_scan(staged.version):
            self.lake.storage.discard(staged.version.location)
            raise TransientError(f"{self.dataset.ref} cannot take {identity.name} yet: {self._screen.failure}")
        return staged

    def stored(self, version: Version, may_lack: Collection[str] = ()) -> Staged:
        """Check a version that is already kept. The columns in `may_lack` are null if the file does not have them.

        Only a pending one is scanned: any other is being rebuilt, and was let in before.
        """
        with self.lake.local_copy(version.location) as path:
            if version.status == "pending":
                return self._screen_and_check(version, path)
            return self._check(version, path, may_lack)

    def rows(self, stem: str, saved: Path) -> Staged:
        """Check a job's rows. Their original is a rendering of the checked values, or of the refused ones."""
        if self.dataset.upload_keys and not self.dataset.columns:
            raise BadFile(f"{self.dataset.ref} has partition keys and no `columns`; use `job.write_file`")
        identity, version_id = Identity(f"{stem}.{rendering_extension(self.dataset)}"), self.lake.new_id()
        with self._scratch_file() as original:
            original.touch()
            staged = Staged(self._describe(identity, original, version_id)).but(status="completed")
            summary = None
            if self.dataset.columns:
                staged, summary = self._tabulate(staged.version, SavedRows(saved, self.dataset))
            try:
                with self._rows_of(staged.version, saved, summary) as rows:
                    render_rows(rows, self.dataset, original)
            except BadFile as error:
                staged = staged.but(status="failed", error=staged.version.error or str(error))
            staged = staged.but(sha256=file_sha256(original), size=original.stat().st_size, written_as_rows=True)
            screened = self._screen.screened(staged.version, original)
            if staged.version.status == "completed" or not awaits_scan(screened):
                staged = replace(staged, version=screened)
            if staged.version.status != "completed":
                self.lake.storage.discard(*staged.version.derived_locations)
                staged = unloaded(staged)
            self.lake.storage.put(original, staged.version.location)
            return staged

    @contextmanager
    def _rows_of(self, version: Version, saved: Path, summary: TableSummary | None) -> Iterator[pa.RecordBatchReader]:
        if summary is None or version.table_location is None:
            yield open_rows(saved)
            return
        if summary.rows_set_aside:
            yield all_rows_as_text(summary.checker)
            return
        names = [column.name for column in self.dataset.table_columns]
        with self.lake.local_copy(version.table_location) as path, pq.ParquetFile(path) as table:
            schema = pa.schema(zip(names, table.schema_arrow.types, strict=False))
            batches = table.iter_batches(columns=[name.lower() for name in names])
            yield pa.RecordBatchReader.from_batches(schema, (batch.rename_columns(names) for batch in batches))

    def _describe(self, identity: Identity, path: Path, version_id: str) -> Version:
        now, user = time.time(), current_user()
        # Amorphic's own layout: scripts recover a name by dropping the first three parts.
        base = re.sub(r"[\x00-\x1f\\]", "-", identity.name.rpartition("/")[2]).encode()[-150:].decode(errors="ignore")
        key = f"upload_date={int(now)}/{user}_{version_id}_{int(now)}_{base}"
        return Version(
            id=version_id,
            file_id=version_id,
            dataset=self.dataset.key,
            name=identity.name,
            partition=partition_text(identity.partition),
            sha256=file_sha256(path),
            size=path.stat().st_size,
            location=f"{self.lake.originals_folder(self.dataset)}/{key}",
            uploaded_at=now,
            uploaded_by=user,
            producer=self.producer,
            source=identity.source,
        )

    def _screen_and_check(self, version: Version, path: Path) -> Staged:
        """No reader opens a file before the scan has let it through."""
        version = self._screen.screened(version, path)
        return Staged(version) if is_stopped(version) else self._check(version, path)

    def _check(self, version: Version, path: Path, may_lack: Collection[str] = ()) -> Staged:
        given = version.partition_values
        if self.dataset.columns:
            supplied = [column.name for column in self.dataset.table_columns if column.name.lower() in given]
            source = open_source(path, self.dataset, [*supplied, *may_lack], version.written_as_rows)
            return self._tabulate(version, source, may_lack)[0]
        try:
            check_content(path, self.dataset)
        except BadFile as error:
            return Staged(replace(version, status="failed", error=str(error)))
        values = [given.get(key.name.lower()) for key in self.dataset.ranked_partition_keys]
        partitions = {"/".join(map(escaped, values)): None} if values else {}
        return Staged(replace(version, status="completed", error=None), partitions=partitions)

    def _tabulate(
        self, version: Version, source: RowSource, may_lack: Collection[str] = ()
    ) -> tuple[Staged, TableSummary | None]:
        checker = RowChecker(source, self.dataset, version.partition_values, may_lack)
        with self._scratch_file() as path:
            set_aside = path.with_name("set aside")
            try:
                summary = write_table(checker, version.id, path, set_aside)
            except BadFile as error:
                return Staged(replace(version, status="failed", error=str(error))), None
            version = replace(
                version,
                status="completed",
                error=None,
                rows=summary.rows,
                table_location=self._store_table(path),
                shape=shape_of(self.dataset),
                rows_set_aside=summary.rows_set_aside if self.dataset.bad_rows == "set_aside" else None,
                set_aside_location=self._store_table(set_aside) if summary.rows_set_aside else None,
            )
        partitions = {"/".join(map(escaped, values)): rows for values, rows in summary.partitions.items()}
        return Tabulated(
            version, recorded_definition(self.lake.project, self.dataset), partitions, first_faults=summary.first_faults
        ), summary

    def _store_table(self, path: Path) -> str:
        location = self.lake.new_table_location(self.dataset)
        self.lake.storage.put(path, location)
        return location
