"""Models, and the nodes that apply them."""

from amorphic_dagster.spec.cross_checks.checker import Rule

RULES: tuple[Rule, ...] = ()
