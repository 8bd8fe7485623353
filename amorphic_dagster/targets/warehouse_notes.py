"""The ledger's note of which tenant's database has each table, as a dataset's definition may change or go."""

import sqlalchemy as sa

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import position
from amorphic_dagster.lake.ledger.database import upsert
from amorphic_dagster.lake.ledger.schema import positions

DROPPED = ""  # in place of a tenant
_PREFIX = "warehouse table "
_STANDING = sa.and_(positions.c.key.startswith(_PREFIX), positions.c.value != DROPPED)


def noted_tenant(lake: Lake, key: str) -> str | None:
    with lake.ledger.read() as connection:
        return position(connection, _PREFIX + key)


def note(lake: Lake, key: str, tenant: str) -> None:
    with lake.ledger.write() as connection:
        upsert(connection, positions, [{"key": _PREFIX + key, "value": tenant}])


def any_table() -> sa.Exists:
    return sa.exists().where(_STANDING)


def left_over(lake: Lake) -> set[str]:
    """The datasets that have a table, and no definition that asks for one."""
    with lake.ledger.read() as connection:
        keys = {key.removeprefix(_PREFIX) for key in connection.scalars(sa.select(positions.c.key).where(_STANDING))}
    return keys - {dataset.key for dataset in lake.project.datasets.values() if dataset.in_warehouse}
