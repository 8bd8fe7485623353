"""Writes to a dataset."""

from typing import Any

from amorphicutils.python import write


class Write(write.Write):
    def __init__(self, bucket_name: str, glue_context: Any, region: str | None = None, logger: Any = None) -> None:
        super().__init__(bucket_name)
