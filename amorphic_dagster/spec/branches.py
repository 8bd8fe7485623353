"""Which nodes of a workflow exclude each other."""

from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.workflow import Workflow

# Any other node can fail in part, and then takes both kinds of edge.
_ALL_OR_NOTHING = ("etl_job", "file_load_validation", "email", "copy_dataset", "dataflow")

Exit = tuple[str, str]  # a node, and the kind of edge that it took


def can_both_succeed(workflow: Workflow, one: Node, other: Node) -> bool:
    """False only if they need opposite outcomes of some node, which may be one of the two."""
    known: dict[str, set[Exit]] = {}
    needed = {(one.name, "success"), (other.name, "success")}
    needed |= _needed(workflow, one.name, known) | _needed(workflow, other.name, known)
    return not any(
        node.type in _ALL_OR_NOTHING and {(node.name, "success"), (node.name, "failure")} <= needed
        for node in workflow.nodes
    )


def _needed(workflow: Workflow, name: str, known: dict[str, set[Exit]]) -> set[Exit]:
    """The exits that were taken in every run in which this node runs."""
    if name not in known:
        known[name] = set()  # ends a cycle, which is reported elsewhere
        takes_any = any(node.name == name and node.join == "any" for node in workflow.nodes)
        ways: list[set[Exit]] = []
        together: set[Exit] = set()
        for edge in workflow.edges_into(name):
            exits = {(edge.parent, edge.kind), *_needed(workflow, edge.parent, known)}
            if takes_any or edge.kind == "failure":
                ways.append(exits)
            else:
                together |= exits
        ways += [together] if together else []
        known[name] = set.intersection(*ways) if ways else set()
    return known[name]
