"""Progress by the row, for a node that commits a file's output in parts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.database import in_chunks, upsert
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.ledger.schema import enriched_rows as rows
from amorphic_dagster.lake.ledger.schema import versions, work


@dataclass(frozen=True)
class Entry:
    version_id: str
    consumer: str
    number: int
    due: bool = False
    output_id: str | None = None
    record_key: str | None = None
    failed_in: str | None = None
    error: str | None = None
    record: str | None = None


@dataclass(frozen=True)
class RowProgress:
    connection: sa.Connection
    consumer: str

    def _of(self, version_id: str) -> sa.ColumnElement[bool]:
        return sa.and_(rows.c.version_id == version_id, rows.c.consumer == self.consumer)

    def _select(self, *conditions: sa.ColumnElement[bool]) -> list[Entry]:
        return [Entry(*row) for row in self.connection.execute(rows.select().where(*conditions))]

    def between(self, version_id: str, first: int, last: int) -> dict[int, Entry]:
        return {entry.number: entry for entry in self._select(self._of(version_id), rows.c.number.between(first, last))}

    def numbered(self, version_id: str, numbers: list[int]) -> list[Entry]:
        return self._select(self._of(version_id), rows.c.number.in_(numbers))

    def numbers(self, version_id: str) -> Iterator[int]:
        return iter(self.connection.scalars(sa.select(rows.c.number).where(self._of(version_id))))

    def in_output(self, output_id: str) -> list[Entry]:
        """In the order of the output's rows."""
        return sorted(self._select(rows.c.output_id == output_id), key=lambda entry: entry.number)

    def with_keys(self, record_keys: Iterable[str]) -> list[Entry]:
        found = (entry for chunk in in_chunks(record_keys) for entry in self._select(rows.c.record_key.in_(chunk)))
        return [entry for entry in found if entry.consumer == self.consumer]

    def save(self, entries: Iterable[Entry]) -> None:
        upsert(self.connection, rows, [vars(entry) for entry in entries])

    def remove(self, entries: Iterable[Entry]) -> None:
        if places := [{"file": entry.version_id, "row": entry.number} for entry in entries]:
            one = (rows.c.version_id == sa.bindparam("file"), rows.c.number == sa.bindparam("row"))
            self.connection.execute(rows.delete().where(rows.c.consumer == self.consumer, *one), places)

    def forget(self, version_id: str) -> None:
        self.connection.execute(rows.delete().where(self._of(version_id)))

    def make_due(self, version_id: str) -> None:
        self.connection.execute(rows.update().where(self._of(version_id)).values(due=True))

    def reopen(self, version_id: str, why: str) -> None:
        finished = work.update().filter_by(consumer=self.consumer, version_id=version_id, state="done")
        self.connection.execute(finished.values(state="retry", error=why))

    def leave_open(self, version: Version, why: str, settings: str) -> None:
        """The next run takes this file, but no sensor starts one for it: that would spend past a limit."""
        key = {"consumer": self.consumer, "version_id": version.id, "dataset": version.dataset}
        upsert(self.connection, work, [key | {"state": "retry", "error": why, "retry_at": None, "settings": settings}])


def failed_rows(connection: sa.Connection, target: str) -> list[tuple[Version, Entry]]:
    """Those of live files, each with its file."""
    live = sa.exists().where(versions.c.id == rows.c.version_id, versions.c.status == "completed")
    entries = [Entry(*row) for row in connection.execute(rows.select().where(rows.c.failed_in == target, live))]
    sources = {version.id: version for version in files.by_ids(connection, {entry.version_id for entry in entries})}
    pairs = ((sources[entry.version_id], entry) for entry in entries)
    return sorted(pairs, key=lambda pair: (pair[0].arrival, pair[1].number))
