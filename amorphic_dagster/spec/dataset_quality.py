"""The keys of a dataset, and of a column, that say what counts as a good file."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from amorphic_dagster.spec.model import Model
from amorphic_dagster.spec.problems import Finding

if TYPE_CHECKING:
    from amorphic_dagster.spec.dataset import Dataset


class ColumnRules(Model):
    pass


class QualityKeys(Model):
    NO_EFFECT: ClassVar[tuple[str, ...]] = ("IsDataValidationEnabled", "MalwareDetectionOptions", "SkipLZProcess")


def quality_findings(dataset: "Dataset") -> Iterator[Finding]:
    yield from ()
