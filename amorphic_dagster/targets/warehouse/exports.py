"""Where a table's latest export is kept, and when it must go."""

import json

import sqlalchemy as sa

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.changes import live_at
from amorphic_dagster.targets.warehouse.parts import discard_parts

MANIFEST = "manifest.json"


def export_folder(lake: Lake, key: str) -> str:
    dataset = lake.project.datasets.get(key)
    return lake.storage.location(f"exports/{key.replace('.', '/')}", dataset.storage if dataset else None)


def holds_purged(connection: sa.Connection, key: str, seq: int) -> bool:
    return any(version.purged for version in live_at(connection, key, seq))


def discard_export(lake: Lake, key: str) -> None:
    folder = export_folder(lake, key)
    lake.storage.discard(f"{folder}/{MANIFEST}")
    discard_parts(lake, folder)


def discard_purged_export(lake: Lake, key: str) -> None:
    """An export must not outlive rows that were removed for good."""
    manifest = f"{export_folder(lake, key)}/{MANIFEST}"
    if lake.storage.size(manifest) is not None:
        with lake.ledger.read() as connection:
            is_tainted = holds_purged(connection, key, json.loads(lake.storage.read(manifest))["meta"]["commit"])
        if is_tainted:
            discard_export(lake, key)
