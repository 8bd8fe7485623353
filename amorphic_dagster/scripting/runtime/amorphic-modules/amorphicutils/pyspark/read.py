"""Reads a dataset."""

from typing import Any

from amorphic_dagster.scripting.runtime import amorphic_csv
from amorphicutils.python import read


class Read(read.Read):
    _read = staticmethod(amorphic_csv.read_spark)

    def __init__(self, bucket_name: str, spark: Any, region: str | None = None, logger: Any = None) -> None:
        super().__init__(bucket_name)
