"""How each column type is held in Arrow and Parquet."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from amorphic_dagster.spec.column_types import ColumnType
from amorphic_dagster.spec.dataset import Column

# Every stored row carries these. No declared column can start with an underscore.
FILE_COLUMN = "_file"
ROW_COLUMN = "_row"

_TYPES = {
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "varchar": pa.string(),
    "char": pa.string(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "time": pa.time64("us"),
    "timetz": pa.string(),  # neither Arrow nor Parquet has a time with an offset
    "boolean": pa.bool_(),
}


def arrow_type(column_type: ColumnType) -> pa.DataType:
    if column_type.kind == "decimal":
        return pa.decimal128(column_type.size, column_type.scale)
    return _TYPES[column_type.kind]


def stored_schema(columns: Iterable[Column]) -> pa.Schema:
    """Names are stored in lower case, so that changing a column's case in a definition loses nothing."""
    fields = [(column.name.lower(), arrow_type(column.sql_type)) for column in columns]
    return pa.schema([*fields, (FILE_COLUMN, pa.string()), (ROW_COLUMN, pa.int64())])


def python_rows(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    """A `real` becomes the float with the same short spelling: 1.1, not 1.100000023841858."""
    columns = (c.cast(pa.string()).cast(pa.float64()) if c.type == pa.float32() else c for c in batch.columns)
    return zip(*(column.to_pylist() for column in columns), strict=True)
