"""The nodes that look at pictures and video."""

from amorphic_dagster.spec.nodes.base import Node

TYPES: dict[str, type[Node]] = {}
