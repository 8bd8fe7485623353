"""Takes one node of one run from its parents' outcomes to its own."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

from amorphic_dagster.errors import AmorphicError
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import changes
from amorphic_dagster.lake.ledger.commits import Author
from amorphic_dagster.lake.ledger.outcomes import Outcome, outcomes_of, record_outcome
from amorphic_dagster.nodes import joins
from amorphic_dagster.nodes.context import NodeContext, NodeResult, Run
from amorphic_dagster.nodes.interruptions import TimedOut, interruptible
from amorphic_dagster.nodes.properties import Properties
from amorphic_dagster.spec.nodes.base import MarkerNode, Node
from amorphic_dagster.spec.nodes.jobs import FileLoadValidationNode
from amorphic_dagster.spec.workflow import Workflow


def execute_node(run: Run, node: Node, settings: Callable[[], Node] | None = None) -> Outcome:
    """Decide, run and record. An error in the node becomes its outcome, so that its failure edges are taken.

    `settings` gives the node as edited for this run; an error there is the node's too.
    """
    with run.lake.ledger.read() as connection:
        names = {node.name for node in run.workflow.nodes}
        history = [outcome for outcome in outcomes_of(connection, [run.id, *run.earlier]) if outcome.node in names]
    outcomes = {outcome.node: outcome for outcome in history}
    ancestors = run.workflow.ancestors(node.name)
    # An earlier run's failure still stands only if this run has no chance to mend it.
    standing = [o for o in outcomes.values() if o.run_id == run.id or o.node in ancestors or not o.failed]
    properties = run_properties(run.lake, run.workflow, run.id, dict(run.properties), standing)
    context = NodeContext(
        run,
        Author(run.id, node.name),
        replace(properties, forgiving=joins.is_behind_failure(run.workflow, node, outcomes)),
        [outcomes[parent] for parent in run.workflow.parents(node.name) if parent in outcomes],
    )
    if reason := joins.reason_to_skip(run.workflow, node, outcomes):
        outcome = NodeResult(reason, status="skipped").outcome(context)
    elif kept := _success_to_keep(context, node, history):
        outcome = replace(kept, run_id=run.id)
    else:
        outcome = _attempt(context, settings or (lambda: node)).outcome(context)
    with run.lake.ledger.write() as connection:
        record_outcome(connection, outcome)
    return outcome


def run_properties(
    lake: Lake, workflow: Workflow, run_id: str, launched_with: dict[str, str], outcomes: list[Outcome]
) -> Properties:
    given = {
        name: value for outcome in sorted(outcomes, key=lambda o: o.at) for name, value in outcome.properties.items()
    }
    given |= {
        "pipeline_execution_id": run_id,
        "workflow": workflow.name,
        "run_url": f"{lake.project.settings.ui_url.rstrip('/')}/runs/{run_id}",
    }
    if failures := [outcome for outcome in outcomes if outcome.failed]:
        given["failed_nodes"] = ", ".join(outcome.node for outcome in failures)
        given["error"] = "\n".join(f"{outcome.node}: {outcome.message}" for outcome in failures)
    return Properties(workflow.properties | launched_with, given)


def _success_to_keep(context: NodeContext, node: Node, history: list[Outcome]) -> Outcome | None:
    """A resumed run repeats a node that succeeded only if there is something new for it to read."""
    attempts = [outcome for outcome in history if outcome.node == node.name and outcome.status != "skipped"]
    if not context.run.resuming or not attempts or attempts[-1].status != "success":
        return None
    if isinstance(node, FileLoadValidationNode) and any(parent.ran_in == context.run.id for parent in context.parents):
        return None
    reads = [dataset.key for dataset in context.lake.project.flow(context.run.workflow, node).reads]
    with context.lake.ledger.read() as connection:
        return None if changes.has_new_files(connection, reads, attempts[-1].seq) else attempts[-1]


def _attempt(context: NodeContext, settings: Callable[[], Node]) -> NodeResult:
    try:
        node = settings()
        if isinstance(node, MarkerNode):
            return NodeResult("nothing to do")
        # Each type is the module of its name, imported only when needed.
        run: Callable[[Any, NodeContext], NodeResult] = import_module(f"{__package__}.{node.type}").run
        with interruptible(node.timeout and node.timeout * 60):
            return run(node, context)
    except TimedOut:
        return NodeResult("timed out", status="failure")
    except (AmorphicError, OSError) as error:
        return NodeResult(str(error), status="failure")
    except Exception as error:
        context.run.log.exception("Unexpected error in %s", context.author.node)
        return NodeResult(f"unexpected {type(error).__name__}: {error}", status="failure")
