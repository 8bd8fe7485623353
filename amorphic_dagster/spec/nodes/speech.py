"""The nodes that listen to recordings."""

from amorphic_dagster.spec.nodes.base import Node

TYPES: dict[str, type[Node]] = {}
