"""The node that copies warehouse tables to the lake's storage."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.model import Minutes, Texts
from amorphic_dagster.spec.nodes.base import Flow, Node
from amorphic_dagster.spec.problems import Finding

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project


class SyncToS3Node(Node):
    """Copies warehouse tables to the lake's storage as Parquet, with a manifest."""

    ALIASES: ClassVar[Mapping[str, str]] = {"Datasets": "select_datasets", "ParallelCopy": "is_parallel_copy_enabled"}

    domain: str = Field(default="", description="Not needed if each dataset is listed with its own.")
    sync_all_datasets: bool = Field(default=False, description="Every warehouse dataset of the domain.")
    select_datasets: Texts = Field(default=(), description="By name, as domain.name, or by id.")
    concurrency_factor: int = Field(default=1, ge=1, le=10, description="How many datasets are synced at once.")
    is_parallel_copy_enabled: bool = Field(default=True, description="Off writes fewer, larger files.")
    timeout: Minutes | None = Field(default=60, description="Minutes for each attempt.")

    @classmethod
    def reshape(cls, values: dict[str, Any]) -> dict[str, Any]:
        values.setdefault("sync_all_datasets", bool(values.get("domain")) and "select_datasets" not in values)
        return super().reshape(values)

    def findings(self) -> Iterator[Finding]:
        if self.sync_all_datasets and self.select_datasets:
            yield ("select_datasets",), "this only applies without `sync_all_datasets`; keep one of the two"
        elif not self.select_datasets and not (self.sync_all_datasets and self.domain):
            yield ("domain",), "say what to sync: all of a `domain`, or a list in `select_datasets`"

    def reference(self, project: "Project", selected: str) -> str:
        """An entry of `select_datasets`, as the project knows it."""
        is_whole = "." in selected or not self.domain or project.find_dataset(selected)
        return selected if is_whole else f"{self.domain}.{selected}"

    def datasets(self, project: "Project") -> list[Dataset]:
        if self.sync_all_datasets:
            return [d for d in project.datasets.values() if d.domain.lower() == self.domain.lower() and d.in_warehouse]
        found = (project.find_dataset(self.reference(project, name)) for name in self.select_datasets)
        return list({dataset.key: dataset for dataset in found if dataset}.values())

    def flow(self, project: "Project", workflow: str) -> Flow:
        return Flow(reads=tuple(self.datasets(project)))


TYPES: dict[str, type[Node]] = {"sync_to_s3": SyncToS3Node}
