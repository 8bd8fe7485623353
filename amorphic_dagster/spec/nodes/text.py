"""The nodes that read plain text."""

from amorphic_dagster.spec.nodes.base import Node

TYPES: dict[str, type[Node]] = {}
