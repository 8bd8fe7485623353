"""Writes to a dataset."""

from typing import Any

from amorphic_dagster.scripting.runtime import amorphic_csv


class Write:
    def __init__(self, bucket_name: str, region: str | None = None, logger: Any = None) -> None:
        self.bucket_name = bucket_name

    def write_csv_data(
        self,
        data: Any,
        domain_name: str,
        dataset_name: str,
        user: str | None = None,
        *,
        full_reload: bool | None = None,
        header: bool | None = None,
        delimiter: str | None = None,
    ) -> dict[str, Any]:
        """The dataset's definition, not `header` and `delimiter`, says how its files are laid out."""
        reference = f"{domain_name}.{dataset_name}"
        done = f"wrote to {reference}; the rows are checked and committed when the script ends"
        return amorphic_csv.reply(lambda: amorphic_csv.write(data, reference, full_reload), done)
