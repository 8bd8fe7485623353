"""A script's reads on a Glue worker, from what its run staged on S3."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import boto3
import pyarrow as pa
import pyarrow.parquet as pq

from amorphic_dagster.errors import TerminalError, UsageError
from amorphic_dagster.scripting.exchange import Read
from amorphic_dagster.scripting.runtime.inputs import JobFile
from amorphic_dagster.scripting.runtime.s3_folder import INPUTS_FILE, split


class StagedInputs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._staged = json.loads((folder / INPUTS_FILE).read_text(encoding="utf-8"))
        self._s3 = boto3.client("s3")

    @contextmanager
    def rows(self, dataset: str, new_only: bool) -> Iterator[tuple[pa.RecordBatchReader, Read]]:
        entry = self._entry(dataset, "new_rows" if new_only else "rows")
        with tempfile.TemporaryFile(dir=self._folder) as copy:
            self._s3.download_fileobj(*split(entry["address"]), copy)
            table = pq.ParquetFile(copy)
            yield pa.RecordBatchReader.from_batches(table.schema_arrow, table.iter_batches()), Read(**entry["read"])

    def files(self, dataset: str, new_only: bool) -> tuple[list[JobFile], Read]:
        entry = self._entry(dataset, "new_files" if new_only else "files")
        found = [
            JobFile(file["name"], file["size"], file["partition"], partial(self._fetch, file["address"]))
            for file in entry["files"]
        ]
        return found, Read(**entry["read"])

    def _entry(self, dataset: str, kind: str) -> dict[str, Any]:
        if kind not in self._staged[dataset]:
            raise UsageError(f"add `{kind}` to `stage` under `glue` for this read of {dataset}")
        if error := self._staged[dataset][kind].get("error"):
            raise TerminalError(error)
        return self._staged[dataset][kind]

    def _fetch(self, address: str) -> bytes:
        bucket, key = split(address)
        return self._s3.get_object(Bucket=bucket, Key=key)["Body"].read()
