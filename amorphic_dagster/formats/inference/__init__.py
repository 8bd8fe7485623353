"""Proposes a dataset definition from a sample file."""
