"""Where a node stands in a run, once child workflows are unfolded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.nodes.child_workflow import WorkflowNode
from amorphic_dagster.spec.project import Project
from amorphic_dagster.spec.workflow import Workflow

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Place:
    workflow: Workflow  # the node's own, to which its progress belongs
    node: Node
    caller: "Place | None" = None  # the `workflow` node that runs that workflow

    @property
    def path(self) -> str:
        """The node's name within the run, such as `child/node`."""
        return self.beside(self.node.name)

    def beside(self, name: str) -> str:
        return f"{self.caller.path}/{name}" if self.caller else name

    @property
    def levels(self) -> list["Place"]:
        """From the outermost `workflow` node around this one down to this one."""
        return [*self.caller.levels, self] if self.caller else [self]

    def of_siblings(self, by_path: Mapping[str, T]) -> dict[str, T]:
        """What belongs to the nodes of this node's own workflow, by their names."""
        return {node.name: by_path[path] for node in self.workflow.nodes if (path := self.beside(node.name)) in by_path}

    @cached_property
    def _before(self) -> set[str]:
        return {level.beside(name) for level in self.levels for name in level.workflow.ancestors(level.node.name)}

    def follows(self, path: str) -> bool:
        """Whether that node always ends before this one starts."""
        names = path.split("/")
        return any("/".join(names[: depth + 1]) in self._before for depth in range(len(names)))

    def inside(self, project: Project) -> list["Place"]:
        """The nodes of the workflow that this node runs, if it runs one."""
        if not isinstance(self.node, WorkflowNode):
            return []
        child = project.workflows[self.node.resource]
        return [Place(child, node, self) for node in child.nodes]


def places(project: Project, workflow: Workflow) -> Iterator[Place]:
    """Every node that a run of `workflow` has. A `workflow` node comes just before the nodes that it runs."""
    waiting = [Place(workflow, node) for node in reversed(workflow.nodes)]
    while waiting:
        yield (place := waiting.pop())
        waiting += reversed(place.inside(project))
