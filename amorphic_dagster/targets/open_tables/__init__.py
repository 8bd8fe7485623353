"""Datasets as tables that other engines read in place: Iceberg, and entries in the Glue catalog."""

from collections.abc import Callable

import sqlalchemy as sa

from amorphic_dagster.errors import AmorphicError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import leases
from amorphic_dagster.lake.ledger.schema import source_items
from amorphic_dagster.lake.upkeep import open_table_holds as holds
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.project import Project
from amorphic_dagster.targets.open_tables.form import form_of
from amorphic_dagster.targets.open_tables.unregistered import is_unregistered
from amorphic_dagster.targets.publisher import Publisher

DESTINATION = "its open table"


def publishers(project: Project, dataset: Dataset) -> list[Publisher]:
    if (form := form_of(project, dataset)) is None:
        return []

    def publish(lake: Lake, dataset: Dataset, _: leases.Lease) -> None:
        from amorphic_dagster.targets.open_tables import catching_up

        with leases.hold(lake.ledger, _lease_key(dataset.key)) as lease:
            catching_up.publish(lake, dataset, form, lease)

    def is_intact(lake: Lake, dataset: Dataset) -> bool:
        from amorphic_dagster.targets.open_tables import catching_up

        return catching_up.is_intact(lake, dataset)

    # Iceberg's paths are absolute, so a project that has moved is behind.
    storage = dataset.storage or project.settings.storage or "lake"
    place = storage if "://" in storage else project.root / storage
    return [Publisher(DESTINATION, publish, (form, place, project.settings.catalog), is_intact, _is_owed)]


def _is_owed(connection: sa.Connection, dataset: Dataset) -> bool:
    is_settled = holds.has(connection, holds.PLACES, dataset.key) or is_unregistered(connection, dataset)
    return holds.has(connection, holds.HANDED_OVER, dataset.key) or not is_settled


def any_held() -> sa.Exists:
    kinds = (holds.PLACES, holds.HANDED_OVER, holds.DELETED)
    return sa.exists().where(source_items.c.source.in_(kinds))


def awaiting_removals(connection: sa.Connection) -> set[str]:
    """The datasets whose tables must move on before files that were deleted for good can go."""
    return set(holds.held(connection, holds.HANDED_OVER))


def withdraw_ended(lake: Lake, warn: Callable[[str], object], also_undefined: bool = False) -> set[str]:
    """Take away the tables of datasets that were deleted or are no longer published. Returns the deleted ones.

    A table whose definition is merely absent stays right, and may be another checkout's, so it goes only when asked.
    """
    with lake.ledger.read() as connection:
        deleted, awaiting = set(holds.held(connection, holds.DELETED)), awaiting_removals(connection)
        known = holds.held(connection, holds.PLACES).keys() | awaiting

    def has_ended(key: str) -> bool:
        dataset = lake.project.datasets.get(key)
        return form_of(lake.project, dataset) is None if dataset else also_undefined or key in awaiting

    for key in sorted(deleted | set(filter(has_ended, known))):
        from amorphic_dagster.targets.open_tables import catching_up

        try:
            with leases.hold(lake.ledger, _lease_key(key)):
                catching_up.withdraw(lake, key)
        except AmorphicError as error:
            warn(f"the open table of {key} could not be taken away: {error}\n`amorphic publish` tries again.")
    return deleted


def _lease_key(dataset: str) -> str:
    return f"open table {dataset}"
