"""The code location that Dagster loads: the project in AMORPHIC_PROJECT, or in the current folder."""

from amorphic_dagster.defs.build import build_definitions

defs = build_definitions()
