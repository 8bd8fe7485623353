"""SQLite, where a column's type is only a wish and each cell has its own."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from amorphic_dagster.errors import SetupError
from amorphic_dagster.sources.jdbc.columns import SourceColumn
from amorphic_dagster.sources.jdbc.database import Database, Relation, Transaction

_LOCK_WAIT_SECONDS = 60
_STEPS_BETWEEN_SIGNALS = 100_000


class Sqlite(Database):
    @classmethod
    def engine(cls, url: sa.URL, root: Path) -> sa.Engine:
        path = root / str(url.database).removeprefix("file:")
        if not path.is_file():
            raise SetupError(f"there is no SQLite file {path}")

        def connect() -> sqlite3.Connection:
            opened = sqlite3.connect(f"{path.as_uri()}?mode=ro", _LOCK_WAIT_SECONDS, isolation_level=None, uri=True)
            opened.set_progress_handler(lambda: 0, _STEPS_BETWEEN_SIGNALS)  # lets a stop or a timeout be heard
            return opened

        return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)

    def column(self, name: str, kind: Any) -> SourceColumn:
        return replace(super().column(name, kind), source_type="", kind=None)

    def cursor_sql(self, column: SourceColumn, is_time: bool) -> str:
        """As text, times with a `T` or an offset would not be in order."""
        return f"julianday({self.quoted(column.name)})" if is_time else self.quoted(column.name)

    def literal(self, value: int | datetime) -> str:
        return f"julianday('{value}')" if isinstance(value, datetime) else str(value)

    def highest(self, relation: Relation, column: SourceColumn, is_time: bool, conditions: list[str]) -> Any:
        value = super().highest(relation, column, is_time, conditions)
        if not is_time and not (isinstance(value, str) and value[4:5] == "-"):
            return value
        text = self.connection.exec_driver_sql("SELECT datetime(?)", (value,)).scalar()
        return datetime.fromisoformat(text) if text else value

    def open_transactions(self, relation: Relation) -> list[Transaction]:
        """Writers take turns, so nothing commits out of order."""
        return []

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self.execute("BEGIN")
        yield
        self.execute("COMMIT")
