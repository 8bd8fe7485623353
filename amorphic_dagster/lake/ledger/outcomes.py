"""How each node of each run ended."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import sqlalchemy as sa

from amorphic_dagster.lake.ledger.changes import latest_seq
from amorphic_dagster.lake.ledger.database import upsert
from amorphic_dagster.lake.ledger.schema import outcomes

# `partial` finished some files and failed others. `started` stays if the node is stopped or its process dies.
NodeStatus = Literal["success", "failure", "partial", "skipped", "started"]


@dataclass(frozen=True)
class Outcome:
    run_id: str
    node: str
    status: NodeStatus
    message: str
    ran_in: str  # an earlier run, where a resumed run kept that run's success
    properties: dict[str, str] = field(default_factory=dict)
    seq: int = 0  # the latest commit when the node ended
    at: float = 0
    inputs: dict[str, str] | None = None  # fingerprints of what the node was given, for a resumed run to compare

    @property
    def failed(self) -> bool:
        return self.status in ("failure", "partial")


def record_outcome(connection: sa.Connection, outcome: Outcome) -> None:
    row = vars(outcome) | {"seq": outcome.seq or latest_seq(connection), "at": time.time()}
    upsert(connection, outcomes, [row])


def outcomes_of(connection: sa.Connection, run_ids: Sequence[str]) -> list[Outcome]:
    """Oldest first. `run_ids` is a run, then the run that it re-executes, and so on."""
    rows = connection.execute(sa.select(outcomes).where(outcomes.c.run_id.in_(run_ids))).mappings()
    return sorted((Outcome(**row) for row in rows), key=lambda outcome: (-run_ids.index(outcome.run_id), outcome.at))
