"""The node that copies warehouse tables to the lake's storage."""

from amorphic_dagster.spec.nodes.base import Node

TYPES: dict[str, type[Node]] = {}
