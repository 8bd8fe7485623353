"""Opens the ledger, migrates it, and hands out transactions."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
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
_REVISIONS = sa.Table(
    "alembic_version",
    sa.MetaData(),
    sa.Column("version_num", sa.String(32), nullable=False),
    sa.PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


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
            if not sa.inspect(connection).has_table(_REVISIONS.name):
                return None
            return connection.scalar(sa.select(_REVISIONS))

    def _migrate(self) -> None:
        with self._connect() as connection:
            lock = "BEGIN IMMEDIATE" if self._sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            connection.exec_driver_sql(lock)
            if sa.inspect(connection).has_table(_REVISIONS.name):
                upgrade(connection)
            else:
                _create(connection)
            connection.commit()


def upgrade(connection: sa.Connection) -> None:
    from alembic import command, config, util

    settings = config.Config()
    settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    settings.attributes["connection"] = connection
    try:
        command.upgrade(settings, "head")
    except util.CommandError:
        raise SetupError("the ledger was written by a newer amorphic-dagster; upgrade this one") from None


def _create(connection: sa.Connection) -> None:
    """What all the migrations add up to, without the time that it takes to import Alembic."""
    schema.metadata.create_all(connection, checkfirst=False)
    connection.execute(schema.head.insert().values(seq=0, arrivals=0, ledger_id=secrets.token_hex(4), swept_until=0))
    _REVISIONS.create(connection)
    connection.execute(_REVISIONS.insert().values(version_num=schema.REVISION))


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
    if rows:
        connection.execute(_upsert_statement(connection.dialect.name, table, tuple(rows[0])), rows)


@cache
def _upsert_statement(dialect: str, table: sa.Table, names: tuple[str, ...]) -> sa.Insert:
    """Building one takes far longer than running it."""
    if dialect == "sqlite":
        from sqlalchemy.dialects.sqlite import insert
    else:
        from sqlalchemy.dialects.postgresql import insert  # type: ignore[assignment]
    statement = insert(table)
    keys = [column.name for column in table.primary_key]
    return statement.on_conflict_do_update(index_elements=keys, set_={name: statement.excluded[name] for name in names})
