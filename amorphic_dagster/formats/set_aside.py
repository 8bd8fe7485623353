"""How rows that were set aside are stored: as text, with where they stood and what is wrong with them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from amorphic_dagster.errors import shown
from amorphic_dagster.formats.arrow_types import FILE_COLUMN, ROW_COLUMN
from amorphic_dagster.formats.checked_rows import CheckedBatch, RowChecker, as_text
from amorphic_dagster.spec.dataset import Column

LINE_COLUMN = "_line"
REASONS_COLUMN = "_reasons"


def set_aside_schema(columns: Iterable[Column]) -> pa.Schema:
    place = [(FILE_COLUMN, pa.string()), (ROW_COLUMN, pa.int64()), (LINE_COLUMN, pa.int64())]
    return pa.schema([*place, (REASONS_COLUMN, pa.string()), *((c.name.lower(), pa.string()) for c in columns)])


def bad_rows(batch: CheckedBatch, version_id: str, schema: pa.Schema) -> pa.RecordBatch:
    reasons: dict[int, list[str]] = defaultdict(list)
    for column, cells in batch.bad.items():
        for cell in cells:
            reasons[cell.index].append(f"{column}: {shown(cell.value)} {cell.reason}")
    order = sorted(reasons)
    indices, lines = pa.array(order, pa.int64()), batch.raw.lines
    arrays = [
        pa.repeat(version_id, len(order)),
        pc.add(indices, batch.rows_before + 1),
        pa.array([lines[index] if lines else None for index in order], pa.int64()),
        pa.array(["; ".join(reasons[index]) for index in order], pa.string()),
        *(batch.written(column, indices) for column in batch.values),
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def all_rows_as_text(checker: RowChecker) -> pa.RecordBatchReader:
    """Good and bad rows in their order: each cell in the plain spelling, or as it was if it does not fit its type."""
    schema = pa.schema((column.name, pa.string()) for column in checker.dataset.table_columns)

    def columns(batch: CheckedBatch) -> Iterator[pa.Array]:
        for column, values in batch.values.items():
            indices = pa.array(sorted({cell.index for cell in batch.bad[column]}), pa.int64())
            untyped = indices.filter(values.take(indices).is_null())
            mask = pc.is_in(pa.arange(0, len(values)), untyped)
            yield pc.replace_with_mask(as_text(values), mask, batch.written(column, untyped))

    batches = (pa.RecordBatch.from_arrays(list(columns(batch)), schema=schema) for batch in checker.batches())
    return pa.RecordBatchReader.from_batches(schema, batches)
