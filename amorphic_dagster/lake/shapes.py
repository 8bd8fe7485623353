"""A version's shape: the columns that its Parquet file has, and the settings that it was read with."""

import sqlalchemy as sa

from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.spec.column_types import parse_type
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.model import fingerprint


def stored_columns(dataset: Dataset) -> list[tuple[str, str]]:
    return [(column.name.lower(), column.type) for column in dataset.table_columns]


def shape_of(dataset: Dataset) -> str | None:
    """The shape that a file loaded now would have."""
    if not dataset.columns:
        return None
    return f"{fingerprint(stored_columns(dataset))[:16]}-{dataset.reading_fingerprint()[:16]}"


def was_read_otherwise(version: Version, dataset: Dataset) -> bool:
    """Whether a setting such as `date_format` has changed since an uploaded file was loaded."""
    shape = shape_of(dataset)
    return bool(shape and version.shape and not version.written_as_rows and version.shape[16:] != shape[16:])


def unapplied_change(connection: sa.Connection, dataset: Dataset, versions: list[Version]) -> str | None:
    """Why the stored rows cannot be read under today's columns. Adding or widening a column is no reason."""
    advice = f"run `amorphic rebuild {dataset.ref}`, or restore the earlier definition"
    if dataset.columns and any(version.shape is None for version in versions):
        return f"it has files from before it had `columns`; {advice}"
    declared = {column.name.lower(): column.sql_type for column in dataset.table_columns}
    for shape in files.shape_columns(connection, {version.shape for version in versions}).values():
        for name, stored in shape.items():
            if name not in declared:
                return f"its files have the column '{name}', which is no longer declared; {advice}"
            if not declared[name].holds(parse_type(stored)):
                return f"its files hold '{name}' as {stored}, which is now declared {declared[name]}; {advice}"
    return None
