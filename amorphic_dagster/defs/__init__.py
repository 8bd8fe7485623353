"""Everything Dagster: assets, checks, ops, jobs, sensors and resources."""
