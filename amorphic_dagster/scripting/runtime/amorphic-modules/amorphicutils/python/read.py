"""Reads a dataset."""

from typing import Any

from amorphic_dagster.scripting.runtime import amorphic_csv


class Read:
    _read = staticmethod(amorphic_csv.read_pandas)

    def __init__(self, bucket_name: str, region: str | None = None, logger: Any = None) -> None:
        self.bucket_name = bucket_name

    def read_csv_data(
        self,
        domain_name: str,
        dataset_name: str,
        schema: Any = None,
        header: bool | None = None,
        delimiter: str | None = None,
    ) -> dict[str, Any]:
        reference = f"{domain_name}.{dataset_name}"
        return amorphic_csv.reply(lambda: self._read(reference, header, schema, delimiter), f"read {reference}")
