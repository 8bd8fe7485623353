"""Frozen models of the definitions, and the loader that checks them against each other."""
