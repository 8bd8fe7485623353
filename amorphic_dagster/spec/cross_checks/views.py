"""Views against the datasets that they read."""

from amorphic_dagster.spec.cross_checks.checker import Rule

RULES: tuple[Rule, ...] = ()
