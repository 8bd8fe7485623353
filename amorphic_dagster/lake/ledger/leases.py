"""Leases: one holder at a time, for as long as it stays alive."""

import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
import sqlalchemy as sa

from amorphic_dagster.errors import TransientError
from amorphic_dagster.lake.ledger.database import Ledger, now, upsert
from amorphic_dagster.lake.ledger.schema import leases

LIFETIME_SECONDS = 60.0
POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Lease:
    key: str
    token: str

    @property
    def _row(self) -> sa.ColumnElement[bool]:
        return sa.and_(leases.c.key == self.key, leases.c.token == self.token)

    def stands(self, connection: sa.Connection) -> bool:
        """Until it is released or another takes it, also past its time."""
        return bool(connection.scalar(sa.select(sa.exists().where(self._row))))

    def confirm(self, connection: sa.Connection) -> None:
        """Call inside a commit: a holder that stalled and was replaced must not commit the same work again."""
        if not self.stands(connection):
            raise TransientError("this process stalled and another took over its work; nothing more was committed")


@contextmanager
def hold(
    ledger: Ledger, key: str, on_wait: Callable[[], None] = lambda: None, sleep: Callable[[float], None] | None = None
) -> Iterator[Lease]:
    """Wait for the lease, and renew it until the block ends. `sleep` may end the wait by raising."""
    lease = Lease(key, uuid.uuid4().hex)
    if not _take(ledger, lease):
        on_wait()
        while not _take(ledger, lease):
            (sleep or time.sleep)(POLL_SECONDS)
    released = threading.Event()
    renewer = threading.Thread(target=_renew, args=(ledger, lease, released), daemon=True)
    renewer.start()
    try:
        yield lease
    finally:
        released.set()
        renewer.join()
        with suppress(TransientError), ledger.write() as connection:  # failing that, it expires
            connection.execute(leases.delete().where(lease._row))


def is_held(connection: sa.Connection, key: str, prefix: bool = False) -> bool:
    # A range, unlike LIKE, uses the index.
    match = leases.c.key.between(key, key + "~") if prefix else leases.c.key == key
    return any(
        row.expires_at > now(connection) and (row.machine != this_machine() or _is_running(row.pid))
        for row in connection.execute(sa.select(leases).where(match)).all()
    )


def _take(ledger: Ledger, lease: Lease) -> bool:
    with ledger.write() as connection:
        if is_held(connection, lease.key):
            return False
        holder = {"machine": this_machine(), "pid": os.getpid(), "expires_at": now(connection) + LIFETIME_SECONDS}
        upsert(connection, leases, [{"key": lease.key, "token": lease.token, **holder}])
        return True


def _renew(ledger: Ledger, lease: Lease, released: threading.Event) -> None:
    while not released.wait(LIFETIME_SECONDS / 4):
        try:
            with ledger.write() as connection:
                connection.execute(
                    leases.update().where(lease._row).values(expires_at=now(connection) + LIFETIME_SECONDS)
                )
        except TransientError as error:
            logging.getLogger(__name__).warning("A lease could not be renewed: %s", error)


@cache
def this_machine() -> str:
    """Where a process id means the same process. Containers and cloned machines can share a host name."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.exists("/proc/self/ns/pid") else ""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return f"{socket.gethostname()} {namespace} {boot.read_text().strip() if boot.exists() else ''}"


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
