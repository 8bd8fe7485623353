"""Copies a warehouse table to the lake's storage, as Parquet with a manifest."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event

import pyarrow as pa

from amorphic_dagster.errors import TransientError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import leases
from amorphic_dagster.lake.storage import S3
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.targets.warehouse.connecting import warehouse_of
from amorphic_dagster.targets.warehouse.exports import (
    MANIFEST,
    discard_export,
    export_folder,
    holds_purged,
)
from amorphic_dagster.targets.warehouse.lake_rows import schema_of
from amorphic_dagster.targets.warehouse.parts import Part, discard_parts, store_manifest, store_parts
from amorphic_dagster.targets.warehouse.redshift import RedshiftSession
from amorphic_dagster.targets.warehouse.session import Session


class _Busy(Exception):
    pass


@dataclass(frozen=True)
class Export:
    manifest: str
    parts: list[Part]


@dataclass
class Exporter:
    """Several threads may export at once, and another may stop them all."""

    lake: Lake
    in_parallel: bool
    _stop: Event = field(default_factory=Event)
    _sessions: set[Session] = field(default_factory=set)

    def stop(self) -> None:
        self._stop.set()
        for session in list(self._sessions):
            with suppress(Exception):  # it may have just ended
                session.cancel()

    def export(self, dataset: Dataset) -> Export:
        """The earlier export stays whole until this one is."""
        lake, folder = self.lake, export_folder(self.lake, dataset.key)
        own, manifest = f"{folder}/{lake.new_id()}", f"{folder}/{MANIFEST}"
        with self._turn(dataset) as lease:
            try:
                seq, parts = self._copy(dataset, own)
                self._end_if_stopped()
                with lake.ledger.read() as connection:
                    lease.confirm(connection)
            except BaseException:
                lake.storage.discard(*(location for location, _ in lake.storage.listing(own)))
                raise
            store_manifest(lake, parts, manifest, record_count=sum(part.rows for part in parts), commit=seq)
            discard_parts(lake, folder, but=own)
            with lake.ledger.read() as connection:
                if holds_purged(connection, dataset.key, seq):
                    discard_export(lake, dataset.key)
                    raise TransientError("a file was removed for good during the sync; run it again")
        return Export(manifest, parts)

    @contextmanager
    def _turn(self, dataset: Dataset) -> Iterator[leases.Lease]:
        def give_up() -> None:
            raise _Busy

        with ExitStack() as stack:
            lease = None
            while lease is None:
                self._end_if_stopped()
                try:
                    lease = stack.enter_context(leases.hold(self.lake.ledger, f"sync {dataset.key}", give_up))
                except _Busy:
                    self._stop.wait(leases.POLL_SECONDS)
            yield lease

    def _end_if_stopped(self) -> None:
        if self._stop.is_set():
            raise TransientError("the sync was stopped")

    def _copy(self, dataset: Dataset, folder: str) -> tuple[int, list[Part]]:
        warehouse = warehouse_of(self.lake)
        with warehouse.connect(warehouse.place(dataset), "read", self._stop) as session, session.snapshot():
            self._sessions.add(session)
            self._end_if_stopped()
            if not (found := session.find()):
                raise TransientError("its table is not in the warehouse; run `amorphic publish`")
            seq = found.position_for(self.lake.id, session.place).seq
            if isinstance(session, RedshiftSession) and folder.startswith(S3) and session.count(1):
                return seq, session.unload(dataset, folder, self.in_parallel)
            return seq, store_parts(self.lake, self._batches(session, dataset), folder, self.in_parallel)

    def _batches(self, session: Session, dataset: Dataset) -> Iterator[pa.RecordBatch]:
        """An empty table still gives a file, which tells its columns."""
        schema = schema_of(dataset)
        yield pa.RecordBatch.from_pylist([], schema)
        for batch in session.read(dataset, schema):
            self._end_if_stopped()
            yield batch
