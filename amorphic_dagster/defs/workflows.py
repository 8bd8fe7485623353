"""Workflows as jobs, with one op for each node.

Dagster has no failure edges. So every op runs once its parents have ended, however they ended, and the node itself
decides from the ledger whether it is due.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import dagster as dg

from amorphic_dagster.defs.brief_log import BRIEF_LOGGER, brief_logger
from amorphic_dagster.defs.names import dagster_names, label_tags
from amorphic_dagster.defs.node_config import config_schema, configured
from amorphic_dagster.defs.reporting import report
from amorphic_dagster.defs.steps import changes_by, open_lake, resource_keys, run_of
from amorphic_dagster.errors import UsageError
from amorphic_dagster.lake.ledger.commits import Author
from amorphic_dagster.lake.ledger.outcomes import Outcome
from amorphic_dagster.nodes.execution import execute_node
from amorphic_dagster.planning.backend_checks import backend_findings
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.project import Project
from amorphic_dagster.spec.workflow import Workflow

_AFTER_ANY_ENDING = {"step_dependency_config": {"require_upstream_step_success": False}}
_PRELOAD = ["dagster", "sqlalchemy", "alembic", "pyarrow.dataset", "amorphic_dagster.defs.build"]


def workflow_job(
    project: Project, workflow: Workflow, name: str, config: Mapping[str, Any] | None = None
) -> dg.JobDefinition:
    steps = dagster_names(node.name for node in workflow.nodes)
    ops = {node.name: _node_op(project, workflow, node, f"{name}__node__{steps[node.name]}") for node in workflow.nodes}
    dependencies: dict[Any, Any] = {
        dg.NodeInvocation(op.name, alias=steps[node]): {
            "after": dg.MultiDependencyDefinition([dg.DependencyDefinition(steps[parent]) for parent in parents])
        }
        if (parents := workflow.parents(node))
        else {}
        for node, op in ops.items()
    }
    graph = dg.GraphDefinition(name, node_defs=list(ops.values()), dependencies=dependencies)
    return graph.to_job(
        description=workflow.description or f"Runs {', '.join(ops)}.",
        tags=label_tags("keyword", workflow.keywords) | workflow.tags,
        config=config,
        executor_def=_executor(project, workflow),
        logger_defs={"console": dg.colored_console_logger, BRIEF_LOGGER: brief_logger},
    )


def _executor(project: Project, workflow: Workflow) -> dg.ExecutorDefinition:
    """A process for each step costs more than most nodes do, so only work that can go side by side gets one."""
    working = {
        node.name: workflow.ancestors(node.name) for node in workflow.nodes if project.flow(workflow, node).producer
    }
    if all(a in working[b] or b in working[a] for a, b in combinations(working, 2)):
        return dg.in_process_executor.configured(_AFTER_ANY_ENDING)
    start = {"start_method": {"forkserver": {"preload_modules": _PRELOAD}}}
    return dg.multiprocess_executor.configured(_AFTER_ANY_ENDING | start)


def _node_op(project: Project, workflow: Workflow, node: Node, name: str) -> dg.OpDefinition:
    @dg.op(
        name=name,
        description=node.description or type(node).__doc__,
        ins={"after": dg.In(dg.Nothing)} if workflow.parents(node.name) else {},
        out=dg.Out(dg.Nothing),
        config_schema=config_schema(node),
        required_resource_keys=resource_keys(project, node),
        tags={"kind": node.type},
    )
    def run_node(context: dg.OpExecutionContext) -> Iterator[dg.Output[None]]:
        def settings() -> Node:
            edited = configured(node, context.op_config)
            if lacking := [message for _, message in backend_findings(project, edited)]:
                raise UsageError("; ".join(lacking))
            return edited

        with open_lake(context, project) as lake:
            outcome = execute_node(run_of(context, lake, workflow, node), node, settings)
            targets = project.flow(workflow, node).writes if outcome.status != "skipped" else ()
            try:
                report(lake, changes_by(lake, Author(context.run_id, node.name)), targets).log(context)
            except Exception:  # the work is committed, and the nodes that follow must still be decided
                context.log.exception("The assets could not be brought up to date.")
        _log(context, outcome)
        # The output comes first even on failure: it is what lets the failure's handlers start.
        yield dg.Output(None, metadata={**outcome.properties, "status": outcome.status, "message": outcome.message})
        if outcome.failed:
            raise dg.Failure(outcome.message, allow_retries=False)

    return run_node


def _log(context: dg.OpExecutionContext, outcome: Outcome) -> None:
    if outcome.status == "skipped":
        context.log.warning(f"{outcome.node} was skipped: {outcome.message}")
    elif outcome.failed:
        context.log.error(f"{outcome.node} failed: {outcome.message}")
    elif outcome.ran_in != outcome.run_id:
        context.log.info(f"{outcome.node} succeeded in run {outcome.ran_in}, and is not repeated")
    else:
        context.log.info(f"{outcome.node}: {outcome.message}")
