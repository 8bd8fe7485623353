"""The keys of a dataset that shape its table in a warehouse."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from amorphic_dagster.spec.model import Model
from amorphic_dagster.spec.problems import Finding

if TYPE_CHECKING:
    from amorphic_dagster.spec.dataset import Dataset


class WarehouseKeys(Model):
    NO_EFFECT = ("SortType", "DistType")

    @property
    def in_warehouse(self) -> bool:
        dataset = cast("Dataset", self)
        return dataset.target in ("redshift", "auroramysql") and bool(dataset.columns)


def warehouse_findings(dataset: "Dataset") -> Iterator[Finding]:
    yield from ()
