"""A dataset's totals from an earlier count and the changes since, so that reporting a commit stays cheap."""

import json
from dataclasses import astuple

import sqlalchemy as sa

from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.changes import latest_seq
from amorphic_dagster.lake.ledger.commits import ADDED, REBUILT, RETIREMENTS, position
from amorphic_dagster.lake.ledger.database import Ledger, upsert
from amorphic_dagster.lake.ledger.files import Totals
from amorphic_dagster.lake.ledger.schema import changes, positions, versions

# A count is noted once this many rows have been read for it. Fewer cost less than the note would.
WORTH_NOTING = 500
MOST_CHANGES = 20_000
# Which stands, if one commit does several of these to a version.
_BY_LATENESS = {"cleared": 0, ADDED: 1, **dict.fromkeys(RETIREMENTS, 2)}


def running_totals(ledger: Ledger, dataset: str) -> Totals:
    key = f"totals of {dataset}"
    with ledger.read() as connection:
        seq, noted = latest_seq(connection), position(connection, key)
        followed = _follow(connection, dataset, *json.loads(noted)) if noted else None
        totals = followed[0] if followed else files.totals(connection, dataset)
    if (followed[1] >= WORTH_NOTING) if followed else (noted or totals.files >= WORTH_NOTING):
        with ledger.write() as connection:
            upsert(connection, positions, [{"key": key, "value": json.dumps([seq, *astuple(totals)])}])
    return totals


def _follow(
    connection: sa.Connection, dataset: str, seq: int, count: int, rows: int, size: int
) -> tuple[Totals, int] | None:
    """The totals of now and the number of changes, or None where counting afresh is safer or quicker."""
    since, earlier = changes.alias().c, changes.c
    last_before = (
        sa.select(earlier.kind)
        .where(earlier.version_id == versions.c.id, earlier.seq <= seq, earlier.kind.in_(list(_BY_LATENESS)))
        .order_by(earlier.seq.desc(), sa.case(_BY_LATENESS, value=earlier.kind).desc())
        .limit(1)
    )
    log = connection.execute(
        sa.select(
            since.kind, last_before.scalar_subquery().label("before"), *versions.c["id", "status", "rows", "size"]
        )
        .where(since.dataset == dataset, since.seq > seq, versions.c.id == since.version_id)
        .limit(MOST_CHANGES)
    ).all()
    # Nothing says how many rows a file had before it was rebuilt.
    if len(log) == MOST_CHANGES or any(change.kind == REBUILT for change in log):
        return None
    for version in {change.id: change for change in log}.values():
        sign = (version.status == "completed") - (version.before == ADDED)
        count, rows, size = count + sign, rows + sign * (version.rows or 0), size + sign * version.size
    return Totals(count, rows, size), len(log)
