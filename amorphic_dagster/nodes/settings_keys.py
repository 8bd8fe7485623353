"""The fingerprint of what shapes a node's results. Files finished under another one show as stale."""

from amorphic_dagster.services.backends import backend_name
from amorphic_dagster.spec.model import fingerprint
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.project import Project


def settings_key(project: Project, node: Node) -> str:
    backends = [backend_name(project, service) for service in node.services(project)]
    return fingerprint(node.type, backends, node.shaped_by(project))
