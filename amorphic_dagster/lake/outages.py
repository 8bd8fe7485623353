"""Sits out a restart of the ledger's server, so that long work and paid answers survive it."""

import sqlite3
import time
from collections.abc import Callable
from typing import TypeVar

import sqlalchemy as sa

from amorphic_dagster.errors import TransientError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import Author, Commit
from amorphic_dagster.lake.ledger.schema import commits

T = TypeVar("T")
PATIENCE_SECONDS = 120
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
    return isinstance(cause, sa.exc.OperationalError) and not isinstance(cause.orig, sqlite3.Error)


def commit_patiently(lake: Lake, author: Author, fill: Callable[[Commit], T]) -> T:
    """A connection can break after the server has committed, so a further try first looks for the last one's commit."""
    last: tuple[int, float | None, T] | None = None

    def attempt() -> T:
        nonlocal last
        with lake.commit(author) as commit:
            if last and _time_of(commit, last[0]) == last[1]:
                commit.seq = last[0]  # so that it is published
                return last[2]
            value = fill(commit)
            last = (commit.seq, _time_of(commit, commit.seq), value) if "seq" in vars(commit) else None
            return value

    return patiently(attempt)


def _time_of(commit: Commit, seq: int) -> float | None:
    """It tells two commits apart, as the number of one that was rolled back goes to the next."""
    return commit.connection.scalar(sa.select(commits.c.at).filter_by(seq=seq))
