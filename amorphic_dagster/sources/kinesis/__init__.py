"""JSON records from a Kinesis stream, in batches that commit with their shards' positions."""

import json
import time
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from amorphic_dagster.errors import TerminalError, counted
from amorphic_dagster.lake.shapes import shape_of
from amorphic_dagster.sources.kinesis.aggregates import unpacked
from amorphic_dagster.sources.kinesis.batches import add_events, retry_rejected
from amorphic_dagster.sources.kinesis.shards import Stream
from amorphic_dagster.sources.kinesis.sorting import Event
from amorphic_dagster.sources.load import Load
from amorphic_dagster.sources.secrets import Secrets
from amorphic_dagster.sources.session import Session
from amorphic_dagster.spec.datasources.stream import StreamSource
from amorphic_dagster.spec.project import Project

BATCH_BYTES = 32 * 2**20
BATCH_SECONDS = 30


@dataclass
class Position:
    after: dict[str, str] = field(default_factory=dict)  # by shard, the last sequence number that was read
    finished: list[str] = field(default_factory=list)
    read_until: float | None = None  # every shard has been read up to this time
    created: float | None = None  # of the stream
    shape: str | None = None  # the definition under which rejected records were last tried


def test(source: StreamSource, project: Project, secrets: Secrets) -> str:
    stream = Stream(source.stream, source.region)
    shards = stream.shards()
    next(stream.read(shards[-1], None, 1))
    return f"{source.stream} has {counted(len(shards), 'shard')}, and keeps records for {stream.retention_hours} hours."


def fetch(source: StreamSource, session: Session) -> None:
    stream = Stream(source.stream, source.region)
    with session.load(stream.arn) as load:
        position, began = Position(**json.loads(load.position or "{}")), time.time()
        if position.created not in (None, stream.created):
            # Its sequence numbers mean nothing now, and none of its records has been loaded.
            position = Position(shape=position.shape)
            session.failures.append(
                f"{source.stream} was deleted and made again, which lost any record that had not been read. "
                "The new stream is loaded from its start"
            )
        position.created = stream.created
        horizon = began - stream.retention_hours * 3600
        if not load.goes_on:
            _refuse_losing_records(load, stream)
        elif position.shape != shape_of(load.target) or session.retry_failed:
            retry_rejected(load)
        position.shape = shape_of(load.target)
        lost_since = position.read_until if position.read_until and position.read_until < horizon else None
        position.read_until = position.read_until or began
        _read_shards(stream, position, load, source.batch_size)
        position.read_until = began
        load.position = json.dumps(asdict(position))
        if lost_since:
            start, end = (f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}" for at in (lost_since, horizon))
            session.failures.append(
                f"records from between {start} and {end} may have expired unread, as {source.stream} keeps them for "
                f"{stream.retention_hours} hours. All that it still has is loaded; run more often, or keep them longer"
            )


def _read_shards(stream: Stream, position: Position, load: Load, batch_size: int) -> None:
    shards = stream.shards()
    listed = {shard.id for shard in shards}
    position.after = {name: number for name, number in position.after.items() if name in listed}
    position.finished = [name for name in position.finished if name in listed]
    events: list[Event] = []
    size, committed_at = 0, time.monotonic()
    for shard in (shard for shard in shards if shard.id not in position.finished):
        for read in stream.read(shard, position.after.get(shard.id), batch_size):
            for record in read.records:
                events += (Event(shard.id, record["SequenceNumber"], data) for data in unpacked(record["Data"]))
                size += len(record["Data"])
                position.after[shard.id] = record["SequenceNumber"]
            if read.is_last:
                position.finished.append(shard.id)
            if len(events) >= batch_size or size >= BATCH_BYTES or time.monotonic() - committed_at > BATCH_SECONDS:
                add_events(events, load)
                load.position = json.dumps(asdict(position))
                load.checkpoint()
                events, size, committed_at = [], 0, time.monotonic()
    add_events(events, load)


def _refuse_losing_records(load: Load, stream: Stream) -> None:
    with load.session.lake.ledger.read() as connection:
        has_loaded = load.bookmark.position(connection)
    if has_loaded and not load.session.accept_missing_inputs:
        raise TerminalError(
            f"a full refresh would lose what was loaded and is older than the {stream.retention_hours} hours for "
            "which the stream keeps records. Add --yes to go ahead"
        )
