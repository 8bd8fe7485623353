"""Keeps the answer to each single paid call as soon as it comes, for work that takes many calls."""

import json
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.database import in_chunks, upsert
from amorphic_dagster.lake.ledger.schema import results
from amorphic_dagster.lake.outages import patiently
from amorphic_dagster.lake.results import KeptResult, find_results, load_result, store_json

T = TypeVar("T")
# Below this an answer is kept in the ledger itself, which spares it a file and a wait for the disk.
LARGEST_INLINE = 64 * 1024
WAIT_FOR_COMPANY_SECONDS = 0.002


@dataclass
class _Group:
    rows: dict[str, dict[str, Any]] = field(default_factory=dict)
    saved: Future[None] = field(default_factory=Future)
    is_full: threading.Event = field(default_factory=threading.Event)


class KeptCalls:
    """Any thread may use it. Answers that come in together share one commit."""

    def __init__(self, lake: Lake, company: int = 1) -> None:
        """A commit waits for the disk, so it first gives `company` answers a moment to gather."""
        self._lake, self._company = lake, company
        self._lock, self._committing = threading.Lock(), threading.Lock()
        self._under_way: dict[str, Future[str]] = {}
        self._gathering = _Group()

    def once(self, key: str, sha256: str, compute: Callable[[], T]) -> T:
        """`sha256` is that of the file which the answer is about; the answer goes when that file goes for good."""
        with self._lock:
            leader = self._under_way.get(key)
            answer = self._under_way.setdefault(key, Future())
        if leader:
            return json.loads(leader.result())
        try:
            found = self.find([key])
            text = json.dumps(found[key]) if found else self.keep([key], sha256, compute())
            answer.set_result(text)
            return json.loads(text)
        except BaseException as error:
            answer.set_exception(error)
            raise
        finally:
            with self._lock:
                del self._under_way[key]

    def find(self, keys: Iterable[str]) -> dict[str, Any]:
        found = patiently(partial(self._look_up, list(keys)))
        return {key: load_result(self._lake, kept) for key, kept in found.items()}

    def _look_up(self, keys: list[str]) -> dict[str, KeptResult]:
        with self._lake.ledger.read() as connection:
            return find_results(connection, keys)

    def keep(self, keys: Iterable[str], sha256: str, value: Any) -> str:
        """Returns the value as JSON, once it is safe under each key."""
        text, rows = json.dumps(value), {}
        for key in keys:
            location = store_json(self._lake, "results", value) if len(text) > LARGEST_INLINE else None
            rows[key] = {"key": key, "sha256": sha256, "location": location, "value": None if location else text}
        if len(text) > LARGEST_INLINE:
            self._lake.storage.sync()
        with self._lock:
            group, leads = self._gathering, not self._gathering.rows
            group.rows |= rows
            if len(group.rows) >= self._company:
                group.is_full.set()
        if leads:
            self._commit(group)
        group.saved.result()
        return text

    def _commit(self, group: _Group) -> None:
        try:
            group.is_full.wait(WAIT_FOR_COMPANY_SECONDS)
            with self._committing:
                with self._lock:
                    self._gathering = _Group()
                patiently(partial(self._save, list(group.rows.values())))
            group.saved.set_result(None)
        except BaseException as error:
            group.saved.set_exception(error)

    def _save(self, rows: list[dict[str, Any]]) -> None:
        with self._lake.ledger.write() as connection:
            upsert(connection, results, rows)


def pass_on(connection: sa.Connection, keys: Iterable[str], sha256: str) -> None:
    """Ties answers to the latest file that used them, so that they outlive the version which it corrects."""
    for chunk in in_chunks(keys):
        connection.execute(results.update().where(results.c.key.in_(chunk)).values(sha256=sha256))
