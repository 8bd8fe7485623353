"""Warehouse datasets, and the nodes that sync them."""

from amorphic_dagster.spec.cross_checks.checker import Rule

RULES: tuple[Rule, ...] = ()
