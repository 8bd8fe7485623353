"""What the stored rows of a materialized view were made from, as its SELECT may have been edited since."""

import json
from itertools import pairwise

import sqlalchemy as sa

from amorphic_dagster.lake.access.policy import ANY_COLUMN, Origins, Policy
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import position
from amorphic_dagster.lake.ledger.database import upsert
from amorphic_dagster.lake.ledger.schema import head, positions, versions
from amorphic_dagster.spec.dataset import Dataset

# The origins of the files that arrived after this one, up to the next period.
Period = tuple[int, Origins]


def policy_of(lake: Lake, with_past: bool = False) -> Policy:
    """It judges the views' live rows or, `with_past`, all that they ever held or had rejected."""
    return Policy(lake.project, lambda view: _held(lake, view, with_past))


def note_refresh(lake: Lake, view: Dataset) -> None:
    """Call before the refresh, holding its lease."""
    origins = _traced(lake, view)
    with lake.ledger.write() as connection:
        periods = _periods(connection, view)
        if not periods or periods[-1][1] != origins:
            periods.append((connection.execute(sa.select(head.c.arrivals)).scalar_one(), origins))
            upsert(connection, positions, [{"key": _key(view), "value": json.dumps(periods, default=sorted)}])


def _held(lake: Lake, view: Dataset, with_past: bool = False) -> list[Origins]:
    with lake.ledger.read() as connection:
        periods = _periods(connection, view)
        live = connection.scalars(sa.select(versions.c.arrival).filter_by(dataset=view.key, status="completed")).all()
    return [
        origins
        for (start, origins), (end, _) in pairwise([*periods, (max(live, default=0), {})])
        if with_past or any(start < arrival <= end for arrival in live)
    ]


def _traced(lake: Lake, view: Dataset) -> Origins:
    """Seen through materialized views too, since those will come to hold other rows."""
    from amorphic_dagster.lake.access.view_columns import column_origins

    sources = lake.project.stored_sources(view)
    unknown = frozenset((source.key, ANY_COLUMN) for source in sources)
    origins = column_origins(lake.project, view) or {column.name.lower(): unknown for column in view.table_columns}
    inners = {source.key: source for source in sources if source.is_view}
    for inner in inners.values():
        for below in (*_held(lake, inner), _traced(lake, inner)):
            origins = {name: behind | _through(behind, inner, below) for name, behind in origins.items()}
    return {name: frozenset(pair for pair in behind if pair[0] not in inners) for name, behind in origins.items()}


def _through(behind: frozenset[tuple[str, str]], inner: Dataset, below: Origins) -> frozenset[tuple[str, str]]:
    """What all of the inner view's columns depend on chose its rows, and so reaches even a count of them."""
    used = (pairs for name, pairs in below.items() if {(inner.key, name), (inner.key, ANY_COLUMN)} & behind)
    return frozenset.intersection(*below.values()).union(*used)


def _periods(connection: sa.Connection, view: Dataset) -> list[Period]:
    return [
        (start, {name: frozenset((key, column) for key, column in behind) for name, behind in origins.items()})
        for start, origins in json.loads(position(connection, _key(view)) or "[]")
    ]


def _key(view: Dataset) -> str:
    return f"origins of {view.key}"
