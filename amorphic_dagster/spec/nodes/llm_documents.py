"""The nodes that have a language model read documents."""

from amorphic_dagster.spec.nodes.base import Node

TYPES: dict[str, type[Node]] = {}
