"""Forecasts against their datasets."""

from amorphic_dagster.spec.cross_checks.checker import Rule

RULES: tuple[Rule, ...] = ()
