"""Turns a source of rows into one Parquet file, or into the reasons why not."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from amorphic_dagster.errors import BadFile, listed, shown
from amorphic_dagster.formats.arrow_types import stored_schema
from amorphic_dagster.formats.batches import RawBatch, RowSource
from amorphic_dagster.formats.cells import BadCell, check_column
from amorphic_dagster.formats.conventions import Conventions
from amorphic_dagster.formats.survey import survey
from amorphic_dagster.spec.column_types import parse_type
from amorphic_dagster.spec.dataset import Dataset

MOST_PARTITIONS = 100_000
CELLS_REPORTED = 10


@dataclass
class TableSummary:
    rows: int = 0
    partitions: Counter[tuple[str | None, ...]] = field(default_factory=Counter)


class _AmbiguousCell(BadFile):
    pass


def write_table(
    source: RowSource, dataset: Dataset, partition: Mapping[str, str], version_id: str, path: Path
) -> TableSummary:
    """Raises `BadFile`, with row, column and value, unless every cell fits."""
    conventions = dict.fromkeys((column.name for column in dataset.table_columns), source.conventions)
    try:
        return _write(_checked(source, dataset, conventions, partition, version_id), dataset, path)
    except _AmbiguousCell:
        # The answer may change how earlier rows read, so start again.
        conventions = survey(source, dataset.table_columns)
        return _write(_checked(source, dataset, conventions, partition, version_id), dataset, path)


def _write(batches: Iterator[pa.RecordBatch], dataset: Dataset, path: Path) -> TableSummary:
    summary = TableSummary()
    keys = [key.name.lower() for key in dataset.ranked_partition_keys]
    with pq.ParquetWriter(path, stored_schema(dataset.table_columns)) as writer:
        for batch in batches:
            writer.write_batch(batch)
            summary.rows += batch.num_rows
            if keys:
                groups = pa.table(batch.select(keys)).group_by(keys, use_threads=False).aggregate([([], "count_all")])
                values = zip(*(groups[key].cast(pa.string()).to_pylist() for key in keys), strict=True)
                summary.partitions.update(dict(zip(values, groups.columns[-1].to_pylist(), strict=True)))
            if len(summary.partitions) > MOST_PARTITIONS:
                raise BadFile(f"the file has more than {MOST_PARTITIONS:,} partitions; choose coarser `partition_keys`")
    return summary


def _checked(
    source: RowSource,
    dataset: Dataset,
    conventions: Mapping[str, Conventions],
    partition: Mapping[str, str],
    version_id: str,
) -> Iterator[pa.RecordBatch]:
    schema = stored_schema(dataset.table_columns)
    record_keys = {key.lower() for key in dataset.record_keys}
    given = {key.lower(): value for key, value in partition.items()}
    rows_before = 0
    for batch in source.batches():
        arrays = []
        bad: list[tuple[str, BadCell]] = []
        for column in dataset.table_columns:
            name = column.name.lower()
            constant = None
            if name in given:
                constant = check_column(pa.array([given[name]]), column.sql_type, Conventions(".")).values[0]
            if column.name not in batch.columns:
                arrays.append(
                    pa.repeat(pa.scalar(None, schema.field(name).type) if constant is None else constant, batch.size)
                )
                continue
            raw = batch.columns[column.name]
            checked = check_column(raw, column.sql_type, conventions[column.name])
            arrays.append(checked.values)
            cells = checked.bad
            if not cells and constant is not None:
                differs = pc.not_equal(checked.values, constant).fill_null(True)
                cells = _cells(raw, differs, f"is not the upload's partition value {shown(given[name])}")
            if not cells and name in record_keys:
                cells = _cells(raw, checked.values.is_null(), "is null, and a record key cannot be")
            bad += ((column.name, cell) for cell in cells)
        if bad:
            raise _rejection(bad, batch, rows_before)
        numbers = pa.arange(rows_before + 1, rows_before + 1 + batch.size)
        yield pa.RecordBatch.from_arrays([*arrays, pa.repeat(version_id, batch.size), numbers], schema=schema)
        rows_before += batch.size


def _cells(raw: pa.Array, mask: pa.Array, reason: str) -> list[BadCell]:
    return [BadCell(i, str(raw[i]) if raw[i].is_valid else "", reason) for i in pc.indices_nonzero(mask).to_pylist()]


def _rejection(bad: list[tuple[str, BadCell]], batch: RawBatch, rows_before: int) -> BadFile:
    bad.sort(key=lambda found: found[1].index)
    reports = (
        f"row {rows_before + cell.index + 1}{f' (line {batch.lines[cell.index]})' if batch.lines else ''}, "
        f"column {column}: {shown(cell.value)} {cell.reason}"
        for column, cell in bad
    )
    kind = _AmbiguousCell if any(cell.ambiguous for _, cell in bad) else BadFile
    return kind(listed(reports, CELLS_REPORTED, "\n"))


def partition_value(dataset: Dataset, key: str, text: str) -> str:
    """A partition value in the one spelling that rows with that value get, so that `01` and `1` are one integer."""
    types = {item.name.lower(): item.type for item in dataset.partition_keys}
    types |= {column.name.lower(): column.type for column in dataset.columns}
    conventions = Conventions(date_format=dataset.date_format, timezone=dataset.timezone, null_values=("",))
    checked = check_column(pa.array([text]), parse_type(types[key.lower()]), conventions)
    if checked.values.null_count:
        raise BadFile(f"partition {key}: {shown(text)} {checked.bad[0].reason if checked.bad else 'is empty'}")
    return checked.values.cast(pa.string())[0].as_py()
