"""Reads a Kinesis stream's shards, each from a position."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from botocore.exceptions import ClientError

from amorphic_dagster.services.aws import aws_errors, client, error_code

# A shard allows five reads a second.
PAUSE_SECONDS = 0.2
MOST_RECORDS = 10_000


@dataclass(frozen=True)
class Shard:
    id: str
    parents: tuple[str, ...]
    is_closed: bool


@dataclass(frozen=True)
class Read:
    records: list[dict[str, Any]]
    is_last: bool  # the shard is closed, and will never give more


class Stream:
    def __init__(self, name: str, region: str | None) -> None:
        is_arn = name.startswith("arn:")
        self._kinesis = client("kinesis", region or (name.split(":")[3] if is_arn else None))
        self._named = {"StreamARN": name} if is_arn else {"StreamName": name}
        self._by_arn = self._named if is_arn else {}
        with aws_errors("kinesis"):
            summary = self._kinesis.describe_stream_summary(**self._named)["StreamDescriptionSummary"]
        self.arn: str = summary["StreamARN"]
        self.created: float = summary["StreamCreationTimestamp"].timestamp()
        self.retention_hours: int = summary["RetentionPeriodHours"]

    def shards(self) -> list[Shard]:
        """Parents before their children, which keeps the order of a key's records across a resharding."""
        found, asked = [], self._named
        while asked:
            with aws_errors("kinesis"):
                reply = self._kinesis.list_shards(**asked)
            found += reply["Shards"]
            asked = {"NextToken": reply["NextToken"], **self._by_arn} if reply.get("NextToken") else {}
        shards = {
            shard["ShardId"]: Shard(
                shard["ShardId"],
                tuple(shard[key] for key in ("ParentShardId", "AdjacentParentShardId") if shard.get(key)),
                "EndingSequenceNumber" in shard["SequenceNumberRange"],
            )
            for shard in found
        }
        order = TopologicalSorter({shard.id: shard.parents for shard in shards.values()}).static_order()
        return [shards[name] for name in order if name in shards]

    def read(self, shard: Shard, after: str | None, limit: int) -> Iterator[Read]:
        """Up to the end of a closed shard, or in an open one, to what had arrived when the reading began."""
        began, iterator = time.time(), None
        while True:
            asked_at = time.time()
            with aws_errors("kinesis"):
                iterator = iterator or self._iterator(shard, after)
                try:
                    reply = self._records(iterator, limit)
                except ClientError as error:
                    if error_code(error) != "ExpiredIteratorException":
                        raise
                    reply = self._records(self._iterator(shard, after), limit)
            records, iterator = reply["Records"], reply.get("NextShardIterator")
            # A read may be empty with records still to come; only the distance from the tip tells.
            is_at_tip = not records and not reply.get("MillisBehindLatest")
            newest = records[-1]["ApproximateArrivalTimestamp"].timestamp() if records else None
            after = records[-1]["SequenceNumber"] if records else after
            yield Read(records, not iterator)
            if not iterator or is_at_tip or (not shard.is_closed and newest and newest > began):
                return
            time.sleep(max(0, asked_at + PAUSE_SECONDS - time.time()))

    def _records(self, iterator: str, limit: int) -> dict[str, Any]:
        return self._kinesis.get_records(ShardIterator=iterator, Limit=min(limit, MOST_RECORDS), **self._by_arn)

    def _iterator(self, shard: Shard, after: str | None) -> str:
        start: dict[str, Any] = {"ShardIteratorType": "TRIM_HORIZON"}
        if after:
            start = {"ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "StartingSequenceNumber": after}
        return self._kinesis.get_shard_iterator(ShardId=shard.id, **start, **self._named)["ShardIterator"]
