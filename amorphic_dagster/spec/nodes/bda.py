"""The `bda` node's settings."""

from amorphic_dagster.spec.nodes.base import Node

TYPES: dict[str, type[Node]] = {}
