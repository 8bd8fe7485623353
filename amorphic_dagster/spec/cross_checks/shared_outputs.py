"""Nodes with one source and target share the outputs that have one name, so they must agree on what those hold."""

from fnmatch import fnmatchcase
from itertools import combinations
from typing import Any

from amorphic_dagster.spec.cross_checks.checker import Checker
from amorphic_dagster.spec.nodes.inference import InferenceNode
from amorphic_dagster.spec.nodes.llm import LlmNode
from amorphic_dagster.spec.nodes.llm_documents import ExtractorNode
from amorphic_dagster.spec.nodes.per_file import FileNode, SourceTargetNode
from amorphic_dagster.spec.nodes.speech import TranscribeNode
from amorphic_dagster.spec.project import Project

_KEEP_NAMES = ("translate", "copy_dataset")


def output_claims(project: Project, node: SourceTargetNode) -> dict[tuple[str, ...], Any]:
    """For each kind of name that a node gives its outputs, what decides their content."""
    if not isinstance(node, FileNode):
        return {(): node.type} if node.type in _KEEP_NAMES else {}
    settings = node.result_settings() | {"type": node.type}
    if node.type in _KEEP_NAMES:
        return {(): settings}
    if isinstance(node, LlmNode) and node.enriches:
        return {}
    if isinstance(node, TranscribeNode):
        spoken = settings | {"features": None}
        return {("speech", f): spoken | ({} if "Speaker" in f else {"max_speakers": None}) for f in node.features}
    if isinstance(node, InferenceNode):
        return {(node.type, node.resource): settings}
    if isinstance(node, ExtractorNode) and not project.dataset(node.target).columns:
        return {(node.type, name): settings | {"model": None, "models": None} for name in node.model_names(project)}
    features = settings.pop("features", [""])
    return {(node.type, feature): settings for feature in features}


def outputs_do_not_clash(check: Checker) -> None:
    project = check.project
    between: dict[tuple[str, str], list[tuple[str, SourceTargetNode]]] = {}
    for workflow, node in project.nodes():
        if isinstance(node, SourceTargetNode):
            source, target = project.find_dataset(node.source), project.find_dataset(node.target)
            if source and target:
                between.setdefault((source.key, target.key), []).append((workflow.name, node))
    for nodes in between.values():
        for (workflow_name, first), (_, second) in combinations(nodes, 2):
            theirs, ours = output_claims(project, first), output_claims(project, second)
            if _take_the_same_files(first, second) and any(theirs[name] != ours[name] for name in theirs.keys() & ours):
                message = (
                    f"'{first.name}' in {workflow_name} writes other content under the same file names, so one would "
                    "replace the other; give this node a target of its own, or other files with `include`"
                )
                check.report(second, ("target",), message)


def _take_the_same_files(first: SourceTargetNode, second: SourceTargetNode) -> bool:
    """As far as their definitions show it."""
    if not (isinstance(first, FileNode) and isinstance(second, FileNode)):
        return True
    if first.mode == second.mode == "selected" and not set(first.files) & set(second.files):
        return False
    if first.mode == second.mode == "time_based" and first.from_time != second.from_time:
        return False
    one, other = first.include.lower(), second.include.lower()
    return one == other or fnmatchcase(one, other) or fnmatchcase(other, one)
