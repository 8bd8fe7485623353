"""What the ledger knows of open tables, which point at the lake's own Parquet files.

Removing such a file would break the table, so upkeep hands it over, and publishing removes it after moving on.
"""

from collections import defaultdict
from collections.abc import Iterable

import sqlalchemy as sa

from amorphic_dagster.lake.ledger.commits import Commit
from amorphic_dagster.lake.ledger.database import in_chunks, upsert
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.ledger.schema import source_items

# Below a dataset's tables folder. Publishing tidies them, and the sweep does not.
METADATA, MANIFESTS, COPIES = OPEN_FOLDERS = ("metadata", "manifests", "copies")
# Sets in `source_items`, each item stamped with its dataset.
PLACES = "open tables: places"
HANDED_OVER = "open tables: files to remove"
DELETED = "open tables: deleted datasets"


def hand_over(commit: Commit, versions: Iterable[Version]) -> set[str]:
    """Call in the transaction that lets go of these versions' tables. Returns those that must not be removed yet."""
    published = held(commit.connection, PLACES)
    kept = {v.table_location: v.dataset for v in versions if v.table_location and v.dataset in published}
    _pass_on(commit, HANDED_OVER, kept)
    return set(kept)


def end_table(commit: Commit, dataset: str) -> None:
    if has(commit.connection, PLACES, dataset):
        _pass_on(commit, DELETED, {dataset: dataset})


def _pass_on(commit: Commit, kind: str, stamps: dict[str, str]) -> None:
    if stamps:
        hold(commit.connection, kind, stamps)
        _ = commit.seq  # publishing follows only the commits that have a number


def held(connection: sa.Connection, kind: str) -> dict[str, list[str]]:
    """The items of one set, by their stamp."""
    found = defaultdict(list)
    for row in connection.execute(sa.select(source_items).filter_by(source=kind)):
        found[row.stamp].append(row.item)
    return dict(found)


def has(connection: sa.Connection, kind: str, stamp: str) -> bool:
    return bool(connection.scalar(sa.select(sa.select(source_items).filter_by(source=kind, stamp=stamp).exists())))


def hold(connection: sa.Connection, kind: str, stamps: dict[str, str]) -> None:
    upsert(connection, source_items, [{"source": kind, "item": item, "stamp": stamp} for item, stamp in stamps.items()])


def release(connection: sa.Connection, kind: str, items: Iterable[str]) -> None:
    for chunk in in_chunks(items):
        connection.execute(source_items.delete().filter_by(source=kind).where(source_items.c.item.in_(chunk)))
