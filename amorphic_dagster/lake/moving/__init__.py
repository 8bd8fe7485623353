"""Moves a local lake to PostgreSQL and S3."""
