"""Datasets as Spark DataFrames."""
