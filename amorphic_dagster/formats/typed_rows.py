"""Rows that are already typed, as a job writes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from amorphic_dagster.formats.batches import RawBatch
from amorphic_dagster.formats.conventions import Conventions
from amorphic_dagster.formats.headers import bind_names
from amorphic_dagster.spec.dataset import Dataset

BATCH_ROWS = 100_000


def save_rows(rows: pa.RecordBatchReader, path: Path) -> int:
    """Spool rows to an Arrow file, so that they can be read twice and from another process."""
    count = 0
    with pa.ipc.new_stream(str(path), rows.schema) as writer:
        for batch in rows:
            writer.write_table(pa.Table.from_batches([batch]), max_chunksize=BATCH_ROWS)
            count += batch.num_rows
    return count


def open_rows(path: Path) -> pa.RecordBatchReader:
    return pa.ipc.open_stream(pa.OSFile(str(path)))


@dataclass(frozen=True)
class SavedRows:
    path: Path
    dataset: Dataset

    @property
    def conventions(self) -> Conventions:
        # `null_values` and `decimal_separator` describe the files that people send, not what code computes.
        return Conventions(".", date_format=self.dataset.date_format, timezone=self.dataset.timezone)

    def batches(self) -> Iterator[RawBatch]:
        with open_rows(self.path) as rows:
            columns = bind_names(rows.schema.names, self.dataset, ()) if rows.schema.names else []
            for batch in rows:
                if batch.num_rows:
                    yield RawBatch(
                        {c: values for c, values in zip(columns, batch.columns, strict=True) if c}, batch.num_rows
                    )
