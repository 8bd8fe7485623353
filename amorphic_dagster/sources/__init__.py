"""Data in from outside systems."""
