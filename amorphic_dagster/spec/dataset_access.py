"""The keys of a dataset that say who may use it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from amorphic_dagster.spec.model import Model
from amorphic_dagster.spec.problems import Finding

if TYPE_CHECKING:
    from amorphic_dagster.spec.dataset import Dataset


class AccessKeys(Model):
    pass


def access_findings(dataset: "Dataset") -> Iterator[Finding]:
    yield from ()
