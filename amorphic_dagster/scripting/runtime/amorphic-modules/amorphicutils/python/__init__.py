"""Datasets as pandas DataFrames."""
