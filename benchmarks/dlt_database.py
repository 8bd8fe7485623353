"""Loads a table into Parquet with one of dlt's backends: URL BACKEND TABLE"""

import os
import sys
from pathlib import Path

BACKENDS = {
    "connectorx": ("connectorx", {"return_type": "arrow"}),
    "connectorx stream": ("connectorx", {"return_type": "arrow_stream"}),
    "pyarrow": ("pyarrow", {}),
}

if __name__ == "__main__":
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    import dlt
    from dlt.sources.sql_database import sql_table

    url, (backend, options) = sys.argv[1], BACKENDS[sys.argv[2]]
    options = options | ({"conn": url} if backend == "connectorx" else {})
    table = sql_table(url, sys.argv[3], backend=backend, backend_kwargs=options, chunk_size=100_000)
    destination = dlt.destinations.filesystem(Path("out").resolve().as_uri())
    dlt.pipeline("orders", pipelines_dir="state", destination=destination).run(table, loader_file_format="parquet")
