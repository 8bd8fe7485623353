"""When new files came. The cost depends on what changed, not on what is stored."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from amorphic_dagster.lake.ledger.commits import ADDED
from amorphic_dagster.lake.ledger.schema import changes, commits, versions


@dataclass(frozen=True)
class Arrivals:
    first_at: float
    last_at: float
    last_seq: int
    last_node: str | None


def arrivals(connection: sa.Connection, datasets: Iterable[str], after: int, not_by: Iterable[str]) -> Arrivals | None:
    """Files added or corrected after a commit, other than by the producers `not_by`."""
    span = sa.select(sa.func.min(commits.c.at), sa.func.max(commits.c.at), sa.func.max(commits.c.seq)).where(
        commits.c.seq == changes.c.seq,
        versions.c.id == changes.c.version_id,
        changes.c.seq > after,
        changes.c.dataset.in_(datasets),
        changes.c.kind.in_((ADDED, "replaced")),
        sa.func.coalesce(versions.c.producer, "").not_in(not_by),
    )
    first_at, last_at, last_seq = connection.execute(span).one()
    if last_seq is None:
        return None
    node = connection.scalar(sa.select(commits.c.node).where(commits.c.seq == last_seq))
    return Arrivals(first_at, last_at, last_seq, node)
