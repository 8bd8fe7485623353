"""Opens the ledger, migrates it, and hands out transactions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from filelock import FileLock

from amorphic_dagster.errors import SetupError, TransientError, UsageError
from amorphic_dagster.lake.ledger import schema

T = TypeVar("T")
LOCK_WAIT_SECONDS = 120
_MIGRATION_LOCK = 0x616D6F72


class Ledger:
    def __init__(self, url: str | sa.URL) -> None:
        try:
            url = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            raise UsageError("`ledger` is not a database URL, such as postgresql://host/amorphic") from None
        if url.get_backend_name() not in ("sqlite", "postgresql") or not url.database:
            raise UsageError(
                "`ledger` must name a database on PostgreSQL or SQLite, such as postgresql://host/amorphic"
            )
        self._sqlite = url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(url) if self._sqlite else _postgres_engine(url)
        if self._revision() != schema.REVISION:
            self._migrate()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A snapshot: every query in it sees the same commits."""
        with self._connect() as connection:
            connection.exec_driver_sql("BEGIN" if self._sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that no other writer overlaps."""
        with self._connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._sqlite else "SELECT seq FROM head FOR UPDATE")
            yield connection
            connection.commit()

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.OperationalError as error:
            raise TransientError(f"the ledger cannot be used: {str(error.orig).strip()}") from None

    def _revision(self) -> str | None:
        with self.read() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))

    def _migrate(self) -> None:
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self._connect() as connection:
            lock = "BEGIN IMMEDIATE" if self._sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            connection.exec_driver_sql(lock)
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, "head")
            except util.CommandError:
                raise SetupError("the ledger was written by a newer amorphic-dagster; upgrade this one") from None
            connection.commit()


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    # With no isolation level the driver opens no transaction of its own, so `write` can take the lock up front.
    engine = sa.create_engine(url, connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None})
    Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # SQLite does not wait for a busy database when it first switches to WAL.
        with FileLock(f"{url.database}.lock"):
            connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA secure_delete=ON")

    return engine


def _postgres_engine(url: sa.URL) -> sa.Engine:
    try:
        url = url.set(drivername="postgresql+psycopg") if url.drivername == "postgresql" else url
        return sa.create_engine(url, pool_pre_ping=True)
    except ImportError:
        raise SetupError(
            "a PostgreSQL ledger needs an extra: in the checkout, run `pip install '.[postgres]'`"
        ) from None


def in_chunks(items: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """Databases limit how many values one statement may hold."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def upsert(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    if not rows:
        return
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects.sqlite import insert
    else:
        from sqlalchemy.dialects.postgresql import insert  # type: ignore[assignment]
    statement = insert(table)
    keys = [column.name for column in table.primary_key]
    updates = {name: statement.excluded[name] for name in rows[0]}
    connection.execute(statement.on_conflict_do_update(index_elements=keys, set_=updates), rows)
