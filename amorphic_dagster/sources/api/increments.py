"""Which records of an API are new, by a cursor field.

Servers differ on whether `since` includes its own value, so the next request names a value that the server gave and
that lies below all that could still be added. What comes again above it is told by its fingerprint.
"""

import json
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any, TextIO

from amorphic_dagster.errors import UsageError, shown
from amorphic_dagster.formats.headers import loosely
from amorphic_dagster.sources.api.identity import Key, RecordKeys
from amorphic_dagster.sources.api.replies import BadReply, Record, as_sent, as_text, at, digest
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.datasources.api import ApiSource
from amorphic_dagster.spec.datasources.jdbc import Lookback

# Covers the hour that local clocks repeat in autumn.
TIME_LOOKBACK_SECONDS = 3600
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _rank(text: str) -> tuple[Decimal, bool]:
    """A cursor value as a number, and whether it is a time."""
    try:
        if (number := Decimal(text)).is_finite():
            return number, False
    except InvalidOperation:
        pass
    moment = datetime.fromisoformat(text)
    return Decimal((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)) / 10**6, True


def _known_by(source: ApiSource, target: Dataset) -> dict[str, list[str]]:
    """What tells records apart. A field that is not loaded does not, as it may change with every request."""
    # Where a record's latest row wins, a repeat does no harm, and a change within one tick of the cursor would.
    key = () if target.update == "latest_record" else source.primary_key
    names = (*(column.name for column in target.table_columns), *target.header_names.values())
    return {"paths": [*(key or source.fields.values())], "names": [*map(loosely, names)]}


class Increment:
    def __init__(self, source: ApiSource, target: Dataset, position: str | None, notes: TextIO) -> None:
        """`notes` is a scratch file, which keeps memory to the size of the window."""
        self._field, self._notes = str(source.cursor), notes
        self._lookback = Lookback.parse(source.lookback) if source.lookback else None
        saved: dict[str, Any] = json.loads(position) if position else {"since": None, "seen": []}
        # Fingerprints compare only if they are made in one way, whatever becomes of the definitions.
        self._known_by = saved["known_by"] if saved["seen"] else _known_by(source, target)
        self._is_loaded = lru_cache(10_000)(lambda key: loosely(key) in self._known_by["names"])
        self.since: str | None = saved["since"]
        self._floor = None if self.since is None else _rank(self.since)[0]
        self._before = Counter({(value, mark): times for value, mark, times in saved["seen"]})
        self._again: Counter[tuple[str, str]] = Counter()
        self._highest = max((_rank(value) for value, _ in self._before), default=None)
        self._highest_before = self._highest[0] if self._highest else Decimal("-Infinity")
        self._started = time.time()
        self._is_number: bool = saved.get("is_number", False)  # in the API's JSON
        self.to_send = source.cursor_start
        if self.since is not None:
            self.to_send = as_sent(self.since.encode() if self._is_number else self.since)
        self._keys = RecordKeys(source, target) if source.pages_by_place else None
        self._first_met: dict[Key, Decimal] = {}
        self._shifted_at = Decimal("Infinity")

    def is_new(self, record: Record) -> bool:
        value = as_text(found := at(record, self._field))
        self._is_number = isinstance(found, bytes)
        try:
            rank = _rank(value)
        except ValueError:
            what = f"{shown(value)}, which is neither a number nor an ISO time," if value else "no value"
            raise BadReply(f"a record has {what} at `cursor: {self._field}`") from None
        self._note_a_shift(record, rank[0])
        if self._floor is not None and rank[0] <= self._floor:
            return False
        at_paths = [as_text(at(record, path)) for path in self._known_by["paths"]]
        entry = value, digest(at_paths or {k: v for k, v in record.items() if self._is_loaded(k)} or record)
        if self._again[entry] < self._before[entry]:
            self._again[entry] += 1
            return False
        self._highest = max(self._highest or rank, rank)
        self._notes.write(json.dumps(entry) + "\n")
        return True

    def _note_a_shift(self, record: Record, rank: Decimal) -> None:
        """A record that changed and went to the end has pulled another onto a page that had been read already."""
        key = self._keys and self._keys.of(record)
        if key and (first := self._first_met.setdefault(key, rank)) != rank:
            self._shifted_at = min(self._shifted_at, first)

    def position(self) -> str:
        since, floor, seen = self.since, self._floor, Counter[tuple[str, str]]()
        if self._highest:
            top, is_time = self._highest
            if is_time:  # Rows change while the pages are read, and one dated in the future must not hide the rest.
                top = min(top - Decimal(time.time() - self._started), Decimal(self._started))
            # Back by one run at most, as an API that lists every state of a record always seems to shift.
            window = self._window(is_time)
            top = min(top - window, max(self._shifted_at, self._highest_before - window))
            for entry in self._entries():
                if (rank := _rank(entry[0])[0]) >= top:
                    seen[entry] += 1
                elif floor is None or rank > floor:
                    since, floor = entry[0], rank
        entries = [[*entry, times] for entry, times in sorted(seen.items())]
        return json.dumps({"since": since, "seen": entries, "known_by": self._known_by, "is_number": self._is_number})

    def _window(self, is_time: bool) -> int:
        if is_time:
            return int(self._lookback.time.total_seconds()) if self._lookback else TIME_LOOKBACK_SECONDS
        if self._lookback and self._lookback.unit:
            raise UsageError(f"`lookback`: {shown(self._field)} is a number, so give a number in its own unit")
        return self._lookback.amount if self._lookback else 0

    def _entries(self) -> Iterator[tuple[str, str]]:
        yield from self._before.elements()
        self._notes.seek(0)
        yield from (tuple(json.loads(line)) for line in self._notes)
