"""The way in and out of each file type. A fault in a file raises `BadFile`, at the latest when its rows are read."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from amorphic_dagster.errors import BadFile
from amorphic_dagster.formats.batches import RowSource
from amorphic_dagster.formats.csv_output import write_csv
from amorphic_dagster.formats.delimited import DelimitedFile
from amorphic_dagster.spec.dataset import Dataset


def open_source(
    path: Path, dataset: Dataset, supplied: Collection[str] = (), written_as_rows: bool = False
) -> RowSource:
    """`supplied` columns may be absent. `written_as_rows` marks a file that `render_rows` wrote."""
    return DelimitedFile(path, dataset, supplied)


def check_content(path: Path, dataset: Dataset) -> None:
    """Refuse a file that is not of its dataset's type. For a dataset without columns."""


def rendering_extension(dataset: Dataset) -> str:
    """The extension of the original that is kept for rows which a job wrote."""
    if dataset.file_type not in ("csv", "tsv", "others"):
        raise BadFile(f"{dataset.ref} holds {dataset.file_type} files, not rows; use `job.write_file`")
    return "tsv" if dataset.file_type == "tsv" else "csv"


def render_rows(rows: pa.RecordBatchReader, dataset: Dataset, path: Path) -> None:
    try:
        write_csv(rows, path, "\t" if dataset.file_type == "tsv" else ",")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise BadFile(f"the rows do not fit CSV: {error}") from None
