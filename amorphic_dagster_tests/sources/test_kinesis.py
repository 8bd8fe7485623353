import base64
import hashlib
import json
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import boto3
import pytest
from botocore.exceptions import ClientError

from amorphic_dagster.sources import kinesis
from amorphic_dagster.sources.kinesis import shards
from amorphic_dagster_tests.sources.fetching import fetch

IDS = "select id from s.t order by id"


@pytest.fixture
def stream(project, bucket, monkeypatch):
    monkeypatch.setattr(shards, "PAUSE_SECONDS", 0)
    client, name = boto3.client("kinesis"), uuid.uuid4().hex
    client.create_stream(StreamName=name, ShardCount=1)
    project.dataset("s.t", {"id": "integer"})
    project.define("datasources", "k", type="kinesis", stream=name, target="s.t", batch_size=3)

    def put(*records):
        for record in records:
            data = record if isinstance(record, bytes) else json.dumps({"id": record})
            client.put_record(StreamName=name, Data=data, PartitionKey=repr(record)[:50])

    return SimpleNamespace(client=client, name=name, put=put)


def interfere(monkeypatch, *steps):
    """Kinesis does what moto does not: each step is an error's code, 'empty', or None for a plain read."""
    read, left = shards.Stream._records, list(steps)

    def records(self, iterator, limit):
        step = left.pop(0) if left else None
        if step == "empty":
            return {"Records": [], "NextShardIterator": iterator, "MillisBehindLatest": 5000}
        if step:
            raise ClientError({"Error": {"Code": step}}, "GetRecords")
        return read(self, iterator, limit)

    monkeypatch.setattr(shards.Stream, "_records", records)


def test_records_load_once_through_a_failure_and_a_resharding(project, stream, monkeypatch):
    stream.put(*range(8))
    interfere(monkeypatch, "empty", None, "ExpiredIteratorException", None, "ProvisionedThroughputExceededException")
    project.run("k", code=1)
    assert project.column(IDS) == list(range(6))
    stream.client.split_shard(
        StreamName=stream.name, ShardToSplit="shardId-000000000000", NewStartingHashKey=str(2**127)
    )
    stream.put(*range(8, 16))
    assert "3 shards" in project("datasource", "test", "k").out
    fetch(project, "k")
    assert fetch(project, "k").properties["k.rows_loaded"] == "0"
    assert project.column(IDS) == list(range(16))
    assert "--yes" in project("run", "k", "--full-refresh", code=1).text
    project.run("k", "--full-refresh", "--yes")
    assert project.column(IDS) == list(range(16))


def test_a_closed_shard_is_read_to_its_end_before_its_children_and_never_again(project, stream, monkeypatch):
    """Kinesis ends a closed shard with no iterator, also beside its last records. moto never does."""
    parent, read, asked = "shardId-000000000000", shards.Stream._records, []

    def records(self, iterator, limit):
        reply = read(self, iterator, limit)
        asked.append(parent.encode() in base64.b64decode(iterator))
        if asked[-1] and len(reply["Records"]) < limit:
            del reply["NextShardIterator"]
        return reply

    stream.put(*range(4))
    stream.client.split_shard(StreamName=stream.name, ShardToSplit=parent, NewStartingHashKey=str(2**127))
    stream.put(4)
    monkeypatch.setattr(shards.Stream, "_records", records)
    fetch(project, "k"), fetch(project, "k")
    assert asked[:2] == [True, True] and len(asked) > 2 and not any(asked[2:])
    assert project.column(IDS) == list(range(5))


def test_a_bad_record_is_kept_stops_nothing_and_loads_once_it_fits(project, stream):
    stream.put(1, 2**40, b"\xff", b'{"id": 2}\n{"id": 3, "new": 1}', b'{"id": "\\ud83d"}', 4)
    assert "not loaded" in fetch(project, "k", fails=True).message
    stream.put(5)
    fetch(project, "k")
    assert project.column(IDS) == [1, 2, 4, 5]
    project.dataset("s.t", {"id": "bigint"}, extra_columns="ignore")
    fetch(project, "k", fails=True), fetch(project, "k")
    assert project.column(IDS) == [1, 2, 3, 4, 5, 2**40]
    kept = (file for file in project.files("s.t") if file["status"] == "failed" and not file["retired"])
    lines = [line for file in kept for line in Path(file["location"]).read_text().splitlines()]
    assert [json.loads(line).get("base64") for line in lines] == ["/w==", None]


def test_records_that_the_producer_library_packed_are_unpacked(project, stream):
    inner = [b'\x08\x00\x1a\x09{"id": %d}' % number for number in (1, 2)]
    message = b"\x0a\x01k" + b"".join(b"\x1a\x0d" + record for record in inner)
    stream.put(b"\xf3\x89\x9a\xc2" + message + hashlib.md5(message).digest())
    fetch(project, "k")
    assert project.column(IDS) == [1, 2]


def test_a_gap_longer_than_the_retention_is_reported_once(project, stream, monkeypatch):
    fetch(project, "k")
    stream.put(1)
    monkeypatch.setattr(
        kinesis, "time", SimpleNamespace(time=lambda: time.time() + 25 * 3600, monotonic=time.monotonic)
    )
    assert "may have expired unread" in fetch(project, "k", fails=True).message
    fetch(project, "k")
    assert project.column(IDS) == [1]


def test_a_stream_that_was_made_again_is_not_read_from_the_old_position(project, stream):
    stream.put(1)
    fetch(project, "k")
    stream.client.delete_stream(StreamName=stream.name)
    time.sleep(1)
    stream.client.create_stream(StreamName=stream.name, ShardCount=1)
    stream.put(2)
    assert "made again" in fetch(project, "k", fails=True).message
    fetch(project, "k")
    assert project.column(IDS) == [1, 2]
