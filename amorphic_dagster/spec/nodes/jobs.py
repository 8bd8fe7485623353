"""The nodes that run a job, and count what it wrote."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from amorphic_dagster.spec.job import Arguments, job_producer
from amorphic_dagster.spec.nodes.base import Flow, Node, Resource

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project


class EtlJobNode(Node):
    """Runs a job and commits what it writes."""

    FIXED = (*Node.FIXED, "resource")
    TEMPLATED = ("arguments",)
    ALIASES: ClassVar[Mapping[str, str]] = {"input_configurations": "arguments"}

    resource: Resource
    arguments: Arguments = Field(default_factory=dict, description="Added to the job's own arguments.")

    def flow(self, project: "Project", workflow: str) -> Flow:
        job = project.jobs[self.resource]
        reads, writes = tuple(map(project.dataset, job.reads)), tuple(map(project.dataset, job.writes))
        return Flow(job_producer(job.name, self.id), reads, writes)

    def shaped_by(self, project: "Project") -> Any:
        job = project.jobs[self.resource]
        return project.script(job).read_bytes(), job.arguments | self.arguments


class FileLoadValidationNode(Node):
    """Counts the files that the job before it wrote in this run, and fails if any was rejected."""

    timeout: float = Field(default=60, gt=0, description="Minutes to wait for pending files.")


TYPES: dict[str, type[Node]] = {"etl_job": EtlJobNode, "file_load_validation": FileLoadValidationNode}
