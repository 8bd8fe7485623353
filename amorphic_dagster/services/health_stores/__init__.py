"""Stores of health data."""
