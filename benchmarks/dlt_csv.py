"""Loads a folder of CSV files into Parquet with dlt, as Arrow batches whose types are given: FOLDER TYPES READER"""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

CHUNK_ROWS = 30_000  # the fastest of 10,000, 30,000, 100,000 and 1,000,000


def own_reader(folder: str, types: dict[str, str]) -> object:
    """The fastest that dlt has."""
    from dlt.sources.filesystem import filesystem, read_csv_duckdb

    reader = read_csv_duckdb(chunk_size=CHUNK_ROWS, use_pyarrow=True, columns=types, header=True, auto_detect=False)
    return filesystem(folder, file_glob="*.csv") | reader


def pyarrow_reader(folder: str, types: dict[str, str]) -> Iterator[object]:
    """What a user could write in its place."""
    import pyarrow as pa
    from pyarrow import csv

    decimals = {name: pa.decimal128(12, 2) for name, kind in types.items() if kind == "decimal(12,2)"}
    options = csv.ConvertOptions(column_types=decimals, strings_can_be_null=True)
    for path in sorted(Path(folder).glob("*.csv")):
        yield csv.read_csv(path, convert_options=options)


if __name__ == "__main__":
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    import dlt

    rows = {"own": own_reader, "pyarrow": pyarrow_reader}[sys.argv[3]](sys.argv[1], json.loads(sys.argv[2]))
    destination = dlt.destinations.filesystem(Path("out").resolve().as_uri())
    pipeline = dlt.pipeline("orders", pipelines_dir="state", destination=destination)
    pipeline.run(rows, table_name="orders", loader_file_format="parquet")
