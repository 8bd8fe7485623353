"""The keys of a dataset that publish it as an open table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from amorphic_dagster.spec.model import Model
from amorphic_dagster.spec.problems import Finding

if TYPE_CHECKING:
    from amorphic_dagster.spec.dataset import Dataset


class OpenTableKeys(Model):
    NO_EFFECT = ("IcebergTableOptions",)


def open_table_findings(dataset: "Dataset") -> Iterator[Finding]:
    yield from ()
