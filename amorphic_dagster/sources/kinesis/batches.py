"""Adds a stream's records to a load. Those that the target refuses are kept in a rejected file, to be tried again."""

import base64
import json
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from amorphic_dagster.errors import counted
from amorphic_dagster.sources.kinesis.sorting import Event, Sorter
from amorphic_dagster.sources.load import Load
from amorphic_dagster.sources.placing import own_files

_ENDING = ".rejected.jsonl"


def add_events(events: list[Event], load: Load) -> None:
    good, bad = Sorter(load.target, load.folder).sort(events)
    load.add_records(good)
    if bad:
        event, why = bad[0]
        load.set_aside(
            f"{load.session.source.name}-{uuid.uuid4().hex[:12]}{_ENDING}",
            partial(_write, bad),
            f"{counted(len(bad), 'record')} not loaded, such as {event.sequence} of {event.shard}: {why}. "
            "They are kept in this file, and tried again when the dataset's definition changes",
        )


def retry_rejected(load: Load) -> None:
    lake = load.session.lake
    with lake.ledger.read() as connection:
        failed = own_files(connection, load.bookmark.producer, load.target, "failed")
    for version in (version for version in failed if version.name.endswith(_ENDING)):
        add_events(list(_read(lake.storage.read(version.location))), load)
        load.take_back(version)
        load.checkpoint()


def _write(bad: list[tuple[Event, str]], path: Path) -> None:
    with path.open("w", encoding="utf-8") as stream:
        for event, why in bad:
            try:
                data = {"data": event.data.decode()}
            except UnicodeDecodeError:
                data = {"base64": base64.b64encode(event.data).decode()}
            print(json.dumps({"shard": event.shard, "sequence": event.sequence, "error": why, **data}), file=stream)


def _read(content: bytes) -> Iterator[Event]:
    for kept in map(json.loads, content.splitlines()):
        data = kept["data"].encode() if "data" in kept else base64.b64decode(kept["base64"])
        yield Event(kept["shard"], kept["sequence"], data)
