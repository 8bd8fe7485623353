"""Loads a folder of CSV files into Parquet with dlt at its fastest: its DuckDB reader, told the types, to Arrow."""

import json
import os
import sys
from pathlib import Path

CHUNK_ROWS = 30_000  # the fastest of 10,000, 30,000, 100,000 and 1,000,000

if __name__ == "__main__":
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    import dlt
    from dlt.sources.filesystem import filesystem, read_csv_duckdb

    folder, types = sys.argv[1], json.loads(sys.argv[2])
    reader = read_csv_duckdb(chunk_size=CHUNK_ROWS, use_pyarrow=True, columns=types, header=True, auto_detect=False)
    destination = dlt.destinations.filesystem(Path("out").resolve().as_uri())
    pipeline = dlt.pipeline("orders", pipelines_dir="state", destination=destination)
    pipeline.run(filesystem(folder, file_glob="*.csv") | reader, table_name="orders", loader_file_format="parquet")
