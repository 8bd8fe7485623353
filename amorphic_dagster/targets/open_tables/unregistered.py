"""The ledger's note of the datasets whose storage turned out to have no Glue beside it."""

import sqlalchemy as sa

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.upkeep import open_table_holds as holds
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.targets.open_tables.form import Form, form_of

_UNREGISTERED = "open tables: no Glue"


def is_unregistered(connection: sa.Connection, dataset: Dataset) -> bool:
    return holds.has(connection, _UNREGISTERED, dataset.key)


def note_unregistered(lake: Lake, dataset: Dataset, is_so: bool) -> None:
    with lake.ledger.write() as connection:
        if is_so:
            holds.hold(connection, _UNREGISTERED, {dataset.key: dataset.key})
        else:
            holds.release(connection, _UNREGISTERED, [dataset.key])


def form_in_effect(lake: Lake, dataset: Dataset) -> Form | None:
    with lake.ledger.read() as connection:
        lacks_glue = lake.project.settings.catalog == "auto" and is_unregistered(connection, dataset)
    return form_of(lake.project, dataset, with_glue=not lacks_glue)
