"""The script that Glue is given. It fetches the run's bundle, which holds all else."""

import sys
import tempfile
import zipfile
from pathlib import Path

import boto3

if __name__ == "__main__":
    address = sys.argv[sys.argv.index("--amorphic_folder") + 1]
    bucket, _, prefix = address.removeprefix("s3://").partition("/")
    folder = Path(tempfile.mkdtemp())
    boto3.client("s3").download_file(bucket, f"{prefix}/bundle.zip", str(folder / "bundle.zip"))
    with zipfile.ZipFile(folder / "bundle.zip") as bundle:
        bundle.extractall(folder)
    sys.path.insert(0, str(folder))

    from amorphic_dagster.scripting.runtime.glue_worker import work

    work(address, folder)
