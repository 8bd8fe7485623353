"""Repeats a transaction that a restart of the ledger's server broke off, so long work and paid answers survive."""

import sqlite3
import time
from collections.abc import Callable
from typing import TypeVar

import sqlalchemy as sa

from amorphic_dagster.errors import TransientError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import Author, Commit

T = TypeVar("T")
PATIENCE_SECONDS = 60
POLL_SECONDS = 0.5


def patiently(action: Callable[[], T], seconds: float = PATIENCE_SECONDS) -> T:
    """`action` must be safe to repeat."""
    give_up = None
    while True:
        try:
            return action()
        except TransientError as error:
            give_up = give_up or time.monotonic() + seconds
            if not _is_outage(error) or time.monotonic() > give_up:
                raise
        time.sleep(POLL_SECONDS)


def _is_outage(error: TransientError) -> bool:
    cause = error.__context__
    return isinstance(cause, sa.exc.DBAPIError) and not isinstance(cause.orig, sqlite3.Error)


def commit_patiently(lake: Lake, author: Author, fill: Callable[[Commit], T]) -> T:
    """`fill` runs again only after a rollback: the ledger finds out itself how a commit with no reply ended."""

    def attempt() -> T:
        with lake.commit(author) as commit:
            return fill(commit)

    return patiently(attempt)
