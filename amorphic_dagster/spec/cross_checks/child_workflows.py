"""Workflows that run other workflows."""

from graphlib import CycleError, TopologicalSorter

from amorphic_dagster.spec.cross_checks.checker import Checker, Rule
from amorphic_dagster.spec.nodes.child_workflow import WorkflowNode
from amorphic_dagster.spec.workflow import Workflow

MOST_NODES = 2000
MOST_LEVELS = 20


def _callers(workflow: Workflow) -> list[WorkflowNode]:
    return [node for node in workflow.nodes if isinstance(node, WorkflowNode)]


def _children_exist(check: Checker) -> None:
    for _, node in check.nodes(WorkflowNode):
        check.known(node, "resource", "workflow", list(check.project.workflows))


def _nesting_ends(check: Checker) -> None:
    workflows = check.project.workflows
    children = {
        name: [node.resource for node in _callers(workflow) if node.resource in workflows]
        for name, workflow in workflows.items()
    }
    sizes: dict[str, int] = {}
    levels: dict[str, int] = {}
    for name in _children_first(check, children):
        sizes[name] = len(workflows[name].nodes) + sum(sizes[child] for child in children[name])
        levels[name] = 1 + max((levels[child] for child in children[name]), default=0)
        if children[name] and (sizes[name] > MOST_NODES or levels[name] > MOST_LEVELS):
            check.report(
                workflows[name],
                ("nodes",),
                f"with its child workflows this has {sizes[name]:,} nodes on {levels[name]} levels, and a run may "
                f"have {MOST_NODES:,} on {MOST_LEVELS}; start some of them from a schedule instead",
            )


def _children_first(check: Checker, children: dict[str, list[str]]) -> list[str]:
    """Reports each cycle, and takes it out of `children`."""
    while True:
        try:
            return list(TopologicalSorter(children).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
        caller = next(node for node in _callers(check.project.workflows[cycle[0]]) if node.resource == cycle[1])
        check.report(caller, ("resource",), f"the workflows run each other in a cycle: {' -> '.join(cycle)}")
        children[cycle[0]] = [child for child in children[cycle[0]] if child != cycle[1]]


RULES: tuple[Rule, ...] = (_children_exist, _nesting_ends)
