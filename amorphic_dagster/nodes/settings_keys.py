"""The fingerprint of what shapes a node's results. Files finished under another one show as stale."""

from amorphic_dagster.services.backends import backend_name
from amorphic_dagster.spec.model import fingerprint
from amorphic_dagster.spec.nodes import EtlJobNode, FileNode, Node
from amorphic_dagster.spec.project import Project


def settings_key(project: Project, node: Node) -> str:
    if isinstance(node, EtlJobNode):
        job = project.jobs[node.resource]
        return fingerprint(project.script(job).read_bytes(), job.arguments | node.arguments)
    if isinstance(node, FileNode):
        return fingerprint(node.type, backend_name(project, node.type), node.result_settings())
    return fingerprint(node.type)
