"""A commit: the one transaction that makes files visible, retires others, and tells readers."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from itertools import count, groupby

import sqlalchemy as sa

from amorphic_dagster.lake.ledger import schema
from amorphic_dagster.lake.ledger.database import in_chunks, now, upsert
from amorphic_dagster.lake.ledger.files import Retirement, Version
from amorphic_dagster.lake.users import current_user

# The kinds of change that alter what a dataset holds. The others are `pending`, `failed` and `cleared`.
ADDED = "added"
REBUILT = "rebuilt"
RETIREMENTS = ("replaced", "deleted", "expired")


@dataclass(frozen=True)
class Author:
    """The run and node that a commit belongs to. A command has neither."""

    run_id: str | None = None
    node: str | None = None


@dataclass(frozen=True)
class Staged:
    """A version whose objects are stored, and which no reader sees yet."""

    version: Version
    definition: Mapping[str, object] = field(default_factory=dict)  # what its shape stands for
    partitions: Mapping[str, int | None] = field(default_factory=dict)  # the rows in each

    def but(self, **changes: object) -> "Staged":
        return replace(self, version=replace(self.version, **changes))  # type: ignore[arg-type]

    def succeeding(self, earlier: Version) -> "Staged":
        return self.but(file_id=earlier.file_id, number=earlier.number + 1)


@dataclass
class Commit:
    connection: sa.Connection
    author: Author
    recorded: list[Version] = field(default_factory=list)

    @cached_property
    def seq(self) -> int:
        """Taken at the first change, so that a commit which changes nothing wakes no reader."""
        seq = self._next(schema.head.c.seq)
        row = {"seq": seq, "at": now(self.connection), "user": current_user(), **asdict(self.author)}
        self.connection.execute(schema.commits.insert(), row)
        return seq

    def _next(self, counter: sa.Column[int], wanted: int = 1) -> int:
        """The first of so many new numbers."""
        return self.connection.execute(_advance(counter), {"by": wanted}).scalar_one() - wanted + 1

    def record(self, staged: Staged, made_from: Iterable[str] = ()) -> Version:
        """Enter a version with the status that it has. One that was pending or failed keeps its place in line."""
        (version,) = self.record_all([staged])
        if version.status == "completed":
            upsert(self.connection, schema.derivations, [{"output_id": version.id, "input_id": i} for i in made_from])
        return version

    def record_all(self, batch: Sequence[Staged]) -> list[Version]:
        """As `record` for each of these distinct versions in turn, in a few statements."""
        new = sum(not staged.version.arrival for staged in batch)
        arrivals = count(self._next(schema.head.c.arrivals, new) if new else 0)
        entered = [replace(staged.version, arrival=staged.version.arrival or next(arrivals)) for staged in batch]
        upsert(self.connection, schema.versions, [vars(version) for version in entered])
        self.recorded += entered
        for status, versions in groupby(entered, lambda version: version.status):
            self._log(ADDED if status == "completed" else status, list(versions))
        self._describe_tables([staged for staged in batch if staged.version.status == "completed"])
        return entered

    def _describe_tables(self, batch: list[Staged]) -> None:
        shapes = {item.version.shape: item.definition for item in batch if item.version.shape and item.definition}
        upsert(self.connection, schema.shapes, [{"id": shape, "definition": shapes[shape]} for shape in shapes])
        keys = [
            {"version_id": staged.version.id, "key": key, "rows": rows}
            for staged in batch
            for key, rows in staged.partitions.items()
        ]
        upsert(self.connection, schema.partitions, keys)

    def rebuild(self, staged: Staged) -> None:
        """Give a version the table that was made afresh from its original. It stays the same version."""
        version, table = staged.version, schema.versions
        derived = ("rows", "table_location", "shape", "first_shape", "rows_set_aside", "set_aside_location")
        self.connection.execute(
            table.update().filter_by(id=version.id).values({n: getattr(version, n) for n in derived})
        )
        self.connection.execute(schema.partitions.delete().filter_by(version_id=version.id))
        self._describe_tables([staged])
        self.recorded.append(version)
        self._log(REBUILT, [version])

    def retire(self, versions: Iterable[Version], reason: Retirement = "replaced") -> None:
        """Take versions out of their dataset. Their objects stay. A failed one that is replaced stays failed."""
        table = schema.versions
        status = sa.case((table.c.status == "failed", "failed" if reason == "replaced" else "deleted"), else_="deleted")
        for chunk in in_chunks(versions):
            ids = [version.id for version in chunk]
            self.connection.execute(
                table.update().where(table.c.id.in_(ids)).values(status=status, retired=reason, retired_at=time.time())
            )
            self._log(reason, [version for version in chunk if version.status == "completed"])
            self._log("cleared", [version for version in chunk if version.status != "completed"])

    def _log(self, kind: str, versions: list[Version]) -> None:
        rows = [{"seq": self.seq, "version_id": v.id, "kind": kind, "dataset": v.dataset} for v in versions]
        upsert(self.connection, schema.changes, rows)

    def set_position(self, key: str, value: str) -> None:
        upsert(self.connection, schema.positions, [{"key": key, "value": value}])


@cache
def _advance(counter: sa.Column[int]) -> sa.Update:
    return schema.head.update().values({counter: counter + sa.bindparam("by")}).returning(counter)


def position(connection: sa.Connection, key: str) -> str | None:
    return connection.scalar(sa.select(schema.positions.c.value).where(schema.positions.c.key == key))
