"""Keeps the answer to each single paid call as soon as it comes, for work that takes many calls."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import sqlalchemy as sa

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.database import upsert
from amorphic_dagster.lake.ledger.schema import results
from amorphic_dagster.lake.results import load_json, store_json

T = TypeVar("T")
# Below this an answer is kept in the ledger itself, which spares it a file and a wait for the disk.
LARGEST_INLINE = 64 * 1024


class KeptCalls:
    """Any thread may use it. Answers that come in together share one commit."""

    def __init__(self, lake: Lake) -> None:
        self._lake = lake
        self._lock, self._committing = threading.Lock(), threading.Lock()
        self._under_way: dict[str, Future[str]] = {}
        self._unsaved: list[dict[str, Any]] = []

    def once(self, key: str, sha256: str, compute: Callable[[], T]) -> T:
        """`sha256` is that of the file which the answer is about; the answer goes when that file goes for good."""
        with self._lock:
            leader = self._under_way.get(key)
            answer = self._under_way.setdefault(key, Future())
        if leader:
            return json.loads(leader.result())
        try:
            text = self._find(key) or self._keep(key, sha256, compute())
            answer.set_result(text)
            return json.loads(text)
        except BaseException as error:
            answer.set_exception(error)
            raise
        finally:
            with self._lock:
                del self._under_way[key]

    def _find(self, key: str) -> str | None:
        with self._lake.ledger.read() as connection:
            row = connection.execute(sa.select(results.c.value, results.c.location).filter_by(key=key)).first()
        return row and (row.value or json.dumps(load_json(self._lake, row.location)))

    def _keep(self, key: str, sha256: str, value: Any) -> str:
        text = json.dumps(value)
        location = store_json(self._lake, "results", value) if len(text) > LARGEST_INLINE else None
        with self._lock:
            self._unsaved.append(
                {"key": key, "sha256": sha256, "location": location, "value": None if location else text}
            )
        with self._committing:
            with self._lock:
                rows = list(self._unsaved)
            if rows:
                self._lake.storage.sync()
                with self._lake.ledger.write() as connection:
                    upsert(connection, results, rows)
                with self._lock:
                    del self._unsaved[: len(rows)]
        return text
