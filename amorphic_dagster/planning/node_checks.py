"""What `check` finds by trying nodes out. That takes engines, so loading definitions does not do it."""

from collections.abc import Iterator

from amorphic_dagster.errors import BadFile
from amorphic_dagster.spec.nodes.transforms import CopyDatasetNode, DataflowNode
from amorphic_dagster.spec.problems import Finding, Problem
from amorphic_dagster.spec.project import Project


def node_problems(project: Project) -> Iterator[Problem]:
    for _, node in project.nodes():
        if isinstance(node, DataflowNode):
            yield from (project.problem(node, *finding) for finding in _dataflow_findings(project, node))
        elif isinstance(node, CopyDatasetNode):
            yield from (project.problem(node, *finding) for finding in _copy_findings(project, node))


def _dataflow_findings(project: Project, node: DataflowNode) -> Iterator[Finding]:
    from amorphic_dagster.nodes.dataflow_query import StepError, compile_dataflow

    sources = map(project.find_dataset, [node.source, *(reference for _, reference in node.other_sources())])
    if any(node.findings()) or not project.find_dataset(node.target) or not all(d and d.columns for d in sources):
        return  # reported already
    try:
        compile_dataflow(project, node)
    except StepError as error:
        yield error.where, error.reason


def _copy_findings(project: Project, node: CopyDatasetNode) -> Iterator[Finding]:
    from amorphic_dagster.formats.headers import bind_names

    source, target = project.find_dataset(node.source), project.find_dataset(node.target)
    if source and target and source.columns and target.columns:
        try:
            bind_names([column.name for column in source.table_columns], target, ())
        except BadFile as error:
            yield ("target",), f"the columns of {source.ref} do not fit: {error}"
