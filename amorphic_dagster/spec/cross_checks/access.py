"""Grants against users, groups and tags."""

from amorphic_dagster.spec.cross_checks.checker import Rule

RULES: tuple[Rule, ...] = ()
