"""What the ledger remembers of one datasource's way into one dataset."""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from amorphic_dagster.lake.ledger.commits import Commit, position
from amorphic_dagster.lake.ledger.database import upsert
from amorphic_dagster.lake.ledger.schema import positions, source_items


@dataclass(frozen=True)
class Bookmark:
    producer: str
    target: str

    @property
    def key(self) -> str:
        return f"{self.producer}:{self.target}"

    @property
    def _follows_key(self) -> str:
        return f"{self.key}:follows"

    def position(self, connection: sa.Connection) -> str | None:
        return position(connection, self.key)

    def follows(self, connection: sa.Connection) -> str | None:
        """A fingerprint of what the position and the items refer to."""
        return position(connection, self._follows_key)

    def stamps(self, connection: sa.Connection) -> dict[str, str]:
        rows = connection.execute(sa.select(source_items.c.item, source_items.c.stamp).filter_by(source=self.key))
        return {row.item: row.stamp for row in rows}

    def move(self, commit: Commit, follows: str, to: str | None, stamps: Mapping[str, str]) -> None:
        commit.set_position(self._follows_key, follows)
        if to is not None:
            commit.set_position(self.key, to)
        rows = [{"source": self.key, "item": item, "stamp": stamp} for item, stamp in stamps.items()]
        upsert(commit.connection, source_items, rows)

    def release(self, connection: sa.Connection) -> None:
        """Let the position stand for whatever the next run follows. Without one, that run would load all again."""
        has_items = connection.scalar(sa.select(sa.exists().where(source_items.c.source == self.key)))
        if has_items or self.position(connection) is not None:
            connection.execute(positions.delete().filter_by(key=self._follows_key))

    def forget(self, connection: sa.Connection) -> None:
        connection.execute(positions.delete().where(positions.c.key.in_((self.key, self._follows_key))))
        connection.execute(source_items.delete().filter_by(source=self.key))
